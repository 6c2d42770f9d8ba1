"""Embeddings: each token picks one weight of every neuron."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from covey.prover.constraints.calculation import Calculation
from covey.prover.constraints.evaluation import Array, HintValues
from covey.prover.constraints.relations import Index, Term, Value, total
from covey.prover.layers.base import InvalidNetwork, Operand, Quantised, Shape, Sizing, WeightShape
from covey.prover.layers.functions import Floats
from covey.prover.layers.gadget import Groups
from covey.prover.layers.neurons import NeuronLayer


@dataclass(frozen=True, kw_only=True)
class Embedding(NeuronLayer):
    """Reads one channel of tokens. A token past the vocabulary counts as the last one."""

    kind: Literal["embedding"] = "embedding"
    neurons: int
    vocabulary: int
    weighs_source = False

    def weight_shape(self, _source: Shape) -> WeightShape:
        return self.neurons, self.vocabulary, 1, 1

    def output_shape(self, source: Shape, *_others: Shape) -> Shape:
        if source[0] != 1 or self.vocabulary < 1:
            raise InvalidNetwork(f"an embedding reads one channel of tokens, not {source}")
        return self.neurons, source[1], source[2]

    def products(
        self, sheet: Calculation, weights: Value, source: Operand, groups: Groups
    ) -> list[Term]:
        """Mark each token's entry of the vocabulary, and weigh the marks."""
        channel, *rest = groups.cell
        at, entry, top = tuple(rest), Index("entry", self.vocabulary), source.port.top
        spare = max(top + 1 - self.vocabulary, 0)  # raised by this, the last token is the top
        tokens = [total(source.raw[0, *at])]
        token = sheet.quotient("token", at, tokens, 1, top=top, zero_point=spare) - spare
        marks = sheet.mark("mark", (entry, *at), entry, lambda read: read.value(token))[entry, *at]
        marked = total(sheet.ramp(entry.size)[(entry,)], marks, over=(entry,))
        sheet.builder.require("mark is the token's", at, marked, total((-1 * token)[at]))

        def picked(read: HintValues) -> Array:
            return np.moveaxis(read.value(weights)[read.value(token), 0, 0], -1, 0)

        term = total(weights[entry, 0, 0, channel], marks, over=(entry,))
        sheet.shortcuts[term.views] = picked
        return [term]

    def weighted(self, source: Floats, weights: Floats) -> Floats:
        return weights[:, np.rint(source[0]).clip(0, self.vocabulary - 1).astype(np.int64)]

    def quantise(self, sizing: Sizing) -> Quantised:
        if sizing.source_scales[0] != 1 or sizing.ports[0].zero_point:
            raise InvalidNetwork("an embedding reads the input's tokens, and these are scaled")
        return super().quantise(sizing)

    def describe(self) -> str:
        return f"embedding of {self.vocabulary:,} tokens"
