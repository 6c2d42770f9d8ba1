"""What a model's integers stand for, given its public multipliers and steps."""

import numpy as np

from covey.prover.circuit.builder import Bytes
from covey.prover.circuit.weights import neuron_bytes, parameters_from_bytes
from covey.prover.layers.base import InvalidNetwork
from covey.prover.layers.rescale import UNIT
from covey.prover.network.architecture import Architecture
from covey.prover.network.float_model import FloatModel, Neurons
from covey.prover.network.functions import Floats
from covey.prover.network.model import IntegerModel, Multipliers


def source_scale(
    architecture: Architecture, steps: tuple[float, ...], node: int
) -> tuple[Floats, Floats]:
    """The step and the offset of what a linear layer reads: one each, or one for each weight."""
    source = architecture.nodes[node].sources[0]
    if source == 0:
        return np.array(architecture.input.steps), np.array(architecture.input.offsets)
    return np.array([steps[source]]), np.zeros(1)


def dequantise_neurons(
    architecture: Architecture,
    multipliers: Multipliers,
    steps: tuple[float, ...],
    linear_index: int,
    rows: Bytes,
) -> Neurons:
    """Floats for some committed rows of the `linear_index`-th linear layer."""
    node, shape = list(architecture.weight_shapes.items())[linear_index]
    parameters = parameters_from_bytes(rows, shape)
    unit = steps[node] * (multipliers[node][0] / UNIT if node in multipliers else 1)
    source_steps, offsets = source_scale(architecture, steps, node)
    with np.errstate(over="ignore", invalid="ignore"):
        weights = parameters.weights.reshape(len(rows), np.prod(shape[1:])) * (unit / source_steps)
        bias = parameters.bias * unit - (weights * offsets).sum(axis=1)
        neurons = np.column_stack([weights, bias]).astype(np.float32)
    if not np.isfinite(neurons).all():
        raise InvalidNetwork(f"the steps of layer {node} make its weights infinite")
    return neurons


def dequantise(model: IntegerModel) -> FloatModel:
    architecture = model.architecture
    rows = [neuron_bytes(model.parameters[node]) for node in architecture.weight_shapes]
    neurons = [
        dequantise_neurons(architecture, model.multipliers, model.steps, index, found)
        for index, found in enumerate(rows)
    ]
    return FloatModel(architecture, tuple(neurons))
