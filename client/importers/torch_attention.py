"""Torch's two functions for attention. Parameters carry torch's own names."""

from dataclasses import replace
from operator import itemgetter
from typing import Any

import numpy as np

from covey.client.importers import attention
from covey.client.importers.attention import Flags
from covey.client.importers.folding import Constant
from covey.client.importers.graph import Graph
from covey.client.importers.operations import Refusal
from covey.client.importers.tensors import Activation, GraphTensor


def scaled_dot_product(
    graph: Graph,
    query: GraphTensor,
    key: GraphTensor,
    value: GraphTensor,
    attn_mask: Any = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    scale: float | None = None,
    **_: bool,
) -> GraphTensor:
    if dropout_p:
        raise graph.refuse("its dropout stays on in evaluation; pass 0 unless self.training")
    scores = attention.scores_of(graph, graph.batch_first(query), graph.batch_first(key))
    gain = query.shape[-1] ** -0.5 if scale is None else scale
    scores = replace(scores, gain=scores.gain * gain, causal=is_causal)
    if attn_mask is not None:
        scores = attention.masked(graph, scores, attn_mask)
    return attention.attend(graph, attention.softmax(graph, scores, -1), graph.batch_first(value))


def multi_head(
    graph: Graph,
    query: Activation,
    key: Activation,
    value: Activation,
    _embed_dim: int,
    num_heads: int,
    in_proj_weight: Constant | None,
    in_proj_bias: Constant | None,
    bias_k: Constant | None,
    _bias_v: Constant | None,
    add_zero_attn: bool,
    _dropout_p: float,
    out_proj_weight: Constant,
    out_proj_bias: Constant | None,
    key_padding_mask: Any = None,
    attn_mask: Any = None,
    **more: Any,
) -> tuple[Activation, GraphTensor]:
    """What `nn.MultiheadAttention` calls. Its tensors are [tokens, batch, channels]."""
    if bias_k or add_zero_attn or more.get("static_k") or more.get("training"):
        raise graph.refuse("it adds keys of its own, or is in training mode")

    def swapped(x: Activation) -> Activation:
        return graph.rearrange(x, lambda cells: cells.swapaxes(0, 1))

    def projected(index: int, x: Activation) -> GraphTensor:
        size = out_proj_weight.shape[1]
        rows = itemgetter(slice(index * size, (index + 1) * size))
        own = more.get(f"{'qkv'[index]}_proj_weight")
        weight: Any = in_proj_weight.viewed(rows) if in_proj_weight else own
        result = graph.dense(graph.batch_first(swapped(x)), weight, neurons_first=True)
        bias = in_proj_bias.viewed(rows) if in_proj_bias else None
        result = graph.affine(result, None, bias, channels=False)
        return result.reshaped((-1, num_heads, size // num_heads)).transposed((1, 0, 2))

    queries, keys, values = (projected(*pair) for pair in enumerate([query, key, value]))
    scores = replace(attention.scores_of(graph, queries, keys), gain=queries.shape[-1] ** -0.5)
    if attn_mask is not None:
        scores = attention.masked(graph, scores, attn_mask, true_attends=False)
    if key_padding_mask is not None:
        if not isinstance(key_padding_mask, Flags):
            raise graph.refuse("its key_padding_mask must come from the model's tokens")
        by_key = [np.expand_dims(mask, (1, 2)) for mask in key_padding_mask.values]
        mask = replace(key_padding_mask, values=by_key)
        scores = attention.masked(graph, scores, mask, true_attends=False)
    heads = attention.attend(graph, attention.softmax(graph, scores, -1), values)
    joined = heads.transposed((1, 0, 2)).reshaped((heads.shape[1], -1))
    result = graph.dense(joined, out_proj_weight, neurons_first=True)
    result = graph.affine(result, None, out_proj_bias, channels=False)
    shape = scores.shape[1:] if more.get("average_attn_weights", True) else scores.shape
    weights = graph.record(Refusal("attention's weights cannot be read"), [heads], shape)
    return swapped(result), weights
