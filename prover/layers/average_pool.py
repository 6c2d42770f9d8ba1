"""Average pooling. The layer only sums: dividing by the area is its multiplier's job."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from covey.prover.constraints.builder import Builder, Integers
from covey.prover.constraints.relations import Term, total
from covey.prover.layers.base import Cell, Operand, Parameters, Quantised, Shape, Sizing, SumLayer
from covey.prover.layers.functions import Floats
from covey.prover.layers.rescale import rescaled
from covey.prover.layers.window import Window


@dataclass(frozen=True, kw_only=True)
class AveragePool(SumLayer):
    """Averages each window, with padding as zeros. One as large as the source pools globally."""

    kind: Literal["average_pool"] = "average_pool"
    sources: tuple[int]
    window: Window
    can_be_exact = True

    def output_shape(self, source: Shape) -> Shape:
        return source[0], *self.window.output_size(source)

    def largest_sum(self, _source: Shape, _parameters: Parameters | None) -> int:
        return self.window.area * 255

    def sum(self, centred: NDArray[np.int16], _parameters: Parameters | None) -> Integers:
        sums: Integers = self.window.patches(centred).sum(axis=(1, 2), dtype=np.int64)
        return sums

    def terms(self, _builder: Builder, source: Operand, cell: Cell) -> list[Term]:
        patch = source.centred[(cell.channel, *self.window.slides(cell), cell.sample)]
        return [total(patch, over=self.window.taps)]

    def floats(self, sources: list[Floats], _neurons: object) -> Floats:
        return np.asarray(self.window.patches(sources[0]).mean(axis=(1, 2)))

    def quantise(self, sizing: Sizing) -> Quantised:
        area = self.window.area
        unit = sizing.source_scales[0] / area
        return Quantised(unit) if sizing.is_exact else rescaled([unit], area * 255, sizing)

    def describe(self) -> str:
        return f"average pool {self.window.describe()}"
