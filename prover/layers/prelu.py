"""A leaky ReLU whose slopes are learned, for each channel."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from covey.prover.constraints.calculation import Calculation
from covey.prover.constraints.relations import Term, Value, total
from covey.prover.layers.base import Operand, Shape, WeightShape
from covey.prover.layers.functions import Floats
from covey.prover.layers.gadget import Groups
from covey.prover.layers.neurons import NeuronLayer


@dataclass(frozen=True, kw_only=True)
class Prelu(NeuronLayer):
    """Each channel is a neuron with two weights: its slope above zero, and its slope below."""

    kind: Literal["prelu"] = "prelu"

    def weight_shape(self, source: Shape) -> WeightShape:
        return source[0], 2, 1, 1

    def output_shape(self, source: Shape, *_others: Shape) -> Shape:
        return source

    def products(
        self, sheet: Calculation, weights: Value, source: Operand, groups: Groups
    ) -> list[Term]:
        cell, centred = groups.cell, source.centred
        above = sheet.quotient("above", cell, [total(centred[cell])], 1, top=source.port.top)
        return [
            total(weights[side, 0, 0, cell.channel], part[cell])
            for side, part in enumerate((above, centred - above))
        ]

    def weighted(self, source: Floats, weights: Floats) -> Floats:
        above, below = weights.T[..., None, None, None]
        return np.asarray(source * np.where(source > 0, above, below))

    def describe(self) -> str:
        return "PReLU"
