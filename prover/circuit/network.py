"""States a whole network as relations: each layer in turn, then its public outputs."""

from collections.abc import Callable
from functools import partial

from covey.prover.circuit.answers import LayerResult, constrain_predictions, constrain_signature
from covey.prover.circuit.data import DataLayout
from covey.prover.circuit.metrics import constrain_tallies
from covey.prover.constraints.builder import Activations, Builder, LayerTrace
from covey.prover.constraints.calculation import Calculation
from covey.prover.constraints.relations import Index, PublicVector, Value, shifted, total
from covey.prover.constraints.worksheet import Worksheet
from covey.prover.layers import rescale
from covey.prover.layers.base import ByteLayer, Cell, Operand, SumLayer
from covey.prover.layers.gadget import GadgetLayer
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
    offset = scorecard.length if scorecard else batch_size * architecture.prediction_bytes
    width = rule.bytes_per_neuron(batch_size)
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
    operands = [Operand(_input_numbers(builder, architecture, inputs), architecture.zero_points[0])]
    multiplier = scorecard.multiplier_count if scorecard else 0
    for node, layer in architecture.nodes.items():
        if architecture.is_exact(node):
            break
        builder.layer, port = node, architecture.port(node)
        cell, sources = Cell.over(port.shape, batch_size), [operands[at] for at in layer.sources]
        if isinstance(layer, GadgetLayer):
            output = layer.calculate(Calculation(builder, multiplier), sources, cell)
        elif isinstance(layer, ByteLayer):
            output = builder.private("output", cell, _output, port.top)
            layer.constrain(builder, sources[0].raw, output, cell)
        else:
            output = builder.private("output", cell, _output)
            scaled = [
                builder.multiplied(term, multiplier + place)
                for place, source in enumerate(sources)
                for term in layer.terms(builder, source, cell)
            ]
            rescale.constrain(builder, scaled, port.zero_point, output, cell)
        multiplier += architecture.multiplier_counts.get(node, 0)
        operands.append(Operand(output, port.zero_point))
    return partial(_result, builder, architecture, operands)


def _input_numbers(builder: Builder, architecture: Architecture, inputs: Value) -> Value:
    """The input's values. Those of several bytes are copied, so that each byte is a tensor."""
    port, width = architecture.port(0), architecture.input.width
    if width == 1:
        return inputs
    builder.layer, cell = 1, Cell.over(port.shape, inputs.shape[-1])  # layer 1 reads the input
    numbers = builder.private("input", cell, lambda trace: trace.inputs[0], port.top)
    planes = (shifted(cell.channel, place * cell.channel.size) for place in range(width))
    limbs = (total(inputs[at, *cell[1:]]).times(256**place) for place, at in enumerate(planes))
    builder.require("input", cell, *limbs, total(numbers[cell]).times(-1))
    return numbers


def _output(trace: LayerTrace) -> Activations:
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
    return LayerResult(indices, [total(centred)], values, architecture.port(node).top)
