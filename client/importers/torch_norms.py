"""Torch's norms. Parameters carry torch's own names."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from covey.client.importers.folding import Affine, Constant
from covey.client.importers.graph import Graph
from covey.client.importers.tensors import GraphTensor
from covey.client.importers.torch_operands import require_fixed


def _layer_norm(
    graph: Graph,
    x: GraphTensor,
    normalized_shape: Sequence[int],
    weight: Constant | None = None,
    bias: Constant | None = None,
    eps: float = 1e-5,
) -> GraphTensor:
    require_fixed(graph, weight, bias)
    normalised = graph.normalise_last(x, len(normalized_shape), eps)
    return graph.affine(normalised, weight, bias, channels=False)


def _rms_norm(
    graph: Graph,
    x: GraphTensor,
    normalized_shape: Sequence[int],
    weight: Constant | None = None,
    eps: float | None = None,
) -> GraphTensor:
    require_fixed(graph, weight)
    epsilon = float(np.finfo(np.float32).eps) if eps is None else eps
    normalised = graph.normalise_last(x, len(normalized_shape), epsilon, centres=False)
    return graph.affine(normalised, weight, None, channels=False)


def _group_norm(
    graph: Graph,
    x: GraphTensor,
    num_groups: int,
    weight: Constant | None = None,
    bias: Constant | None = None,
    eps: float = 1e-5,
) -> GraphTensor:
    require_fixed(graph, weight, bias)
    return graph.affine(graph.normalise_groups(x, num_groups, eps), weight, bias, channels=True)


def _instance_norm(
    graph: Graph,
    x: GraphTensor,
    running_mean: Constant | None = None,
    running_var: Constant | None = None,
    weight: Constant | None = None,
    bias: Constant | None = None,
    use_input_stats: bool = True,
    eps: float = 1e-5,
    **_: float,
) -> GraphTensor:
    if use_input_stats:
        return _group_norm(graph, x, x.shape[0], weight, bias, eps)
    return _batch_norm(graph, x, running_mean, running_var, weight, bias, eps=eps)


def _batch_norm(
    graph: Graph,
    x: GraphTensor,
    running_mean: Constant | None,
    running_var: Constant | None,
    weight: Constant | None = None,
    bias: Constant | None = None,
    training: bool = False,
    eps: float = 1e-5,
    **_: float,
) -> GraphTensor:
    if training or running_mean is None or running_var is None:
        raise graph.refuse("it keeps no running statistics, so it mixes the inputs of a batch")
    parts = running_mean, running_var, weight, bias
    require_fixed(graph, *parts)
    if any(part and part.views for part in parts):
        raise graph.refuse("it takes a part of another tensor for its statistics or weights")
    affine = Affine(
        mean=running_mean.name,
        variance=running_var.name,
        epsilon=eps,
        gain=weight.name if weight else None,
        shift=bias.name if bias else None,
    )
    return graph.scale_channels(x, affine)


NORM_CALLS: dict[str, Callable[..., Any]] = {
    "layer_norm": _layer_norm,
    "rms_norm": _rms_norm,
    "group_norm": _group_norm,
    "instance_norm": _instance_norm,
    "batch_norm": _batch_norm,
}
