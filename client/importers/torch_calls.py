"""What each torch function means to the graph. Parameters carry torch's own names."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from covey.client.importers import attention, torch_attention
from covey.client.importers.attention import AttentionScores
from covey.client.importers.folding import Affine, Constant
from covey.client.importers.graph import Graph
from covey.client.importers.joining import concatenate
from covey.client.importers.tensors import GraphTensor
from covey.client.importers.windows import Padding, Sliding
from covey.prover.layers.functions import SELU, erf

Sizes = int | Sequence[int]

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


def _each_axis(sizes: Sizes, x: GraphTensor) -> tuple[int, ...]:
    found = (sizes,) if isinstance(sizes, int) else tuple(sizes)
    return found * len(x.shape[1:]) if len(found) == 1 else found


def _operand(graph: Graph, operand: GraphTensor | Constant | float) -> GraphTensor | Constant:
    if isinstance(operand, attention.Flags):
        raise graph.refuse("a mask can only be given to attention; pool by taking one token")
    return operand if isinstance(operand, GraphTensor | Constant) else graph.constant(operand)


def _weights(graph: Graph, *tensors: object) -> None:
    if not all(tensor is None or isinstance(tensor, Constant) for tensor in tensors):
        raise graph.refuse("its weights depend on the input")


def _linear(
    graph: Graph, x: GraphTensor, weight: Constant, bias: Constant | None = None
) -> GraphTensor:
    _weights(graph, weight, bias)
    result = graph.dense(x, weight, neurons_first=True)
    return graph.arithmetic("+", result, bias) if bias else result


def _matmul(graph: Graph, x: Any, other: Any) -> GraphTensor | AttentionScores:
    if isinstance(other, Constant):
        return graph.dense(graph.batch_first(x), other, neurons_first=False)
    return attention.matmul(graph, x, other)


def _addmm(graph: Graph, bias: Constant, x: GraphTensor, weight: Constant) -> GraphTensor:
    _weights(graph, weight, bias)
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
    _weights(graph, weight)
    if max_norm or not isinstance(x, GraphTensor):
        raise graph.refuse("it must read the input's tokens as they are, without max_norm")
    return graph.embed(x, weight)


def _convolution(
    graph: Graph,
    x: GraphTensor,
    weight: Constant,
    bias: Constant | None = None,
    stride: Sizes = 1,
    padding: Sizes | str = 0,
    dilation: Sizes = 1,
    groups: int = 1,
) -> GraphTensor:
    _weights(graph, weight, bias)
    edges: Padding
    if isinstance(padding, str):
        edges = "same_upper" if padding == "same" else ()
    else:
        edges = _each_axis(padding, x) * 2
    sliding = Sliding(weight.shape[2:], _each_axis(stride, x), edges, _each_axis(dilation, x))
    result = graph.convolve(x, weight, sliding, groups)
    return graph.affine(result, None, bias, channels=True)


def _pool_window(
    x: GraphTensor,
    size: Sizes,
    stride: Sizes | None,
    padding: Sizes,
    dilation: Sizes,
    ceil_mode: bool,
) -> Sliding:
    size, stride, padding, dilation = (
        _each_axis(sizes, x) for sizes in (size, stride or size, padding, dilation)
    )
    return Sliding(size, stride, padding * 2, dilation, ceil_mode)


def _max_pool(
    graph: Graph,
    x: GraphTensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    dilation: Sizes = 1,
    ceil_mode: bool = False,
    **_: bool,
) -> GraphTensor:
    return graph.max_pool(x, _pool_window(x, kernel_size, stride, padding, dilation, ceil_mode))


def _average_pool(
    graph: Graph,
    x: GraphTensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> GraphTensor:
    if divisor_override:
        raise graph.refuse("it overrides the divisor")
    sliding = _pool_window(x, kernel_size, stride, padding, 1, ceil_mode)
    return graph.average_pool(x, sliding, counts_padding=count_include_pad)


def _adaptive_pool(
    pool: Callable[[Graph, GraphTensor, Sliding], GraphTensor],
    graph: Graph,
    x: GraphTensor,
    output_size: Sizes,
    **_: bool,
) -> GraphTensor:
    sizes, strides = [], []
    for length, wanted in zip(x.shape[1:], _each_axis(output_size, x), strict=True):
        count = wanted or length
        starts = [at * length // count for at in range(count)]
        ends = [-(-(at + 1) * length // count) for at in range(count)]
        stride = max(length // count, 1)
        if any(
            (start, end) != (at * stride, at * stride + ends[0])
            for at, (start, end) in enumerate(zip(starts, ends, strict=True))
        ):
            raise graph.refuse(f"pooling {length} values to {count} takes uneven windows")
        sizes.append(ends[0])
        strides.append(stride)
    return pool(graph, x, Sliding(sizes, strides))


def _reduce(
    graph: Graph, x: GraphTensor, dim: Sizes = (), keepdim: bool = False, *, largest: bool = False
) -> GraphTensor:
    return graph.reduce(x, (dim,) if isinstance(dim, int) else dim, keepdim, largest=largest)


def _pad(
    graph: Graph,
    x: GraphTensor,
    pad: Sequence[int],
    mode: str = "constant",
    value: float | None = None,
) -> GraphTensor:
    if mode != "constant" or value or any(pad[2 * len(x.shape) :]):
        raise graph.refuse("only zeros can be added, around the spatial axes")
    edges = np.reshape([*pad, *[0] * 2 * len(x.shape)], (-1, 2))[: len(x.shape)]
    return graph.pad(x, edges[::-1].tolist())


def _total(graph: Graph, x: GraphTensor, dim: Sizes = (), keepdim: bool = False) -> GraphTensor:
    return graph.total(x, (dim,) if isinstance(dim, int) else dim, keepdim)


def _layer_norm(
    graph: Graph,
    x: GraphTensor,
    normalized_shape: Sequence[int],
    weight: Constant | None = None,
    bias: Constant | None = None,
    eps: float = 1e-5,
) -> GraphTensor:
    _weights(graph, weight, bias)
    normalised = graph.normalise_last(x, len(normalized_shape), eps)
    return graph.affine(normalised, weight, bias, channels=False)


def _rms_norm(
    graph: Graph,
    x: GraphTensor,
    normalized_shape: Sequence[int],
    weight: Constant | None = None,
    eps: float | None = None,
) -> GraphTensor:
    _weights(graph, weight)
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
    _weights(graph, weight, bias)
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
    _weights(graph, *parts)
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


def _dropout(
    graph: Graph, x: GraphTensor, p: float = 0.5, training: bool = True, **more: bool
) -> GraphTensor:
    if p and more.get("train", training):
        raise graph.refuse("it stays on in evaluation; pass training=self.training")
    return x


def _arithmetic(sign: str, graph: Graph, first: Any, other: Any, **more: Any) -> Any:
    if more.get("alpha", 1) != 1 or more.get("rounding_mode"):
        raise graph.refuse(f"it is called with {', '.join(more)}")
    operands = [
        x if isinstance(x, AttentionScores | attention.Flags) else _operand(graph, x)
        for x in (first, other)
    ]
    if any(isinstance(x, AttentionScores) for x in operands):
        return attention.arithmetic(graph, sign, *operands)
    return graph.arithmetic(sign, _operand(graph, first), _operand(graph, other))


def _rank(graph: Graph, x: GraphTensor, dim: int | None = None, *_: Any, **__: Any) -> GraphTensor:
    return graph.rank(graph.batch_first(x), 1 if dim is None else dim)


def _softmax(graph: Graph, x: Any, dim: int | None = None, *_: Any, **__: Any) -> Any:
    return (
        attention.softmax(graph, x, dim or 0)
        if isinstance(x, AttentionScores)
        else _rank(graph, x, dim)
    )


def _where(graph: Graph, condition: Any, x: Any, other: Any) -> Any:
    if isinstance(x, AttentionScores):
        return attention.filled(graph, x, condition, _operand(graph, other), inverted=True)
    if isinstance(other, AttentionScores):
        return attention.filled(graph, other, condition, _operand(graph, x), inverted=False)
    return graph.fragment(np.where, *(_operand(graph, at) for at in (condition, x, other)))


def _above(graph: Graph, x: GraphTensor, other: Any) -> GraphTensor:
    if (threshold := graph.scalar(_operand(graph, other))) is None:
        raise graph.refuse("it must compare with one fixed number")
    return graph.above(x, threshold)


def _stack(graph: Graph, tensors: Sequence[GraphTensor], dim: int = 0) -> GraphTensor:
    axis = dim % (len(tensors[0].shape) + 2)
    parts = [x.reshaped(np.expand_dims(x.cells, max(axis - 1, 0)).shape) for x in tensors]
    return concatenate(graph, parts, axis)


def _fragment(function: Callable[..., Any]) -> Callable[..., GraphTensor]:
    return lambda graph, x: graph.fragment(function, x)


def _activation(name: str, *fixed: float, **defaults: float) -> Callable[..., GraphTensor]:
    """The rule for an activation. `defaults` are its constants, in torch's names and order."""

    def activate(graph: Graph, x: GraphTensor, *given: float, **named: float) -> GraphTensor:
        found = defaults | dict(zip(defaults, given, strict=False)) | named
        return graph.activate(x, name, *fixed, *(found[key] for key in defaults))

    return activate


def _gelu(graph: Graph, x: GraphTensor, approximate: str = "none") -> GraphTensor:
    return graph.activate(x, "gelu_tanh" if approximate == "tanh" else "gelu")


def _clamp(graph: Graph, x: GraphTensor, *given: float, **named: float) -> GraphTensor:
    ends = dict(zip(("min", "max"), given, strict=False)) | named
    return graph.clip(x, ends.get("min"), ends.get("max"))


def _hardtanh(
    graph: Graph, x: GraphTensor, min_val: float = -1.0, max_val: float = 1.0, *_: bool, **__: bool
) -> GraphTensor:
    return graph.clip(x, min_val, max_val)


CALLS: dict[str, Callable[..., Any]] = {
    "linear": _linear,
    **dict.fromkeys(["matmul", "mm", "bmm"], _matmul),
    "addmm": _addmm,
    "embedding": _embedding,
    "scaled_dot_product_attention": torch_attention.scaled_dot_product,
    "multi_head_attention_forward": torch_attention.multi_head,
    "layer_norm": _layer_norm,
    "rms_norm": _rms_norm,
    "group_norm": _group_norm,
    "instance_norm": _instance_norm,
    "prelu": lambda graph, x, weight: graph.prelu(x, weight, 1),
    **dict.fromkeys(
        ["cat", "concat", "concatenate"],
        lambda graph, tensors, dim=0: concatenate(graph, tensors, dim),
    ),
    "stack": _stack,
    "sum": _total,
    **dict.fromkeys(["conv1d", "conv2d"], _convolution),
    **dict.fromkeys(["max_pool1d", "max_pool2d"], _max_pool),
    **dict.fromkeys(["avg_pool1d", "avg_pool2d"], _average_pool),
    **dict.fromkeys(
        ["adaptive_avg_pool1d", "adaptive_avg_pool2d"], partial(_adaptive_pool, Graph.average_pool)
    ),
    **dict.fromkeys(
        ["adaptive_max_pool1d", "adaptive_max_pool2d"], partial(_adaptive_pool, Graph.max_pool)
    ),
    "mean": _reduce,
    "amax": partial(_reduce, largest=True),
    "pad": _pad,
    "batch_norm": _batch_norm,
    **dict.fromkeys(["dropout", "dropout1d", "dropout2d", "alpha_dropout"], _dropout),
    **dict.fromkeys(["add", "radd", "iadd"], partial(_arithmetic, "+")),
    **dict.fromkeys(["mul", "rmul", "imul"], partial(_arithmetic, "*")),
    **dict.fromkeys(["sub", "isub"], partial(_arithmetic, "-")),
    **dict.fromkeys(["div", "truediv", "itruediv"], partial(_arithmetic, "/")),
    "rsub": lambda graph, x, other: _arithmetic("-", graph, other, x),
    "neg": lambda graph, x: _arithmetic("*", graph, x, -1),
    "pow": lambda graph, x, exponent: graph.power(x, float(exponent)),
    "square": lambda graph, x: graph.power(x, 2),
    "sqrt": lambda graph, x: graph.power(x, 0.5),
    "rsqrt": lambda graph, x: graph.power(x, -0.5),
    "erf": _fragment(erf),
    "exp": _fragment(np.exp),
    "log": _fragment(np.log),
    "log1p": _fragment(np.log1p),
    "where": _where,
    "masked_fill": lambda graph, x, mask, value: _where(graph, mask, value, x),
    **dict.fromkeys(["gt", "ge"], _above),
    "softmax": _softmax,
    "log_softmax": _rank,
    "relu": lambda graph, x, **_: graph.relu(x),
    "relu6": lambda graph, x, **_: graph.clip(x, 0, 6),
    "hardtanh": _hardtanh,
    **dict.fromkeys(["clamp", "clip"], _clamp),
    "gelu": _gelu,
    "leaky_relu": _activation("leaky_relu", negative_slope=0.01),
    "elu": _activation("elu", alpha=1.0),
    "celu": _activation("celu", alpha=1.0),
    "selu": _activation("elu", *SELU),
    "softplus": _activation("softplus", beta=1.0),
    "hardsigmoid": _activation("hard_sigmoid", 1 / 6, 0.5),
    "hardswish": _activation("hard_swish"),
    **{name: _activation(name) for name in ("tanh", "sigmoid", "silu", "mish", "softsign", "abs")},
}
