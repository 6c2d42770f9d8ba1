"""Dense layers and convolutions with a scale for each neuron, and with groups and dilation."""

from dataclasses import dataclass, replace
from itertools import product
from typing import Literal

import numpy as np

from covey.prover.constraints.calculation import Calculation
from covey.prover.constraints.relations import Index, Position, Slide, Term, Value, joined, total
from covey.prover.layers.base import InvalidNetwork, Operand, Shape, WeightShape
from covey.prover.layers.functions import Floats
from covey.prover.layers.gadget import Groups
from covey.prover.layers.neurons import NeuronLayer
from covey.prover.layers.window import Window

_MOST_SINGLE_TAPS = 8  # along an axis that has both a stride and a dilation


@dataclass(frozen=True, kw_only=True)
class ScaledLinear(NeuronLayer):
    """A convolution or, with no window, a dense layer. The window's size counts its taps."""

    kind: Literal["scaled_linear"] = "scaled_linear"
    neurons: int
    window: Window | None = None
    groups: int = 1
    dilation: tuple[int, int] = (1, 1)

    def __post_init__(self) -> None:
        super().__post_init__()
        if min(self.groups, *self.dilation) < 1 or self.neurons % self.groups:
            raise InvalidNetwork(f"{self.neurons} neurons do not make {self.groups} equal groups")
        if self.window is None and (self.groups, self.dilation) != (1, (1, 1)):
            raise InvalidNetwork("a dense layer has no groups and no dilation")
        if self.window:
            axes = zip(self.window.size, self.window.stride, self.dilation, strict=True)
            if any(size > _MOST_SINGLE_TAPS and min(stride, gap) > 1 for size, stride, gap in axes):
                raise InvalidNetwork(
                    f"a window with both stride and dilation has at most {_MOST_SINGLE_TAPS} taps"
                )

    @property
    def is_dense(self) -> bool:
        return self.window is None

    @property
    def group_count(self) -> int:
        return self.groups

    def weight_shape(self, source: Shape) -> WeightShape:
        height, width = self.window.size if self.window else source[1:]
        return self.neurons, source[0] // self.groups, height, width

    def output_shape(self, source: Shape, *_others: Shape) -> Shape:
        if source[0] % self.groups:
            raise InvalidNetwork(f"{source[0]} channels do not make {self.groups} equal groups")
        height, width = self._extent(self.window).output_size(source) if self.window else (1, 1)
        return self.neurons, height, width

    def products(
        self, _sheet: Calculation, weights: Value, source: Operand, groups: Groups
    ) -> list[Term]:
        channels, height, width, _ = weights.shape
        member, cell = Index("source channel", channels), groups.cell
        taps = Index("tap row", height), Index("tap column", width)
        rows, columns = (self._reads(axis, cell[1 + axis], taps[axis]) for axis in (0, 1))
        return [
            total(
                weights[member, tap_row, tap_column, groups.channel],
                source.centred[joined(groups.group, member), row, column, cell.sample],
                over=(member, *(tap for tap in (tap_row, tap_column) if isinstance(tap, Index))),
            )
            for (tap_row, row), (tap_column, column) in product(rows, columns)
        ]

    def weighted(self, source: Floats, weights: Floats) -> Floats:
        patches = source[..., None, None, :]
        if self.window:
            down, across = self.dilation
            patches = self._extent(self.window).patches(source)[:, ::down, ::across]
        columns = patches.reshape(self.groups, weights.shape[1], -1)
        sums = weights.reshape(self.groups, -1, weights.shape[1]) @ columns
        return np.reshape(sums, (self.neurons, *patches.shape[3:]))

    def at_rest(self, weights: Floats, source_means: Floats) -> Floats:
        means = source_means.reshape(self.groups, -1, 1).astype(weights.dtype)
        taps = weights.shape[1] // means.shape[1]
        sums = weights.reshape(self.groups, -1, weights.shape[1]) @ means.repeat(taps, axis=1)
        return np.ravel(sums)

    def describe(self) -> str:
        if self.window is None:
            return "dense"
        groups = f" in {self.groups} groups" if self.groups > 1 else ""
        dilated = ", dilated {}x{}".format(*self.dilation) if max(self.dilation) > 1 else ""
        return f"convolution {self.window.describe()}{groups}{dilated}"

    def _extent(self, window: Window) -> Window:
        """The window from its first tap to its last."""
        (height, width), (down, across) = window.size, self.dilation
        return replace(window, size=(down * (height - 1) + 1, across * (width - 1) + 1))

    def _reads(self, axis: int, place: Index, tap: Index) -> list[tuple[Position, Position]]:
        """Along one axis: for each term, the weights' position and the source's under it."""
        if self.window is None:
            return [(tap, tap)]
        stride, gap = self.window.stride[axis], self.dilation[axis]
        offset = -self.window.padding[axis]
        if gap == 1:
            return [(tap, Slide(place, stride, tap, offset))]
        if stride == 1:  # A position has one stride, and here the taps take it.
            return [(tap, Slide(tap, gap, place, offset))]
        alone = Index("no tap", 1)
        return [(at, Slide(place, stride, alone, offset + gap * at)) for at in range(tap.size)]
