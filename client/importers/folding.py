"""Folding batch norm and constant scaling into a linear layer's neurons, and unfolding them.

A model's tensors are known by name only, so that one description serves every copy of the model.
"""

from collections import ChainMap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from covey.prover.constraints.builder import Integers
from covey.prover.layers.base import Neurons
from covey.prover.layers.functions import Floats

Tensors = Mapping[str, Floats]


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
    entries: Integers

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

    `places` says where each entry of the weight tensor lies in the matrix [neurons, inputs]. That
    covers transposed weights, reordered inputs, groups and dilation; other places hold zero.
    """

    weight: str
    places: Integers
    shape: tuple[int, int]
    before: list[Scaling] = field(default_factory=list)
    after: list[Scaling] = field(default_factory=list)

    def fold(self, tensors: Tensors) -> Neurons:
        matrix = self._matrix(tensors)
        neurons = np.empty((self.shape[0], self.shape[1] + 1), np.float32)
        with np.errstate(all="ignore"):  # the float model refuses what is not finite
            column_scale, column_offset = _composed(self.before, tensors, self.shape[1])
            row_scale, row_offset = _composed(self.after, tensors, self.shape[0])
            neurons[:, :-1] = matrix * column_scale * row_scale[:, None]
            neurons[:, -1] = matrix @ column_offset * row_scale + row_offset
        return neurons

    def unfold(
        self, neurons: Neurons, tensors: Tensors, learned: set[str], statistics: set[str]
    ) -> dict[str, Floats]:
        """New values for those of the `learned` tensors that make `fold` give `neurons`.

        A layer that learns no bias gets it through a running mean that is among `statistics`.
        """
        changed: dict[str, Floats] = {}
        current = ChainMap(changed, dict(tensors))
        matrix = self._matrix(tensors)
        column_scale, _ = _composed(self.before, tensors, self.shape[1])

        # The gain takes up a neuron's change of length. Its raw weights keep theirs, so the
        # running variance stays true, and a gain near zero does not blow them up.
        if gain := self._last_with("gain", learned):
            changed[gain] = np.ones_like(tensors[gain])
            own = matrix * column_scale * self._row_scale(current)[:, None]
            lengths = np.linalg.norm(neurons[:, :-1], axis=1), np.linalg.norm(own, axis=1)
            signed = np.copysign(lengths[0], (neurons[:, :-1] * own).sum(axis=1))
            changed[gain] = _ratio(signed, lengths[1], np.ravel(tensors[gain]))
        if self.weight in learned:
            scale = column_scale * self._row_scale(current)[:, None]
            changed[self.weight] = _ratio(neurons[:, :-1], scale, matrix).ravel()[self.places]

        if bias := self._last_with("shift", learned) or self._last_with("mean", statistics):
            changed[bias] = np.zeros(self.shape[0])
            at_zero = self.fold(current)[:, -1].astype(np.float64)
            index = max(
                at for at, scaling in enumerate(self.after) if bias in vars(scaling.affine).values()
            )
            is_mean = self.after[index].affine.mean == bias
            slope, _ = _composed(self.after[index + (not is_mean) :], current, self.shape[0])
            missing = neurons[:, -1] - at_zero
            changed[bias] = _ratio(missing, -slope if is_mean else slope, np.ravel(tensors[bias]))
        return changed

    def _matrix(self, tensors: Tensors) -> Floats:
        matrix = np.zeros(self.shape, np.float32)
        matrix.ravel()[self.places.ravel()] = np.ravel(tensors[self.weight])
        return matrix

    def _row_scale(self, tensors: Tensors) -> Floats:
        return _composed(self.after, tensors, self.shape[0])[0]

    def _last_with(self, part: str, allowed: set[str]) -> str | None:
        """The last scaling's tensor of this kind that has an entry of its own for each neuron."""
        for scaling in reversed(self.after):
            name: str | None = getattr(scaling.affine, part)
            is_statistic = part != "mean" or scaling.affine.variance
            if name in allowed and is_statistic and (scaling.entries == range(self.shape[0])).all():
                return name
        return None


def _ratio(dividend: Floats, divisor: Floats, otherwise: Floats) -> Floats:
    return np.asarray(
        np.divide(dividend, divisor, otherwise.astype(np.float64), where=divisor != 0)
    )
