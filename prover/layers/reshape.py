"""The same activations under another shape."""

from dataclasses import dataclass
from math import prod
from typing import Literal

from covey.prover.constraints.builder import Activations, Builder
from covey.prover.constraints.relations import Index, Position, Slide, Value, total
from covey.prover.layers.base import ByteLayer, Cell, InvalidNetwork, Quantised, Shape, Sizing
from covey.prover.layers.functions import Floats


@dataclass(frozen=True, kw_only=True)
class Reshape(ByteLayer):
    """Splits one axis in two, or joins two. Axes are padded, so the cells really move."""

    kind: Literal["reshape"] = "reshape"
    shape: Shape
    keeps_bits = True

    @staticmethod
    def path(source: Shape, target: Shape) -> list[Shape]:
        """The shapes of the layers that lead from `source` to `target`."""

        def to_vector(shape: Shape) -> list[Shape]:
            by_channel = [(shape[0], shape[1] * shape[2], 1)] if min(shape) > 1 else []
            return [shape, *by_channel, (prod(shape), 1, 1)]

        shapes = [*to_vector(source), *reversed(to_vector(target))]
        turn = next(shape for shape in to_vector(source) if shape in to_vector(target))
        after = len(shapes) - shapes[::-1].index(turn)
        return [*shapes[: shapes.index(turn) + 1], *shapes[after:]][1:]

    def output_zero_point(self, source_zero_point: int) -> int:
        return source_zero_point

    def output_shape(self, source: Shape) -> Shape:
        fine, coarse = _finer_first(source, self.shape)
        _positions(Cell.over(fine, 1), coarse)
        return self.shape

    def apply(self, source: Activations) -> Activations:
        return source.reshape(*self.shape, -1)

    def constrain(self, builder: Builder, source: Value, output: Value, cell: Cell) -> None:
        channels, height, width, _ = source.shape
        shape, other = _finer_first((channels, height, width), self.shape)
        fine, coarse = (output, source) if shape is self.shape else (source, output)
        at = Cell.over(shape, cell.sample.size)
        moved = coarse[(*_positions(at, other), at.sample)]
        builder.require("same bytes", at, total(fine[at]), total(moved).times(-1))

    def floats(self, sources: list[Floats], _neurons: object) -> Floats:
        return sources[0].reshape(*self.shape, -1)

    def quantise(self, sizing: Sizing) -> Quantised:
        return Quantised(sizing.source_scales[0])


def _finer_first(first: Shape, second: Shape) -> tuple[Shape, Shape]:
    return (first, second) if first.count(1) < second.count(1) else (second, first)


def _positions(cell: Cell, shape: Shape) -> list[Position]:
    """Where a cell lies in a shape of which each axis is at most two of the cell's."""
    left = [index for index in cell[:3] if index.size > 1]
    positions: list[Position] = []
    for length in shape:
        taken: list[Index] = []
        while left and prod(index.size for index in taken) < length:
            taken.append(left.pop(0))
        if len(taken) > 2 or prod(index.size for index in taken) != length:
            break
        is_joined = len(taken) == 2
        positions.append(
            Slide(taken[0], taken[1].size, taken[1], 0) if is_joined else next(iter(taken), 0)
        )
    if left or len(positions) < len(shape):
        raise InvalidNetwork(f"a reshaping to or from {shape} must split one axis, or join two")
    return positions
