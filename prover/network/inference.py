"""Exact integer inference: the function that a proof is about."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from covey.prover.bn254.threads import share_out
from covey.prover.constraints.builder import Activations, Builder, Bytes, Integers, LayerTrace
from covey.prover.constraints.calculation import Calculation
from covey.prover.constraints.evaluation import Given, HintValues
from covey.prover.constraints.relations import Value, indices_of
from covey.prover.layers import rescale
from covey.prover.layers.base import ByteLayer, Cell, InvalidNetwork, Operand
from covey.prover.layers.gadget import GadgetLayer
from covey.prover.layers.neurons import NeuronLayer
from covey.prover.network.architecture import Architecture, Layer
from covey.prover.network.model import IntegerModel
from covey.prover.network.outputs import NO_SIGNATURE, Outputs, Predictions, SignatureRule

Trace = dict[int, LayerTrace]

_ACTIVATIONS_AT_ONCE = 1 << 21
_RESCALED_AT_ONCE = 1 << 15  # they stay in the cache
_NO_BYTES = np.empty(0, np.uint8)
_NO_INTEGERS = np.empty(0, np.int64)


def infer(model: IntegerModel, batch: Bytes, rule: SignatureRule = NO_SIGNATURE) -> Outputs:
    """The outputs that a proof of predictions would state."""
    return Outputs(predict(logits_of(model, batch).T), signature_of(model, batch, rule))


def logits_of(model: IntegerModel, batch: Bytes) -> Integers:
    """The last layer's results [batch, outputs], for a batch of any size in bounded memory."""
    architecture, last = model.architecture, model.architecture.last
    at_once = architecture.inputs_at_once(_ACTIVATIONS_AT_ONCE)
    parts = np.split(batch, list(range(at_once, len(batch), at_once)))
    traces = (run(model, part, with_hints=False)[last] for part in parts)
    return np.concatenate([result(architecture, last, trace).T for trace in traces])


def signature_of(model: IntegerModel, probes: Bytes, rule: SignatureRule) -> NDArray[np.bool_]:
    """Whether each neuron that publishes fires on each of the rule's first probes."""
    if not rule.probes:
        return np.empty((0, 0), np.bool_)
    trace = run(model, probes[: rule.probes], with_hints=False)
    return outputs_of(model.architecture, trace, rule).signature


def run(model: IntegerModel, batch: Bytes, *, with_hints: bool = True) -> Trace:
    """What each layer computes on a batch of bytes [batch, *input shape]. Hints serve a proof."""
    architecture = model.architecture
    _check_batch(architecture, batch)
    activations = {0: np.ascontiguousarray(np.moveaxis(architecture.input.numbers(batch), 0, -1))}
    trace = {}
    for node, layer in architecture.nodes.items():
        inputs = [activations[at] for at in layer.sources]
        trace[node] = run_layer(model, node, layer, inputs, with_hints=with_hints)
        activations[node] = trace[node].output
    return trace


def batch_last(architecture: Architecture, batch: Bytes) -> Bytes:
    _check_batch(architecture, batch)
    return np.ascontiguousarray(np.moveaxis(batch, 0, -1))


def _check_batch(architecture: Architecture, batch: Bytes) -> None:
    shape = architecture.input.shape
    if batch.dtype != np.uint8 or batch.shape[1:] != shape or len(batch) == 0:
        raise InvalidNetwork(
            f"a batch is one or more inputs of {shape} bytes, not {batch.shape} of {batch.dtype}"
        )


def evaluation_of(
    model: IntegerModel, node: int, layer: GadgetLayer, inputs: list[Activations]
) -> tuple[HintValues, Value]:
    """A layer's calculation on these inputs, with nothing worked out yet, and its output."""
    architecture, sheet = model.architecture, Calculation(Builder(layer=node))
    given = layer.given(node, model.parameters[node]) if isinstance(layer, NeuronLayer) else {}
    sources = []
    for place, port in enumerate(architecture.source_ports(node)):
        limbs = sheet.builder.limbs(f"source {place}", indices_of(inputs[place].shape), port.top)
        given[limbs[0]] = Given(inputs[place])
        sources.append(Operand(Value.of_limbs(limbs), port.zero_point))
    cell = Cell.over(architecture.shapes[node], inputs[0].shape[-1])
    output = layer.calculate(sheet, sources, cell)
    return HintValues(sheet.hints, given, model.multipliers.get(node, ()), sheet.shortcuts), output


def run_layer(
    model: IntegerModel,
    node: int,
    layer: Layer,
    inputs: list[Activations],
    *,
    with_hints: bool = True,
) -> LayerTrace:
    if isinstance(layer, GadgetLayer):
        evaluation, value = evaluation_of(model, node, layer, inputs)
        activations = evaluation.value(value).astype(f"u{layer.bits // 8}")
        return LayerTrace(
            inputs, _NO_INTEGERS, activations, evaluation.witness() if with_hints else {}
        )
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
        wide, output = _rescaled(sums, model.multipliers[node], zero_points[node])
    return LayerTrace(inputs, wide, output)


def _rescaled(
    sums: list[Integers], multipliers: Sequence[int], zero_point: int
) -> tuple[Integers, Bytes]:
    """The wide results, in place of the first sums, and the outputs."""
    flat, output = [found.ravel() for found in sums], np.empty(sums[0].size, np.uint8)

    def job(start: int, stop: int) -> None:
        for first in range(start, stop, _RESCALED_AT_ONCE):
            own = slice(first, min(first + _RESCALED_AT_ONCE, stop))
            scaled = [found[own] * by for found, by in zip(flat, multipliers, strict=True)]
            flat[0][own] = rescale.widen(sum(scaled[1:], start=scaled[0]), zero_point)
            output[own] = rescale.saturate(flat[0][own])

    share_out(job, len(output), len(output) // 8)
    return flat[0].reshape(sums[0].shape), output.reshape(sums[0].shape)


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


def predict(logits: NDArray[Any]) -> Predictions:
    """The class of each input, from logits [classes, batch]. A tie goes to the lowest class."""
    classes: NDArray[np.generic] = logits[0] > 0 if len(logits) == 1 else logits.argmax(axis=0)
    return classes.astype(np.min_scalar_type(len(logits) - 1))


def outputs_of(architecture: Architecture, trace: Trace, rule: SignatureRule) -> Outputs:
    predictions = predict(result(architecture, architecture.last, trace[architecture.last]))
    probes = rule.probe_count(len(predictions))
    rows = [
        result(architecture, node, trace[node])[:, :probes] > 0
        for node in rule.publishing_nodes(architecture)
    ]
    return Outputs(predictions, np.concatenate([np.empty((0, probes), np.bool_), *rows]))
