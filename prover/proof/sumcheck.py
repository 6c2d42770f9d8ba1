"""The prover's side of a sumcheck over one product of two or three tables."""

from collections.abc import Iterator, Sequence

import numpy as np

from covey.prover.bn254.field import (
    FR_ONE,
    ZERO,
    Element,
    R,
    Vector,
    fr_add,
    fr_mul,
    fr_sub,
    is_zero,
    kernel,
    load,
    store,
    to_element,
    to_ints,
    to_vector,
)
from covey.prover.bn254.jit import subroutine
from covey.prover.bn254.threads import in_parallel
from covey.prover.proof.claims import product
from covey.prover.proof.table import Table
from covey.prover.proof.transcript import ProofWriter
from covey.prover.proof.vectors import GRAIN, zeros

Polynomial = list[int]  # coefficients, the constant first

_HALF = pow(2, -1, R)
_PAIRS_AT_ONCE = 1 << 12  # a coded table's slices stay in the cache
_POWERS = 64


def evaluate(polynomial: Sequence[int], point: int) -> int:
    result = 0
    for coefficient in reversed(polynomial):
        result = (result * point + coefficient) % R
    return result


def multiply(polynomial: Polynomial, constant: int, slope: int) -> Polynomial:
    pairs = zip([*polynomial, 0], [0, *polynomial], strict=True)
    return [(same * constant + lower * slope) % R for same, lower in pairs]


def send_round(transcript: ProofWriter, polynomial: Polynomial, pads: Iterator[int]) -> int:
    """Send every coefficient but the linear one, each with a pad, and return the challenge."""
    sent = [polynomial[0], *polynomial[2:]]
    transcript.send_scalars(coefficient + next(pads) for coefficient in sent)
    return transcript.challenge()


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

    def entries(self, table: int) -> Vector:
        return self._tables[table].read(0, self._tables[table].pairs)

    def polynomial(self) -> Polynomial:
        """The sum over every variable but the next one."""
        shares = in_parallel(self._sums, self._tables[0].pairs, GRAIN // 8)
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
        ratio = self._ratio**2 % R
        element, sums = to_element(ratio), zeros(4)
        for first in reversed(range(start, stop, _PAIRS_AT_ONCE)):
            entries = [
                table.read(first, min(first + _PAIRS_AT_ONCE, stop)) for table in self._tables
            ]
            a, b, *rest = (entries[slot] for slot in self._slots)
            _sum_pairs(
                a, b, rest[0] if rest else b[:0], self._shifts, element, self._claim is None, sums
            )
        weight = pow(ratio, start, R)
        return [weight * found % R for found in to_ints(sums)]


@kernel
def _sum_pairs(
    a: Vector, b: Vector, c: Vector, shifts: Vector, ratio: Element, with_one: bool, sums: Vector
) -> None:
    """Horner's rule in the ratio, by blocks: `sums` holds the later pairs'. An empty c is none."""
    pairs, cubic, constant = len(a) // 2, len(c) > 0, load(shifts, 3)
    weighted = not is_zero(fr_sub(ratio, FR_ONE))
    powers = np.empty((_POWERS + 1, 4), np.uint64)
    store(powers, 0, FR_ONE)
    for at in range(min(_POWERS, pairs)):
        store(powers, at + 1, fr_mul(load(powers, at), ratio))
    for first in range((pairs - 1) // _POWERS * _POWERS, -1, -_POWERS):
        count = min(_POWERS, pairs - first)
        at_zero, at_one, at_minus_one, leading = ZERO, ZERO, ZERO, ZERO
        for place in range(count):
            low = 2 * (first + place)
            a0, a1, b0, b1 = load(a, low), load(a, low + 1), load(b, low), load(b, low + 1)
            c0, c1 = (load(c, low), load(c, low + 1)) if cubic else (ZERO, ZERO)
            if _all_zero(a0, a1, b0) and _all_zero(b1, c0, c1):
                continue
            da, db, dc = fr_sub(a1, a0), fr_sub(b1, b0), fr_sub(c1, c0)
            a0, b0 = fr_add(a0, load(shifts, 0)), fr_add(b0, load(shifts, 1))
            c0, weight = fr_add(c0, load(shifts, 2)), load(powers, place)
            how = cubic, weighted, weight
            at_zero = _plus_product(at_zero, a0, b0, c0, constant, how)
            leading = _plus_product(leading, da, db, dc, ZERO, how)
            if with_one:
                a1, b1, c1 = fr_add(a0, da), fr_add(b0, db), fr_add(c0, dc)
                at_one = _plus_product(at_one, a1, b1, c1, constant, how)
            if cubic:
                a1, b1, c1 = fr_sub(a0, da), fr_sub(b0, db), fr_sub(c0, dc)
                at_minus_one = _plus_product(at_minus_one, a1, b1, c1, constant, how)
        for at, found in enumerate((at_zero, at_one, at_minus_one, leading)):
            store(sums, at, fr_add(fr_mul(load(sums, at), load(powers, count)), found))


@subroutine
def _all_zero(a: Element, b: Element, c: Element) -> bool:
    return is_zero(a) & is_zero(b) & is_zero(c)


@subroutine
def _plus_product(
    total: Element,
    a: Element,
    b: Element,
    c: Element,
    less: Element,
    how: tuple[bool, bool, Element],
) -> Element:
    cubic, weighted, weight = how
    value = fr_mul(a, b)
    value = fr_sub(fr_mul(value, c) if cubic else value, less)
    return fr_add(total, fr_mul(value, weight) if weighted and not is_zero(value) else value)
