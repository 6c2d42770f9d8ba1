"""One ONNX node with its inputs, and the operators that only compute constants or shapes."""

from collections.abc import Callable
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np

from covey.client.importers.folding import Constant
from covey.client.importers.graph import Graph
from covey.client.importers.onnx_file import DATA_TYPES, Array, Node
from covey.client.importers.operations import InvalidModel
from covey.client.importers.tensors import GraphTensor

_LARGEST_FILL = 1 << 24
_LONGEST_SETTING = 128  # two numbers for each axis that NumPy allows


@dataclass(frozen=True)
class Call:
    """One node with the values of its inputs. An input that is left out is None."""

    graph: Graph
    node: Node
    inputs: list[Any]

    @property
    def x(self) -> GraphTensor:
        if not isinstance(self.inputs[0], GraphTensor):
            raise self.graph.refuse("its first operand does not depend on the input")
        return self.inputs[0]

    @property
    def shape(self) -> tuple[int, ...]:
        """The first input's shape, with the batch."""
        first = self.inputs[0]
        return (self.graph.batch, *first.shape) if isinstance(first, GraphTensor) else first.shape

    @property
    def is_constant(self) -> bool:
        return not any(isinstance(found, GraphTensor) for found in self.inputs)

    def has(self, index: int) -> bool:
        return index < len(self.inputs) and self.inputs[index] is not None

    def attribute(self, name: str, default: Any = None) -> Any:
        return self.node.attributes.get(name, default)

    def setting(self, index: int, name: str = "", default: Any = None) -> Any:
        """A setting that is an attribute in old opsets and an input in new ones."""
        found = self._array(index) if self.has(index) else self.attribute(name, default)
        if np.size(found) > _LONGEST_SETTING:
            raise self.graph.refuse(f"its operand {index + 1} has over {_LONGEST_SETTING} numbers")
        return found.tolist() if self.has(index) else found

    def aligned(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        """The second operand's shape. Before opset 7, `axis` said where its axes start."""
        axis = self.attribute("axis")
        if axis is None:
            return shape
        return (*shape, *[1] * (len(self.shape[axis:]) - len(shape)))

    def weights(self, index: int, times: float = 1.0) -> Constant:
        array = self._array(index)
        if not np.isfinite(array).all():
            name = self.node.inputs[index]
            raise InvalidModel(f"the tensor {name!r} of {self.node.place} holds NaN or infinity")
        return self.graph.constant(array if times == 1 else array * times)

    def operand(self, index: int) -> GraphTensor | Constant:
        found = self.inputs[index]
        return found if isinstance(found, GraphTensor) else self.weights(index)

    def _array(self, index: int) -> Array:
        if isinstance(self.inputs[index], GraphTensor):
            raise self.graph.refuse(f"its operand {index + 1} depends on the input")
        return np.asarray(self.inputs[index])


def _reshaped(call: Call) -> list[int]:
    wanted, keeps = call.setting(1, "shape"), not call.attribute("allowzero")
    sizes = [call.shape[at] if size == 0 and keeps else size for at, size in enumerate(wanted)]
    return [prod(call.shape) // -prod(sizes) if size == -1 else size for size in sizes]


def _flattened(call: Call) -> list[int]:
    axis = call.attribute("axis", 1)
    return [prod(call.shape[:axis]), prod(call.shape[axis:])]


def _squeezed(call: Call) -> list[int]:
    first = int(isinstance(call.inputs[0], GraphTensor))  # a batch of one stays
    ones = [at for at, size in enumerate(call.shape) if size == 1 and at >= first]
    axes = {axis % len(call.shape) for axis in call.setting(1, "axes", ones)}
    return [size for at, size in enumerate(call.shape) if at not in axes]


def _unsqueezed(call: Call) -> list[int]:
    axes = tuple(np.ravel(call.setting(1, "axes")))
    return list(np.expand_dims(np.broadcast_to(False, call.shape), axes).shape)


# The operators that only give their first input a new shape.
RESHAPES: dict[str, Callable[[Call], list[int]]] = {
    "Reshape": _reshaped,
    "Flatten": _flattened,
    "Squeeze": _squeezed,
    "Unsqueeze": _unsqueezed,
    "Identity": lambda call: list(call.shape),
}


def _literal(call: Call) -> Array:
    (value,) = call.node.attributes.values()
    return np.asarray(value)


def _check_count(call: Call, count: int) -> None:
    """Refuse a constant that is too large: a few nodes could turn a small file into terabytes."""
    if count > max(_LARGEST_FILL, *map(np.size, call.inputs)):
        raise call.graph.refuse(f"it makes more than {_LARGEST_FILL} numbers")


def _filled(call: Call, shape: list[int], value: Array) -> Array:
    full = np.broadcast_shapes(value.shape, shape)
    _check_count(call, prod(full))
    return np.broadcast_to(value, full)


def _gathered(call: Call) -> Array:
    (values, places), axis = call.inputs, call.attribute("axis", 0)
    _check_count(call, values.size // values.shape[axis] * places.size)
    return np.asarray(np.take(values, places, axis))


def _joined(call: Call) -> Array:
    _check_count(call, sum(map(np.size, call.inputs)))
    return np.concatenate(call.inputs, call.attribute("axis", 1))


def _cast_like(call: Call) -> Any:
    first, like = call.inputs
    dtype = np.dtype(np.float32) if isinstance(like, GraphTensor) else like.dtype
    return cast(call, dtype) if isinstance(first, GraphTensor) else first.astype(dtype)


def cast(call: Call, dtype: np.dtype[Any]) -> GraphTensor:
    if dtype.kind != "f":
        raise call.graph.refuse("it casts to whole numbers")
    return call.x


def _sliced(call: Call) -> Array:
    starts, ends = call.setting(1, "starts"), call.setting(2, "ends")
    axes = call.setting(3, "axes", range(len(starts)))
    steps = call.setting(4, "steps", [1] * len(starts))
    slices = [slice(None)] * len(call.shape)
    for axis, start, end, step in zip(axes, starts, ends, steps, strict=True):
        # Going backwards from before the first entry, ONNX takes that entry and Python none.
        slices[axis] = slice(max(start, -call.shape[axis]), end, step)
    return np.asarray(call.inputs[0][tuple(slices)])


def _elementwise(function: Callable[..., Any]) -> Callable[[Call], Array]:
    def evaluate(call: Call) -> Array:
        first, *rest = call.inputs
        operands = [first, *(other.reshape(call.aligned(other.shape)) for other in rest)]
        _check_count(call, prod(np.broadcast_shapes(*map(np.shape, operands))))
        return np.asarray(function(*operands)).astype(first.dtype)

    return evaluate


def _divide(dividend: Array, divisor: Array) -> Any:
    """Divide as ONNX does: whole numbers round towards zero, and stay exact past 53 bits."""
    if dividend.dtype.kind == "f":
        return dividend / divisor
    return (dividend - np.fmod(dividend, divisor)) // divisor


def _shape(call: Call) -> Array:
    return np.array(call.shape, np.int64)[call.attribute("start") : call.attribute("end")]


# Exporters compute shapes and paddings in the graph. These run where no input is a `Value`.
ON_CONSTANTS: dict[str, Callable[[Call], Array]] = {
    "Constant": _literal,
    "ConstantOfShape": lambda call: _filled(
        call, call.setting(0), call.attribute("value", np.zeros(1, np.float32)).reshape(())
    ),
    "Expand": lambda call: _filled(call, call.setting(1), call.inputs[0]),
    "Gather": _gathered,
    "Concat": _joined,
    "Slice": _sliced,
    "Transpose": lambda call: np.transpose(call.inputs[0], call.attribute("perm")),
    "Cast": lambda call: call.inputs[0].astype(DATA_TYPES[call.attribute("to")][0]),
    "Add": _elementwise(np.add),
    "Sub": _elementwise(np.subtract),
    "Mul": _elementwise(np.multiply),
    "Div": _elementwise(_divide),
    "Pow": _elementwise(np.power),
    "Sqrt": _elementwise(np.sqrt),
    "Neg": _elementwise(np.negative),
}

# These read at most the shape or the type of an input that is a `Value`.
ON_SHAPES: dict[str, Callable[[Call], Any]] = {
    "Shape": _shape,
    "CastLike": _cast_like,
}
