"""Max pooling: the output is at least every value in its window, and equal to one of them."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from covey.prover.constraints.builder import Activations, Builder, Bytes, LayerTrace
from covey.prover.constraints.relations import Value, total
from covey.prover.layers.base import ByteLayer, Cell, Quantised, Shape, Sizing
from covey.prover.layers.functions import Floats
from covey.prover.layers.window import Window


@dataclass(frozen=True, kw_only=True)
class MaxPool(ByteLayer):
    """Takes each window's largest activation, with padding as the lowest. The scale is kept."""

    kind: Literal["max_pool"] = "max_pool"
    window: Window
    selects = keeps_bits = True

    def output_zero_point(self, source_zero_point: int) -> int:
        return source_zero_point

    def output_shape(self, source: Shape) -> Shape:
        return source[0], *self.window.output_size(source)

    def apply(self, source: Activations) -> Activations:
        largest: Activations = self.window.patches(source).max(axis=(1, 2))
        return largest

    def constrain(self, builder: Builder, source: Value, output: Value, cell: Cell) -> None:
        taps = self.window.taps
        tap = (cell.channel, *taps, cell.row, cell.column, cell.sample)
        gap = builder.private("gap", tap, self._gaps, source.largest)[tap]
        chosen = builder.private("chosen", tap, self._choices)
        under_tap = source[(cell.channel, *self.window.slides(cell), cell.sample)]
        builder.require("gaps", tap, total(under_tap), total(gap), total(output[cell]).times(-1))
        builder.require("chosen has no gap", tap, total(chosen[tap], gap))
        builder.require("one chosen", cell, total((self.window.area * chosen - 1)[tap], over=taps))

    def floats(self, sources: list[Floats], _neurons: object) -> Floats:
        return np.asarray(self.window.patches(sources[0], -np.inf).max(axis=(1, 2)))

    def quantise(self, sizing: Sizing) -> Quantised:
        return Quantised(sizing.source_scales[0])

    def describe(self) -> str:
        return f"max pool {self.window.describe()}"

    def _gaps(self, trace: LayerTrace) -> Activations:
        return trace.output[:, None, None] - self.window.patches(trace.inputs[0])

    def _choices(self, trace: LayerTrace) -> Bytes:
        """Mark the first tap of each window that holds its maximum."""
        patches = self.window.patches(trace.inputs[0])
        chosen = np.zeros(patches.shape, np.uint8)
        open_windows = np.ones(trace.output.shape, np.bool_)
        for row, column in np.ndindex(self.window.size):
            found = open_windows & (patches[:, row, column] == trace.output)
            chosen[:, row, column] = found
            open_windows ^= found
        return chosen
