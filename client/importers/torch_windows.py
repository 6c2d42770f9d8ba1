"""Torch's convolutions, pools and padding. Parameters carry torch's own names."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from covey.client.importers.folding import Constant
from covey.client.importers.graph import Graph
from covey.client.importers.tensors import GraphTensor
from covey.client.importers.torch_operands import Sizes, require_fixed
from covey.client.importers.windows import Padding, Sliding


def _each_axis(sizes: Sizes, x: GraphTensor) -> tuple[int, ...]:
    found = (sizes,) if isinstance(sizes, int) else tuple(sizes)
    return found * len(x.shape[1:]) if len(found) == 1 else found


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
    require_fixed(graph, weight, bias)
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


def _total(graph: Graph, x: GraphTensor, dim: Sizes = (), keepdim: bool = False) -> GraphTensor:
    return graph.total(x, (dim,) if isinstance(dim, int) else dim, keepdim)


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


WINDOW_CALLS: dict[str, Callable[..., Any]] = {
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
}
