"""The gadgets of which layers are made. Each gives its result both as relations and as numbers.

Every tensor has the bytes that it needs for any weights, multipliers and inputs, so a witness
always exists. docs/proof-system.md shows that the relations leave each result one value.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import partial
from math import isqrt, prod

import numpy as np

from covey.prover.bn254.field import R
from covey.prover.constraints.builder import Builder
from covey.prover.constraints.evaluation import (
    SAFE_TO_ADD,
    Array,
    Compute,
    Hint,
    HintValues,
    Indices,
)
from covey.prover.constraints.relations import (
    BYTE_VALUES,
    MULTIPLIER_LIMIT,
    ONE,
    Index,
    Scalar,
    Tensor,
    Term,
    Value,
    View,
    shifted,
    shifted_product,
    total,
)

# No dividend that is clipped at both ends reaches 2^80, as a layer has at most 2^24 inputs. So the
# separator is far above the rest of a relation, and its term stays below the modulus.
_SEPARATOR = 1 << 120


class Clipping(Enum):
    """At which ends of its range a quotient saturates. The caller shows that it passes no other."""

    NONE = auto()
    HIGH = auto()
    BOTH = auto()


def largest_of(terms: Sequence[Term]) -> int:
    """A bound on the size of the terms' sum, for all cells and multipliers."""
    return sum(
        abs(term.coefficient.constant)
        * (1 if term.coefficient.variable == ONE else MULTIPLIER_LIMIT - 1)
        * prod(view.value.largest for view in term.views)
        * prod(index.size for index in term.over)
        for term in terms
    )


def constant_term(like: Value, number: int) -> Term:
    """A number as a term. A view needs a tensor, so it takes that of any value."""
    return total((0 * like.limb(0) + number)[(0,) * len(like.shape)])


def constrain_ramp(builder: Builder, name: str, ramp: Value) -> None:
    """Require that entry t of a vector is t. As a constant it would cost gas for each entry."""
    builder.require(f"{name} starts", (), total(ramp[(0,)]))
    if ramp.shape[0] > 1:
        at = Index("place", ramp.shape[0] - 1)
        following = total(ramp[(shifted(at, 1),)])
        builder.require(f"{name} rises", (at,), following, total((-1 * ramp - 1)[(at,)]))


@dataclass
class Calculation:
    """One layer's gadgets, added to a builder. Its multipliers start at `first_multiplier`."""

    builder: Builder
    first_multiplier: int = 0
    hints: dict[Tensor, Hint] = field(default_factory=dict)
    shortcuts: dict[tuple[View, ...], Compute] = field(default_factory=dict)

    def multiplied(self, term: Term, multiplier: int) -> Term:
        return self.builder.multiplied(term, self.first_multiplier + multiplier)

    def hint(self, name: str, at: Indices, compute: Compute, largest: int) -> Value:
        """A tensor of numbers from 0 to `largest`, which the caller's relations must pin down."""
        value = self.builder.private(
            name, at, lambda trace: trace.hints[name], max(largest, 1), stacked=True
        )
        self.hints[value.parts[0][0]] = Hint(name, compute)
        return value

    def define(self, name: str, at: Indices, terms: list[Term], low: int, high: int) -> Value:
        """The terms' sum, which is thereby shown to be at least `low`."""
        value = self.hint(name, at, lambda read: read.terms(at, terms) - low, high - low) + low
        self.builder.require(name, at, *terms, total((-1 * value)[at]))
        return value

    def once(self, name: str, make: Callable[[str], Value]) -> Value:
        """A constant tensor. A circuit has it once, however many layers read it."""
        if name not in self.builder.shared:
            self.builder.shared[name] = make(name)
        return self.builder.shared[name]

    def ramp(self, size: int) -> Value:
        """The vector whose entry t is t."""

        def make(name: str) -> Value:
            ramp = self.hint(name, (Index("place", size),), lambda _: np.arange(size), size - 1)
            constrain_ramp(self.builder, name, ramp)
            return ramp

        return self.once(f"ramp of {size}", make)

    def table(self, name: str, at: Indices, source: Value, entries: Sequence[int]) -> Value:
        """`entries[source]` for a source of bytes, by a lookup for each byte of the entries."""
        table = np.array(entries)
        found = self.hint(name, at, lambda read: table[read.value(source)], max(entries))
        for place in range(len(found.parts)):
            limbs = bytes((table >> 8 * place).astype(np.uint8))
            self.builder.look_up(source, found.limb(place), limbs, f"{name} {place}")
        return found

    def mark(self, name: str, at: Indices, among: Index, compute: Compute) -> Value:
        """Bytes of which one along `among` is 1 and the others 0. `compute` gives its place."""
        axis = at.index(among)

        def marked(read: HintValues) -> Array:
            places = np.arange(among.size).reshape(-1, *[1] * len(at[axis + 1 :]))
            return np.asarray(places == np.expand_dims(compute(read), axis))

        marks = self.hint(name, at, marked, 1)
        others = at[:axis] + at[axis + 1 :]
        ones = total((among.size * marks - 1)[at], over=(among,))
        self.builder.require(f"one {name}", others, ones)
        return marks

    def square_root(self, name: str, at: Indices, terms: list[Term]) -> Value:
        """The square root, rounded up, of a sum of terms that is at least 1."""
        largest = isqrt(largest_of(terms)) + 1
        rounded_up = np.vectorize(lambda number: isqrt(int(number) - 1) + 1, [np.int64])
        root = self.hint(name, at, lambda read: rounded_up(read.terms(at, terms)), largest)
        above = [total(root[at], root[at]), *(term.negated() for term in terms)]
        surplus = self.define(f"{name} surplus", at, above, 0, 2 * largest)
        # The next lower square is 2 root - 1 less, and must be below the sum.
        self.define(f"{name} slack", at, [total((2 * root - 2 - surplus)[at])], 0, 2 * largest)
        return root

    def quotient(
        self,
        name: str,
        at: Indices,
        dividend: list[Term],
        divisor: int | View,
        *,
        top: int,
        zero_point: int = 0,
        clipping: Clipping = Clipping.BOTH,
        raised: int = 0,
        offsets: Sequence[Term] = (),
        largest: int | None = None,
    ) -> Value:
        """`floor((dividend + raised) / divisor) + offsets + zero_point`, clipped to 0 and `top`.

        `top` is 256^k - 1. A divisor that is a view must be at least 1, and takes no offsets.
        `largest` bounds the result's size before clipping, where the terms' own bound is loose.
        """
        division = _Division(at, dividend, divisor, top, zero_point, clipping, raised, offsets)
        result, unit = self.hint(name, at, division.result, top), division.unit
        terms, rest = [*dividend, *(term.times(unit) for term in offsets)], Value((), raised)
        if isinstance(divisor, int):
            most, rest = divisor, rest - divisor * (result - zero_point)
            largest = largest or (largest_of(terms) + raised) // divisor + top + 1
        else:
            most = divisor.value.largest
            largest = largest_of(terms) + most * top
            terms.append(total(divisor, (result - zero_point)[at]).times(-1))
        if most > 1:
            compute = partial(division.remainder, result)
            remainder = self.hint(f"{name} remainder", at, compute, most - 1)
            rest -= remainder
            if isinstance(divisor, View):
                self._require_below(f"{name} slack", at, remainder, divisor)
            elif divisor != remainder.largest + 1:
                raise ValueError(f"a constant divisor is a power of {BYTE_VALUES}")
        if clipping is not Clipping.NONE:
            excess = self.hint(
                f"{name} excess", at, lambda read: np.abs(division.excess(result, read)), largest
            )
            if clipping is Clipping.HIGH:
                rest -= unit * excess
                at_top = shifted_product((excess[at], Scalar(0)), (result[at], Scalar(-top)))
                self.builder.require(f"{name} excess only at the top", at, at_top)
            else:
                rest += unit * excess
                terms.append(_saturation(excess[at], result[at], top).times(-2 * unit))
        self.builder.require(name, at, *terms, total(rest[at]))
        return result

    def _require_below(self, name: str, at: Indices, value: Value, bound: View) -> None:
        most = [total((bound.value - 1)[bound.positions])]
        slack = self.hint(
            name, at, lambda read: read.terms(at, most) - read.value(value), value.largest
        )
        self.builder.require(name, at, *most, total((-1 * (value + slack))[at]))


@dataclass(frozen=True)
class _Division:
    """The numbers of a `Calculation.quotient`. All follow from its result, as that was found."""

    at: Indices
    dividend: list[Term]
    divisor: int | View
    top: int
    zero_point: int
    clipping: Clipping
    raised: int
    offsets: Sequence[Term]

    @property
    def unit(self) -> int:
        """What the excess is counted in."""
        return self.divisor if isinstance(self.divisor, int) else 1

    def result(self, read: HintValues) -> Array:
        found = self._sums(read) // self._divisors(read)
        if self.offsets:
            found = found + read.terms(self.at, self.offsets)
        return np.asarray((found + self.zero_point).clip(0, self.top))

    def excess(self, result: Value, read: HintValues) -> Array:
        """How far clipping moved the result: above zero at the top, and below it at 0."""
        left, found = self._left_over(result, read), read.value(result)
        over = ((left - self._divisors(read)) // self.unit + 1).clip(0) * (found == self.top)
        if self.clipping is Clipping.HIGH:
            return np.asarray(over)
        return np.asarray(over + (left // self.unit).clip(max=0) * (found == 0))

    def remainder(self, result: Value, read: HintValues) -> Array:
        left = self._left_over(result, read)
        if self.clipping is Clipping.NONE:
            return left
        return np.asarray(left - self.unit * self.excess(result, read))

    def _left_over(self, result: Value, read: HintValues) -> Array:
        taken = read.value(result - self.zero_point) - read.terms(self.at, self.offsets)
        divisors = self._divisors(read)
        if int(np.abs(taken).max()) * int(np.max(divisors)) >= SAFE_TO_ADD:
            taken = taken.astype(object)
        return np.asarray(self._sums(read) - taken * divisors)

    def _sums(self, read: HintValues) -> Array:
        sums = read.terms(self.at, self.dividend)
        return sums + self.raised if self.raised else sums

    def _divisors(self, read: HintValues) -> Array | int:
        divisor = self.divisor
        return divisor if isinstance(divisor, int) else read.terms(self.at, [total(divisor)])


def _saturation(excess: View, result: View, top: int) -> Term:
    """`excess * result * (1 + separator * (result - top)) / top`.

    It is 0 at the result 0 and the excess at `top`. At any other result it is too large to cancel,
    unless the excess is 0.
    """
    product = shifted_product(
        (excess, Scalar(0)), (result, Scalar(0)), (result, Scalar(pow(_SEPARATOR, -1, R) - top))
    )
    return product.times(_SEPARATOR * pow(top, -1, R))
