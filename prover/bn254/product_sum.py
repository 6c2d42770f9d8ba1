"""The prover's side of a sumcheck over one product of two or three tables."""

from collections.abc import Sequence

from covey.prover.bn254.field import (
    FR_ONE,
    ZERO,
    Element,
    R,
    Vector,
    evaluate,
    fr_add,
    fr_mul,
    kernel,
    load,
    product,
    store,
    to_element,
    to_ints,
    to_vector,
)
from covey.prover.bn254.lanes import Lanes, all_zero, broadcast
from covey.prover.bn254.limbs import LANES
from covey.prover.bn254.scalar_lanes import minus, plus, store_lanes, times
from covey.prover.bn254.table import Table, entries
from covey.prover.bn254.threads import in_parallel
from covey.prover.bn254.vectors import GRAIN, empty
from covey.prover.jit import subroutine

Polynomial = list[int]  # coefficients, the constant first

_HALF = pow(2, -1, R)


def multiply(polynomial: Polynomial, constant: int, slope: int) -> Polynomial:
    pairs = zip([*polynomial, 0], [0, *polynomial], strict=True)
    return [(same * constant + lower * slope) % R for same, lower in pairs]


class ProductSum:
    """`sum(ratio^x * (prod(tables[slot][x] + shift) - prod(shift)))`, lowest bit of x first."""

    def __init__(
        self, tables: Sequence[Table], slots: Sequence[int], shifts: Sequence[int], ratio: int = 1
    ) -> None:
        self._tables, self._slots = tables, slots
        self._ratio, self._inverse_ratio = ratio, pow(ratio, -1, R)
        self._shifts = to_vector([*[*shifts, 0][:3], product(shifts)])
        self.bound_weight = 1  # the weight's factors for the variables that are bound
        self._unweighted: Polynomial = []
        self._claim: int | None = None

    def values(self, table: int) -> Vector:
        """A table's entries, once they are few."""
        return self._tables[table].values

    def polynomial(self) -> Polynomial:
        """The sum over every variable but the next one."""
        groups = -(-self._tables[0].size // (2 * LANES))
        shares = in_parallel(self._sums, groups, GRAIN // (4 * LANES))
        at_zero, at_one, at_minus_one, leading = map(sum, zip(*shares, strict=True))
        if self._claim is not None:
            at_one = (self._claim - at_zero) * self._inverse_ratio
        if len(self._slots) == 2:
            higher = [leading]
        else:
            higher = [(at_one + at_minus_one) * _HALF - at_zero, leading]
        self._unweighted = [at_zero, at_one - at_zero - sum(higher), *higher]
        return multiply(self._unweighted, self.bound_weight, self.bound_weight * (self._ratio - 1))

    def bind(self, challenge: int) -> None:
        self._claim = evaluate(self._unweighted, challenge)
        self.bound_weight = self.bound_weight * (1 + (self._ratio - 1) * challenge) % R
        self._ratio, self._inverse_ratio = self._ratio**2 % R, self._inverse_ratio**2 % R
        self._tables = [table.bind(challenge) for table in self._tables]

    def _sums(self, start: int, stop: int) -> list[int]:
        """The sums at 0, 1 and -1, and of the leading coefficient, as far as they are needed."""
        ratio, sums = self._ratio**2 % R, empty(4 * LANES)
        a, b, c = (self._tables[self._slots[place]] for place in (0, 1, -1))
        wanted = len(self._slots) == 3, self._claim is None
        _sum_pairs((a, b, c), self._shifts, to_element(ratio), start, stop, wanted, sums)
        weight = pow(ratio, LANES * start, R)
        return [weight * found % R for found in to_ints(sums[::LANES])]


@kernel
def _sum_pairs(
    tables: tuple[Table, Table, Table],
    shifts: Vector,
    ratio: Element,
    start: int,
    stop: int,
    wanted: tuple[bool, bool],
    sums: Vector,
) -> None:
    """Over groups of eight pairs, each pair weighing `ratio` times the last. Sum i is entry 8 i."""
    (cubic, with_one), stride = wanted, FR_ONE
    for _ in range(LANES):
        stride = fr_mul(stride, ratio)
    at_zero = at_one = at_minus_one = leading = broadcast(ZERO)
    weight, all_weights = FR_ONE, ZERO
    for group in range(start, stop):
        a, da = _lines(tables[0], group)
        b, db = _lines(tables[1], group)
        c, dc = _lines(tables[2], group) if cubic else (b, db)
        if not (_vanishes(a, da) and _vanishes(b, db) and _vanishes(c, dc)):
            factor, all_weights = broadcast(weight), fr_add(all_weights, weight)
            a, da = times(_shifted(a, load(shifts, 0)), factor), times(da, factor)
            b, c = _shifted(b, load(shifts, 1)), _shifted(c, load(shifts, 2))
            at_zero = _plus_product(at_zero, a, b, c, cubic)
            leading = _plus_product(leading, da, db, dc, cubic)
            if with_one:
                at_one = _plus_product(at_one, plus(a, da), plus(b, db), plus(c, dc), cubic)
            if cubic:
                a, b, c = minus(a, da), minus(b, db), minus(c, dc)
                at_minus_one = _plus_product(at_minus_one, a, b, c, cubic)
        weight = fr_mul(weight, stride)
    constant = broadcast(fr_mul(all_weights, load(shifts, 3)))
    for at, found in enumerate((at_zero, at_one, at_minus_one, leading)):
        store_lanes(sums, at * LANES, 1, minus(found, constant) if at < 3 else found)
        total = ZERO
        for lane in range(LANES - 1, -1, -1):
            total = fr_add(fr_mul(total, ratio), load(sums, at * LANES + lane))
        store(sums, at * LANES, total)


@subroutine
def _lines(table: Table, group: int) -> tuple[Lanes, Lanes]:
    """A group's pairs: their values at 0, and their slopes."""
    first = entries(table, 2 * LANES * group, 2)
    return first, minus(entries(table, 2 * LANES * group + 1, 2), first)


@subroutine
def _vanishes(value: Lanes, slope: Lanes) -> bool:
    return bool(all_zero(value) and all_zero(slope))


@subroutine
def _shifted(value: Lanes, shift: Element) -> Lanes:
    return plus(value, broadcast(shift))


@subroutine
def _plus_product(total: Lanes, a: Lanes, b: Lanes, c: Lanes, cubic: bool) -> Lanes:
    value = times(a, b)
    return plus(total, times(value, c) if cubic else value)
