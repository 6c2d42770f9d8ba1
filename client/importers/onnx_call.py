"""One ONNX node with its inputs, and the operators that only compute constants or shapes."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import reduce
from math import prod
from typing import Any

import numpy as np

from covey.client.importers.attention import AttentionScores, Flags
from covey.client.importers.folding import Constant
from covey.client.importers.graph import Graph
from covey.client.importers.onnx_file import DATA_TYPES, Array, Node
from covey.client.importers.operations import Above, InvalidModel
from covey.client.importers.tensors import Activation, GraphTensor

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
        return self.graph.batch_first(self.inputs[0])

    @property
    def shape(self) -> tuple[int, ...]:
        """The first input's shape, with the batch."""
        first = self.inputs[0]
        if isinstance(first, Activation):
            return self.graph.full_shape(first)
        return (
            (self.graph.batch, *first.shape) if isinstance(first, AttentionScores) else first.shape
        )

    @property
    def is_constant(self) -> bool:
        return all(isinstance(found, np.ndarray | None) for found in self.inputs)

    def has(self, index: int) -> bool:
        return index < len(self.inputs) and self.inputs[index] is not None

    def attribute(self, name: str, default: Any = None) -> Any:
        return self.node.attributes.get(name, default)

    def setting(self, index: int, name: str = "", default: Any = None) -> Any:
        """A setting that is an attribute in old opsets and an input in new ones."""
        found = self.array(index) if self.has(index) else self.attribute(name, default)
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
        array = self.array(index)
        if not np.isfinite(array).all():
            name = self.node.inputs[index]
            raise InvalidModel(f"the tensor {name!r} of {self.node.place} holds NaN or infinity")
        return self.graph.constant(array if times == 1 else array * times)

    def operand(self, index: int) -> GraphTensor | Constant:
        found = self.inputs[index]
        if isinstance(found, Flags):
            raise self.graph.refuse("a mask can only be given to attention; pool by taking a token")
        return (
            self.weights(index) if isinstance(found, np.ndarray) else self.graph.batch_first(found)
        )

    def array(self, index: int) -> Array:
        if not isinstance(self.inputs[index], np.ndarray):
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
    like = like.values[0] if isinstance(like, Flags) else like
    dtype = like.dtype if isinstance(like, np.ndarray) else np.dtype(np.float32)
    if isinstance(first, Flags):
        return replace(first, values=[values.astype(dtype) for values in first.values])
    return first.astype(dtype) if isinstance(first, np.ndarray) else cast(call, dtype)


def cast(call: Call, dtype: np.dtype[Any]) -> Any:
    if dtype.kind != "f" and not isinstance(call.x.operation.action, Above):
        raise call.graph.refuse("it casts to whole numbers")
    return call.inputs[0]


def _sliced(call: Call) -> Array:
    starts, ends = call.setting(1, "starts"), call.setting(2, "ends")
    axes = call.setting(3, "axes", range(len(starts)))
    steps = call.setting(4, "steps", [1] * len(starts))
    slices = [slice(None)] * len(call.shape)
    for axis, start, end, step in zip(axes, starts, ends, steps, strict=True):
        # Going backwards from before the first entry, ONNX takes that entry and Python none.
        slices[axis] = slice(max(start, -call.shape[axis]), end, step)
    return np.asarray(call.inputs[0][tuple(slices)])


def _elementwise(function: Callable[..., Any], typed: int = 0) -> Callable[[Call], Array]:
    """The rule for a function of broadcast operands, whose result has the type of one of them."""

    def evaluate(call: Call) -> Array:
        first, *rest = call.inputs
        operands = [first, *(other.reshape(call.aligned(other.shape)) for other in rest)]
        _check_count(call, prod(np.broadcast_shapes(*map(np.shape, operands))))
        result = np.asarray(function(*operands))
        return result if result.dtype.kind == "b" else result.astype(operands[typed].dtype)

    return evaluate


def _divide(dividend: Array, divisor: Array) -> Any:
    """Divide as ONNX does: whole numbers round towards zero, and stay exact past 53 bits."""
    if dividend.dtype.kind == "f":
        return dividend / divisor
    return (dividend - np.fmod(dividend, divisor)) // divisor


def _clipped(call: Call) -> Array:
    values, ends = call.inputs[0], (call.setting(1, "min"), call.setting(2, "max"))
    low, high = (end if end is None else np.reshape(end, ()) for end in ends)
    return np.asarray(np.clip(values, low, high), values.dtype)


def _split(call: Call) -> tuple[Array, ...]:
    axis, count = call.attribute("axis", 0), len(call.node.outputs)
    lengths = call.setting(1, "split") or [-(-call.shape[axis] // count)] * count
    return tuple(np.split(call.inputs[0], np.cumsum(lengths)[:-1], axis))


def _range(call: Call) -> Array:
    start, end, gap = (found.item() for found in call.inputs)
    _check_count(call, int((end - start) / gap))
    return np.asarray(np.arange(start, end, gap), call.inputs[0].dtype)


def _gathered_at(call: Call) -> Array:
    """GatherND: the last axis of the places holds one index for each leading axis."""
    values, places = call.inputs
    if call.attribute("batch_dims"):
        raise call.graph.refuse("it has batch_dims")
    _check_count(call, prod(places.shape[:-1]) * prod(values.shape[places.shape[-1] :]))
    return np.asarray(values[tuple(np.moveaxis(places, -1, 0))])


def _gathered_elements(call: Call) -> Array:
    (values, places), axis = call.inputs, call.attribute("axis", 0)
    index = list(np.indices(places.shape, sparse=True))
    index[axis] = places
    return np.asarray(values[tuple(index)])


def _columns(call: Call) -> Array:
    values, places = call.inputs
    _check_count(call, prod(values.shape[:-1]) * places.size)
    return np.asarray(np.atleast_2d(values)[..., places.ravel()])


def _triangle(call: Call) -> Array:
    part = np.triu if call.attribute("upper", 1) else np.tril
    return np.asarray(part(call.inputs[0], call.setting(1, default=0)))


def _shape(call: Call) -> Array:
    return np.array(call.shape, np.int64)[call.attribute("start") : call.attribute("end")]


# Exporters compute shapes and paddings in the graph. These run where all operands are arrays.
ON_CONSTANTS: dict[str, Callable[[Call], Any]] = {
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
    "Ceil": _elementwise(np.ceil),
    "Floor": _elementwise(np.floor),
    "Clip": _clipped,
    "Max": _elementwise(lambda *operands: reduce(np.maximum, operands)),
    "Min": _elementwise(lambda *operands: reduce(np.minimum, operands)),
    "Reciprocal": _elementwise(lambda x: 1 / x),
    "Equal": _elementwise(np.equal),
    "Greater": _elementwise(np.greater),
    "GreaterOrEqual": _elementwise(np.greater_equal),
    "Less": _elementwise(np.less),
    "LessOrEqual": _elementwise(np.less_equal),
    "Not": _elementwise(np.logical_not),
    "And": _elementwise(np.logical_and),
    "Or": _elementwise(np.logical_or),
    "Where": _elementwise(np.where, typed=1),
    "Mod": lambda call: _elementwise(np.fmod if call.attribute("fmod") else np.mod)(call),
    "Split": _split,
    "Range": _range,
    "Trilu": _triangle,
    "GatherND": _gathered_at,
    "GatherElements": _gathered_elements,
    "ai.onnx.ml.ArrayFeatureExtractor": _columns,
}

# These only move, drop or repeat the entries of their first operand.
REARRANGEMENTS = {
    *("Transpose", "Slice", "Gather", "Split", "Expand", "ai.onnx.ml.ArrayFeatureExtractor"),
}

# These read at most the shape or the type of an activation.
ON_SHAPES: dict[str, Callable[[Call], Any]] = {
    "Shape": _shape,
    "CastLike": _cast_like,
}
