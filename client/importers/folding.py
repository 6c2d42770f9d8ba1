"""Folding batch norm and constant scaling into a linear layer's neurons, and unfolding them.

A model's tensors are known by name only, so that one description serves every copy of the model.
"""

from collections import ChainMap
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from math import prod
from operator import itemgetter, methodcaller
from typing import Any

import numpy as np
from numpy.typing import NDArray

from covey.prover.layers.base import Neurons
from covey.prover.layers.functions import Floats

Tensors = Mapping[str, Floats]
Cells = NDArray[np.integer[Any]]  # places in a flattened tensor
View = Callable[[NDArray[Any]], NDArray[Any]]

_WEIGHTS_AT_ONCE = 1 << 18


@dataclass(frozen=True, eq=False)
class Constant:
    """A tensor that does not depend on the input: some entries of one of the model's tensors.

    The `views` lead from that tensor, of shape `stored`, to this one. They only pick entries.
    """

    name: str
    shape: tuple[int, ...]
    stored: tuple[int, ...]
    views: tuple[View, ...] = ()

    @classmethod
    def whole(cls, name: str, shape: Sequence[int]) -> "Constant":
        return cls(name, tuple(shape), tuple(shape))

    @property
    def cells(self) -> Cells:
        """Where each entry lies in the model's tensor."""
        return self.of(np.arange(prod(self.stored)).reshape(self.stored))

    def of(self, tensor: NDArray[Any]) -> NDArray[Any]:
        for view in self.views:
            tensor = view(tensor)
        return np.asarray(tensor)

    def viewed(self, view: View, shape: Sequence[int] | None = None) -> "Constant":
        shape = np.shape(view(np.broadcast_to(False, self.shape))) if shape is None else shape
        return replace(self, shape=tuple(shape), views=(*self.views, view))

    def reshaped(self, shape: Sequence[int]) -> "Constant":
        return self if tuple(shape) == self.shape else self.viewed(methodcaller("reshape", shape))

    def picked(self, cells: Cells) -> "Constant":
        return self.viewed(partial(np.take, indices=cells), cells.shape)


@dataclass(frozen=True, eq=False, kw_only=True)
class Affine:
    """`(x - mean) / sqrt(variance + epsilon) / divisor * gain + shift`; any part may be absent."""

    mean: str | None = None
    variance: str | None = None
    epsilon: float = 0.0
    divisor: str | None = None
    gain: str | None = None
    shift: str | None = None

    def coefficients(self, tensors: Tensors) -> tuple[Floats, Floats]:
        """The flat `scale` and `offset` for which the map is `x * scale + offset`."""

        def part(name: str | None, default: float) -> Floats:
            return np.ravel(default if name is None else tensors[name]).astype(np.float64)

        deviation = np.sqrt(part(self.variance, 1) + self.epsilon) * part(self.divisor, 1)
        scale = part(self.gain, 1) / deviation
        scale, offset = np.broadcast_arrays(scale, part(self.shift, 0) - part(self.mean, 0) * scale)
        return scale, offset


@dataclass(frozen=True, eq=False)
class Scaling:
    """An affine map, and which of its entries applies to each value that it scales."""

    affine: Affine
    entries: Cells

    @property
    def moves_zero(self) -> bool:
        return bool(self.affine.mean or self.affine.shift)


def _composed(scalings: Sequence[Scaling], tensors: Tensors, size: int) -> tuple[Floats, Floats]:
    scale, offset = np.ones(size), np.zeros(size)
    for scaling in scalings:
        times, plus = (part[scaling.entries] for part in scaling.affine.coefficients(tensors))
        scale, offset = scale * times, offset * times + plus
    return scale, offset


@dataclass(eq=False)
class Folding:
    """A layer `after(weight @ before(x))`. Its bias is one of the scalings after it.

    `weight` gives the last columns of the matrix [neurons, inputs]; any before them hold 1. With a
    `spread`, each weight moves to its column in a matrix of that width, which is otherwise zero.
    """

    weight: Constant
    shape: tuple[int, int]
    before: list[Scaling] = field(default_factory=list)
    after: list[Scaling] = field(default_factory=list)
    spread: tuple[Cells, int] | None = None

    def of_rows(self, rows: slice) -> "Folding":
        weight = self.weight.reshaped(self.shape).viewed(itemgetter(rows))
        after = [Scaling(scaling.affine, scaling.entries[rows]) for scaling in self.after]
        before = [
            Scaling(at.affine, at.entries[rows]) if at.entries.ndim > 1 else at
            for at in self.before
        ]
        spread = self.spread and (self.spread[0][rows], self.spread[1])
        return Folding(weight, (weight.shape[0], self.shape[1]), before, after, spread)

    def fold(self, tensors: Tensors) -> Neurons:
        matrix = self._matrix(tensors)
        neurons = np.empty((self.shape[0], self.shape[1] + 1), np.float32)
        with np.errstate(all="ignore"):  # the float model refuses what is not finite
            before = _composed(self.before, tensors, self.shape[1])
            column_scale, column_offset = (np.broadcast_to(part, self.shape) for part in before)
            row_scale, row_offset = _composed(self.after, tensors, self.shape[0])
            count = max(_WEIGHTS_AT_ONCE // self.shape[1], 1)
            for rows in (slice(at, at + count) for at in range(0, self.shape[0], count)):
                neurons[rows, :-1] = matrix[rows] * column_scale[rows] * row_scale[rows, None]
                shift = (matrix[rows] * column_offset[rows]).sum(axis=1) if self.before else 0
                neurons[rows, -1] = shift * row_scale[rows] + row_offset[rows]
        return spread_out(neurons, *self.spread) if self.spread else neurons

    def unfold(
        self, neurons: Neurons, tensors: Tensors, learned: set[str], statistics: set[str]
    ) -> dict[str, Floats]:
        """New values for those of the `learned` tensors that make `fold` give `neurons`.

        A layer that learns no bias gets it through a running mean that is among `statistics`.
        """
        changed: dict[str, Floats] = {}
        current = ChainMap(changed, dict(tensors))

        def assign(name: str, entries: Cells, values: Floats | float) -> None:
            changed[name] = tensors[name].astype(np.float64, order="C")
            changed[name].ravel()[entries] = values

        matrix, weights = self._matrix(tensors), neurons[:, :-1]
        if self.spread:
            weights = np.take_along_axis(weights, self.spread[0], axis=1)
        column_scale, _ = _composed(self.before, tensors, self.shape[1])

        # The gain takes up a neuron's change of length. Its raw weights keep theirs, so the
        # running variance stays true, and a gain near zero does not blow them up.
        if found := self._last_with("gain", learned):
            gain, entries = found[0], self.after[found[1]].entries
            assign(gain, entries, 1)
            own = matrix * column_scale * self._row_scale(current)[:, None]
            lengths = np.linalg.norm(weights, axis=1), np.linalg.norm(own, axis=1)
            signed = np.copysign(lengths[0], (weights * own).sum(axis=1))
            assign(gain, entries, _ratio(signed, lengths[1], np.ravel(tensors[gain])[entries]))
        if self.weight.name in learned:
            scale = column_scale * self._row_scale(current)[:, None]
            cells = self.weight.cells.reshape(self.shape[0], -1)
            assign(self.weight.name, cells, _ratio(weights, scale, matrix)[:, -cells.shape[1] :])

        if found := self._last_with("shift", learned) or self._last_with("mean", statistics):
            bias, index = found
            entries, is_mean = self.after[index].entries, self.after[index].affine.mean == bias
            assign(bias, entries, 0)
            missing = neurons[:, -1] - self.fold(current)[:, -1].astype(np.float64)
            slope, _ = _composed(self.after[index + (not is_mean) :], current, self.shape[0])
            old = np.ravel(tensors[bias])[entries]
            assign(bias, entries, _ratio(missing, -slope if is_mean else slope, old))
        return changed

    def _matrix(self, tensors: Tensors) -> Floats:
        matrix = self.weight.of(tensors[self.weight.name]).reshape(self.shape[0], -1)
        missing = self.shape[1] - matrix.shape[1]
        return np.pad(matrix, ((0, 0), (missing, 0)), constant_values=1) if missing else matrix

    def _row_scale(self, tensors: Tensors) -> Floats:
        return _composed(self.after, tensors, self.shape[0])[0]

    def _last_with(self, part: str, allowed: set[str]) -> tuple[str, int] | None:
        """The last tensor of this kind with an entry of its own for each neuron, and its index."""
        for index, scaling in reversed(list(enumerate(self.after))):
            name: str | None = getattr(scaling.affine, part)
            is_statistic = part != "mean" or scaling.affine.variance
            if name in allowed and is_statistic and len(set(scaling.entries)) == self.shape[0]:
                return str(name), index
        return None


def spread_out(neurons: Neurons, columns: Cells, width: int) -> Neurons:
    """The neurons with each weight in its column among `width`, and zeros in the others."""
    full = np.zeros((len(neurons), width + 1), np.float32)
    np.put_along_axis(full, columns, neurons[:, :-1], axis=1)
    full[:, -1] = neurons[:, -1]
    return full


def _ratio(dividend: Floats, divisor: Floats, otherwise: Floats) -> Floats:
    return np.asarray(
        np.divide(dividend, divisor, otherwise.astype(np.float64), where=divisor != 0)
    )
