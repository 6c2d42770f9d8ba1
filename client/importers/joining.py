"""Concatenation."""

from collections.abc import Sequence
from math import prod
from typing import Literal, cast

import numpy as np

from covey.client.importers.folding import Constant
from covey.client.importers.graph import Graph
from covey.client.importers.operations import Marker
from covey.client.importers.tensors import GraphTensor, Operand
from covey.prover.layers.concatenate import Concatenate
from covey.prover.layers.functions import Pointwise


def concatenate(graph: Graph, parts: Sequence[Operand], axis: int) -> GraphTensor:
    """Join tensors along an axis, in the layout of the largest. Empty constants are left out."""
    parts = [x for x in parts if not isinstance(x, Constant) or 0 not in x.shape]
    tensors = [graph.batch_first(x) for x in parts if not isinstance(x, Constant)]
    largest = max(tensors, key=lambda x: x.cells.size)
    own, order = graph.own_axis(largest, axis), largest.stored_axes
    if len(parts) == 1:
        return largest
    if len(parts) == len(tensors) == 2 and _are_two_chances(*tensors):
        shape = [1 + (at == own) for at in range(len(order))]
        return graph.record(Marker.RANKING, tensors[1:], shape)
    sources = [
        (graph.learned(x, order) if isinstance(x, Constant) else x).transposed(order) for x in parts
    ]
    at = order.index(own)
    shape = [*sources[0].shape[:at], -1, *sources[0].shape[at + 1 :]]
    if any([*x.shape[:at], -1, *x.shape[at + 1 :]] != shape for x in sources):
        raise graph.refuse("its operands differ in shape")
    if len(order) > 3:
        sources = [x.reshaped((prod(shape[:at]), x.shape[at], -1)) for x in sources]
        at = 1
    planes_axis = cast(Literal[0, 1, 2], 2 * at if len(order) == 2 else at)
    layer = Concatenate(sources=(0,) * len(sources), axis=planes_axis)
    return graph.apply(layer, *sources).reshaped(shape).restored(order)


def _are_two_chances(first: GraphTensor, second: GraphTensor) -> bool:
    """Whether they are `1 - p` and `p` for one sigmoid, as a binary classifier gives them."""
    return (
        first.cells.size == second.cells.size == 1
        and second.operation.action == Pointwise("sigmoid")
        and first.curve[0] is second.curve[0]
        and np.allclose(first.curve[1] + second.curve[1], 1)
    )
