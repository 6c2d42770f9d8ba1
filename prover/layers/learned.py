"""A learned tensor, the same for every input: positions' embeddings, or a class token."""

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
class Learned(NeuronLayer):
    """Each channel is a neuron, with a weight for each place. The source is not read."""

    kind: Literal["learned"] = "learned"
    shape: Shape
    weighs_source = False

    def weight_shape(self, _source: Shape) -> WeightShape:
        return self.shape[0], 1, self.shape[1], self.shape[2]

    def output_shape(self, _source: Shape, *_others: Shape) -> Shape:
        return self.shape

    def products(
        self, _sheet: Calculation, weights: Value, _source: Operand, groups: Groups
    ) -> list[Term]:
        channel, row, column, _ = groups.cell
        return [total(weights[0, row, column, channel])]

    def weighted(self, source: Floats, weights: Floats) -> Floats:
        return np.broadcast_to(weights.reshape(*self.shape, 1), (*self.shape, source.shape[-1]))

    def describe(self) -> str:
        return "learned tensor"
