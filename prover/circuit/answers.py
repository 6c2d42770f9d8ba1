"""Ties the public outputs to the network: the predicted classes and the signature's bits."""

from collections.abc import Callable

import numpy as np

from covey.prover.constraints.builder import Builder, Integers, LayerTrace
from covey.prover.constraints.calculation import constrain_ramp
from covey.prover.constraints.relations import (
    BYTE_VALUES,
    Index,
    PublicTerm,
    PublicVector,
    Scalar,
    Term,
    Value,
    byte_count,
    shifted,
    shifted_product,
    total,
)
from covey.prover.network.inference import predict


class LayerResult:
    """A layer's signed result over [channels, samples]: as terms, as numbers, and its bound."""

    def __init__(
        self,
        indices: tuple[Index, Index],
        terms: list[Term],
        values: Callable[[LayerTrace], Integers],
        largest: int,
    ) -> None:
        self.indices, self.terms, self.largest = indices, terms, largest
        self._values = values

    def values(self, trace: LayerTrace) -> Integers:
        return self._values(trace)[:, : self.indices[1].size]

    def after(self, skipped: int) -> "LayerResult":
        """The result on the same number of samples, from sample `skipped` on."""
        _, sample = self.indices
        terms = [term.reading(sample, shifted(sample, skipped)) for term in self.terms]
        return LayerResult(
            self.indices, terms, lambda trace: self._values(trace)[:, skipped:], self.largest
        )

    def times(self, factor: int) -> list[Term]:
        return [term.times(factor) for term in self.terms]


def constrain_signature(builder: Builder, result: LayerResult, published: PublicVector) -> None:
    """Require that bit p of each neuron's public number says whether it fires on probe p."""
    publish_signature(builder, above_zero(builder, "signature", result), result.indices, published)


def publish_signature(
    builder: Builder, fires: Value, at: tuple[Index, Index], published: PublicVector
) -> None:
    """Require that each neuron's public number is made of these bits [neuron, probe]."""
    neuron, probe = at
    place = Index("place", probe.size, doubling=True)
    packed = total(fires[neuron, place], over=(place,))
    builder.require("signature is published", (neuron,), packed, PublicTerm(published, neuron, -1))


def constrain_predictions(builder: Builder, logits: LayerResult) -> None:
    label, sample = logits.indices
    classes = PublicVector(in_outputs=True, offset=0, width=byte_count(max(label.size - 1, 1)))
    if label.size > 1:
        constrain_argmax(builder, logits, PublicTerm(classes, sample, -1))
        return
    positive = total(above_zero(builder, "class", logits)[0, sample])
    builder.require("class is published", (sample,), positive, PublicTerm(classes, sample, -1))


def above_zero(builder: Builder, name: str, result: LayerResult) -> Value:
    """Add a bit that is set exactly where the result is above zero.

    With `sign = 2 bit - 1`, the odd number `2 result - 1` is `sign * (2 margin + 1)`. The
    separator's term is zero for a true bit, and too large to cancel for any other byte:

        sign * (2 margin + 1 + separator * sign) - separator = 2 result - 1
    """
    at, separator = result.indices, result.largest + 1

    def margins(trace: LayerTrace) -> Integers:
        return np.abs(2 * result.values(trace) - 1) // 2

    bit = builder.private(
        f"{name} bit", at, lambda trace: (result.values(trace) > 0).view(np.uint8)
    )
    margin = builder.private(f"{name} margin", at, margins, result.largest)
    signed = shifted_product(
        ((2 * bit)[at], Scalar(-1)),
        ((2 * margin + 2 * separator * bit)[at], Scalar(1 - separator)),
    )
    builder.require(f"{name} sign", at, signed, *result.times(-2))
    return bit


def constrain_argmax(
    builder: Builder, logits: LayerResult, minus_prediction: Term | PublicTerm
) -> Value:
    """Require that the prediction is the class of the largest logit, and return that class's mark.

    It has the largest `256 logit - class`, so a tie goes to the lowest.
    `256 top - prediction` is at least every such key and equal to a chosen one. Both classes are
    bytes, so the chosen class is the prediction. Past 256 classes, read 256^2 and two bytes.
    """
    at = label, sample = logits.indices
    labels, base = np.arange(label.size)[:, None], BYTE_VALUES ** byte_count(label.size - 1)

    def tops(trace: LayerTrace) -> Integers:
        return np.asarray(logits.values(trace).max(axis=0) + logits.largest)

    def gaps(trace: LayerTrace) -> Integers:
        keys = base * logits.values(trace) - labels
        return np.asarray(keys.max(axis=0) - keys)

    def choices(trace: LayerTrace) -> Integers:
        return np.asarray(labels == predict(logits.values(trace)), np.int64)

    top = builder.private("top", (sample,), tops, 2 * logits.largest) - logits.largest
    gap = builder.private("lead", at, gaps, base * (2 * logits.largest + 1))
    chosen = builder.private("winner", at, choices)
    builder.require(
        "leads",
        at,
        total((base * top)[(sample,)]),
        minus_prediction,
        *logits.times(-base),
        _class_numbers(builder, label),
        total(gap[at]).times(-1),
    )
    builder.require("winner has no lead", at, total(chosen[at], gap[at]))
    builder.require("one winner", (sample,), total((label.size * chosen - 1)[at], over=(label,)))
    return chosen


def _class_numbers(builder: Builder, label: Index) -> Term | PublicTerm:
    if label.size <= BYTE_VALUES:
        return PublicTerm(builder.constant(bytes(range(label.size))), label, 1)
    ramp = builder.private("classes", (label,), lambda _: np.arange(label.size), label.size - 1)
    constrain_ramp(builder, "classes", ramp)
    return total(ramp[(label,)])
