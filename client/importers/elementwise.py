"""Arithmetic and activations in a model's graph, and the norms and curves that they spell out."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from covey.client.importers.curves import pointwise, recognised
from covey.client.importers.folding import Affine, Constant, Folding, Scaling
from covey.client.importers.operations import Above, Marker, Operation, Refusal
from covey.client.importers.recording import MIXES_BATCH, Recording
from covey.client.importers.tensors import GraphTensor, Operand, Statistic
from covey.prover.layers.add import Add
from covey.prover.layers.arithmetic import Multiply, Sum
from covey.prover.layers.functions import Floats, Pointwise
from covey.prover.layers.learned import Learned
from covey.prover.layers.norm import Norm
from covey.prover.network.encoding import as_planes

_LARGEST = float(np.finfo(np.float32).max)
_FUNCTIONS = {"+": np.add, "*": np.multiply, "/": np.divide}
_AFFINE_PARTS = {"+": "shift", "-": "mean", "*": "gain", "/": "divisor"}


class ElementwiseGraph(Recording):
    """An axis that a method takes counts the batch as axis 0."""

    def own_axis(self, x: GraphTensor, axis: int) -> int:
        """The place in `x.shape` of an axis."""
        own = range(len(x.shape) + 1)[axis] - 1
        if own < 0:
            raise self.refuse(f"it runs over the batch, so {MIXES_BATCH}")
        return own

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

    def normalise(
        self, x: GraphTensor, axis: int, epsilon: float, *, centres: bool = True
    ) -> GraphTensor:
        """Add a layer norm or, unless it `centres`, an RMS norm over one axis."""
        layer = Norm(sources=(0,), epsilon=float(np.float32(epsilon)), centres=centres)
        return self._along(x, self.own_axis(x, axis), partial(self.apply, layer))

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


def _recognise(operation: Operation, origin: Operation, values: Floats) -> None:
    """Make the operation one activation of `origin`, if its values are those of a known one."""
    parts = operation, *operation.sources
    is_needed = any(isinstance(at.action, Refusal) for at in parts if at is not origin)
    function: Pointwise | None = recognised(values, is_needed=is_needed)
    if function:
        operation.action, operation.sources, operation.reads = function, (origin,), ()
        operation.curve = None
