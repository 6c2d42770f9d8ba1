"""What a model's integers stand for, given its public multipliers and scales."""

import numpy as np

from covey.prover.constraints.builder import Bytes
from covey.prover.layers.base import InvalidNetwork, Neurons
from covey.prover.layers.functions import Floats
from covey.prover.layers.rescale import UNIT
from covey.prover.network.architecture import Architecture
from covey.prover.network.float_model import FloatModel
from covey.prover.network.model import IntegerModel, Multipliers
from covey.prover.network.weights import neuron_bytes, parameters_from_bytes


def source_scale(
    architecture: Architecture, scales: tuple[float, ...], node: int
) -> tuple[Floats, Floats]:
    """The scale and the offset of what a linear layer reads: one each, or one for each weight."""
    source = architecture.nodes[node].sources[0]
    if source == 0:
        return np.array(architecture.input.scales), np.array(architecture.input.offsets)
    return np.array([scales[source]]), np.zeros(1)


def dequantise_neurons(
    architecture: Architecture,
    multipliers: Multipliers,
    scales: tuple[float, ...],
    linear_index: int,
    rows: Bytes,
) -> Neurons:
    """Floats for some committed rows of the `linear_index`-th linear layer."""
    node, shape = list(architecture.weight_shapes.items())[linear_index]
    parameters = parameters_from_bytes(rows, shape)
    unit = scales[node] * (multipliers[node][0] / UNIT if node in multipliers else 1)
    source_scales, offsets = source_scale(architecture, scales, node)
    with np.errstate(over="ignore", invalid="ignore"):
        weights = parameters.weights.reshape(len(rows), np.prod(shape[1:])) * (unit / source_scales)
        bias = parameters.bias * unit - (weights * offsets).sum(axis=1)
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
