"""The builder that both importers describe a model to, one operation at a time."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from math import prod

import numpy as np

from covey.client.importers.elementwise import ElementwiseGraph
from covey.client.importers.folding import Constant, Folding
from covey.client.importers.operations import Marker
from covey.client.importers.tensors import Activation, GraphTensor, Statistic
from covey.client.importers.windows import Sliding
from covey.prover.layers.attention import Attention
from covey.prover.layers.average_pool import AveragePool
from covey.prover.layers.embedding import Embedding
from covey.prover.layers.linear import Linear
from covey.prover.layers.max_pool import MaxPool
from covey.prover.layers.norm import Norm
from covey.prover.layers.prelu import Prelu
from covey.prover.layers.scaled_linear import ScaledLinear
from covey.prover.layers.window import Window
from covey.prover.network.architecture import MAX_WEIGHTS
from covey.prover.network.encoding import as_planes


class Graph(ElementwiseGraph):
    """Adds the layers that have neurons or windows, and the norms that a model names."""

    @property
    def vocabulary(self) -> int:
        """How many kinds of token the model reads; 0 if its input is real numbers."""
        actions = (operation.action for operation in self.operations)
        return max((at.vocabulary for at in actions if isinstance(at, Embedding)), default=0)

    def logits(self, output: Activation) -> GraphTensor:
        """The logits in a model's output. Of a language model's, those of the last token count."""
        self.place = "the model's output"
        actions = (operation.action for operation in self.operations)
        is_causal = any(isinstance(action, Attention) and action.causal for action in actions)
        if is_causal and self.full_shape(output)[2:] == (self.vocabulary,):
            output = self.rearrange(output, lambda cells: cells[:, -1])
        return self.batch_first(output)

    def dense(self, x: GraphTensor, weight: Constant, *, neurons_first: bool) -> GraphTensor:
        """Add a dense layer over the last axis."""
        if len(weight.shape) != 2 or not x.shape:
            raise self.refuse(f"it multiplies shape {x.shape} by weights of shape {weight.shape}")
        weight = weight if neurons_first else weight.viewed(np.transpose)
        neurons, inputs = weight.shape
        if inputs != x.shape[-1]:
            raise self.refuse(f"it takes {inputs} inputs and is given {x.shape[-1]}")
        if inputs < x.cells.size:
            layer = Linear(sources=(0,), neurons=neurons, window=Window((1, 1)))
            folding = Folding(weight, (neurons, inputs))
            return self._along(x, -1, lambda planes: self.apply(layer, planes, folding=folding))
        if not self.unrepeated(x).in_order:
            weight = weight.viewed(partial(np.take, indices=np.argsort(x.cells.ravel()), axis=1))
        result = self.record(Linear(sources=(0,), neurons=neurons), [x], (*x.shape[:-1], neurons))
        result.operation.folding = Folding(weight, (neurons, inputs))
        return result

    def convolve(
        self, x: GraphTensor, weight: Constant, sliding: Sliding, groups: int
    ) -> GraphTensor:
        x, window = self._window(x, sliding, absorb_padding=True)
        neurons, (channels, height, width) = weight.shape[0], as_planes(weight.shape[1:])
        if channels * groups != x.shape[0] or neurons % groups:
            raise self.refuse(f"it takes {channels * groups} channels and is given {x.shape[0]}")
        if prod(weight.shape) > MAX_WEIGHTS:
            raise self.refuse(f"it has over {MAX_WEIGHTS} weights")
        folding = Folding(weight, (neurons, channels * height * width))
        if groups == 1 and window.size == (height, width):
            layer = Linear(sources=(0,), neurons=neurons, window=window)
            return self.apply(layer, x, folding=folding)
        taps = replace(window, size=(height, width))
        sparse = ScaledLinear(
            sources=(0,), neurons=neurons, window=taps, groups=groups, dilation=sliding.gaps
        )
        return self.apply(sparse, x, folding=folding)

    def embed(self, tokens: GraphTensor, table: Constant) -> GraphTensor:
        if not tokens.operation.is_input:
            raise self.refuse("its tokens must be the model's input, or a part of it")
        vocabulary, channels = table.shape
        layer = Embedding(sources=(0,), neurons=channels, vocabulary=vocabulary)
        folding = Folding(table.viewed(np.transpose), (channels, vocabulary))
        result = self.apply(layer, tokens.reshaped((1, -1)), folding=folding)
        return result.transposed((1, 0)).reshaped((*tokens.shape, channels))

    def max_pool(self, x: GraphTensor, sliding: Sliding) -> GraphTensor:
        x, window = self._window(x, sliding, absorb_padding=False)
        if sliding.gaps != (1, 1):
            raise self.refuse("it is dilated")
        return self.apply(MaxPool(sources=(0,), window=window), x)

    def average_pool(
        self, x: GraphTensor, sliding: Sliding, *, counts_padding: bool = True
    ) -> GraphTensor:
        own = sliding.window(x.shape[1:])
        overhangs = own != replace(sliding, ceil_mode=False).window(x.shape[1:])
        if overhangs or sliding.gaps != (1, 1) or (any(own.padding) and not counts_padding):
            raise self.refuse(
                "its windows must be undilated and all divide by the same count; "
                "set count_include_pad and no ceil_mode, or pool without padding"
            )
        x, window = self._window(x, sliding, absorb_padding=True)
        if window == Window((1, 1)):
            self.handle(x.cells.size)
            return x
        return self.apply(AveragePool(sources=(0,), window=window), x)

    def pad(self, x: GraphTensor, edges: Sequence[Sequence[int]]) -> GraphTensor:
        """Add so many zeros before and after each axis of `x`, of which one must be the channels.

        That is a pool of one cell, which the next window may take over.
        """
        unpadded = [axis for axis in x.stored_axes if not any(edges[axis])]
        if len(unpadded) == len(edges):
            return x
        if not unpadded or np.min(edges) < 0:
            raise self.refuse("only zeros can be added, around the spatial axes")
        axes = sorted(range(len(edges)), key=lambda axis: axis != unpadded[0])
        padding = [int(edges[axis][end]) for end in (0, 1) for axis in axes[1:]]
        return self.average_pool(x.transposed(axes), Sliding((1,), padding=padding)).restored(axes)

    def reduce(
        self, x: GraphTensor, axes: Sequence[int], keep: bool, *, largest: bool = False
    ) -> GraphTensor:
        """The mean or the maximum over whole axes."""
        reduced = {self.own_axis(x, axis) for axis in axes or [0]}
        order = x.stored_axes
        if order[0] in reduced or len(order) > 3:
            order.sort(key=lambda axis: axis in reduced)
            count = prod(x.shape[axis] for axis in reduced)
            planes, whole = x.transposed(order).reshaped((-1, count)), Sliding([count])
        else:
            planes = x.transposed(order)
            whole = Sliding([x.shape[axis] if axis in reduced else 1 for axis in order[1:]])
        pooled = self.max_pool(planes, whole) if largest else self.average_pool(planes, whole)
        pooled = pooled.reshaped([1 if at in reduced else x.shape[at] for at in order])
        pooled = pooled.restored(order)
        if not keep:
            return GraphTensor(pooled.operation, pooled.cells.squeeze(tuple(reduced)))
        if largest or len(reduced) > 1:
            return pooled
        if x.moment and x.moment.kind == "square":
            return replace(pooled, moment=Statistic("variance", x.moment.of, *reduced))
        return replace(pooled, moment=Statistic("mean", x, *reduced))

    def total(self, x: GraphTensor, axes: Sequence[int], keep: bool) -> GraphTensor:
        mean = self.reduce(x, axes, keep)
        return self.arithmetic("*", mean, self.constant(x.cells.size / mean.cells.size))

    def normalise_last(
        self, x: GraphTensor, count: int, epsilon: float, *, centres: bool = True
    ) -> GraphTensor:
        """The same over the last `count` axes together."""
        first = self.own_axis(x, -count)
        if first == 0 and count > 1 and centres:
            return self.normalise_groups(x, 1, epsilon)
        rows = x.reshaped((*x.shape[:first], -1))
        return self.normalise(rows, -1, epsilon, centres=centres).reshaped(x.shape)

    def normalise_groups(self, x: GraphTensor, groups: int, epsilon: float) -> GraphTensor:
        """Add a group norm. The lowering keeps the source's layout if the groups fit it."""
        if groups < 1 or x.shape[0] % groups:
            raise self.refuse(f"{x.shape[0]} channels do not make {groups} groups")
        layer = Norm(sources=(0,), epsilon=float(np.float32(epsilon)), groups=groups, spatial=True)
        return self.record(layer, [self.ordered(x)])

    def prelu(self, x: GraphTensor, slopes: Constant, axis: int) -> GraphTensor:
        own = self.own_axis(x, axis)
        each = slopes.reshaped((-1,)).viewed(partial(np.broadcast_to, shape=x.shape[own]))
        folding = Folding(each, (x.shape[own], 2))
        return self._along(x, own, partial(self.apply, Prelu(sources=(0,)), folding=folding))

    def rank(self, x: GraphTensor, axis: int) -> GraphTensor:
        """Add a softmax or its like, which leaves the predicted class as it is."""
        if not 1 < (1, *x.shape)[axis] == x.cells.size:
            raise self.refuse("it does not run over two or more classes, or attention's keys")
        return self.record(Marker.RANKING, [x])

    def _window(
        self, x: GraphTensor, sliding: Sliding, *, absorb_padding: bool
    ) -> tuple[GraphTensor, Window]:
        if len(x.shape) not in {2, 3}:
            raise self.refuse("it needs channels, and one or two other axes")
        window, pad, reads = sliding.window(x.shape[1:]), x.operation.action, x.operation.reads
        if (
            absorb_padding
            and isinstance(pad, AveragePool)
            and pad.window.size == pad.window.stride == (1, 1)
            and pad.output_shape(reads[0]) == as_planes(x.shape)
            and x.in_order
        ):
            top, left, bottom, right = np.add(window.padding, pad.window.padding).tolist()
            cells = np.arange(prod(reads[0]), dtype=np.int32).reshape(reads[0])
            source = GraphTensor(x.operation.sources[0], cells)
            if len(x.shape) == 2:
                source = source.reshaped(reads[0][::2])
            return source, replace(window, padding=(top, left, bottom, right))
        return x, window
