"""Layers that copy some of their source's activations: slices, and exchanges of axes."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Literal

from numpy.typing import NDArray

from covey.prover.constraints.builder import Activations, Builder
from covey.prover.constraints.relations import Index, Position, Slide, Value, total
from covey.prover.layers.base import ByteLayer, Cell, InvalidNetwork, Quantised, Shape, Sizing
from covey.prover.layers.functions import Floats
from covey.prover.layers.window import MAX_EXTENT, Number


@dataclass(frozen=True, kw_only=True)
class CopyLayer(ByteLayer):
    """Each output is one activation of the source, with its bits and its scale."""

    selects = keeps_bits = True

    @abstractmethod
    def selected(self, source: NDArray[Number]) -> NDArray[Number]: ...

    @abstractmethod
    def positions(self, cell: Cell) -> list[Position]:
        """The source's channel, row and column that give `cell`."""

    def output_zero_point(self, source_zero_point: int) -> int:
        return source_zero_point

    def apply(self, source: Activations) -> Activations:
        return self.selected(source)

    def constrain(self, builder: Builder, source: Value, output: Value, cell: Cell) -> None:
        original = total(source[*self.positions(cell), cell.sample])
        builder.require("copy", cell, original, total((-1 * output)[cell]))

    def floats(self, sources: list[Floats], _neurons: object) -> Floats:
        return self.selected(sources[0])

    def quantise(self, sizing: Sizing) -> Quantised:
        return Quantised(sizing.source_scales[0])


@dataclass(frozen=True, kw_only=True)
class Slice(CopyLayer):
    """Takes `shape` places along each axis, `stride` apart, from `start` on."""

    kind: Literal["slice"] = "slice"
    start: Shape
    shape: Shape
    stride: Shape = (1, 1, 1)

    def output_shape(self, source: Shape) -> Shape:
        inside = all(at.stop <= length for at, length in zip(self._slices, source, strict=True))
        if (
            not inside
            or min(self.start) < 0
            or not 1 <= min(self.stride) <= max(self.stride) <= MAX_EXTENT
        ):
            raise InvalidNetwork(f"a slice of {self.shape} from {self.start} leaves {source}")
        return self.shape

    def selected(self, source: NDArray[Number]) -> NDArray[Number]:
        return source[self._slices]

    def positions(self, cell: Cell) -> list[Position]:
        axes = zip(cell[:3], self._slices, strict=True)
        return [Slide(index, at.step, Index("no tap", 1), at.start) for index, at in axes]

    @property
    def _slices(self) -> tuple[slice, ...]:
        axes = zip(self.start, self.shape, self.stride, strict=True)
        return tuple(slice(start, start + (size - 1) * by + 1, by) for start, size, by in axes)


@dataclass(frozen=True, kw_only=True)
class Transpose(CopyLayer):
    """The output's axis i is the source's axis `axes[i]`."""

    kind: Literal["transpose"] = "transpose"
    axes: Shape

    def output_shape(self, source: Shape) -> Shape:
        if sorted(self.axes) != [0, 1, 2]:
            raise InvalidNetwork(f"{self.axes} is no order of the axes 0, 1 and 2")
        channels, height, width = (source[axis] for axis in self.axes)
        return channels, height, width

    def selected(self, source: NDArray[Number]) -> NDArray[Number]:
        return source.transpose(*self.axes, 3)

    def positions(self, cell: Cell) -> list[Position]:
        return [cell[self.axes.index(axis)] for axis in range(3)]
