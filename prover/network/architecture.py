"""An architecture: the public graph of layers that every party's model shares."""

import json
from dataclasses import dataclass, fields, is_dataclass
from functools import cache, cached_property
from math import prod
from typing import TYPE_CHECKING, Any

from covey.prover.layers.add import Add
from covey.prover.layers.average_pool import AveragePool
from covey.prover.layers.base import InvalidNetwork, Shape, SumLayer
from covey.prover.layers.input import Input
from covey.prover.layers.linear import Linear, WeightShape
from covey.prover.layers.lookup import Lookup
from covey.prover.layers.max_pool import MaxPool
from covey.prover.limits import MAX_CLASSES

if TYPE_CHECKING:
    from pydantic_core import SchemaValidator

Layer = Linear | AveragePool | MaxPool | Add | Lookup

MAX_LAYERS = 512
MAX_SOURCES = 16
MAX_ACTIVATIONS = 1 << 24  # of one layer, for one input
MAX_WEIGHTS = 1 << 28


@dataclass(frozen=True)
class Architecture:
    """Node 0 is the input and node i is `layers[i - 1]`; a layer's sources are earlier nodes.

    The last node gives the logits: exact sums where it is a `Linear` or an `AveragePool`, which
    is then not rescaled. A single logit means two classes, with class 1 above zero.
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
        last = self.layers[-1]
        if isinstance(last, SumLayer) and last.relu and self.is_exact(self.last):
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
            node: layer.weight_shape(self.shapes[layer.sources[0]])
            for node, layer in self.nodes.items()
            if isinstance(layer, Linear)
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
        return node == self.last and isinstance(self.layers[-1], Linear | AveragePool)

    def is_rescaled(self, node: int) -> bool:
        return isinstance(self.layers[node - 1], SumLayer) and not self.is_exact(node)

    def to_json(self) -> str:
        """One text for one architecture: the circuit holds its hash."""
        return json.dumps(self, sort_keys=True, separators=(",", ":"), default=_plain)

    @staticmethod
    def from_json(text: str | bytes) -> "Architecture":
        try:
            architecture: Architecture = _parser().validate_json(text)
        except ValueError as error:
            raise InvalidNetwork(f"not an architecture: {error}") from error
        return architecture


def _plain(value: Any) -> Any:
    if not is_dataclass(value):
        return value.item()
    return {at.metadata.get("alias", at.name): getattr(value, at.name) for at in fields(value)}


@cache
def _parser() -> "SchemaValidator":
    from pydantic import TypeAdapter  # slow to import, and proving never parses
    from pydantic_core import SchemaValidator

    return SchemaValidator(_failing_fast(TypeAdapter(Architecture).core_schema))


def _failing_fast(schema: Any) -> Any:
    """Stop each tuple at its first fault. A report of them all takes kilobytes for each byte."""
    if isinstance(schema, list):
        return list(map(_failing_fast, schema))
    if not isinstance(schema, dict):
        return schema
    parts = {key: _failing_fast(part) for key, part in schema.items()}
    return parts | {"fail_fast": True} if schema.get("type") == "tuple" else parts
