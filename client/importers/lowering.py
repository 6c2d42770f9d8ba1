"""Fusing a model's operations into as few layers as prove the same function."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from math import log, prod

import numpy as np

from covey.client.importers import moves
from covey.client.importers.folding import Affine, Cells, Constant, Folding, Scaling, Tensors
from covey.client.importers.graph import Graph
from covey.client.importers.operations import (
    RANKING,
    Above,
    Excerpt,
    InvalidModel,
    Marker,
    Move,
    Operation,
    Refusal,
    UnsupportedOperation,
)
from covey.client.importers.stack import LayerStack
from covey.client.importers.tensors import GraphTensor
from covey.prover.layers.add import Add
from covey.prover.layers.arithmetic import Multiply, Sum
from covey.prover.layers.base import SIGNED_ZERO_POINT, Shape, SumLayer
from covey.prover.layers.concatenate import Concatenate
from covey.prover.layers.curve import Threshold
from covey.prover.layers.functions import Pointwise
from covey.prover.layers.gadget import GadgetLayer
from covey.prover.layers.input import Input
from covey.prover.layers.learned import Learned
from covey.prover.layers.linear import Linear
from covey.prover.layers.lookup import Lookup
from covey.prover.layers.norm import Norm
from covey.prover.layers.scaled_linear import ScaledLinear
from covey.prover.layers.window import Window
from covey.prover.network.architecture import MAX_SOURCES, Architecture, Layer
from covey.prover.network.encoding import weighs_each_feature, with_shared_range
from covey.prover.network.float_model import FloatModel
from covey.prover.network.precision import assemble

_LEAST_SCALING = 1 << 10  # Folding one takes at least as long as this many values.
_SIGMOID = Pointwise("sigmoid")


@dataclass(frozen=True, eq=False)
class Network:
    """An architecture, and how each of its layers with neurons comes from the model's tensors."""

    architecture: Architecture
    foldings: tuple[Folding, ...]
    constants: Tensors
    ending: str = ""

    def fold(self, tensors: Tensors) -> FloatModel:
        known = {**self.constants, **tensors}
        neurons = tuple(found.fold(known) for found in self.foldings)
        return FloatModel(self.architecture, neurons, self.ending)


def lower(
    graph: Graph, output: GraphTensor, encoding: Input, *, full_kernels: bool = False
) -> Network:
    """Fuse the graph into layers. They depend on its structure and the encoding, not on weights.

    With `full_kernels`, groups and dilation become zero weights, as in files of version 1.
    """
    last, ending = _logits(graph, output)
    readers = Counter([last])
    for operation in reversed(graph.operations):
        if operation in readers:
            readers.update(operation.sources)
    fusing = _Fusing(graph, encoding.real_shape)
    for operation in graph.operations:
        if operation in readers:
            fusing.add(operation, shared=readers[operation] > 1)
    stack = fusing.finish(last, full_kernels)
    shape = stack.shapes[0]
    if graph.vocabulary:
        encoding = Input.of_tokens(shape, graph.vocabulary)
    elif weighs_each_feature(stack.layers.values()):
        encoding = replace(encoding, shape=(prod(shape), 1, 1))  # a vector has no rows to pad
    else:
        encoding = replace(with_shared_range(encoding), shape=shape)
    architecture = assemble(encoding, stack.layers.values())
    return Network(architecture, tuple(stack.foldings.values()), graph.constants, ending)


def _logits(graph: Graph, output: GraphTensor) -> tuple[Operation, str]:
    """The operation that gives the logits, and the name of what follows it and keeps the class."""
    if not output.in_order:
        raise InvalidModel("the model reorders its logits; give them in the order of the classes")
    if sum(size > 1 for size in output.shape) > 1:
        raise InvalidModel(
            f"the model gives shape {output.shape} for an input, not one vector of logits; "
            "end it with a head that pools them, or takes one token"
        )
    last, ending = output.operation, ""
    if isinstance(last.action, Above) and last.size == 1:
        threshold, last = last.action.threshold, last.sources[0]
        if last.action == _SIGMOID and 0 < threshold < 1:
            threshold, last = log(threshold / (1 - threshold)), last.sources[0]
        logit = GraphTensor(last, output.cells)
        return graph.arithmetic("-", logit, graph.constant(threshold)).operation, RANKING
    while last.action is Marker.RANKING or last.action in (_SIGMOID, Pointwise("tanh")):
        ending = RANKING if ending == RANKING or last.action is Marker.RANKING else str(last.action)
        last = last.sources[0]
    return last, ending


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
        self.stack = LayerStack(input_shape)
        self.layers, self.shapes = self.stack.layers, self.stack.shapes
        self.input_is_laid_out = False
        self.results: dict[Operation, _Result] = {}
        self.shared: set[Operation] = set()
        self.gains: set[int] = set()  # the layers that only scale each channel

    def add(self, operation: Operation, shared: bool) -> None:
        self.graph.place = operation.place
        for index, source in enumerate(operation.sources):
            if self.results[source].node == 0:
                self._lay_out_input(operation, index)
        result = self._lower(operation)
        self.results[operation] = replace(result, owner=None) if shared else result
        if shared:
            self.shared.add(operation)

    def finish(self, last: Operation, full_kernels: bool) -> LayerStack:
        result, size = self._settled(last), last.size
        if not self.stack.foldings:
            raise InvalidModel("the model has no dense or convolutional layer")
        # A network keeps its 8 bits if only such a gain would take them away.
        wide = {node for node, layer in self.layers.items() if isinstance(layer, GadgetLayer)}
        for node in wide if full_kernels or wide <= self.gains else ():
            self.stack.expand(node)
            if node in self.gains and prod(self.shapes[node][1:]) == 1:
                self.layers[node] = replace(self.layers[node], window=None)  # type: ignore[call-arg]
        self.stack.split_fused_layers()
        stack = self.stack.trimmed(self._reshaped(result, (size, 1, 1)).node)
        node, final = len(stack.layers), stack.layers[len(stack.layers)]
        if size == 1 and not (final.selects or (_sums(final) and not final.relu)):
            raise UnsupportedOperation(last.place, "a single output must be a logit or its sigmoid")
        if final.can_be_exact and final.relu:
            stack.append(Add(sources=(0,)), node)
        return stack

    def _lower(self, operation: Operation) -> _Result:
        match action := operation.action:
            case Marker.INPUT:
                return _Result(0)
            case Marker.RELU:
                return self._relu(self._read(operation, 0))
            case Marker.RANKING | Above():
                raise self.graph.refuse("it may only end the model, and a threshold only one logit")
            case Refusal():
                raise UnsupportedOperation(operation.place, action.reason)
            case Pointwise():
                return self._table(action, self._read(operation, 0))
            case Scaling():
                return self._scale(action, self.results[operation.sources[0]])
            case Excerpt() | Move():
                return self._select(action, self.results[operation.sources[0]])
            case Linear() | ScaledLinear():
                return self._linear(action, operation)
        return self._layer(action, operation)

    def _layer(self, action: Layer, operation: Operation) -> _Result:
        if isinstance(action, Learned):
            return self._append(action, 0, folding=operation.folding)
        sources = [self._read(operation, index) for index in range(len(operation.sources))]
        shape = self.shapes[sources[0].node]
        if isinstance(action, Norm) and shape[0] % action.groups:
            shape = action.groups, 1, prod(shape) // action.groups
        if not operation.reads:
            sources = [self._reshaped(source, shape) for source in sources]
        nodes = [source.node for source in sources]
        if isinstance(action, Concatenate):
            return self._concatenate(action, nodes)
        if isinstance(action, Threshold):
            return _Result(self.stack.share(action, *nodes))
        result = self._append(action, *nodes, folding=operation.folding)
        return replace(result, owner=sources[0].owner) if action.selects else result

    def _relu(self, source: _Result) -> _Result:
        """Add a ReLU. It commutes with max pooling, so a layer before the pooling can take it."""
        if source.owner is None:
            return self._append(Add(sources=(0,), relu=True), source.node)
        self.layers[source.owner] = replace(self.layers[source.owner], relu=True)  # type: ignore[arg-type]
        return source

    def _table(self, function: Pointwise, source: _Result) -> _Result:
        """Add a table. One of 8 bits needs a layer of its own before it, to set its scale."""
        is_wide = any(
            isinstance(layer, GadgetLayer) and not isinstance(layer, ScaledLinear)
            for layer in self.layers.values()
        )
        if source.owner is None and not is_wide:
            source = self._append(Add(sources=(0,)), source.node)
        zero_point = 0 if source.owner and self.layers[source.owner].relu else SIGNED_ZERO_POINT
        return self._append(Lookup.of(function, 0, zero_point), source.node)

    def _scale(self, scaling: Scaling, source: _Result) -> _Result:
        layer = self.layers.get(source.node)
        is_open = source.owner and isinstance(layer, Linear | ScaledLinear) and not layer.relu
        if is_open and (by_channel := self._by_channel([scaling], source.node)):
            self.stack.foldings[source.node].after += by_channel
            return source
        return _Result(source.node, (*source.pending, scaling))

    def _select(self, action: Excerpt | Move, source: _Result) -> _Result:
        find = moves.cutting if isinstance(action, Excerpt) else moves.moving
        layers = find(self.shapes[source.node], action.cells)
        if layers is None:
            raise self.graph.refuse(
                "it takes values that are not evenly spaced, or reorders more than three axes"
            )
        self._count_scalings(source)
        cells = action.cells.ravel()
        pending = tuple(Scaling(at.affine, at.entries[cells]) for at in source.pending)
        return _Result(self._through(layers, source.node), pending)

    def _concatenate(self, layer: Concatenate, nodes: list[int]) -> _Result:
        """Join the nodes, starting from the longest run of them that was joined before."""
        joined, rest = nodes[0], nodes[1:]
        while rest and (longer := self.stack.find(layer, joined, rest[0])):
            joined, rest = longer, rest[1:]
        for start in range(0, len(rest), MAX_SOURCES - 1):
            joined = self.stack.share(layer, joined, *rest[start : start + MAX_SOURCES - 1])
        return _Result(joined)

    def _linear(self, layer: Linear | ScaledLinear, operation: Operation) -> _Result:
        source, folding = self.results[operation.sources[0]], operation.folding
        if folding is None:
            raise InvalidModel(f"{operation.place} has no weights")
        self._count_scalings(source, folding.shape[1])
        if layer.window is None:
            folding.before = list(source.pending)
            return self._append(layer, source.node, folding=folding)
        source = self._reshaped(source, operation.reads[0])
        # Padding comes after the scaling, and would be shifted with the rest if folded.
        shifts_padding = any(layer.window.padding) and any(s.moves_zero for s in source.pending)
        by_channel = self._by_channel(source.pending, source.node)
        if source.pending and (shifts_padding or not by_channel):
            return self._append(layer, self._read(operation, 0).node, folding=folding)
        groups = layer.groups if isinstance(layer, ScaledLinear) else 1
        for scaling in by_channel:
            entries = scaling.entries.repeat(layer.window.area)
            if groups > 1:
                entries = entries.reshape(groups, -1).repeat(layer.neurons // groups, axis=0)
            folding.before.append(Scaling(scaling.affine, entries))
        return self._append(layer, source.node, folding=folding)

    def _read(self, operation: Operation, index: int) -> _Result:
        """One of an operation's sources as a node, in the shape that the operation needs."""
        source = self._settled(operation.sources[index])
        return self._reshaped(source, operation.reads[index]) if operation.reads else source

    def _settled(self, operation: Operation) -> _Result:
        """The operation's result as a node. Scaling that no neighbour takes becomes a layer."""
        source = self.results[operation]
        if not source.pending:
            return source
        self._count_scalings(source)
        self.input_is_laid_out |= source.node == 0
        result = _Result(source.node)
        runs = groupby(source.pending, lambda at: bool(self._by_channel([at], source.node)))
        for is_by_channel, run in runs:
            if is_by_channel:
                result = self._gain(self._by_channel(list(run), source.node), result.node)
            else:
                for scaling in run:
                    result = self._scale_places(scaling, result.node)
        self.results[operation] = (
            replace(result, owner=None) if operation in self.shared else result
        )
        return self.results[operation]

    def _gain(self, scalings: list[Scaling], node: int) -> _Result:
        channels = self.shapes[node][0]
        layer = ScaledLinear(sources=(0,), neurons=channels, groups=channels, window=Window((1, 1)))
        folding = Folding(self.graph.constant(np.ones(channels)), (channels, 1), after=scalings)
        self.gains.add(len(self.shapes))
        return self._append(layer, node, folding=folding)

    def _scale_places(self, scaling: Scaling, node: int) -> _Result:
        """Apply a constant that varies within a channel, such as the embedding of positions."""
        affine, entries = scaling.affine, scaling.entries.reshape(self.shapes[node])
        if affine.variance:
            raise self.graph.refuse("a batch norm before it runs over other than the channels")
        name = affine.shift or affine.mean or affine.gain or affine.divisor or ""
        values = self.graph.tensor(name)
        if affine.divisor:
            if name not in self.graph.constants:
                raise self.graph.refuse("it divides by weights that vary within a channel")
            with np.errstate(all="ignore"):
                name = self.graph.constant(1 / values).name
        learned = Learned(sources=(0,), shape=self.shapes[node])
        folding = Folding(
            Constant.whole(name, values.shape).picked(entries), (len(entries), entries[0].size)
        )
        if affine.mean:
            minus = Affine(gain=self.graph.constant(-1).name)
            folding.after = [Scaling(minus, np.zeros(len(entries), np.int64))]
        kind = Sum if scaling.moves_zero else Multiply
        constant = self.stack.append(learned, 0, folding=folding)
        return self._append(kind(sources=(0, 0)), node, constant)

    def _count_scalings(self, source: _Result, inputs: int = 0) -> None:
        """Count a source's scalings against the limit: each layer goes through all of them anew."""
        each = max(inputs, prod(self.shapes[source.node]), _LEAST_SCALING)
        self.graph.handle(len(source.pending) * each)

    def _by_channel(self, scalings: Sequence[Scaling], node: int) -> list[Scaling]:
        """The scalings with one entry for each channel; none if one varies within a channel."""
        planes: list[Cells] = [at.entries.reshape(self.shapes[node][0], -1) for at in scalings]
        if any((plane != plane[:, :1]).any() for plane in planes):
            return []
        return [
            Scaling(scaling.affine, plane[:, 0].copy())
            for scaling, plane in zip(scalings, planes, strict=True)
        ]

    def _lay_out_input(self, reader: Operation, index: int) -> None:
        """The input takes the first shape that a layer asks for."""
        if reader.reads and not self.input_is_laid_out:
            self.shapes[0] = reader.reads[index]
        takes_any = reader.folding or isinstance(reader.action, Scaling)
        self.input_is_laid_out |= bool(reader.reads) or not takes_any

    def _reshaped(self, source: _Result, shape: Shape) -> _Result:
        layers = moves.reshaping(self.shapes[source.node], shape)
        return _Result(self._through(layers, source.node), source.pending) if layers else source

    def _through(self, layers: Sequence[Layer], node: int) -> int:
        for layer in layers:
            node = self.stack.share(layer, node)
        return node

    def _append(self, layer: Layer, *sources: int, folding: Folding | None = None) -> _Result:
        node = self.stack.append(layer, *sources, folding=folding)
        return _Result(node, owner=node if _sums(layer) else None)


def _sums(layer: Layer) -> bool:
    """Whether the layer ends in a sum that it rescales, so that it can take a ReLU."""
    return isinstance(layer, SumLayer) or (isinstance(layer, GadgetLayer) and layer.takes_relu)
