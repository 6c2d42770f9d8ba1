"""What each ONNX operator means to the graph, in old and new opsets alike."""

from collections.abc import Callable
from functools import partial, reduce
from math import prod
from typing import Any

import numpy as np

from covey.client.importers import attention
from covey.client.importers.attention import AttentionScores
from covey.client.importers.folding import Affine, Constant
from covey.client.importers.joining import concatenate
from covey.client.importers.onnx_call import Call, cast
from covey.client.importers.onnx_file import DATA_TYPES
from covey.client.importers.tensors import GraphTensor
from covey.client.importers.windows import Padding, Sliding
from covey.prover.layers.functions import SELU, Pointwise, erf

_AUTO_PAD: dict[str, Padding] = {
    "SAME_UPPER": "same_upper",
    "SAME_LOWER": "same_lower",
    "VALID": (),
}


def _gemm(call: Call) -> GraphTensor:
    if call.attribute("transA"):
        raise call.graph.refuse("it transposes the batch")
    weight = call.weights(1, times=call.attribute("alpha", 1.0))
    result = call.graph.dense(call.x, weight, neurons_first=bool(call.attribute("transB")))
    if not call.has(2):
        return result
    beta = call.attribute("beta", 1.0)
    return call.graph.arithmetic(
        "+", result, call.operand(2) if beta == 1 else call.weights(2, beta)
    )


def _sliding(call: Call, size: tuple[int, ...] = ()) -> Sliding:
    return Sliding(
        size or call.attribute("kernel_shape"),
        call.attribute("strides", ()),
        _AUTO_PAD.get(call.attribute("auto_pad"), call.attribute("pads", ())),
        call.attribute("dilations", ()),
        bool(call.attribute("ceil_mode")) and call.attribute("auto_pad") not in _AUTO_PAD,
    )


def _per_channel(call: Call, index: int, x: GraphTensor) -> str:
    numbers = call.weights(index)
    if numbers.shape != x.shape[:1]:
        raise call.graph.refuse(
            f"its operand {index + 1} needs one number for each of {x.shape[0]} channels"
        )
    return numbers.name


def _convolution(call: Call) -> GraphTensor:
    weight = call.weights(1)
    sliding = _sliding(call, weight.shape[2:])
    result = call.graph.convolve(call.x, weight, sliding, call.attribute("group", 1))
    if not call.has(2):
        return result
    return call.graph.scale_channels(result, Affine(shift=_per_channel(call, 2, result)))


def _average_pool(call: Call) -> GraphTensor:
    counts_padding = bool(call.attribute("count_include_pad"))
    return call.graph.average_pool(call.x, _sliding(call), counts_padding=counts_padding)


def _reduce(call: Call, *, largest: bool) -> GraphTensor:
    axes, keep = call.setting(1, "axes", ()), bool(call.attribute("keepdims", 1))
    if not axes and call.attribute("noop_with_empty_axes"):
        return call.x
    return call.graph.reduce(call.x, axes, keep, largest=largest)


def _global_pool(call: Call, *, largest: bool) -> GraphTensor:
    return call.graph.reduce(call.x, range(2, len(call.shape)), keep=True, largest=largest)


def _pad(call: Call) -> GraphTensor:
    rank = len(call.shape)
    edges = np.zeros((2, rank), np.int64)
    given = call.setting(1, "pads", call.attribute("paddings"))
    edges[:, call.setting(3, "axes", list(range(rank)))] = np.reshape(given, (2, -1))
    adds_zeros = call.attribute("mode", "constant") == "constant" and not np.any(
        call.setting(2, "value")
    )
    if edges.any() and (not adds_zeros or edges[:, 0].any()):
        raise call.graph.refuse("only zeros can be added, around the spatial axes")
    return call.graph.pad(call.x, edges[:, 1:].T.tolist())


def _check_mode(call: Call, *, trains: bool) -> None:
    """Refuse a node in training mode. Before opset 7, a node trains unless it says otherwise."""
    if trains or (call.node.opset < 7 and not call.attribute("is_test")):
        raise call.graph.refuse("it is in training mode; call eval() before exporting")


def _batch_norm(call: Call) -> GraphTensor:
    _check_mode(call, trains=bool(call.attribute("training_mode") or any(call.node.outputs[1:])))
    gain, shift, mean, variance = (_per_channel(call, index, call.x) for index in range(1, 5))
    epsilon = call.attribute("epsilon", 1e-5)
    affine = Affine(mean=mean, variance=variance, epsilon=epsilon, gain=gain, shift=shift)
    return call.graph.scale_channels(call.x, affine)


def _dropout(call: Call) -> Any:
    _check_mode(call, trains=bool(call.setting(2)))
    return call.inputs[0]


def _arithmetic(sign: str, call: Call) -> GraphTensor | AttentionScores:
    graph = call.graph
    if any(isinstance(found, AttentionScores) for found in call.inputs):
        operands = (graph.constant(at) if isinstance(at, np.ndarray) else at for at in call.inputs)
        return attention.arithmetic(graph, sign, *operands)
    first, second = call.operand(0), call.operand(1)
    if isinstance(second, Constant):
        second = second.reshaped(call.aligned(second.shape))
    return graph.arithmetic(sign, first, second)


def _matmul(call: Call) -> GraphTensor | AttentionScores:
    if not isinstance(call.inputs[1], np.ndarray):
        return attention.matmul(call.graph, *call.inputs)
    return call.graph.dense(call.x, call.weights(1), neurons_first=False)


def _concatenate(call: Call) -> GraphTensor:
    parts = [call.operand(index) for index in range(len(call.inputs))]
    return concatenate(call.graph, parts, call.attribute("axis", 1))


def _layer_norm(call: Call, *, centres: bool) -> GraphTensor:
    count, epsilon = len(call.shape[call.attribute("axis", -1) :]), call.attribute("epsilon", 1e-5)
    normalised = call.graph.normalise_last(call.x, count, epsilon, centres=centres)
    shift = call.weights(2) if call.has(2) else None
    return call.graph.affine(normalised, call.weights(1), shift, channels=False)


def _group_norm(call: Call, groups: int) -> GraphTensor:
    """Add a group norm. Its gain and shift are for each channel or, in opset 18, each group."""
    normalised = call.graph.normalise_groups(call.x, groups, call.attribute("epsilon", 1e-5))
    parts = normalised.reshaped((call.array(1).size, -1))
    scaled = call.graph.affine(parts, call.weights(1), call.weights(2), channels=True)
    return scaled.reshaped(normalised.shape)


def _total(call: Call) -> GraphTensor:
    axes = call.setting(1, "axes", ())
    return call.graph.total(call.x, axes, bool(call.attribute("keepdims", 1)))


def _where(call: Call) -> Any:
    graph, (condition, *branches) = call.graph, call.inputs
    if isinstance(condition, np.ndarray) and condition.ndim == 0:
        scores = branches[not condition]
        if isinstance(scores, AttentionScores):
            return scores
    for scores, fill, inverted in (*branches, True), (*branches[::-1], False):
        if isinstance(scores, AttentionScores):
            return attention.filled(
                graph, scores, condition, graph.constant(fill), inverted=inverted
            )
    return graph.fragment(np.where, *map(call.operand, range(3)))


def _compare(call: Call, *, larger: int) -> GraphTensor:
    operands = call.operand(larger), call.operand(1 - larger)
    threshold = call.graph.scalar(operands[1])
    if isinstance(operands[0], GraphTensor) and threshold is not None:
        return call.graph.above(operands[0], threshold)
    is_strict = not call.node.kind.endswith("Equal")
    return call.graph.fragment(np.greater if is_strict else np.greater_equal, *operands)


def _round(call: Call) -> GraphTensor:
    if call.x.operation.action != Pointwise("sigmoid"):
        raise call.graph.refuse("only a final sigmoid can be rounded")
    return call.graph.above(call.x, 0.5)


def _prelu(call: Call) -> GraphTensor:
    slopes = call.weights(1)
    shape = call.graph.without_batch(slopes, len(call.x.shape)).shape
    axes = [axis for axis, size in enumerate(shape, 1) if size > 1]
    if len(axes) > 1:
        raise call.graph.refuse("its slopes vary within a channel; share them over space")
    if axes:
        return call.graph.prelu(call.x, slopes, axes[0])
    return call.graph.activate(call.x, "leaky_relu", _scalar(call, 1) or 0.0)


def _sum(call: Call) -> GraphTensor:
    others = map(call.operand, range(1, len(call.inputs)))
    return reduce(partial(call.graph.arithmetic, "+"), others, call.x)


def _scalar(call: Call, index: int, name: str = "") -> float | None:
    found = call.setting(index, name)
    if found is not None and np.size(found) != 1:
        raise call.graph.refuse("it has more than one constant")
    if np.ndim(found) > len(call.shape):
        raise call.graph.refuse("its constant adds axes before the batch")
    return None if found is None else float(np.ravel(found)[0])


def _bound(call: Call) -> float | None:
    """What Max or Min compares with."""
    if len(call.inputs) > 2:
        raise call.graph.refuse("it has more than two operands")
    return _scalar(call, 1)


def _power(call: Call) -> GraphTensor:
    exponent = _scalar(call, 1) or 0.0
    return call.graph.power(call.x, exponent)


def _activation(name: str, **defaults: float) -> Callable[[Call], GraphTensor]:
    """The rule for an activation. `defaults` are its constants, as ONNX names them."""
    return lambda call: call.graph.activate(
        call.x, name, *(call.attribute(key, value) for key, value in defaults.items())
    )


def _gelu(call: Call) -> GraphTensor:
    approximate = call.attribute("approximate") == "tanh"
    return call.graph.activate(call.x, "gelu_tanh" if approximate else "gelu")


def _softmax(call: Call) -> GraphTensor | AttentionScores:
    """Add a softmax. Before opset 13 it runs over its axis and all later ones together."""
    if isinstance(scores := call.inputs[0], AttentionScores) and call.node.kind == "Softmax":
        axis = call.attribute("axis", -1 if call.node.opset >= 13 else 1)
        return attention.softmax(call.graph, scores, axis)
    if call.node.opset >= 13:
        return call.graph.rank(call.x, call.attribute("axis", -1))
    axis = call.attribute("axis", 1)
    rows = call.graph.reshape(call.x, (*call.shape[:axis], prod(call.shape[axis:])))
    return call.graph.rank(call.graph.batch_first(rows), -1).reshaped(call.x.shape)


def _arg_max(call: Call) -> GraphTensor:
    if call.attribute("select_last_index"):
        raise call.graph.refuse("it takes the last of tied classes, and a proof takes the first")
    return call.graph.rank(call.x, call.attribute("axis", 0))


OPERATORS: dict[str, Callable[[Call], Any]] = {
    "Gemm": _gemm,
    "MatMul": _matmul,
    "Conv": _convolution,
    "MaxPool": lambda call: call.graph.max_pool(call.x, _sliding(call)),
    "AveragePool": _average_pool,
    "GlobalAveragePool": partial(_global_pool, largest=False),
    "GlobalMaxPool": partial(_global_pool, largest=True),
    "ReduceMean": partial(_reduce, largest=False),
    "ReduceMax": partial(_reduce, largest=True),
    "Pad": _pad,
    "BatchNormalization": _batch_norm,
    "Dropout": _dropout,
    "Cast": lambda call: cast(call, np.dtype(DATA_TYPES[call.attribute("to")][0])),
    "Concat": _concatenate,
    "LayerNormalization": partial(_layer_norm, centres=True),
    "RMSNormalization": partial(_layer_norm, centres=False),
    "InstanceNormalization": lambda call: _group_norm(call, call.shape[1]),
    "GroupNormalization": lambda call: _group_norm(call, call.attribute("num_groups")),
    "ReduceSum": _total,
    "Where": _where,
    # Exporters guard attention against a query without keys, which Covey's never gives NaN for.
    "IsNaN": lambda _: np.zeros((), np.bool_),
    **dict.fromkeys(["Greater", "GreaterOrEqual"], partial(_compare, larger=0)),
    **dict.fromkeys(["Less", "LessOrEqual"], partial(_compare, larger=1)),
    "Round": _round,
    "Add": partial(_arithmetic, "+"),
    "Sub": partial(_arithmetic, "-"),
    "Mul": partial(_arithmetic, "*"),
    "Div": partial(_arithmetic, "/"),
    "Sum": _sum,
    "Neg": lambda call: call.graph.arithmetic("*", call.x, call.graph.constant(-1)),
    "Softmax": _softmax,
    "LogSoftmax": _softmax,
    "ArgMax": _arg_max,
    "Relu": lambda call: call.graph.relu(call.x),
    "Clip": lambda call: call.graph.clip(call.x, _scalar(call, 1, "min"), _scalar(call, 2, "max")),
    "Max": lambda call: call.graph.clip(call.x, _bound(call), None),
    "Min": lambda call: call.graph.clip(call.x, None, _bound(call)),
    "PRelu": _prelu,
    "LeakyRelu": _activation("leaky_relu", alpha=0.01),
    "Tanh": _activation("tanh"),
    "Sigmoid": _activation("sigmoid"),
    "HardSigmoid": _activation("hard_sigmoid", alpha=0.2, beta=0.5),
    "HardSwish": _activation("hard_swish"),
    "Elu": _activation("elu", alpha=1.0),
    "Celu": _activation("celu", alpha=1.0),
    "Selu": _activation("elu", alpha=SELU[0], gamma=SELU[1]),
    "Softplus": _activation("softplus"),
    "Softsign": _activation("softsign"),
    "Mish": _activation("mish"),
    "Abs": _activation("abs"),
    "Gelu": _gelu,
    "Erf": lambda call: call.graph.fragment(erf, call.x),
    "Exp": lambda call: call.graph.fragment(np.exp, call.x),
    "Log": lambda call: call.graph.fragment(np.log, call.x),
    "Pow": _power,
    "Sqrt": lambda call: call.graph.power(call.x, 0.5),
    "Reciprocal": lambda call: call.graph.power(call.x, -1),
}

# These treat each row of the last axis alike, wherever the batch is.
MATRIX_OPERATORS = {"MatMul", "Gemm"}
ROW_OPERATORS = {
    *("Add", "Sub", "Mul", "Div", "Relu", "Gelu", "Erf", "Tanh", "Sigmoid"),
    *("LayerNormalization", "RMSNormalization", *MATRIX_OPERATORS),
}
