"""Where a model's parameters lie in its columns. It depends on the architecture alone."""

from functools import lru_cache, reduce
from math import prod
from operator import or_
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from covey.prover.constraints.builder import Bytes, Integers
from covey.prover.constraints.layout import place, round_up
from covey.prover.constraints.relations import Tensor
from covey.prover.layers.base import PLAIN_ROWS, Parameters, RowFormat, WeightShape
from covey.prover.layers.linear import parameter_tensors
from covey.prover.network.architecture import Architecture
from covey.prover.network.hidden import hidden_cells, hidden_tensors
from covey.prover.network.model import IntegerModel


def row_tensors(architecture: Architecture, node: int) -> list[Tensor]:
    """A node's parameter tensors, in the order in which a neuron's row holds their cells."""
    shape, form = architecture.weight_shapes[node], architecture.row_format(node)
    return [limb for limbs in parameter_tensors(node, shape, form) for limb in limbs]


@lru_cache(maxsize=8)
def weight_layout(architecture: Architecture) -> tuple[dict[Tensor, int], int]:
    """The address of each parameter tensor, and where the last one ends."""
    tensors = [at for node in architecture.weight_shapes for at in row_tensors(architecture, node)]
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
    for node, parameters in model.parameters.items():
        for tensor, part in zip(row_tensors(architecture, node), _limbs(parameters), strict=True):
            block(cells, addresses[tensor], tensor)[:] = part.T.reshape(tensor.shape)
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
        np.concatenate([rows(tensor) for tensor in row_tensors(architecture, node)]).T
        for node in architecture.weight_shapes
    ]


def neuron_bytes(parameters: Parameters) -> Bytes:
    """Each neuron as a row of its committed bytes: its weights, its bias and its divisor."""
    return np.concatenate(_limbs(parameters), axis=1)


def _limbs(parameters: Parameters) -> list[Bytes]:
    """What each of `row_tensors` holds, as [neurons, cells]."""
    form, count = parameters.row_format, len(parameters.bias)
    weights = parameters.weights.reshape(count, -1).view(f"u{form.weight}") ^ form.weight_offset
    numbers = [weights, parameters.bias[:, None] + form.bias_offset]
    if parameters.divisors is not None:
        numbers.append(parameters.divisors[:, None] - 1)
    return [
        (found >> 8 * place if place else found).astype(np.uint8, copy=False)
        for found, limbs in zip(numbers, form, strict=False)
        for place in range(limbs)
    ]


def parameters_from_bytes(
    rows: Bytes, shape: WeightShape, form: RowFormat = PLAIN_ROWS
) -> Parameters:
    """Undo `neuron_bytes`, for any number of a layer's neurons."""
    inputs = prod(shape[1:])
    weights, bias, divisors = np.split(rows, np.cumsum([form.weight * inputs, form.bias]), axis=1)

    def numbers(limbs: Bytes, count: int, kind: DTypeLike) -> NDArray[Any]:
        places = enumerate(np.split(limbs, count, axis=1))
        return reduce(or_, (limb.astype(kind) << 8 * place for place, limb in places))

    signed = numbers(weights, form.weight, f"u{form.weight}") ^ form.weight_offset
    return Parameters(
        signed.view(form.weight_type).reshape(len(rows), *shape[1:]),
        numbers(bias, form.bias, form.bias_type)[:, 0] - form.bias_offset,
        numbers(divisors, form.divisor, np.int64)[:, 0] + 1 if form.divisor else None,
        form,
    )
