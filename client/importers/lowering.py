"""Fusing a model's operations into as few layers as prove the same function."""

from collections import Counter
from dataclasses import dataclass, replace
from math import prod

import numpy as np

from covey.client.importers.folding import Folding, Scaling, Tensors
from covey.client.importers.graph import Graph, GraphTensor
from covey.client.importers.operations import (
    RANKING,
    InvalidModel,
    Marker,
    Operation,
    Refusal,
    UnsupportedOperation,
)
from covey.prover.layers.add import Add
from covey.prover.layers.base import Shape, SumLayer
from covey.prover.layers.functions import Pointwise
from covey.prover.layers.input import Input
from covey.prover.layers.linear import Linear
from covey.prover.layers.lookup import Lookup
from covey.prover.layers.window import Window
from covey.prover.network.architecture import Architecture, Layer
from covey.prover.network.encoding import weighs_each_feature, with_shared_range
from covey.prover.network.float_model import FloatModel

_LEAST_SCALING = 1 << 10  # Folding one takes at least as long as this many values.


@dataclass(frozen=True, eq=False)
class Network:
    """An architecture, and how each of its linear layers comes from the model's tensors."""

    architecture: Architecture
    foldings: tuple[Folding, ...]
    constants: Tensors
    ending: str = ""

    def fold(self, tensors: Tensors) -> FloatModel:
        known = {**self.constants, **tensors}
        neurons = tuple(found.fold(known) for found in self.foldings)
        return FloatModel(self.architecture, neurons, self.ending)


def lower(graph: Graph, output: GraphTensor, encoding: Input) -> Network:
    """Fuse the graph into layers. They depend on its structure and the encoding, not on weights."""
    last, ending = output.operation, ""
    while last.action is Marker.RANKING or last.action in (Pointwise("sigmoid"), Pointwise("tanh")):
        ending = RANKING if ending == RANKING or last.action is Marker.RANKING else str(last.action)
        last = last.sources[0]
    if not output.in_order:
        raise InvalidModel("the model reorders its logits")
    readers = Counter([last])
    for operation in reversed(graph.operations):
        if operation in readers:
            readers.update(operation.sources)
    fusing = _Fusing(graph, encoding.shape)
    for operation in graph.operations:
        if operation in readers:
            fusing.add(operation, shared=readers[operation] > 1)
    return replace(fusing.finish(last, encoding), ending=ending)


@dataclass(frozen=True)
class _Result:
    """A node's output after some scaling that no layer has taken in yet.

    `owner` is the summing layer behind it, while nothing else reads that layer and only max
    pooling lies between. It may still take a ReLU, or the scale that a table needs.
    """

    node: int
    pending: tuple[Scaling, ...] = ()
    owner: int | None = None


class _Fusing:
    def __init__(self, graph: Graph, input_shape: Shape) -> None:
        self.graph = graph
        self.layers: dict[int, Layer] = {}
        self.shapes = [input_shape]
        self.input_is_laid_out = False
        self.foldings: dict[int, Folding] = {}
        self.results: dict[Operation, _Result] = {}
        self.shared: set[Operation] = set()

    def add(self, operation: Operation, shared: bool) -> None:
        self.graph.place = operation.place
        for source in operation.sources:
            self._lay_out(self.results[source].node, operation)
        result = self._lower(operation)
        self.results[operation] = replace(result, owner=None) if shared else result
        if shared:
            self.shared.add(operation)

    def finish(self, last: Operation, encoding: Input) -> Network:
        node = self._settled(last).node
        if not self.foldings:
            raise InvalidModel("the model has no dense or convolutional layer")
        final = self.layers[node]
        is_logit = final.selects or (isinstance(final, SumLayer) and not final.relu)
        if prod(self.shapes[node]) == 1 and not is_logit:
            raise UnsupportedOperation(last.place, "a single output must be a logit or its sigmoid")
        if final.can_be_exact and final.relu:
            self._append(Add(sources=(node,)))
        if weighs_each_feature(self.layers.values()):
            self.shapes[0] = prod(self.shapes[0]), 1, 1  # a vector has no rows to pad
        else:
            encoding = with_shared_range(encoding)
        architecture = Architecture(
            replace(encoding, shape=self.shapes[0]), tuple(self.layers.values())
        )
        return Network(architecture, tuple(self.foldings.values()), self.graph.constants)

    def _lower(self, operation: Operation) -> _Result:
        match action := operation.action:
            case Marker.INPUT:
                return _Result(0)
            case Marker.RELU:
                return self._relu(self._settled(operation.sources[0]))
            case Marker.RANKING:
                raise UnsupportedOperation(operation.place, "it may only end the model")
            case Refusal():
                raise UnsupportedOperation(operation.place, action.reason)
            case Pointwise():
                return self._table(action, self._settled(operation.sources[0]))
            case Scaling():
                return self._scale(action, self.results[operation.sources[0]])
            case Linear():
                return self._linear(action, operation)
        sources = [self._settled(source) for source in operation.sources]
        if len({self.shapes[source.node] for source in sources}) > 1:
            raise UnsupportedOperation(operation.place, "its operands differ in layout")
        nodes = tuple(source.node for source in sources)
        result = self._append(replace(action, sources=nodes))  # type: ignore[arg-type]
        return replace(result, owner=sources[0].owner) if action.selects else result

    def _relu(self, source: _Result) -> _Result:
        """Add a ReLU. It commutes with max pooling, so a layer before the pooling can take it."""
        owner = self.layers.get(source.owner or 0)
        if source.owner is None or not isinstance(owner, SumLayer):
            return self._append(Add(sources=(source.node,), relu=True))
        self.layers[source.owner] = replace(owner, relu=True)
        return source

    def _table(self, function: Pointwise, source: _Result) -> _Result:
        if source.owner is None:
            source = self._append(Add(sources=(source.node,)))
        owner = self.layers[source.owner or 0]
        return self._append(Lookup.of(function, source.node, owner.output_zero_point(0)))

    def _scale(self, scaling: Scaling, source: _Result) -> _Result:
        is_open = (
            source.owner and source.node in self.foldings and not self.layers[source.node].relu
        )
        if is_open and (by_channel := self._by_channel([scaling], source.node)):
            self.foldings[source.node].after += by_channel
            return source
        return _Result(source.node, (*source.pending, scaling))

    def _linear(self, layer: Linear, operation: Operation) -> _Result:
        source, folding = self.results[operation.sources[0]], operation.folding
        if folding is None:
            raise InvalidModel(f"{operation.place} has no weights")
        self._count_scalings(source, folding.shape[1])
        if layer.window is None:
            folding.before = list(source.pending)
        elif source.pending:
            # Padding comes after the scaling, and would be shifted with the rest if folded.
            shifts_padding = any(layer.window.padding) and any(s.moves_zero for s in source.pending)
            by_channel = self._by_channel(list(source.pending), source.node)
            if shifts_padding or not by_channel:
                source = self._settled(operation.sources[0])
            else:
                area = layer.window.area
                folding.before = [Scaling(s.affine, s.entries.repeat(area)) for s in by_channel]
        result = self._append(replace(layer, sources=(source.node,)))
        self.foldings[result.node] = folding
        return result

    def _settled(self, operation: Operation) -> _Result:
        """The operation's result as a node. Scaling that no neighbour takes becomes a layer."""
        result = self.results[operation]
        if not result.pending:
            return result
        self._count_scalings(result)
        self.input_is_laid_out |= result.node == 0
        by_channel = self._by_channel(list(result.pending), result.node)
        if not by_channel:
            raise UnsupportedOperation(operation.place, "its constant varies within a channel")
        channels, *extent = self.shapes[result.node]
        window = Window((1, 1)) if prod(extent) > 1 else None
        result = self._append(Linear(sources=(result.node,), neurons=channels, window=window))
        ones, diagonal = (
            self.graph.constant(np.ones(channels)),
            np.arange(channels) * (channels + 1),
        )
        self.foldings[result.node] = Folding(
            ones.name, diagonal, (channels, channels), after=by_channel
        )
        self.results[operation] = (
            replace(result, owner=None) if operation in self.shared else result
        )
        return self.results[operation]

    def _count_scalings(self, source: _Result, inputs: int = 0) -> None:
        """Count a source's scalings against the limit: each layer goes through all of them anew."""
        each = max(inputs, prod(self.shapes[source.node]), _LEAST_SCALING)
        self.graph.handle(len(source.pending) * each)

    def _by_channel(self, scalings: list[Scaling], node: int) -> list[Scaling]:
        """The scalings with one entry for each channel; none if one varies within a channel."""
        planes = [scaling.entries.reshape(self.shapes[node][0], -1) for scaling in scalings]
        if any((plane != plane[:, :1]).any() for plane in planes):
            return []
        return [
            Scaling(scaling.affine, plane[:, 0])
            for scaling, plane in zip(scalings, planes, strict=True)
        ]

    def _lay_out(self, node: int, reader: Operation) -> None:
        """Check the layout that `reader` needs. The input takes the first that a layer asks for."""
        if reader.reads is None:
            self.input_is_laid_out |= node == 0 and not (
                reader.folding or isinstance(reader.action, Scaling)
            )
            return
        if node == 0 and not self.input_is_laid_out:
            self.shapes[0], self.input_is_laid_out = reader.reads, True
        if self.shapes[node] != reader.reads:
            reason = f"it reads a layer of shape {self.shapes[node]} reshaped to {reader.reads}"
            raise UnsupportedOperation(reader.place, reason)

    def _append(self, layer: Layer) -> _Result:
        node = len(self.shapes)
        self.layers[node] = layer
        self.shapes.append(layer.output_shape(self.shapes[layer.sources[0]]))
        return _Result(node, owner=node if isinstance(layer, SumLayer) else None)
