"""Reading a file that is quantised already as the real function that it stands for.

Its weights and the ranges at which its activations saturate are kept. Its rounding is not: Covey
quantises anew, for its own integers.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from covey.client.importers.onnx_call import Call
from covey.client.importers.onnx_file import Array
from covey.client.importers.onnx_operators import OPERATORS
from covey.client.importers.operations import Marker
from covey.client.importers.tensors import GraphTensor
from covey.prover.layers.functions import Pointwise


@dataclass(frozen=True, eq=False)
class QuantisedTensor:
    """The integers that stand for `real`, at this scale and zero point."""

    real: GraphTensor
    scale: float
    zero_point: float


def _along_axis(call: Call, index: int, axis: int) -> Array:
    """A scale or a zero point, shaped to broadcast against the first operand."""
    if call.attribute("block_size") or call.attribute("output_dtype"):
        raise call.graph.refuse("it quantises in blocks, or to a type of its own")
    numbers = call.array(index) if call.has(index) else np.zeros((), np.uint8)
    return numbers.reshape(-1, *[1] * len(call.shape[axis:][1:])) if numbers.size > 1 else numbers


def _quantise(call: Call) -> Array | QuantisedTensor:
    scale, zero = (_along_axis(call, index, call.attribute("axis", 1)) for index in (1, 2))
    limits = np.iinfo(zero.dtype)
    if call.is_constant:
        levels = np.rint(call.array(0) / scale) + zero
        return np.asarray(levels.clip(limits.min, limits.max).astype(zero.dtype))
    unit, zero_point, x = float(scale.item()), float(zero.item()), call.x
    low, high = (limits.min - zero_point) * unit, (limits.max - zero_point) * unit
    action = x.operation.action
    # A chance fits its range, and a clip after it would hide that it ends the model.
    is_chance = action in (Marker.RANKING, Pointwise("sigmoid")) and low <= 0 and high > 0.99
    is_clipped = isinstance(action, Pointwise) and action.name == "clip"
    if not (is_chance or (is_clipped and np.allclose(action.constants, (low, high)))):  # type: ignore[union-attr]
        x = call.graph.clip(x, low, high)
    return QuantisedTensor(x, unit, zero_point)


def _dequantise(call: Call) -> Array | GraphTensor:
    graph, source = call.graph, call.inputs[0]
    scale, zero = (_along_axis(call, index, call.attribute("axis", 1)) for index in (1, 2))
    if isinstance(source, QuantisedTensor):
        if (scale.item(), zero.item()) != (source.scale, source.zero_point):
            raise graph.refuse("it has another scale than the node that quantised its operand")
        return source.real
    if call.is_constant:
        return np.asarray((call.array(0).astype(np.float32) - zero) * scale, np.float32)
    centred = graph.arithmetic("-", call.x, graph.constant(zero))
    return graph.arithmetic("*", centred, graph.constant(scale))


def _on_integers(kind: str) -> Callable[[Call], Any]:
    """The rule for the form of an operator that reads integers and their zero points."""

    def apply(call: Call) -> Any:
        if call.has(2) and call.array(2).any():
            raise call.graph.refuse("its activations are not quantised as the model runs")
        weights = call.array(1).astype(np.float32)
        zero = call.array(3) if call.has(3) else np.zeros(1)
        zero = zero.reshape(-1, *[1] * (weights.ndim - 1)) if kind == "Conv" else zero
        return OPERATORS[kind](replace(call, inputs=[call.x, weights - zero]))

    return apply


QUANTISED: dict[str, Callable[[Call], Any]] = {
    "QuantizeLinear": _quantise,
    "DequantizeLinear": _dequantise,
    # It fits its range to each batch, so nothing saturates.
    "DynamicQuantizeLinear": lambda call: (call.x, np.ones((), np.float32), np.zeros((), np.uint8)),
    "MatMulInteger": _on_integers("MatMul"),
    "ConvInteger": _on_integers("Conv"),
}
