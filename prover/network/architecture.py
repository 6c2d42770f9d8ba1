"""An architecture: the public graph of layers that every party's model shares."""

from dataclasses import dataclass
from functools import cached_property
from math import prod

from covey.prover.constraints.relations import byte_count
from covey.prover.layers.base import (
    PLAIN_ROWS,
    ByteLayer,
    InvalidNetwork,
    Port,
    RowFormat,
    Shape,
    SumLayer,
    WeightShape,
)
from covey.prover.layers.gadget import GadgetLayer
from covey.prover.layers.input import Input
from covey.prover.layers.intake import Intake
from covey.prover.layers.neurons import NeuronLayer
from covey.prover.limits import MAX_CLASSES
from covey.prover.network.text import read_text, write_text

Layer = SumLayer | ByteLayer | GadgetLayer

MAX_LAYERS = 512
MAX_SOURCES = 16
MAX_ACTIVATIONS = 1 << 24  # of one layer, for one input
MAX_WEIGHTS = 1 << 28


def output_shape(layer: Layer, sources: list[Shape]) -> Shape:
    """What a layer of any kind makes of sources of these shapes."""
    if isinstance(layer, GadgetLayer):
        return layer.output_shape(*sources)
    if len(set(sources)) > 1:
        raise InvalidNetwork("a layer adds layers of different shapes")
    return layer.output_shape(sources[0])


@dataclass(frozen=True)
class Architecture:
    """A network's layers. Node 0 is the input, node i is `layers[i - 1]` and reads earlier ones.

    The last node gives the logits: exact sums where its kind allows, and it is then
    not rescaled. A single logit means two classes, with class 1 above zero.
    """

    input: Input
    layers: tuple[Layer, ...]

    def __post_init__(self) -> None:
        if not 1 <= len(self.layers) <= MAX_LAYERS:
            advice = "; use a model with fewer blocks" if self.layers else ""
            raise InvalidNetwork(
                f"a network has 1 to {MAX_LAYERS} layers, not {len(self.layers)}{advice}"
            )
        logits = self.shapes[-1]
        if logits[1:] != (1, 1) or logits[0] > MAX_CLASSES:
            raise InvalidNetwork(
                f"the last layer must give a vector of at most {MAX_CLASSES:,} logits, not {logits}"
            )
        if self.layers[-1].relu and self.is_exact(self.last):
            raise InvalidNetwork("exact logits take no ReLU: follow the layer with a rescaling one")
        if not 1 <= sum(map(prod, self.weight_shapes.values())) <= MAX_WEIGHTS:
            raise InvalidNetwork(f"a network has 1 to {MAX_WEIGHTS} weights")
        if sum(isinstance(layer, Intake) for layer in self.layers) > 1:
            raise InvalidNetwork("a network has at most one intake")
        for node, layer in self.nodes.items():
            takes_any = isinstance(layer, GadgetLayer) or layer.keeps_bits
            if not takes_any and any(self.bits[source] > 8 for source in layer.sources):
                raise InvalidNetwork(f"layer {node} reads only activations of 8 bits")

    @cached_property
    def nodes(self) -> dict[int, Layer]:
        """Every layer by its node's number."""
        return dict(enumerate(self.layers, start=1))

    @property
    def last(self) -> int:
        return len(self.layers)

    @cached_property
    def shapes(self) -> tuple[Shape, ...]:
        """The output shape of every node."""
        shapes = [self.input.real_shape]
        for node, layer in self.nodes.items():
            sources = layer.sources
            if not 1 <= len(sources) <= MAX_SOURCES or min(sources) < 0 or max(sources) >= node:
                raise InvalidNetwork(f"layer {node} must read 1 to {MAX_SOURCES} earlier layers")
            shapes.append(output_shape(layer, [shapes[source] for source in sources]))
        for node, shape in enumerate(shapes):
            if min(shape) < 1 or prod(shape) > MAX_ACTIVATIONS:
                raise InvalidNetwork(
                    f"layer {node} has shape {shape}; a layer has 1 to {MAX_ACTIVATIONS} outputs"
                )
        return tuple(shapes)

    @cached_property
    def zero_points(self) -> tuple[int, ...]:
        """The integer that stands for zero, at every node."""
        zero_points = [self.input.zero_point]
        for layer in self.layers:
            zero_points.append(layer.output_zero_point(zero_points[layer.sources[0]]))
        return tuple(zero_points)

    @cached_property
    def bits(self) -> tuple[int, ...]:
        """The bits of an activation, at every node."""
        bits = [8 * self.input.width]
        for layer in self.layers:
            bits.append(layer.output_bits(bits[layer.sources[0]]))
        return tuple(bits)

    def port(self, node: int) -> Port:
        return Port(self.shapes[node], self.bits[node], self.zero_points[node])

    def source_ports(self, node: int) -> tuple[Port, ...]:
        return tuple(map(self.port, self.nodes[node].sources))

    def row_format(self, node: int) -> RowFormat:
        """How the neurons of a node that has some are committed."""
        layer = self.nodes[node]
        if isinstance(layer, NeuronLayer):
            return layer.row_format(*self.source_ports(node))
        return PLAIN_ROWS

    @cached_property
    def weight_shapes(self) -> dict[int, WeightShape]:
        """The nodes that have neurons, in the order in which neurons are numbered."""
        return {
            node: shape
            for node, layer in self.nodes.items()
            if (shape := layer.weight_shape(self.shapes[layer.sources[0]]))
        }

    @cached_property
    def multiplier_counts(self) -> dict[int, int]:
        """The nodes that have multipliers. One that is rescaled has one for each source."""
        counts = {
            node: len(layer.ratios(self.source_ports(node)))
            if isinstance(layer, GadgetLayer)
            else len(layer.sources) * self.is_rescaled(node)
            for node, layer in self.nodes.items()
        }
        return {node: count for node, count in counts.items() if count}

    @property
    def neurons(self) -> int:
        return sum(shape[0] for shape in self.weight_shapes.values())

    def inputs_at_once(self, activations: int) -> int:
        """How many inputs to run together: enough for `activations`, or more for many weights."""
        weights = sum(map(prod, self.weight_shapes.values()))
        return max(max(activations, weights // 4) // sum(map(prod, self.shapes)), 1)

    @property
    def classes(self) -> int:
        return max(self.shapes[-1][0], 2)

    @property
    def prediction_bytes(self) -> int:
        return byte_count(self.classes - 1)

    def is_exact(self, node: int) -> bool:
        """Whether the node's sums are the logits, and never become bytes."""
        return node == self.last and self.layers[-1].can_be_exact

    def is_rescaled(self, node: int) -> bool:
        return isinstance(self.layers[node - 1], SumLayer) and not self.is_exact(node)

    def to_json(self) -> str:
        """The architecture's one text, whose hash the circuit holds."""
        return write_text(self.input, self.layers)

    @classmethod
    def from_json(cls, text: str | bytes) -> "Architecture":
        return cls(*read_text(text))
