"""Torch's arithmetic, comparisons and activations. Parameters carry torch's own names."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from covey.client.importers import attention
from covey.client.importers.attention import AttentionScores
from covey.client.importers.graph import Graph
from covey.client.importers.tensors import GraphTensor
from covey.client.importers.torch_operands import operand_of
from covey.prover.layers.functions import SELU, erf


def _arithmetic(sign: str, graph: Graph, first: Any, other: Any, **more: Any) -> Any:
    if more.get("alpha", 1) != 1 or more.get("rounding_mode"):
        raise graph.refuse(f"it is called with {', '.join(more)}")
    operands = [
        x if isinstance(x, AttentionScores | attention.Flags) else operand_of(graph, x)
        for x in (first, other)
    ]
    if any(isinstance(x, AttentionScores) for x in operands):
        return attention.arithmetic(graph, sign, *operands)
    return graph.arithmetic(sign, operand_of(graph, first), operand_of(graph, other))


def _where(graph: Graph, condition: Any, x: Any, other: Any) -> Any:
    if isinstance(x, AttentionScores):
        return attention.filled(graph, x, condition, operand_of(graph, other), inverted=True)
    if isinstance(other, AttentionScores):
        return attention.filled(graph, other, condition, operand_of(graph, x), inverted=False)
    return graph.fragment(np.where, *(operand_of(graph, at) for at in (condition, x, other)))


def _above(graph: Graph, x: GraphTensor, other: Any) -> GraphTensor:
    if (threshold := graph.scalar(operand_of(graph, other))) is None:
        raise graph.refuse("it must compare with one fixed number")
    return graph.above(x, threshold)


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


ELEMENTWISE_CALLS: dict[str, Callable[..., Any]] = {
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
    "prelu": lambda graph, x, weight: graph.prelu(x, weight, 1),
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
