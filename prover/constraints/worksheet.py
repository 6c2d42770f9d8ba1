"""Witness tensors that follow from other cells, as sums and quotients do, and their relations."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from math import prod

import numpy as np
from numpy.typing import NDArray

from covey.prover.constraints.builder import Builder, Bytes
from covey.prover.constraints.relations import (
    BYTE_VALUES,
    FIRST_MULTIPLIER,
    ONE,
    Index,
    Position,
    Tensor,
    Term,
    Value,
    View,
    byte_count,
    total,
)

Numbers = NDArray[np.object_]  # Python's integers, since squares pass 64 bits
Indices = tuple[Index, ...]


@dataclass(frozen=True)
class Reader:
    """Evaluates values and terms on the cells that have been written so far."""

    cells: Callable[[Tensor], Bytes]
    multipliers: Sequence[int]

    def value(self, value: Value) -> Numbers:
        return self._picked(value, ())

    def terms(self, at: Indices, terms: Sequence[Term]) -> Numbers:
        found = np.zeros([index.size for index in at], object)
        for term in terms:
            indices, scalar = (*at, *term.over), term.coefficient
            views = prod((self._view(view, indices) for view in term.views), start=np.ones(1, "O"))
            views = np.broadcast_to(views, [index.size for index in indices])
            factor = (
                1
                if scalar.variable == ONE
                else self.multipliers[scalar.variable - FIRST_MULTIPLIER]
            )
            found += views.reshape(*found.shape, -1).sum(axis=-1) * (scalar.constant * factor)
        return found

    def _view(self, view: View, indices: Indices) -> Numbers:
        grid = dict(zip(indices, np.ix_(*(range(index.size) for index in indices)), strict=True))
        zero = np.zeros((1,) * len(indices), np.int64)

        def place(position: Position) -> NDArray[np.int64]:
            if isinstance(position, int):
                return zero + position
            if isinstance(position, Index):
                return grid.get(position, zero)
            return position.stride * place(position.outer) + place(position.inner) + position.offset

        axes = list(zip(map(place, view.positions), view.value.shape, strict=True))
        found = self._picked(view.value, tuple(at % length for at, length in axes))
        return np.asarray(found * prod((at >= 0) & (at < length) for at, length in axes))

    def _picked(self, value: Value, places: tuple[NDArray[np.int64], ...]) -> Numbers:
        parts = (self.cells(tensor)[places].astype(object) * by for tensor, by in value.parts)
        return np.asarray(sum(parts, start=value.constant))


@dataclass(frozen=True)
class Derived:
    """A non-negative tensor of the witness that is computed from earlier cells."""

    name: str
    limbs: tuple[Tensor, ...]
    compute: Callable[[Reader], Numbers]


@dataclass(frozen=True)
class Permutation:
    """Says that along the last axis, `left` and `right` hold the same numbers."""

    name: str
    left: Value
    right: Value


@dataclass
class Worksheet:
    """Adds derived tensors to a builder's circuit. Each has the bytes that its `largest` needs."""

    builder: Builder = field(default_factory=Builder)
    derived: list[Derived] = field(default_factory=list)
    permutations: list[Permutation] = field(default_factory=list)

    def hint(
        self, name: str, at: Indices, compute: Callable[[Reader], Numbers], largest: int
    ) -> Value:
        """A tensor that the caller's relations must pin down."""
        limbs = self.builder.limbs(name, at, largest)
        self.derived.append(Derived(self.builder.qualified(name), tuple(limbs), compute))
        return Value.of_limbs(limbs)

    def define(self, name: str, at: Indices, terms: list[Term], largest: int) -> Value:
        """The terms' sum, which is thereby shown not to be negative."""
        value = self.hint(name, at, lambda read: read.terms(at, terms), largest)
        self.builder.require(name, at, *terms, total(value[at]).times(-1))
        return value

    def stack(self, name: str, at: Indices, rows: list[list[Term]], largest: int) -> Value:
        """Several sums of terms, along a new first axis."""

        def compute(read: Reader) -> Numbers:
            return np.stack([read.terms(at, terms) for terms in rows])

        value = self.hint(name, (Index(name, len(rows)), *at), compute, largest)
        for number, terms in enumerate(rows):
            self.builder.require(
                f"{name} {number}", at, *terms, total(value[number, *at]).times(-1)
            )
        return value

    def is_positive(self, name: str, at: Indices, terms: list[Term], largest: int) -> Value:
        """1 where the terms' sum, of size up to `largest`, is above zero, and 0 elsewhere.

        It is the top byte of that sum plus 256^k - 1.
        """
        carry = BYTE_VALUES ** byte_count(largest)
        return self.define(name, at, plus(terms, carry - 1), carry).limb(-1)

    def divide(
        self, name: str, at: Indices, dividend: list[Term], divisor: Value, largest: tuple[int, int]
    ) -> Value:
        """The quotient, rounded down. `largest` bounds it and the divisor, which is never zero."""
        quotient = self.hint(
            name, at, lambda read: read.terms(at, dividend) // read.value(divisor), largest[0]
        )
        taken = total(quotient[at], divisor[at]).times(-1)
        remainder = self.define(f"{name} remainder", at, [*dividend, taken], largest[1])
        self.define(f"{name} slack", at, [total((divisor - remainder - 1)[at])], largest[1])
        return quotient


def plus(terms: list[Term], constant: int) -> list[Term]:
    """The terms' sum plus a constant. The first term must be one plain view, inside its tensor."""
    first, *rest = terms
    (view,) = first.views
    return [total((first.coefficient.constant * view.value + constant)[view.positions]), *rest]
