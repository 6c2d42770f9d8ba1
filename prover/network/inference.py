"""Exact integer inference: the function that a proof is about."""

from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from covey.prover.constraints.builder import Bytes, Integers, LayerTrace
from covey.prover.layers import rescale
from covey.prover.layers.base import ByteLayer, InvalidNetwork
from covey.prover.network.architecture import Architecture, Layer
from covey.prover.network.model import IntegerModel
from covey.prover.network.outputs import NO_SIGNATURE, Outputs, SignatureRule

Trace = dict[int, LayerTrace]

_ACTIVATIONS_AT_ONCE = 1 << 21
_NO_BYTES = np.empty(0, np.uint8)
_NO_INTEGERS = np.empty(0, np.int64)


def infer(model: IntegerModel, batch: Bytes, rule: SignatureRule = NO_SIGNATURE) -> Outputs:
    """The outputs that a proof of predictions would state."""
    return Outputs(predict(logits_of(model, batch).T), signature_of(model, batch, rule))


def logits_of(model: IntegerModel, batch: Bytes) -> Integers:
    """The last layer's results [batch, outputs], for a batch of any size in bounded memory."""
    architecture, last = model.architecture, model.architecture.last
    at_once = max(_ACTIVATIONS_AT_ONCE // sum(map(prod, architecture.shapes)), 1)
    parts = np.split(batch, list(range(at_once, len(batch), at_once)))
    return np.concatenate([result(architecture, last, run(model, at)[last]).T for at in parts])


def signature_of(model: IntegerModel, probes: Bytes, rule: SignatureRule) -> NDArray[np.bool_]:
    """Whether each neuron that publishes fires on each of the rule's first probes."""
    if not rule.probes:
        return np.empty((0, 0), np.bool_)
    return outputs_of(model.architecture, run(model, probes[: rule.probes]), rule).signature


def run(model: IntegerModel, batch: Bytes) -> Trace:
    """Everything that each layer computes on a batch of bytes [batch, *input shape]."""
    activations = {0: batch_last(model.architecture, batch)}
    trace = {}
    for node, layer in model.architecture.nodes.items():
        trace[node] = run_layer(model, node, layer, [activations[at] for at in layer.sources])
        activations[node] = trace[node].output
    return trace


def batch_last(architecture: Architecture, batch: Bytes) -> Bytes:
    shape = architecture.input.shape
    if batch.dtype != np.uint8 or batch.shape[1:] != shape or len(batch) == 0:
        raise InvalidNetwork(
            f"a batch is one or more inputs of {shape} bytes, not {batch.shape} of {batch.dtype}"
        )
    return np.ascontiguousarray(np.moveaxis(batch, 0, -1))


def run_layer(model: IntegerModel, node: int, layer: Layer, inputs: list[Bytes]) -> LayerTrace:
    architecture = model.architecture
    zero_points = architecture.zero_points
    if isinstance(layer, ByteLayer):
        wide, output = _NO_INTEGERS, layer.apply(inputs[0])
    else:
        sums = [
            layer.sum(found.astype(np.int16) - zero_points[source], model.parameters.get(node))
            for found, source in zip(inputs, layer.sources, strict=True)
        ]
        if architecture.is_exact(node):
            return LayerTrace(inputs, sums[0], _NO_BYTES)
        scaled = [found * by for found, by in zip(sums, model.multipliers[node], strict=True)]
        wide = rescale.widen(sum(scaled[1:], start=scaled[0]), zero_points[node])
        output = rescale.saturate(wide)
    return LayerTrace(inputs, wide, output)


def result(architecture: Architecture, node: int, trace: LayerTrace) -> Integers:
    """A node's signed result at the centre of its output, as [channels, batch]."""
    row, column = centre(architecture, node)
    if architecture.is_exact(node):
        return trace.wide[:, row, column]
    return trace.output[:, row, column].astype(np.int64) - architecture.zero_points[node]


def centre(architecture: Architecture, node: int) -> tuple[int, int]:
    """Where a filter's signature bit is taken."""
    _, height, width = architecture.shapes[node]
    return height // 2, width // 2


def predict(logits: NDArray[Any]) -> Bytes:
    """The class of each input, from logits [classes, batch]. A tie goes to the lowest class."""
    classes: NDArray[np.generic] = logits[0] > 0 if len(logits) == 1 else logits.argmax(axis=0)
    return classes.astype(np.uint8)


def outputs_of(architecture: Architecture, trace: Trace, rule: SignatureRule) -> Outputs:
    predictions = predict(result(architecture, architecture.last, trace[architecture.last]))
    probes = rule.probe_count(len(predictions))
    rows = [
        result(architecture, node, trace[node])[:, :probes] > 0
        for node in rule.publishing_nodes(architecture)
    ]
    return Outputs(predictions, np.concatenate([np.empty((0, probes), np.bool_), *rows]))
