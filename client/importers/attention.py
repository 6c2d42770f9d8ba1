"""Attention, whether a model calls it as one function or spells it out, and its masks."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from covey.client.importers.folding import Constant, Scaling
from covey.client.importers.graph import Graph
from covey.client.importers.tensors import GraphTensor
from covey.prover.layers.attention import Attention
from covey.prover.layers.curve import Threshold

_BLOCKS = -1e4  # a score that is lowered by this much gets no weight
_SPELLING = "attention must be softmax(query @ key * constant + mask) @ value"


@dataclass(frozen=True, eq=False)
class Flags:
    """A tensor that a model computes from its tokens alone, such as a mask.

    It is known by its `values` for some batches of `tokens`, and told from those.
    """

    tokens: Sequence[NDArray[Any]]
    values: Sequence[NDArray[Any]]

    @property
    def shape(self) -> tuple[int, ...]:
        return self.values[0].shape


@dataclass(frozen=True, eq=False)
class AttentionScores:
    """Queries [..., tokens, size] times keys, on the way to attention.

    `mask_row` is the row of the model's input that says, by a zero, which keys are left out.
    """

    query: GraphTensor
    key: GraphTensor
    gain: float = 1.0
    causal: bool = False
    mask_row: int | None = None
    are_weights: bool = False  # after the softmax

    @property
    def shape(self) -> tuple[int, ...]:
        return (*self.query.shape[:-1], self.key.shape[-2])


def matmul(graph: Graph, first: Any, second: Any) -> GraphTensor | AttentionScores:
    """`first @ second`, where both depend on the input."""
    second = graph.batch_first(second)
    if isinstance(first, AttentionScores):
        return attend(graph, first, second)
    swapped = np.swapaxes(second.cells, -1, -2) if len(second.shape) > 1 else second.cells
    return scores_of(graph, graph.batch_first(first), GraphTensor(second.operation, swapped))


def scores_of(graph: Graph, query: GraphTensor, key: GraphTensor) -> AttentionScores:
    if len(query.shape) < 2 or np.delete(query.shape, -2).tolist() != [
        *key.shape[:-2],
        key.shape[-1],
    ]:
        raise graph.refuse(f"its queries {query.shape} and keys {key.shape} differ in their heads")
    (query, first), (key, second) = _unscaled(graph, query), _unscaled(graph, key)
    return AttentionScores(query, key, first * second)


def arithmetic(graph: Graph, sign: str, first: Any, second: Any) -> AttentionScores:
    """Scale the scores by a constant, or add a mask to them."""
    if isinstance(second, AttentionScores) and sign in "+*":
        first, second = second, first
    if not isinstance(first, AttentionScores) or first.are_weights:
        raise graph.refuse(_SPELLING)
    if sign == "+":
        return masked(graph, first, second)
    number = graph.scalar(second)
    if sign == "-" or number is None or not 0 < number < np.inf:
        raise graph.refuse(_SPELLING)
    return replace(first, gain=first.gain * (number if sign == "*" else 1 / number))


def filled(
    graph: Graph, scores: AttentionScores, where: Any, fill: Any, *, inverted: bool
) -> AttentionScores:
    """Put a very low `fill` in place of the scores `where` a mask is true, or else is false."""
    number = graph.scalar(fill)
    if number is None or number > _BLOCKS:
        raise graph.refuse(_SPELLING)
    allowed = [(values != 0) == inverted for values in _values(graph, where)]
    return _restricted(graph, scores, allowed, where)


def masked(
    graph: Graph, scores: AttentionScores, mask: Any, *, true_attends: bool = True
) -> AttentionScores:
    """Apply a mask of truth values, or one that is added to the scores."""
    allowed = []
    for values in _values(graph, mask):
        if values.dtype.kind != "b" and not ((values == 0) | (values <= _BLOCKS)).all():
            raise graph.refuse("it adds a bias to attention's scores, which take only a mask")
        allowed.append(values == true_attends if values.dtype.kind == "b" else values == 0)
    return _restricted(graph, scores, allowed, mask)


def softmax(graph: Graph, scores: AttentionScores, axis: int) -> AttentionScores:
    if scores.are_weights or axis not in {-1, len(scores.shape)}:
        raise graph.refuse(_SPELLING)
    return replace(scores, are_weights=True)


def attend(graph: Graph, scores: AttentionScores, value: GraphTensor) -> GraphTensor:
    if not scores.are_weights or value.shape[:-1] != scores.key.shape[:-1]:
        raise graph.refuse(_SPELLING)
    heads, keys = value.shape[:-2], value.shape[-2]
    sources = [
        GraphTensor(x.operation, np.swapaxes(x.cells, -1, -2).reshape(-1, x.shape[-2]))
        for x in (scores.query, scores.key, value)
    ]
    if (row := scores.mask_row) is not None:
        tokens = graph.rearrange(graph.input, lambda at: at.reshape(len(at), -1, 1, keys)[:, row])
        sources.append(graph.apply(Threshold(sources=(0,)), graph.batch_first(tokens)))
    layer = Attention(
        sources=(0,) * len(sources),
        heads=prod(heads),
        causal=scores.causal,
        gain=float(f"{scores.gain:.6g}"),
    )
    result = graph.apply(layer, *sources)
    cells = result.cells.reshape(*heads, value.shape[-1], -1)
    return GraphTensor(result.operation, np.swapaxes(cells, -1, -2))


def _unscaled(graph: Graph, x: GraphTensor) -> tuple[GraphTensor, float]:
    """The tensor before a constant positive factor, and that factor."""
    if isinstance(action := x.operation.action, Scaling):
        name = action.affine.gain or action.affine.divisor or ""
        number = graph.constants.get(name, np.zeros(1))
        if number.size == 1 and number.item() > 0 and not action.moves_zero:
            factor = action.affine.coefficients(graph.constants)[0].item()
            return GraphTensor(x.operation.sources[0], x.cells), factor
    return x, 1.0


def _values(graph: Graph, mask: Any) -> Sequence[NDArray[Any]]:
    if isinstance(mask, Flags):
        return mask.values
    if isinstance(mask, Constant):
        return [graph.value(mask)]
    if isinstance(mask, np.ndarray):
        return [mask]
    raise graph.refuse("attention's mask must be fixed, or come from the model's tokens")


def _restricted(
    graph: Graph, scores: AttentionScores, allowed: Sequence[NDArray[np.bool_]], mask: Any
) -> AttentionScores:
    """The scores with the mask that allows just these pairs of a query and a key."""
    full = (graph.batch, *scores.shape)
    if scores.are_weights or np.broadcast_shapes(allowed[0].shape, full) != full:
        raise graph.refuse(_SPELLING)
    queries, keys = full[-2:]
    candidates: dict[int | None, list[Any]] = {None: [True]}
    if isinstance(mask, Flags):
        # A mask that the tokens leave as it is may still change for other tokens.
        count = mask.tokens[0][0].size // keys if mask.tokens[0].shape[-1] == keys else 0
        shape = graph.batch, -1, *[1] * (len(full) - 2), keys
        candidates = {
            row: [batch.reshape(shape)[:, row] > 0 for batch in mask.tokens]
            for row in range(count)
            if scores.mask_row in (None, row)
        }
    for row, attended in candidates.items():
        for causal in (False, True):
            pairs = np.tri(queries, keys, dtype=np.bool_) if causal else True
            if all((a == (b & pairs)).all() for a, b in zip(allowed, attended, strict=True)):
                mask_row = scores.mask_row if row is None else row
                return replace(scores, causal=scores.causal or causal, mask_row=mask_row)
    raise graph.refuse(
        "attention's mask must be causal, or leave out the keys at which one input is 0, or both"
    )
