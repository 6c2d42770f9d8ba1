"""What each torch function means to the graph. Parameters carry torch's own names."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from covey.client.importers import attention, torch_attention
from covey.client.importers.attention import AttentionScores
from covey.client.importers.folding import Constant
from covey.client.importers.graph import Graph
from covey.client.importers.joining import concatenate
from covey.client.importers.tensors import GraphTensor
from covey.client.importers.torch_elementwise import ELEMENTWISE_CALLS
from covey.client.importers.torch_norms import NORM_CALLS
from covey.client.importers.torch_operands import require_fixed
from covey.client.importers.torch_windows import WINDOW_CALLS

# These change no value, only the shape, and the real result shows the new one.
RESHAPES = {
    *("view", "view_as", "reshape", "reshape_as", "flatten", "unflatten", "squeeze", "unsqueeze"),
    *("contiguous", "clone", "detach", "to", "float", "double", "type", "type_as", "cpu"),
    *("long", "int"),
}
# These only move, drop or repeat the entries of their first operand.
REARRANGEMENTS = {
    *("transpose", "permute", "t", "T", "mT", "swapaxes", "movedim", "moveaxis"),
    *("getitem", "select", "narrow", "index_select", "split", "chunk", "unbind"),
    *("expand", "expand_as", "repeat", "channel_shuffle", "pixel_unshuffle"),
}
# These treat each row of the last axis alike, wherever the batch is.
MATRIX_CALLS = {"linear", "addmm", "matmul", "mm"}
ROW_CALLS = {
    *("add", "radd", "iadd", "mul", "rmul", "imul", "sub", "div", "truediv", "dropout"),
    *("relu", "gelu", "silu", "tanh", "sigmoid", "layer_norm", "rms_norm", *MATRIX_CALLS),
}
# These read nothing but a tensor's shape or kind.
QUESTIONS = {
    *("size", "shape", "dim", "ndim", "numel", "len", "dtype", "device", "requires_grad"),
    *("is_contiguous", "is_floating_point", "is_cuda", "is_nested", "layout"),
    *("is_cpu", "is_meta", "stride", "nested_tensor_from_mask_left_aligned"),
}


def _linear(
    graph: Graph, x: GraphTensor, weight: Constant, bias: Constant | None = None
) -> GraphTensor:
    require_fixed(graph, weight, bias)
    result = graph.dense(x, weight, neurons_first=True)
    return graph.arithmetic("+", result, bias) if bias else result


def _matmul(graph: Graph, x: Any, other: Any) -> GraphTensor | AttentionScores:
    if isinstance(other, Constant):
        return graph.dense(graph.batch_first(x), other, neurons_first=False)
    return attention.matmul(graph, x, other)


def _addmm(graph: Graph, bias: Constant, x: GraphTensor, weight: Constant) -> GraphTensor:
    require_fixed(graph, weight, bias)
    return graph.arithmetic("+", graph.dense(x, weight, neurons_first=False), bias)


def _embedding(
    graph: Graph,
    x: Any,
    weight: Constant,
    padding_idx: int | None = None,  # noqa: ARG001
    max_norm: float | None = None,
    *_: Any,
    **__: Any,
) -> GraphTensor:
    require_fixed(graph, weight)
    if max_norm or not isinstance(x, GraphTensor):
        raise graph.refuse("it must read the input's tokens as they are, without max_norm")
    return graph.embed(x, weight)


def _dropout(
    graph: Graph, x: GraphTensor, p: float = 0.5, training: bool = True, **more: bool
) -> GraphTensor:
    if p and more.get("train", training):
        raise graph.refuse("it stays on in evaluation; pass training=self.training")
    return x


def _rank(graph: Graph, x: GraphTensor, dim: int | None = None, *_: Any, **__: Any) -> GraphTensor:
    return graph.rank(graph.batch_first(x), 1 if dim is None else dim)


def _softmax(graph: Graph, x: Any, dim: int | None = None, *_: Any, **__: Any) -> Any:
    return (
        attention.softmax(graph, x, dim or 0)
        if isinstance(x, AttentionScores)
        else _rank(graph, x, dim)
    )


def _stack(graph: Graph, tensors: Sequence[GraphTensor], dim: int = 0) -> GraphTensor:
    axis = dim % (len(tensors[0].shape) + 2)
    parts = [x.reshaped(np.expand_dims(x.cells, max(axis - 1, 0)).shape) for x in tensors]
    return concatenate(graph, parts, axis)


CALLS: dict[str, Callable[..., Any]] = {
    "linear": _linear,
    **dict.fromkeys(["matmul", "mm", "bmm"], _matmul),
    "addmm": _addmm,
    "embedding": _embedding,
    "scaled_dot_product_attention": torch_attention.scaled_dot_product,
    "multi_head_attention_forward": torch_attention.multi_head,
    **dict.fromkeys(
        ["cat", "concat", "concatenate"],
        lambda graph, tensors, dim=0: concatenate(graph, tensors, dim),
    ),
    "stack": _stack,
    **dict.fromkeys(["dropout", "dropout1d", "dropout2d", "alpha_dropout"], _dropout),
    "softmax": _softmax,
    "log_softmax": _rank,
    **WINDOW_CALLS,
    **NORM_CALLS,
    **ELEMENTWISE_CALLS,
}
