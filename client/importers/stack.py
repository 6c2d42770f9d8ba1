"""A list of layers, and the rewritings that make the same function cheaper to prove."""

from collections import defaultdict
from dataclasses import replace
from math import prod

import numpy as np

from covey.client.importers.folding import Cells, Folding, spread_out
from covey.prover.layers.add import Add
from covey.prover.layers.arithmetic import Multiply, Sum
from covey.prover.layers.attention import Attention
from covey.prover.layers.base import Neurons, Shape
from covey.prover.layers.linear import Linear
from covey.prover.layers.lookup import Lookup
from covey.prover.layers.norm import Norm
from covey.prover.layers.prelu import Prelu
from covey.prover.layers.scaled_linear import ScaledLinear
from covey.prover.layers.selection import Slice
from covey.prover.layers.window import Window
from covey.prover.network.architecture import Layer, output_shape
from covey.prover.network.float_model import FloatModel


class LayerStack:
    """Layers by their nodes' numbers, with each node's shape and the foldings of their neurons."""

    def __init__(self, input_shape: Shape) -> None:
        self.layers: dict[int, Layer] = {}
        self.shapes = [input_shape]
        self.foldings: dict[int, Folding] = {}
        self._shared: dict[Layer, int] = {}

    def append(self, layer: Layer, *sources: int, folding: Folding | None = None) -> int:
        node = len(self.shapes)
        self.layers[node] = replace(layer, sources=sources)  # type: ignore[arg-type]
        self.shapes.append(output_shape(layer, [self.shapes[source] for source in sources]))
        if folding:
            self.foldings[node] = folding
        return node

    def find(self, layer: Layer, *sources: int) -> int | None:
        return self._shared.get(replace(layer, sources=sources))  # type: ignore[arg-type]

    def share(self, layer: Layer, *sources: int) -> int:
        """Append a layer without neurons, unless the same one was shared before."""
        node = self.find(layer, *sources) or self.append(layer, *sources)
        self._shared[self.layers[node]] = node
        return node

    def split_fused_layers(self) -> None:
        """Where only slices of a layer's channels are read, make each a layer of its own."""
        readers = defaultdict(list)
        for node, layer in self.layers.items():
            for source in layer.sources:
                readers[source].append(node)
        for source, nodes in readers.items():
            fused, extent = self.layers.get(source), self.shapes[source][1:]
            slices = {
                node: layer
                for node in nodes
                if isinstance(layer := self.layers[node], Slice) and layer.shape[1:] == extent
            }
            if isinstance(fused, Linear) and len(slices) == len(nodes):
                for node, part in slices.items():
                    start, count, stride = part.start[0], part.shape[0], part.stride[0]
                    self.layers[node] = replace(fused, neurons=count)
                    rows = slice(start, start + count * stride, stride)
                    self.foldings[node] = self.foldings[source].of_rows(rows)

    def trimmed(self, last: int) -> "LayerStack":
        """The layers that lead to `last`, each computed only at the places that are read.

        A head that reads one token needs the last block's dense layers for that token alone.
        """
        wanted: dict[int, set[Slice | None]] = defaultdict(set, {last: {None}})
        reads: dict[int, list[Slice | None]] = {}
        narrowed: dict[int, Slice | None] = {}
        for node, layer in reversed(self.layers.items()):
            if node in wanted:
                places = next(iter(wanted[node])) if len(wanted[node]) == 1 else None
                reads[node] = self._places_read(node, places)
                narrowed[node] = None if isinstance(layer, Slice) else reads[node][0]
                for source, own in zip(layer.sources, reads[node], strict=True):
                    wanted[source].add(own)
        stack, renumbered = LayerStack(self.shapes[0]), {0: 0}
        for node in reversed(reads):
            layer, sources = self.layers[node], []
            for source, places in zip(layer.sources, reads[node], strict=True):
                sources.append(renumbered[source])
                if places and narrowed.get(source) != places:
                    shape = self.shapes[source][0], *places.shape[1:]
                    sources[-1] = stack.share(replace(places, shape=shape), sources[-1])
            if isinstance(layer, Slice) and reads[node][0]:
                renumbered[node] = sources[0]
            else:
                renumbered[node] = stack.append(layer, *sources, folding=self.foldings.get(node))
        return stack

    def expand(self, node: int) -> None:
        """Make a layer with groups or dilation an ordinary one, with zeros among its weights."""
        if isinstance(layer := self.layers[node], ScaledLinear):
            channels = self.shapes[layer.sources[0]][0]
            self.layers[node], columns, width = _full_kernel(layer, channels)
            self.foldings[node] = replace(self.foldings[node], spread=(columns, width))

    def _places_read(self, node: int, places: Slice | None) -> list[Slice | None]:
        """The places of each source that give these of the node's, as slices of one channel."""
        layer, shape = self.layers[node], self.shapes[node]
        sources = [self.shapes[source] for source in layer.sources]
        match layer:
            case Slice() if shape[0] == sources[0][0]:
                return [replace(layer, sources=(0,), shape=(1, *shape[1:]))]
            case Attention(causal=False):
                return [places, *[None] * len(sources[1:])]
            case Linear(window=window) | ScaledLinear(window=window) if window == Window((1, 1)):
                return [places]
            case Add() | Sum() | Multiply() | Lookup() | Prelu() | Norm(spatial=False) if all(
                source[1:] == shape[1:] for source in sources
            ):
                return [places] * len(sources)
        return [None] * len(sources)


def with_full_kernels(model: FloatModel) -> tuple[Neurons, ...]:
    """The model's neurons, with zero weights in place of groups and dilation."""
    architecture, matrices = model.architecture, []
    for node, neurons in model.by_node.items():
        layer = architecture.nodes[node]
        if isinstance(layer, ScaledLinear) and (layer.groups, layer.dilation) != (1, (1, 1)):
            _, columns, width = _full_kernel(layer, architecture.shapes[layer.sources[0]][0])
            matrices.append(spread_out(neurons, columns, width))
        else:
            matrices.append(neurons)
    return tuple(matrices)


def _full_kernel(layer: ScaledLinear, channels: int) -> tuple[Linear, Cells, int]:
    """The ordinary layer with the same function, each weight's column in it, and their number."""
    window, own = layer.window or Window((1, 1)), channels // layer.groups
    height, width = (
        (taps - 1) * gap + 1 for taps, gap in zip(window.size, layer.dilation, strict=True)
    )
    neuron, channel, row, column = np.ix_(*map(range, (layer.neurons, own, *window.size)))
    channel = channel + neuron // (layer.neurons // layer.groups) * own
    full = channels, height, width
    places = channel, row * layer.dilation[0], column * layer.dilation[1]
    linear = Linear(
        sources=(layer.sources[0],),
        relu=layer.relu,
        neurons=layer.neurons,
        window=replace(window, size=(height, width)),
    )
    return linear, np.reshape(np.ravel_multi_index(places, full), (layer.neurons, -1)), prod(full)
