"""Residual addition. With one source it only rescales, or is a ReLU on its own."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from covey.prover.constraints.builder import Builder, Integers
from covey.prover.constraints.relations import Term, total
from covey.prover.layers.base import Cell, Operand, Parameters, Quantised, Shape, Sizing, SumLayer
from covey.prover.layers.functions import Floats
from covey.prover.layers.rescale import rescaled


@dataclass(frozen=True, kw_only=True)
class Add(SumLayer):
    """Adds its sources. Each has a multiplier of its own, which brings it to the common scale."""

    kind: Literal["add"] = "add"

    def output_shape(self, source: Shape) -> Shape:
        return source

    def largest_sum(self, _source: Shape, _parameters: Parameters | None) -> int:
        return 255

    def sum(self, centred: NDArray[np.int16], _parameters: Parameters | None) -> Integers:
        return centred.astype(np.int64)

    def terms(self, _builder: Builder, source: Operand, cell: Cell) -> list[Term]:
        return [total(source.centred[cell])]

    def floats(self, sources: list[Floats], _neurons: object) -> Floats:
        return np.asarray(np.sum(sources, axis=0))

    def quantise(self, sizing: Sizing) -> Quantised:
        return rescaled(sizing.source_scales, 255, sizing)

    def describe(self) -> str:
        return "add" if len(self.sources) > 1 else "rescale"
