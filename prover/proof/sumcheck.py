"""The prover's side of a sumcheck over one product of two or three tables."""

from collections.abc import Callable, Iterator, Sequence
from typing import Protocol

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
from covey.prover.bn254.threads import in_parallel
from covey.prover.proof.claims import product
from covey.prover.proof.transcript import ProofWriter
from covey.prover.proof.vectors import GRAIN

Polynomial = list[int]  # coefficients, the constant first

_HALF = pow(2, -1, R)
_PAIRS_AT_ONCE = 1 << 12  # a lazy table's slices stay in the cache
_POWERS = 64


class Table(Protocol):
    """Scalars that are all zero past the length. A lazy table makes only the slice asked for."""

    def __len__(self) -> int: ...
    def __getitem__(self, cells: slice, /) -> Vector: ...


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
        self.tables, self._slots, self._ratio = list(tables), slots, ratio
        self._shifts = to_vector([*shifts, 0][:3] + [product(shifts)])
        self.bound_weight = 1  # the weight's factors for the variables that are bound
        self._unweighted: Polynomial = []
        self._claim: int | None = None

    def polynomial(self) -> Polynomial:
        """The sum over every variable but the next one."""
        at_zero, at_one, at_minus_one, leading = self._sums()
        if self._claim is not None:
            at_one = (self._claim - at_zero) * pow(self._ratio, -1, R)
        if len(self._slots) == 2:
            higher = [leading]
        else:
            higher = [((at_one + at_minus_one) * _HALF - at_zero) % R, leading]
        self._unweighted = [at_zero, (at_one - at_zero - sum(higher)) % R, *higher]
        return multiply(self._unweighted, self.bound_weight, self.bound_weight * (self._ratio - 1))

    def bind(self, challenge: int) -> None:
        self._claim = evaluate(self._unweighted, challenge)
        self.bound_weight = self.bound_weight * (1 + (self._ratio - 1) * challenge) % R
        self._ratio = self._ratio * self._ratio % R
        element = to_element(challenge)
        halves = [np.empty((self._pairs, 4), np.uint64) for _ in self.tables]

        def fold(start: int, stop: int) -> None:
            for table, half in zip(self.tables, halves, strict=True):
                _fold(table[2 * start : 2 * stop], element, half[start:stop])

        self._over_pairs(fold)
        self.tables = list(halves)

    @property
    def _pairs(self) -> int:
        return (len(self.tables[0]) + 1) // 2

    def _over_pairs(self, job: Callable[[int, int], None]) -> None:
        def slices(start: int, stop: int) -> None:
            for first in range(start, stop, _PAIRS_AT_ONCE):
                job(first, min(first + _PAIRS_AT_ONCE, stop))

        in_parallel(slices, self._pairs, GRAIN // 4)

    def _sums(self) -> list[int]:
        """The sums at 0, 1 and -1, and of the leading coefficient, as far as they are needed."""
        ratio = self._ratio * self._ratio % R
        element, shares = to_element(ratio), []

        def add_up(start: int, stop: int) -> None:
            cells = [table[2 * start : 2 * stop] for table in self.tables]
            first, second, *rest = (cells[slot] for slot in self._slots)
            sums = np.zeros((4, 4), np.uint64)
            third = rest[0] if rest else second[:0]
            _sum_pairs(first, second, third, self._shifts, element, self._claim is None, sums)
            shares.append([pow(ratio, start, R) * found for found in to_ints(sums)])

        self._over_pairs(add_up)
        return [sum(column) % R for column in zip(*shares, strict=True)]


@kernel
def _pair(table: Vector, pair: int) -> tuple[Element, Element]:
    return load(table, 2 * pair), load(table, 2 * pair + 1) if 2 * pair + 1 < len(table) else ZERO


@kernel
def _fold(table: Vector, challenge: Element, half: Vector) -> None:
    for pair in range(len(half)):
        low, high = _pair(table, pair)
        slope = fr_sub(high, low)
        store(half, pair, low if is_zero(slope) else fr_add(low, fr_mul(challenge, slope)))


@kernel
def _sum_pairs(
    first: Vector,
    second: Vector,
    third: Vector,
    shifts: Vector,
    ratio: Element,
    with_one: bool,
    sums: Vector,
) -> None:
    """Set `sums` as `ProductSum._sums` gives them. An empty `third` is no factor."""
    pairs, cubic = (len(first) + 1) // 2, len(third) > 0
    powers = np.empty((_POWERS + 1, 4), np.uint64)
    store(powers, 0, FR_ONE)
    for at in range(min(_POWERS, pairs)):
        store(powers, at + 1, fr_mul(load(powers, at), ratio))
    constant = load(shifts, 3)
    for block in range((pairs - 1) // _POWERS, -1, -1):
        for pair in range(block * _POWERS, min((block + 1) * _POWERS, pairs)):
            a0, a1 = _pair(first, pair)
            b0, b1 = _pair(second, pair)
            c0, c1 = _pair(third, pair) if cubic else (ZERO, ZERO)
            if is_zero(a0) and is_zero(a1) and is_zero(b0) and is_zero(b1):
                if is_zero(c0) and is_zero(c1):
                    continue
            da, db, dc = fr_sub(a1, a0), fr_sub(b1, b0), fr_sub(c1, c0)
            a0, b0, c0 = (
                fr_add(a0, load(shifts, 0)),
                fr_add(b0, load(shifts, 1)),
                fr_add(c0, load(shifts, 2)),
            )
            weight = load(powers, pair - block * _POWERS)
            _add_product(sums, 0, a0, b0, c0, cubic, constant, weight)
            _add_product(sums, 3, da, db, dc, cubic, ZERO, weight)
            if with_one:
                _add_product(
                    sums, 1, fr_add(a0, da), fr_add(b0, db), fr_add(c0, dc), cubic, constant, weight
                )
            if cubic:
                _add_product(
                    sums, 2, fr_sub(a0, da), fr_sub(b0, db), fr_sub(c0, dc), cubic, constant, weight
                )
        if block:
            for at in range(4):
                store(sums, at, fr_mul(load(sums, at), load(powers, _POWERS)))


@kernel
def _add_product(
    sums: Vector,
    at: int,
    a: Element,
    b: Element,
    c: Element,
    cubic: bool,
    constant: Element,
    weight: Element,
) -> None:
    value = fr_mul(a, b)
    value = fr_sub(fr_mul(value, c) if cubic else value, constant)
    if not is_zero(value):
        store(sums, at, fr_add(load(sums, at), fr_mul(value, weight)))
