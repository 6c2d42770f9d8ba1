"""Works out the numbers of a calculation, exactly, from the same terms that its relations state."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from math import prod
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from covey.prover.constraints.relations import (
    FIRST_MULTIPLIER,
    ONE,
    Index,
    Tensor,
    Term,
    Value,
    View,
    shifted,
)

Array = NDArray[Any]  # machine integers or, where those could overflow, Python's
Indices = tuple[Index, ...]
Compute = Callable[["HintValues"], Array]

_EXACT_IN_DOUBLES = 1 << 53
SAFE_TO_ADD = 1 << 58  # thirty-two such numbers add up within 64 bits


class Hint(NamedTuple):
    """A non-negative tensor of the witness, and how the honest prover finds it."""

    name: str
    compute: Compute


class Given(NamedTuple):
    """Committed numbers that come from outside a calculation: `array + offset`."""

    array: Array
    offset: int = 0


class _Named(NamedTuple):
    """An array whose axes are indices, with a bound on its numbers' size."""

    array: Array
    indices: Indices
    largest: int

    def along(self, indices: Indices) -> Array:
        """The array with these axes in this order, of length 1 where it has none."""
        order = [self.indices.index(index) for index in indices if index in self.indices]
        absent = [axis for axis, index in enumerate(indices) if index not in self.indices]
        return np.expand_dims(self.array.transpose(order), absent)


@dataclass
class HintValues:
    """Computes each hint when it is first read. Numbers are known by their lowest limb.

    `shortcuts` gives the sums of some products of views in a quicker way.
    """

    hints: Mapping[Tensor, Hint]
    given: Mapping[Tensor, Given]
    multipliers: Sequence[int]
    shortcuts: Mapping[tuple[View, ...], Compute]
    found: dict[str, Array] = field(default_factory=dict)
    _sums: dict[tuple[Indices, tuple[Term, ...]], Array] = field(default_factory=dict)

    def hint(self, limb: Tensor) -> Array:
        name, compute = self.hints[limb]
        if name not in self.found:
            self.found[name] = np.broadcast_to(np.asarray(compute(self), np.int64), limb.shape)
        return self.found[name]

    def witness(self) -> dict[str, Array]:
        """Every hint by its name, each in the smallest type that holds it."""
        found = {hint.name: self.hint(limb) for limb, hint in self.hints.items()}
        return {name: at.astype(np.min_scalar_type(at.max())) for name, at in found.items()}

    def value(self, value: Value) -> Array:
        """A value that is made of whole numbers, and not of single limbs of them."""
        numbers = [
            (self.given[limb] if limb in self.given else Given(self.hint(limb)), weight)
            for limb, weight in value.parts
            if weight and (limb in self.given or limb in self.hints)
        ]
        constant = value.constant + sum(number.offset * weight for number, weight in numbers)
        if len(numbers) == 1 and (numbers[0][1], constant) == (1, 0):
            return numbers[0][0].array
        parts = (
            number.array if weight == 1 else number.array * np.int64(weight)
            for number, weight in numbers
        )
        return np.broadcast_to(sum(parts, start=np.int64(constant)), value.shape)

    def terms(self, at: Indices, terms: Sequence[Term]) -> Array:
        """The terms' sum, with an axis for each of the indices."""
        key = at, tuple(terms)
        if key not in self._sums:
            first, *rest = [self._term(at, term) for term in terms] or [np.zeros((), np.int64)]
            self._sums[key] = np.broadcast_to(sum(rest, start=first), [one.size for one in at])
        return self._sums[key]

    def _term(self, at: Indices, term: Term) -> Array:
        if shortcut := self.shortcuts.get(term.views):
            found = _Named(shortcut(self), at, prod(view.value.largest for view in term.views))
        elif len(term.views) == 1:
            found = _summed(self._view(term.views[0]), term.over)
        else:
            left, right = map(self._view, term.views)
            found = _product(left, right, term.over)
        constant, variable = term.coefficient.constant, term.coefficient.variable
        factor = constant * (
            1 if variable == ONE else self.multipliers[variable - FIRST_MULTIPLIER]
        )
        if factor != 1:
            found = _product(found, _Named(np.array(factor), (), abs(factor)), ())
        array = found.along(at)
        return array if array.dtype == object else array.astype(np.int64, copy=False)

    def _view(self, view: View) -> _Named:
        """The view as windows on its value, which copies nothing but for zeros around it."""
        array, outers, inners = self.value(view.value), [], []
        for axis, position in enumerate(view.positions):
            slide = position
            if isinstance(slide, int):
                slide = shifted(Index("fixed", 1), slide)
            elif isinstance(slide, Index):
                slide = shifted(slide, 0)
            start, length = slide.offset, array.shape[axis]
            stop = start + slide.stride * (slide.outer.size - 1) + slide.inner.size
            if start < 0 or stop > length:
                edges = [(0, 0)] * array.ndim
                edges[axis] = max(-start, 0), max(stop - length, 0)
                array, start, stop = np.pad(array, edges), max(start, 0), stop + edges[axis][0]
            before = (slice(None),) * axis
            array = array[*before, start:stop]
            if slide.inner.size > 1:
                array = sliding_window_view(array, slide.inner.size, axis)
                inners.append(slide.inner)
            array = array[*before, :: slide.stride]
            outers.append(slide.outer)
        indices = tuple(index for index in (*outers, *inners) if index.size > 1)
        return _Named(array.squeeze(), indices, view.value.largest)


def _summed(found: _Named, over: Indices) -> _Named:
    axes = tuple(axis for axis, index in enumerate(found.indices) if index in over)
    if not axes:
        return found
    kept = tuple(index for index in found.indices if index not in over)
    count = prod(found.array.shape[axis] for axis in axes)
    return _Named(np.asarray(found.array.sum(axes, np.int64)), kept, found.largest * count)


def _product(left: _Named, right: _Named, over: Indices) -> _Named:
    """The product, summed over the indices in `over`, which both sides must have."""
    inner = tuple(index for index in over if index.size > 1)
    count = prod(index.size for index in inner)
    largest = left.largest * right.largest * count
    if largest >= _EXACT_IN_DOUBLES:  # the numbers at hand are mostly far below their bounds
        largest = _size(left.array) * _size(right.array) * count
    kind: Any = np.int64 if largest < SAFE_TO_ADD else object
    if not inner:
        indices = tuple(dict.fromkeys((*left.indices, *right.indices)))
        sides = (side.along(indices).astype(kind, copy=False) for side in (left, right))
        return _Named(np.asarray(np.multiply(*sides), kind), indices, largest)

    shared = tuple(index for index in left.indices if index in right.indices and index not in inner)
    rows, columns = (
        tuple(index for index in side.indices if index not in shared + inner)
        for side in (left, right)
    )
    # BLAS multiplies doubles far faster than NumPy does integers.
    working = np.float64 if largest < _EXACT_IN_DOUBLES else kind

    def stacked(side: _Named, first: Indices, second: Indices) -> Array:
        sizes = [prod(index.size for index in group) for group in (shared, first, second)]
        return side.along(shared + first + second).astype(working, order="C").reshape(sizes)

    sums = (stacked(left, rows, inner) @ stacked(right, inner, columns)).astype(kind)
    indices = shared + rows + columns
    return _Named(sums.reshape([index.size for index in indices]), indices, largest)


def _size(array: Array) -> int:
    return max(int(array.max()), -int(array.min()), 1)
