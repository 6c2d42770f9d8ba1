"""What a model's integers stand for, given its public multipliers and scales."""

import numpy as np

from covey.prover.constraints.builder import Bytes
from covey.prover.layers.base import InvalidNetwork, Neurons
from covey.prover.layers.functions import Floats
from covey.prover.layers.neurons import NeuronLayer
from covey.prover.layers.rescale import UNIT
from covey.prover.network.architecture import Architecture
from covey.prover.network.float_model import FloatModel
from covey.prover.network.model import IntegerModel, Multipliers
from covey.prover.network.weights import neuron_bytes, parameters_from_bytes


def weighed_source(architecture: Architecture, node: int) -> int | None:
    """The node whose activations a layer's weights multiply, unless they are outputs themselves."""
    layer = architecture.nodes[node]
    return None if isinstance(layer, NeuronLayer) and not layer.weighs_source else layer.sources[0]


def source_scale(
    architecture: Architecture, scales: tuple[float, ...], node: int
) -> tuple[Floats, Floats]:
    """The scale and the offset of what a linear layer reads: one each, or one for each weight."""
    source = weighed_source(architecture, node)
    if source == 0:
        return np.array(architecture.input.scales), np.array(architecture.input.offsets)
    return np.array([1.0 if source is None else scales[source]]), np.zeros(1)


def dequantise_neurons(
    architecture: Architecture,
    multipliers: Multipliers,
    scales: tuple[float, ...],
    linear_index: int,
    rows: Bytes,
) -> Neurons:
    """Floats for some committed rows of the `linear_index`-th linear layer."""
    node, shape = list(architecture.weight_shapes.items())[linear_index]
    parameters = parameters_from_bytes(rows, shape, architecture.row_format(node))
    unit = np.full(len(rows), scales[node] * multipliers.get(node, (UNIT,))[0] / UNIT)
    layer, gain, bias = architecture.nodes[node], 1, parameters.bias
    if isinstance(layer, NeuronLayer) and (divisors := parameters.divisors) is not None:
        gain = layer.gain(*architecture.source_ports(node))
        unit, bias = unit / divisors, bias - divisors // 2
    source_scales, offsets = source_scale(architecture, scales, node)
    with np.errstate(over="ignore", invalid="ignore"):
        integers = parameters.weights.reshape(len(rows), np.prod(shape[1:]))
        weights = integers * (gain * unit[:, None] / source_scales)
        bias = bias * unit - (weights * offsets).sum(axis=1)
        neurons = np.column_stack([weights, bias]).astype(np.float32)
    if not np.isfinite(neurons).all():
        raise InvalidNetwork(f"the scales of layer {node} make its weights infinite")
    return neurons


def dequantise(model: IntegerModel) -> FloatModel:
    architecture = model.architecture
    rows = [neuron_bytes(model.parameters[node]) for node in architecture.weight_shapes]
    neurons = [
        dequantise_neurons(architecture, model.multipliers, model.scales, index, found)
        for index, found in enumerate(rows)
    ]
    return FloatModel(architecture, tuple(neurons))
