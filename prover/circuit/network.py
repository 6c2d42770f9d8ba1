"""States a whole network as relations: each layer in turn, then its public outputs."""

from collections.abc import Callable
from functools import partial

from covey.prover.circuit.answers import LayerResult, constrain_predictions, constrain_signature
from covey.prover.circuit.data import DataLayout
from covey.prover.circuit.metrics import constrain_tallies
from covey.prover.constraints.builder import Builder, Bytes, LayerTrace
from covey.prover.constraints.relations import Index, PublicVector, Value, total
from covey.prover.constraints.worksheet import Worksheet
from covey.prover.layers import rescale
from covey.prover.layers.base import ByteLayer, Cell, Operand, SumLayer
from covey.prover.network.architecture import Architecture
from covey.prover.network.hidden import OUTPUT_SCALE_DIGITS, multiplier_limbs
from covey.prover.network.inference import centre, result
from covey.prover.network.outputs import SignatureRule
from covey.prover.tallies.scorecard import Scorecard


def constrain_network(
    architecture: Architecture, data: DataLayout, rule: SignatureRule, scorecard: Scorecard | None
) -> Worksheet:
    """State every layer and the outputs, which start with the tallies or else the classes."""
    sheet = start_sheet(architecture, scorecard)
    builder, batch_size = sheet.builder, data.inputs.shape[-1]
    result_of = constrain_layers(sheet, architecture, Value.of_limbs([data.inputs]), scorecard)
    offset, width = scorecard.length if scorecard else batch_size, rule.bytes_per_neuron(batch_size)
    for node in rule.publishing_nodes(architecture):
        probed = result_of(node, rule.probe_count(batch_size))
        constrain_signature(builder, probed, PublicVector(True, offset, width))
        offset += width * architecture.shapes[node][0]
    logits = result_of(architecture.last, data.examples)
    if scorecard:
        constrain_tallies(sheet, scorecard, logits.after(data.probes), data.labels)
    else:
        constrain_predictions(builder, logits)
    return sheet


def start_sheet(architecture: Architecture, scorecard: Scorecard | None) -> Worksheet:
    """An empty worksheet that knows where the model's hidden multipliers lie, if it has any."""
    sheet, for_outputs = Worksheet(), scorecard.multiplier_count if scorecard else 0
    hidden = multiplier_limbs(architecture)[OUTPUT_SCALE_DIGITS - for_outputs :]
    sheet.builder.hidden_multipliers = list(map(Value.of_limbs, hidden))
    return sheet


def constrain_layers(
    sheet: Worksheet, architecture: Architecture, inputs: Value, scorecard: Scorecard | None
) -> Callable[[int, int], LayerResult]:
    """State every layer. What is returned gives a node's result on so many of the first inputs."""
    builder, batch_size = sheet.builder, inputs.shape[-1]
    operands = [Operand(inputs, architecture.input.zero_point)]
    multiplier = scorecard.multiplier_count if scorecard else 0
    for node, layer in architecture.nodes.items():
        if architecture.is_exact(node):
            break
        builder.layer = node
        cell = Cell.over(architecture.shapes[node], batch_size)
        output = Operand(builder.private("output", cell, _output), architecture.zero_points[node])
        if isinstance(layer, ByteLayer):
            layer.constrain(builder, operands[layer.sources[0]].raw, output.raw, cell)
        else:
            scaled = [
                builder.multiplied(term, multiplier + place)
                for place, source in enumerate(layer.sources)
                for term in layer.terms(builder, operands[source], cell)
            ]
            rescale.constrain(builder, scaled, output.zero_point, output.raw, cell)
            multiplier += len(layer.sources)
        operands.append(output)
    return partial(_result, builder, architecture, operands)


def _output(trace: LayerTrace) -> Bytes:
    return trace.output


def _result(
    builder: Builder, architecture: Architecture, operands: list[Operand], node: int, samples: int
) -> LayerResult:
    """The node's signed result on the batch's first `samples` inputs."""
    builder.layer = node
    layer = architecture.nodes[node]
    cell = Cell.over((architecture.shapes[node][0], 1, 1), samples)
    indices: tuple[Index, Index] = cell.channel, cell.sample
    values = partial(result, architecture, node)
    if isinstance(layer, SumLayer) and architecture.is_exact(node):
        source = layer.sources[0]
        largest = layer.largest_sum(architecture.shapes[source], None)
        return LayerResult(indices, layer.terms(builder, operands[source], cell), values, largest)
    centred = operands[node].centred[(cell.channel, *centre(architecture, node), cell.sample)]
    return LayerResult(indices, [total(centred)], values, 255)
