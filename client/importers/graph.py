"""The builder that both importers describe a model to, one operation at a time."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from math import prod
from typing import Any

import numpy as np

from covey.client.importers.curves import pointwise, recognised
from covey.client.importers.folding import Affine, Constant, Folding, Scaling
from covey.client.importers.operations import Above, Marker, Operation, Refusal
from covey.client.importers.recording import MIXES_BATCH, Recording
from covey.client.importers.tensors import Activation, GraphTensor, Operand, Statistic
from covey.client.importers.windows import Sliding
from covey.prover.layers.add import Add
from covey.prover.layers.arithmetic import Multiply, Sum
from covey.prover.layers.attention import Attention
from covey.prover.layers.average_pool import AveragePool
from covey.prover.layers.embedding import Embedding
from covey.prover.layers.functions import Floats, Pointwise
from covey.prover.layers.learned import Learned
from covey.prover.layers.linear import Linear
from covey.prover.layers.max_pool import MaxPool
from covey.prover.layers.norm import Norm
from covey.prover.layers.prelu import Prelu
from covey.prover.layers.scaled_linear import ScaledLinear
from covey.prover.layers.window import Window
from covey.prover.network.architecture import MAX_WEIGHTS
from covey.prover.network.encoding import as_planes

_LARGEST = float(np.finfo(np.float32).max)
_FUNCTIONS = {"+": np.add, "*": np.multiply, "/": np.divide}
_AFFINE_PARTS = {"+": "shift", "-": "mean", "*": "gain", "/": "divisor"}


class Graph(Recording):
    """An axis that a method takes counts the batch as axis 0."""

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

    def own_axis(self, x: GraphTensor, axis: int) -> int:
        """The place in `x.shape` of an axis."""
        own = range(len(x.shape) + 1)[axis] - 1
        if own < 0:
            raise self.refuse(f"it runs over the batch, so {MIXES_BATCH}")
        return own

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

    def learned(self, constant: Constant, axes: Sequence[int]) -> GraphTensor:
        """A layer that gives a constant, such as a class token, with its axes in this order."""
        stored = self.without_batch(constant, len(axes)).viewed(partial(np.transpose, axes=axes))
        planes = as_planes(stored.shape)
        result = self.record(Learned(sources=(0,), shape=planes), [self.input], stored.shape)
        result.operation.folding = Folding(stored, (planes[0], planes[1] * planes[2]))
        return result.restored(axes)

    def without_batch(self, constant: Constant, rank: int) -> Constant:
        """A constant that broadcasts against a batch, with the `rank` axes of one input."""
        full = constant.reshaped((*[1] * (rank + 1 - len(constant.shape)), *constant.shape))
        if len(full.shape) > rank + 1 or full.shape[0] not in {1, self.batch}:
            raise self.refuse(f"its constant of shape {constant.shape} adds axes to the batch")
        if full.shape[0] == 1:
            return full.reshaped(full.shape[1:])
        entries = self.value(full) if full.name in self.constants else full.cells
        if (entries != entries[0]).any():
            raise self.refuse("its constant differs between the inputs of a batch")
        return full.viewed(partial(np.take, indices=0, axis=0))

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
            raise self.refuse("its windows must be undilated and all divide by the same count")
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

    def normalise(
        self, x: GraphTensor, axis: int, epsilon: float, *, centres: bool = True
    ) -> GraphTensor:
        """Add a layer norm or, unless it `centres`, an RMS norm over one axis."""
        layer = Norm(sources=(0,), epsilon=float(np.float32(epsilon)), centres=centres)
        return self._along(x, self.own_axis(x, axis), partial(self.apply, layer))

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

    def scale_channels(self, x: GraphTensor, affine: Affine) -> GraphTensor:
        """Apply an affine map to each channel, as batch norm does."""
        return self._scale(x, affine, np.arange(x.shape[0]).reshape(-1, *[1] * len(x.shape[1:])))

    def affine(
        self, x: GraphTensor, gain: Constant | None, shift: Constant | None, *, channels: bool
    ) -> GraphTensor:
        """`x * gain + shift`, for each of the `channels` or else along the last axes."""
        for sign, constant in ("*", gain), ("+", shift):
            if constant and channels:
                x = self.arithmetic(sign, x, constant.reshaped((-1, *[1] * len(x.shape[1:]))))
            elif constant:
                x = self.arithmetic(sign, x, constant)
        return x

    def arithmetic(self, sign: str, first: Operand, second: Operand) -> GraphTensor:
        """`first + second`, and likewise for the signs - * and /."""
        if isinstance(first, GraphTensor) and isinstance(second, GraphTensor):
            return self._norm_of(sign, first, second) or self._combine(sign, first, second)
        if isinstance(first, GraphTensor) and isinstance(second, Constant):
            return self._with_constant(sign, first, second)
        if isinstance(second, Constant):
            raise self.refuse("neither of its operands depends on the input")
        if sign == "/":
            inverse = self.power(second, -1)
            return inverse if self.scalar(first) == 1 else self.arithmetic("*", inverse, first)
        if sign == "-":
            return self.arithmetic("+", self.arithmetic("*", second, self.constant(-1)), first)
        return self.arithmetic(sign, second, first)

    def power(self, x: GraphTensor, exponent: float) -> GraphTensor:
        if exponent == 2:
            return self._combine("*", x, x)
        result = self.fragment(lambda values: values**exponent, x)
        match x.moment, exponent:
            case Statistic(kind="variance") as moment, 0.5:
                return replace(result, moment=moment._replace(kind="deviation"))
            case (Statistic(kind="variance") as moment, -0.5) | (
                Statistic(kind="deviation") as moment,
                -1,
            ):
                return replace(result, moment=moment._replace(kind="inverse deviation"))
        return result

    def relu(self, x: GraphTensor) -> GraphTensor:
        return self._on_curve(self.record(Marker.RELU, [x]), partial(np.maximum, 0), x)

    def activate(self, x: GraphTensor, name: str, *constants: float) -> GraphTensor:
        function = pointwise(name, *constants)
        return self._on_curve(self.record(function, [x]), function, x)

    def clip(self, x: GraphTensor, low: float | None, high: float | None) -> GraphTensor:
        """Clip `x` to a range. An open end is None or, as ONNX writes it, the largest float."""
        ends = (
            -np.inf if low is None or low <= -_LARGEST else low,
            np.inf if high is None or high >= _LARGEST else high,
        )
        x = self.relu(x) if ends[0] == 0 else x
        return x if ends == (0, np.inf) else self.activate(x, "clip", *ends)

    def above(self, x: GraphTensor, threshold: float) -> GraphTensor:
        """Whether `x` is above a threshold. That may end a model, or be part of an activation."""
        return self._on_curve(self.record(Above(threshold), [x]), lambda at: at > threshold, x)

    def fragment(self, function: Callable[..., Any], *operands: Operand) -> GraphTensor:
        """A pointwise function that is supported only as a part of a known activation."""
        result = self.record(Refusal(), [x for x in operands if isinstance(x, GraphTensor)])
        return self._on_curve(result, function, *operands)

    def rank(self, x: GraphTensor, axis: int) -> GraphTensor:
        """Add a softmax or its like, which leaves the predicted class as it is."""
        if not 1 < (1, *x.shape)[axis] == x.cells.size:
            raise self.refuse("it does not run over two or more classes, or attention's keys")
        return self.record(Marker.RANKING, [x])

    def _along(
        self, x: GraphTensor, axis: int, layer: Callable[[GraphTensor], GraphTensor]
    ) -> GraphTensor:
        """Apply a layer that takes this axis of `x` for its channels, and keeps the others."""
        order = sorted(x.stored_axes, key=lambda at: at != axis % len(x.shape))
        source = x.transposed(order)
        places = [size for size in source.shape[1:] if size > 1]
        result = layer(source.reshaped((source.shape[0], *(places if len(places) < 3 else [-1]))))
        return result.reshaped((-1, *source.shape[1:])).restored(order)

    def _with_constant(self, sign: str, x: GraphTensor, constant: Constant) -> GraphTensor:
        own = self.without_batch(constant, len(x.shape))
        if x.repeats or np.broadcast_shapes(own.shape, x.shape) != x.shape:
            last_first = np.roll(np.arange(len(x.shape)), 1).tolist()
            return self._combine(sign, x, self.learned(own, last_first))
        parts: dict[str, Any] = {_AFFINE_PARTS[sign]: constant.name}
        result, number = self._scale(x, Affine(**parts), own.cells), self.scalar(own)
        if x.moment and x.moment.kind == "variance" and sign == "+" and number is not None:
            return replace(result, moment=x.moment._replace(epsilon=x.moment.epsilon + number))
        return result

    def _scale(self, x: GraphTensor, affine: Affine, picks: Any) -> GraphTensor:
        """Apply an affine map. `picks` broadcasts against `x`, and names each value's entry."""
        entries = np.empty(self.unrepeated(x).cells.size, np.int32)
        entries[x.cells] = picks
        result = self.record(Scaling(affine, entries), [x])
        names = [name for name in vars(affine).values() if isinstance(name, str)]
        if not all(name in self.constants and self.constants[name].size == 1 for name in names):
            return result
        with np.errstate(all="ignore"):
            scale, offset = affine.coefficients(self.constants)
        return self._on_curve(result, lambda values: values * scale + offset, x)

    def _norm_of(self, sign: str, first: GraphTensor, second: GraphTensor) -> GraphTensor | None:
        """The norm that this operation completes, if it does."""
        wanted = {"/": "deviation", "*": "inverse deviation"}.get(sign)
        for x, spread in [(first, second.moment), (second, first.moment)][: 1 + (sign == "*")]:
            if spread and spread.kind == wanted and spread.of.equals(x) and spread.epsilon >= 0:
                own, axis = x.moment, spread.axis + 1
                if own and own.kind == "centred" and own.axis == spread.axis:
                    return self.normalise(own.of, axis, spread.epsilon)
                return self.normalise(x, axis, spread.epsilon, centres=False)
        return None

    def _combine(self, sign: str, first: GraphTensor, second: GraphTensor) -> GraphTensor:
        if len(first.shape) != len(second.shape):
            raise self.refuse(f"it aligns shapes {first.shape} and {second.shape} with the batch")
        if sign == "-":
            result = self._combine("+", first, self.arithmetic("*", second, self.constant(-1)))
            mean = second.moment
            is_centred = mean and mean.kind == "mean" and mean.of.equals(first)
            moment = mean._replace(kind="centred") if mean and is_centred else None
            return replace(result, moment=moment)
        if sign == "/":
            reason = "it divides by a value that depends on the input"
            result = self.record(Refusal(reason), [first, second])
        elif first.repeats or not np.array_equal(first.cells, second.cells):
            return self._broadcast(sign, first, second)
        else:
            layer = Add(sources=(0, 0)) if sign == "+" else Multiply(sources=(0, 0))
            result = self.record(layer, [first, second])
            if first.in_order and sign == "+":
                result.operation.reads = (as_planes(first.shape),) * 2
        moment = Statistic("square", first) if sign == "*" and first.equals(second) else None
        return replace(self._on_curve(result, _FUNCTIONS[sign], first, second), moment=moment)

    def _broadcast(self, sign: str, first: GraphTensor, second: GraphTensor) -> GraphTensor:
        """Add or multiply tensors that differ in shape or layout, in the layout of the larger."""
        full = np.broadcast_shapes(first.shape, second.shape)
        operands = first.unexpanded(), second.unexpanded()
        order = max(operands, key=lambda x: x.cells.size).stored_axes
        sources = [x.transposed(order) for x in operands]
        shape = np.broadcast_shapes(*(x.shape for x in sources))
        if len(shape) > 3 and sources[0].shape != sources[1].shape:
            raise self.refuse("it broadcasts over more than three axes")
        is_plain = sign == "+" and sources[0].shape == sources[1].shape
        kind = Add if is_plain else Sum if sign == "+" else Multiply
        result = self.apply(kind(sources=(0, 0)), *sources).reshaped(shape).restored(order)
        return GraphTensor(result.operation, np.broadcast_to(result.cells, full))

    def _on_curve(
        self, result: GraphTensor, function: Callable[..., Floats], *operands: Operand
    ) -> GraphTensor:
        """Note `result` as a function of one earlier operation, if all its operands are."""
        tensors = [x for x in operands if isinstance(x, GraphTensor)]
        origin, operation = tensors[0].curve[0], result.operation
        given = [x.curve[1] if isinstance(x, GraphTensor) else self.scalar(x) for x in operands]
        if any(values is None for values in given) or not all(
            x.curve[0] is origin and np.array_equal(x.cells, tensors[0].cells) for x in tensors[1:]
        ):
            return result
        with np.errstate(all="ignore"):
            values = np.asarray(function(*given), np.float64)
        operation.curve = origin, values
        if operation.sources != (origin,):
            _recognise(operation, origin, values)
        return result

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


def _recognise(operation: Operation, origin: Operation, values: Floats) -> None:
    """Make the operation one activation of `origin`, if its values are those of a known one."""
    parts = operation, *operation.sources
    is_needed = any(isinstance(at.action, Refusal) for at in parts if at is not origin)
    function: Pointwise | None = recognised(values, is_needed=is_needed)
    if function:
        operation.action, operation.sources, operation.reads = function, (origin,), ()
        operation.curve = None
