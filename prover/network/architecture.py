"""An architecture: the public graph of layers that every party's model shares."""

from dataclasses import dataclass
from functools import cached_property
from math import prod

from covey.prover.layers.base import ByteLayer, InvalidNetwork, Shape, SumLayer, WeightShape
from covey.prover.layers.input import Input
from covey.prover.limits import MAX_CLASSES
from covey.prover.network.text import read_text, write_text

Layer = SumLayer | ByteLayer

MAX_LAYERS = 512
MAX_SOURCES = 16
MAX_ACTIVATIONS = 1 << 24  # of one layer, for one input
MAX_WEIGHTS = 1 << 28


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
            raise InvalidNetwork(f"a network has 1 to {MAX_LAYERS} layers, not {len(self.layers)}")
        logits = self.shapes[-1]
        if logits[1:] != (1, 1) or logits[0] > MAX_CLASSES:
            raise InvalidNetwork(
                f"the last layer must give a vector of at most {MAX_CLASSES} logits, not {logits}"
            )
        if self.layers[-1].relu and self.is_exact(self.last):
            raise InvalidNetwork("exact logits take no ReLU: follow the layer with a rescaling one")
        if not 1 <= sum(map(prod, self.weight_shapes.values())) <= MAX_WEIGHTS:
            raise InvalidNetwork(f"a network has 1 to {MAX_WEIGHTS} weights")

    @property
    def nodes(self) -> dict[int, Layer]:
        """Every layer by its node's number."""
        return dict(enumerate(self.layers, start=1))

    @property
    def last(self) -> int:
        return len(self.layers)

    @cached_property
    def shapes(self) -> tuple[Shape, ...]:
        """The output shape of every node."""
        shapes = [self.input.shape]
        for node, layer in self.nodes.items():
            sources = layer.sources
            if not 1 <= len(sources) <= MAX_SOURCES or min(sources) < 0 or max(sources) >= node:
                raise InvalidNetwork(f"layer {node} must read 1 to {MAX_SOURCES} earlier layers")
            if len({shapes[source] for source in sources}) > 1:
                raise InvalidNetwork(f"layer {node} adds layers of different shapes")
            shapes.append(layer.output_shape(shapes[sources[0]]))
        for node, shape in enumerate(shapes):
            if min(shape) < 1 or prod(shape) > MAX_ACTIVATIONS:
                raise InvalidNetwork(
                    f"layer {node} has shape {shape}; a layer has 1 to {MAX_ACTIVATIONS} outputs"
                )
        return tuple(shapes)

    @cached_property
    def zero_points(self) -> tuple[int, ...]:
        """The byte that stands for zero, at every node."""
        zero_points = [self.input.zero_point]
        for layer in self.layers:
            zero_points.append(layer.output_zero_point(zero_points[layer.sources[0]]))
        return tuple(zero_points)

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
        """The nodes that are rescaled, each with one multiplier for each source."""
        nodes = self.nodes.items()
        return {node: len(layer.sources) for node, layer in nodes if self.is_rescaled(node)}

    @property
    def neurons(self) -> int:
        return sum(shape[0] for shape in self.weight_shapes.values())

    @property
    def classes(self) -> int:
        return max(self.shapes[-1][0], 2)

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
