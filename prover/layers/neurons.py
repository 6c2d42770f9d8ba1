"""Layers whose neurons each have a scale of their own: a divisor, committed with their weights."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from covey.prover.constraints.calculation import Calculation
from covey.prover.constraints.evaluation import Given
from covey.prover.constraints.relations import Tensor, Term, Value, total
from covey.prover.layers.base import (
    Cell,
    InvalidNetwork,
    Neurons,
    Operand,
    Parameters,
    Port,
    Quantised,
    RowFormat,
    Shape,
    Sizing,
    WeightShape,
)
from covey.prover.layers.functions import Floats
from covey.prover.layers.gadget import GadgetLayer, Groups
from covey.prover.layers.linear import parameter_tensors
from covey.prover.layers.rescale import coarse


@dataclass(frozen=True, kw_only=True)
class NeuronLayer(GadgetLayer):
    """Each neuron gives `floor((gain * its weighted sum + bias) / divisor)`, saturated.

    The gain is a constant, which makes up for a source of fewer bits than the output.
    """

    weight_bits: int = 8

    weighs_source: ClassVar[bool] = True  # else each output is a weight itself

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.weight_bits not in (8, 16):
            raise InvalidNetwork(f"a weight has 8 or 16 bits, not {self.weight_bits}")

    @abstractmethod
    def weight_shape(self, source: Shape) -> WeightShape: ...

    @abstractmethod
    def products(
        self, sheet: Calculation, weights: Value, source: Operand, groups: Groups
    ) -> list[Term]:
        """The weighted sum, with weights [channels, height, width, neurons]."""

    @abstractmethod
    def weighted(self, source: Floats, weights: Floats) -> Floats:
        """The same sum in real numbers, with weights [neurons, inputs]."""

    @property
    def group_count(self) -> int:
        return 1

    def at_rest(self, _weights: Floats, _source_means: Floats) -> Floats | float:
        """Each neuron's sum when all channels hold their means, where that can be told."""
        return 0.0

    def row_format(self, source: Port) -> RowFormat:
        divisor = 2 + (self._source_bits(source) > self.bits)
        return RowFormat(self.weight_bits // 8, divisor + self.bits // 8, divisor)

    def gain(self, source: Port) -> int:
        return 1 << max(self.bits - self._source_bits(source), 0)

    def calculate(self, sheet: Calculation, sources: list[Operand], cell: Cell) -> Value:
        (source,), groups = sources, Groups.of(cell, self.group_count)
        form, shape = self.row_format(source.port), self.weight_shape(source.port.shape)
        tensors = parameter_tensors(sheet.builder.layer, shape, form)
        weights, bias, divisor = map(Value.of_limbs, tensors)
        products = self.products(sheet, weights - form.weight_offset, source, groups)
        sums = [term.times(self.gain(source.port)) for term in products]
        sums.append(total((bias - form.bias_offset)[(groups.channel,)]))
        # A divisor is committed less 1, so that none is zero.
        return groups.output(
            sheet,
            lambda name: sheet.quotient(
                name,
                groups.at,
                sums,
                (divisor + 1)[(groups.channel,)],
                top=self.top,
                zero_point=self.zero_point,
            ),
        )

    def given(self, node: int, parameters: Parameters) -> dict[Tensor, Given]:
        """The committed numbers that `calculate` reads, each under its lowest limb."""
        form, shape = parameters.row_format, parameters.weights.shape
        weights, bias, divisor = parameter_tensors(node, shape, form)
        return {
            weights[0]: Given(np.moveaxis(parameters.weights, 0, -1), form.weight_offset),
            bias[0]: Given(parameters.bias, form.bias_offset),
            divisor[0]: Given(np.asarray(parameters.divisors), -1),
        }

    def floats(self, sources: list[Floats], neurons: Neurons | None) -> Floats:
        if neurons is None:
            raise InvalidNetwork("a layer has no neurons")
        return self.weighted(sources[0], neurons[:, :-1]) + neurons[:, -1, None, None, None]

    def quantise(self, sizing: Sizing) -> Quantised:
        """Give each neuron the largest divisor at which its weights and bias fit.

        The bias takes up half of the divisor, so that results round to the nearest, and what
        rounding the weights adds to the sum on average.
        """
        if sizing.rows is None:
            raise InvalidNetwork("a layer has no neurons")
        (source,), weights, bias = sizing.ports, sizing.rows[0], sizing.rows[1].astype(np.float64)
        form, gain = self.row_format(source), self.gain(source)
        rows = weights.reshape(len(bias), -1)
        largest = np.maximum(rows.max(axis=1), -rows.min(axis=1)).astype(np.float64)
        finest = np.maximum(
            largest / (gain * (form.weight_offset - 1.0)),
            (np.abs(bias) + sizing.scale) / (form.bias_offset - 1.0),
        )
        scale = sizing.scale if finest.max() <= sizing.scale else coarse(float(finest.max()))
        divisors = np.floor(scale / finest).clip(1, 1 << 8 * form.divisor)
        units = (gain * scale / divisors).astype(rows.dtype)[:, None]
        rounded = np.rint(rows / units).clip(-form.weight_offset, form.weight_offset - 1)
        if sizing.source_means is not None:
            bias = bias + self.at_rest(rows - rounded * units, sizing.source_means)
        offsets = np.rint(bias * divisors / scale) + divisors // 2
        parameters = Parameters(
            rounded.astype(form.weight_type).reshape(weights.shape),
            offsets.clip(-form.bias_offset, form.bias_offset - 1).astype(np.int64),
            divisors.astype(np.int64),
            form,
        )
        return Quantised(scale, (), parameters)

    def _source_bits(self, source: Port) -> int:
        return source.bits if self.weighs_source else 0
