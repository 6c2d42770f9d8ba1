"""The builder that both importers describe a model to, one operation at a time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from math import prod

import numpy as np
from numpy.typing import ArrayLike

from covey.client.importers.folding import Affine, Folding, Scaling
from covey.client.importers.operations import (
    Action,
    Marker,
    Operation,
    Refusal,
    UnsupportedOperation,
)
from covey.client.importers.windows import Sliding
from covey.prover.constraints.builder import Integers
from covey.prover.layers.add import Add
from covey.prover.layers.average_pool import AveragePool
from covey.prover.layers.base import Shape
from covey.prover.layers.functions import Floats, Pointwise
from covey.prover.layers.linear import Linear
from covey.prover.layers.max_pool import MaxPool
from covey.prover.layers.window import Window
from covey.prover.network.architecture import MAX_ACTIVATIONS, MAX_LAYERS, MAX_WEIGHTS, Layer
from covey.prover.network.encoding import as_planes

MAX_OPERATIONS = 8 * MAX_LAYERS
MAX_HANDLED = 1 << 27  # values that all operations read and make, for one input

_LARGEST = float(np.finfo(np.float32).max)
_GRID = np.concatenate([np.linspace(-8, 8, 129), [-100.0, -20.0, 20.0, 100.0]])


@dataclass(frozen=True, eq=False)
class GraphTensor:
    """A tensor that depends on the input, without its batch axis.

    `cells` has the tensor's shape and says which of the operation's outputs each entry is, so
    that reshaping and transposing cost no layer.
    """

    operation: Operation
    cells: Integers

    @property
    def shape(self) -> tuple[int, ...]:
        return self.cells.shape

    @property
    def in_order(self) -> bool:
        return bool((self.cells.ravel() == np.arange(self.cells.size)).all())

    @property
    def curve(self) -> tuple[Operation, Floats]:
        return self.operation.curve or (self.operation, _GRID)


@dataclass(frozen=True)
class Constant:
    """A tensor that does not depend on the input, by its name among the model's tensors."""

    name: str
    shape: tuple[int, ...]


class Graph:
    """A model's operations so far. `place` names the latest; training never changes `constants`."""

    def __init__(self, sample_shape: Sequence[int], batch: int) -> None:
        self.batch = batch
        self.place = "the input"
        self.constants: dict[str, Floats] = {}
        self.operations: list[Operation] = []
        self._handled = 0
        self.input = self._result(self._append(Marker.INPUT, []), sample_shape)

    def refuse(self, reason: str = "") -> UnsupportedOperation:
        return UnsupportedOperation(self.place, reason)

    def handle(self, values: int) -> None:
        """Count values against a limit: each costs time, and a small file holds many operations."""
        self._handled += values
        if self._handled > MAX_HANDLED:
            raise self.refuse(f"the model's operations come to over {MAX_HANDLED:,} values")

    def constant(self, numbers: ArrayLike) -> Constant:
        name = f"constant {len(self.constants)}"
        self.constants[name] = np.asarray(numbers, np.float32)
        return Constant(name, self.constants[name].shape)

    def reshape(self, x: GraphTensor, shape: Sequence[int]) -> GraphTensor:
        """Give `x` another shape, which starts with the batch."""
        if not shape or shape[0] != self.batch or prod(shape[1:]) != x.cells.size:
            raise self.refuse("it mixes the inputs of a batch")
        self.handle(x.cells.size)
        return GraphTensor(x.operation, x.cells.reshape(shape[1:]))

    def transpose(self, x: GraphTensor, axes: Sequence[int]) -> GraphTensor:
        axes = [axis % (len(x.shape) + 1) for axis in axes]
        if axes[0] != 0:
            raise self.refuse("it moves the batch axis")
        return GraphTensor(x.operation, x.cells.transpose([axis - 1 for axis in axes[1:]]))

    def dense(self, x: GraphTensor, weight: Constant, *, neurons_first: bool) -> GraphTensor:
        if len(weight.shape) != 2 or not x.shape or x.shape[-1] != x.cells.size:
            raise self.refuse(f"it reads a tensor of shape {x.shape}, not a vector; flatten it")
        neurons, inputs = weight.shape if neurons_first else weight.shape[::-1]
        if inputs != x.cells.size:
            raise self.refuse(f"it takes {inputs} inputs and is given {x.cells.size}")
        places = np.arange(neurons)[:, None] * inputs + x.cells.ravel()
        operation = self._append(Linear(sources=(0,), neurons=neurons), [x])
        operation.folding = Folding(
            weight.name, places if neurons_first else places.T, (neurons, inputs)
        )
        return self._result(operation, (*x.shape[:-1], neurons))

    def convolve(
        self, x: GraphTensor, weight: Constant, sliding: Sliding, groups: int
    ) -> GraphTensor:
        """Add a convolution. Groups and dilation become zero weights of an ordinary one."""
        x, window = self._window(x, sliding, absorb_padding=True)
        neurons, (channels, height, width) = weight.shape[0], as_planes(weight.shape[1:])
        if channels * groups != x.shape[0] or neurons % groups:
            raise self.refuse(f"it takes {channels * groups} channels and is given {x.shape[0]}")
        full = neurons, x.shape[0], *window.size
        if prod(full) > MAX_WEIGHTS:
            raise self.refuse(f"it has over {MAX_WEIGHTS} weights")
        neuron, channel, row, column = np.ix_(*map(range, (neurons, channels, height, width)))
        channel = channel + neuron // (neurons // groups) * channels
        taps = row * sliding.gaps[0], column * sliding.gaps[1]
        places = np.asarray(np.ravel_multi_index((neuron, channel, *taps), full))
        result = self.apply(Linear(sources=(0,), neurons=neurons, window=window), x)
        result.operation.folding = Folding(weight.name, places, (neurons, prod(full[1:])))
        return result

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

    def pad(self, x: GraphTensor, padding: Sequence[int]) -> GraphTensor:
        """Zeros around the last axes: a pool of one cell, which the next window may take over."""
        return self.average_pool(x, Sliding((1,), padding=padding)) if any(padding) else x

    def reduce(
        self, x: GraphTensor, axes: Sequence[int], keep: bool, *, largest: bool = False
    ) -> GraphTensor:
        """The mean or the maximum over whole spatial axes."""
        axes = [axis % (len(x.shape) + 1) - 1 for axis in axes]
        if not axes or min(axes) < 1:
            raise self.refuse("it reduces over the batch or the channels")
        whole = Sliding([size if at in axes else 1 for at, size in enumerate(x.shape)][1:])
        pooled = self.max_pool(x, whole) if largest else self.average_pool(x, whole)
        return pooled if keep else GraphTensor(pooled.operation, pooled.cells.squeeze(tuple(axes)))

    def scale(self, x: GraphTensor, affine: Affine, shape: Sequence[int]) -> GraphTensor:
        """Apply an affine map whose tensors have `shape`, which broadcasts against the batch."""
        full = (1, *x.shape)
        if len(shape) > len(full) or np.broadcast_shapes(full, shape) != full:
            raise self.refuse(f"its constant of shape {tuple(shape)} does not fit {x.shape}")
        entries = np.empty(x.cells.size, np.int64)
        entries[x.cells] = np.broadcast_to(np.arange(prod(shape)).reshape(shape), full)[0]
        operation = self._append(Scaling(affine, entries), [x])
        names = [name for name in vars(affine).values() if isinstance(name, str)]
        if prod(shape) == 1 and all(name in self.constants for name in names):
            with np.errstate(all="ignore"):
                scale, offset = affine.coefficients(self.constants)
                return self._on_curve(operation, x, x.curve[1] * scale + offset)
        return GraphTensor(operation, x.cells)

    def scale_channels(self, x: GraphTensor, affine: Affine) -> GraphTensor:
        """Apply an affine map to each channel, as batch norm or a convolution's bias does."""
        return self.scale(x, affine, (x.shape[0], *[1] * len(x.shape[1:])))

    def arithmetic(
        self, sign: str, first: GraphTensor | Constant, second: GraphTensor | Constant
    ) -> GraphTensor:
        """`first + second`, and likewise for the signs - * and /."""
        if isinstance(first, GraphTensor) and isinstance(second, GraphTensor):
            return self._combine(sign, first, second)
        if isinstance(first, GraphTensor) and isinstance(second, Constant):
            affine = {
                "+": Affine(shift=second.name),
                "-": Affine(mean=second.name),
                "*": Affine(gain=second.name),
                "/": Affine(divisor=second.name),
            }
            return self.scale(first, affine[sign], second.shape)
        if sign == "/" or isinstance(second, Constant):
            raise self.refuse("it divides by a value that depends on the input")
        if sign == "-":
            return self.arithmetic("+", self.arithmetic("*", second, self.constant(-1)), first)
        return self.arithmetic(sign, second, first)

    def relu(self, x: GraphTensor) -> GraphTensor:
        return self._on_curve(self._append(Marker.RELU, [x]), x, np.maximum(x.curve[1], 0))

    def activate(self, x: GraphTensor, name: str, *constants: float) -> GraphTensor:
        function = Pointwise(name, tuple(float(np.float32(number)) for number in constants))
        with np.errstate(all="ignore"):
            return self._on_curve(self._append(function, [x]), x, function(x.curve[1]))

    def clip(self, x: GraphTensor, low: float | None, high: float | None) -> GraphTensor:
        """Clip `x` to a range. An open end is None or, as ONNX writes it, the largest float."""
        ends = (
            -np.inf if low is None or low <= -_LARGEST else low,
            np.inf if high is None or high >= _LARGEST else high,
        )
        x = self.relu(x) if ends[0] == 0 else x
        return x if ends == (0, np.inf) else self.activate(x, "clip", *ends)

    def fragment(self, x: GraphTensor, function: Callable[[Floats], Floats]) -> GraphTensor:
        """A pointwise function that is supported only as a part of a known activation."""
        with np.errstate(all="ignore"):
            return self._on_curve(self._append(Refusal(), [x]), x, function(x.curve[1]))

    def rank(self, x: GraphTensor, axis: int) -> GraphTensor:
        """Add a softmax or its like, which leaves the predicted class as it is."""
        if not 1 < (1, *x.shape)[axis] == x.cells.size:
            raise self.refuse("it does not run over two or more classes")
        return GraphTensor(self._append(Marker.RANKING, [x]), x.cells)

    def _combine(self, sign: str, first: GraphTensor, second: GraphTensor) -> GraphTensor:
        if not np.array_equal(first.cells, second.cells):
            raise self.refuse(f"its operands differ in layout: {first.shape} and {second.shape}")
        if sign == "+":
            operation = self._append(Add(sources=(0, 0)), [first, second])
            operation.reads = as_planes(first.shape) if first.in_order else None
        else:
            reason = "both of its operands depend on the input"
            operation = self._append(Refusal(reason), [first, second])
        if first.curve[0] is not second.curve[0]:
            return GraphTensor(operation, first.cells)
        function = {"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide}[sign]
        with np.errstate(all="ignore"):
            return self._on_curve(operation, first, function(first.curve[1], second.curve[1]))

    def _on_curve(self, operation: Operation, x: GraphTensor, values: Floats) -> GraphTensor:
        origin = x.curve[0]
        operation.curve = origin, values
        if operation.sources != (origin,) and (function := _recognised(values)):
            operation.action, operation.sources, operation.reads = function, (origin,), None
            operation.curve = None
        return GraphTensor(operation, x.cells)

    def _window(
        self, x: GraphTensor, sliding: Sliding, *, absorb_padding: bool
    ) -> tuple[GraphTensor, Window]:
        if len(x.shape) not in {2, 3} or not x.in_order:
            raise self.refuse("it needs channels first, then one or two axes in their own order")
        window, pad, unpadded = sliding.window(x.shape[1:]), x.operation.action, x.operation.reads
        if (
            absorb_padding
            and unpadded
            and isinstance(pad, AveragePool)
            and pad.window.size == pad.window.stride == (1, 1)
            and pad.output_shape(unpadded) == as_planes(x.shape)
        ):
            top, left, bottom, right = np.add(window.padding, pad.window.padding).tolist()
            source = self._result(x.operation.sources[0], _like(unpadded, x))
            return source, replace(window, padding=(top, left, bottom, right))
        return x, window

    def apply(self, layer: Layer, x: GraphTensor) -> GraphTensor:
        """Add a layer that reads `x` in its present layout."""
        operation = self._append(layer, [x])
        operation.reads = as_planes(x.shape)
        return self._result(operation, _like(layer.output_shape(operation.reads), x))

    def _append(self, action: Action, sources: list[GraphTensor]) -> Operation:
        if len(self.operations) > MAX_OPERATIONS:
            raise self.refuse(f"the model has over {MAX_OPERATIONS:,} operations")
        self.handle(sum(x.cells.size for x in sources))
        self.operations.append(Operation(action, tuple(x.operation for x in sources), self.place))
        return self.operations[-1]

    def _result(self, operation: Operation, shape: Sequence[int]) -> GraphTensor:
        if not 1 <= prod(shape) <= MAX_ACTIVATIONS:
            raise self.refuse(f"it has {prod(shape)} values, not 1 to {MAX_ACTIVATIONS}")
        self.handle(prod(shape))
        return GraphTensor(operation, np.arange(prod(shape)).reshape(shape))


def _like(planes: Shape, x: GraphTensor) -> tuple[int, ...]:
    """The planes as a sequence, if `x` is one."""
    return planes if len(x.shape) == 3 else planes[::2]


def _recognised(values: Floats) -> Pointwise | None:
    """The known activation with these values, if any. Exporters spell some out in arithmetic."""
    # Each is negative at -1. Asking that first spares most models the import that GELU needs.
    if -1 < values[_GRID == -1][0] < 0:
        for name in ("silu", "hard_swish", "mish", "softsign", "gelu_tanh", "gelu"):
            if np.allclose(Pointwise(name)(_GRID), values, atol=2e-5):
                return Pointwise(name)
    return None
