"""The prover's side of a sumcheck over one product of two or three tables."""

from collections.abc import Sequence

import numpy as np

from covey.prover.bn254.field import (
    R,
    Vector,
    evaluate,
    product,
    to_element,
    to_ints,
    to_vector,
)
from covey.prover.bn254.limbs import LANES
from covey.prover.bn254.moments import Numbers, moments
from covey.prover.bn254.pair_sums import PairRuns, sum_pairs
from covey.prover.bn254.table import PAGE_BITS, CodedTable, LivePages
from covey.prover.bn254.threads import share_out
from covey.prover.bn254.vectors import blend, empty, scaled

Polynomial = list[int]  # coefficients, the constant first

_HALF = pow(2, -1, R)
# The rounds that run on moments, by the fewest cells for which they pay. The fifth saves memory.
_EARLY_ROUNDS = {1 << 13: 3, 1 << 18: 4, 1 << 28: 5}
_FEWEST_PAGES = 64


def multiply(polynomial: Polynomial, constant: int, slope: int) -> Polynomial:
    pairs = zip([*polynomial, 0], [0, *polynomial], strict=True)
    return [(same * constant + lower * slope) % R for same, lower in pairs]


def folded(table: Vector, challenge: int, spare: Vector | None = None) -> Vector:
    """The table with its lowest variable bound, in the `spare` memory if there is any."""
    half = (empty((len(table) + 1) // 2) if spare is None else spare)[: (len(table) + 1) // 2]
    blend(table, table[1:], challenge, half, step=2)
    return half


class ProductSum:
    """`sum(ratio^x * (prod(tables[slot][x] + shift) - prod(shift)))`, lowest bit of x first.

    Long coded tables stay bytes for the first rounds, which run on their moments. Tables of
    scalars are overwritten.
    """

    def __init__(
        self,
        tables: Sequence[Vector | CodedTable],
        slots: Sequence[int],
        shifts: Sequence[int],
        ratio: int = 1,
    ) -> None:
        self._tables, self._slots = list(tables), slots
        self._ratio, self._inverse_ratio = ratio, pow(ratio, -1, R)
        self._shifts = to_vector([*[*shifts, 0][:3], product(shifts)])
        self.bound_weight = 1  # the weight's factors for the variables that are bound
        self._unweighted: Polynomial = []
        self._claim: int | None = None
        self._point: list[int] = []  # the challenges that coded tables have yet to be bound to
        self._spare: Vector | None = None  # fresh memory would cost more than folding does
        factors = [tables[slot] for slot in slots]
        self._is_zero = any(
            isinstance(factor, CodedTable) and factor.is_zero and not shift
            for factor, shift in zip(factors, shifts, strict=True)
        )
        self._moments = None if self._is_zero else _block_moments(factors, shifts, ratio)
        coded = [table for table in tables if isinstance(table, CodedTable)]
        has_pages = self._moments is not None and coded[0].size >= _FEWEST_PAGES << PAGE_BITS
        self._pages = LivePages(coded, ratio) if has_pages else None

    @property
    def work(self) -> int:
        """About how many products it takes to bind the next variable, and to run the next round."""
        if self._is_zero or (self._moments is not None and len(self._moments) > 2):
            return 0
        table = self._tables[0]
        if isinstance(table, CodedTable):
            return table.size // 4 + (table.size >> len(self._point)) * len(self._slots)
        return len(table) * len(self._slots)

    def values(self, table: int) -> Vector:
        """A table's entries, once they are few."""
        found = self._tables[table]
        if isinstance(found, CodedTable):
            pages, point = self._pages, self._point
            found = self._tables[table] = pages.bound(found, point) if pages else found.bound(point)
        return found

    def polynomial(self) -> Polynomial:
        """The sum over every variable but the next one."""
        if self._is_zero:
            self._unweighted = [0] * (len(self._slots) + 1)
        elif self._moments is not None:
            self._unweighted = _from_moments(self._moments, self._ratio)
        else:
            self._unweighted = self._from_tables()
        return multiply(self._unweighted, self.bound_weight, self.bound_weight * (self._ratio - 1))

    def bind(self, challenge: int) -> None:
        self._claim = evaluate(self._unweighted, challenge)
        self.bound_weight = self.bound_weight * (1 + (self._ratio - 1) * challenge) % R
        self._ratio, self._inverse_ratio = self._ratio**2 % R, self._inverse_ratio**2 % R
        self._point.append(challenge)
        for number, table in enumerate(self._tables):
            if not isinstance(table, CodedTable):
                self._tables[number], self._spare = folded(table, challenge, self._spare), table
        if self._moments is not None:
            self._moments = _bound(self._moments, challenge) if len(self._moments) > 2 else None
        elif self._pages and self._page_length < 2 * LANES:
            tables = map(self.values, range(len(self._tables)))
            self._tables = [*map(self._pages.filled_in, tables)]
            self._pages = None

    @property
    def _page_length(self) -> int:
        return 1 << PAGE_BITS - len(self._point)

    def _from_tables(self) -> Polynomial:
        a, b, c = (self.values(self._slots[place]) for place in (0, 1, -1))
        ratio, cubic = self._ratio**2 % R, len(self._slots) == 3
        wanted = cubic, self._claim is None, ratio != 1
        pages = self._pages
        groups = self._page_length // (2 * LANES) if pages else 1  # that a job takes as a whole

        def job(start: int, stop: int) -> list[int]:
            """The sums at 0, 1 and -1, and of the leading coefficient, where needed."""
            runs = (
                PairRuns(start * groups, groups, pages.weights[start:stop])
                if pages
                else PairRuns(start, stop - start, to_vector([pow(ratio, LANES * start, R)]))
            )
            sums = empty(4 * LANES)
            sum_pairs((a, b, c), self._shifts, to_element(ratio), runs, wanted, sums)
            return to_ints(sums[::LANES])

        shares = share_out(job, -(-len(a) // (2 * LANES * groups)), len(a) * (4 if cubic else 2))
        at_zero, at_one, at_minus_one, leading = map(sum, zip(*shares, strict=True))
        if self._claim is not None:
            at_one = (self._claim - at_zero) * self._inverse_ratio
        higher = [(at_one + at_minus_one) * _HALF - at_zero, leading] if cubic else [leading]
        return [at_zero, at_one - at_zero - sum(higher), *higher]


def _block_moments(
    factors: list[Vector | CodedTable], shifts: Sequence[int], ratio: int
) -> Numbers | None:
    """The weighted sums over blocks of the shifted factors, each at every place of a block.

    None, unless the tables are long and coded, and all but the first are one table of plain bytes.
    """
    first, plain, squared = factors[0], factors[1], len(factors) == 3
    if not (isinstance(first, CodedTable) and isinstance(plain, CodedTable)):
        return None
    rounds = [count for fewest, count in _EARLY_ROUNDS.items() if first.size >= fewest]
    if not rounds or first.is_wide or not plain.is_plain or factors[-1] is not plain:
        return None
    span = 1 << rounds[0 if squared else max(len(rounds) - len(plain.parts), 0)]
    values = np.concatenate([scaled(part.values, part.weight) for part in first.parts])
    ratio, ones = pow(ratio, span, R), shifts[0] != 0
    found = moments(first.rows(), values, plain.rows(), span, ratio, squared=squared, ones=ones)
    found[(-1,) * len(factors)] = 0
    weights = [part.weight for part in plain.parts]
    for axis, shift in enumerate(shifts):  # the axis at hand is the first, and then goes last
        parts = enumerate(weights if axis else [1])
        found = sum((by * found[at * span :][:span] for at, by in parts), shift * found[-1:])
        found = np.moveaxis(found % R, 0, -1)
    return found


def _from_moments(block: Numbers, ratio: int) -> Polynomial:
    """A round's polynomial, from the moments in which all factors lie in one pair of places."""
    pairs = (block[(slice(at, at + 2),) * block.ndim] for at in range(0, len(block), 2))
    corners = sum(pow(ratio, 2 * number, R) * pair for number, pair in enumerate(pairs))
    polynomials = [[corner % R] for corner in np.ravel(corners)]
    while len(polynomials) > 1:
        ends = zip(polynomials[::2], polynomials[1::2], strict=True)
        polynomials = [
            [a + b for a, b in zip(multiply(low, 1, -1), [0, *high], strict=True)]
            for low, high in ends
        ]
    return polynomials[0]


def _bound(block: Numbers, challenge: int) -> Numbers:
    for _ in range(block.ndim):
        block = np.moveaxis((block[::2] + challenge * (block[1::2] - block[::2])) % R, 0, -1)
    return block
