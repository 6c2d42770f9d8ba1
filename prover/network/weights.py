"""Where a model's parameters lie in its columns. It depends on the architecture alone."""

from functools import lru_cache
from math import prod

import numpy as np

from covey.prover.constraints.builder import Bytes, Integers
from covey.prover.constraints.layout import place, round_up
from covey.prover.constraints.relations import Tensor
from covey.prover.layers.base import Parameters, WeightShape
from covey.prover.layers.linear import BIAS_LIMBS, BIAS_OFFSET, WEIGHT_OFFSET, parameter_tensors
from covey.prover.network.architecture import Architecture
from covey.prover.network.hidden import hidden_cells, hidden_tensors
from covey.prover.network.model import IntegerModel

_LIMB_SHIFTS = 8 * np.arange(BIAS_LIMBS)


@lru_cache(maxsize=8)
def weight_layout(architecture: Architecture) -> tuple[dict[Tensor, int], int]:
    """The address of each parameter tensor, and where the last one ends."""
    shapes = architecture.weight_shapes.items()
    tensors = [found for node, shape in shapes for found in parameter_tensors(node, shape)]
    return place([*tensors, *hidden_tensors(architecture)], 0)


def weight_columns(architecture: Architecture, column_power: int) -> int:
    return round_up(weight_layout(architecture)[1], 1 << column_power) >> column_power


def block(cells: Bytes, address: int, tensor: Tensor) -> Bytes:
    """The tensor at `address`, without its padding, as a view of `cells`."""
    padded = cells[address : address + tensor.cells].reshape(tensor.padded_shape)
    return padded[tuple(map(slice, tensor.shape))]


def weight_cells(model: IntegerModel, column_power: int) -> Bytes:
    """The model's columns, end to end."""
    architecture = model.architecture
    addresses, _ = weight_layout(architecture)
    cells = np.zeros(weight_columns(architecture, column_power) << column_power, np.uint8)
    for node, shape in architecture.weight_shapes.items():
        rows = neuron_bytes(model.parameters[node]).T
        parts = [rows[:-BIAS_LIMBS], *rows[-BIAS_LIMBS:]]
        for tensor, part in zip(parameter_tensors(node, shape), parts, strict=True):
            block(cells, addresses[tensor], tensor)[:] = part.reshape(tensor.shape)
    for tensor, hidden in hidden_cells(model).items():
        block(cells, addresses[tensor], tensor)[:] = hidden
    return cells


def neuron_addresses(architecture: Architecture) -> list[Integers]:
    """For each linear layer, the addresses [neurons, cells] of what `neuron_bytes` gives."""
    addresses, _ = weight_layout(architecture)

    def rows(tensor: Tensor) -> Integers:
        offsets = np.ravel_multi_index(np.ix_(*map(range, tensor.shape)), tensor.padded_shape)
        return np.reshape(offsets + addresses[tensor], (-1, tensor.shape[-1]))

    return [
        np.concatenate([rows(tensor) for tensor in parameter_tensors(node, shape)]).T
        for node, shape in architecture.weight_shapes.items()
    ]


def neuron_bytes(parameters: Parameters) -> Bytes:
    """Each neuron as a row of its committed bytes: its weights, then its bias's limbs."""
    weights = parameters.weights.reshape(len(parameters.bias), -1).view(np.uint8) ^ WEIGHT_OFFSET
    limbs = (parameters.bias[:, None] + BIAS_OFFSET) >> _LIMB_SHIFTS
    return np.concatenate([weights, limbs.astype(np.uint8)], axis=1)


def parameters_from_bytes(rows: Bytes, shape: WeightShape) -> Parameters:
    """Undo `neuron_bytes`, for any number of a layer's neurons."""
    weights = (rows[:, : prod(shape[1:])] ^ np.uint8(WEIGHT_OFFSET)).view(np.int8)
    bias = (rows[:, -BIAS_LIMBS:].astype(np.int64) << _LIMB_SHIFTS).sum(axis=1) - BIAS_OFFSET
    return Parameters(weights.reshape(len(rows), *shape[1:]), bias.astype(np.int32))
