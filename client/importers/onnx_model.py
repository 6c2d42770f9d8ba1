"""Reading an ONNX model as a float network."""

from typing import Any

import numpy as np

from covey.client.importers.graph import Graph, GraphTensor
from covey.client.importers.lowering import lower
from covey.client.importers.onnx_call import ON_CONSTANTS, ON_SHAPES, RESHAPES, Call
from covey.client.importers.onnx_file import OnnxFile
from covey.client.importers.onnx_operators import OPERATORS
from covey.client.importers.operations import InvalidModel, UnsupportedOperation
from covey.prover.layers.input import Input
from covey.prover.network.encoding import as_planes
from covey.prover.network.float_model import FloatModel

_KNOWN = {*OPERATORS, *RESHAPES, *ON_CONSTANTS, *ON_SHAPES}
_REARRANGING = {*RESHAPES, "Transpose"}
_MOST_AXES = 32
# All the constants that a graph makes, and each use of one as weights, in numbers.
_SPARE_NUMBERS, _NUMBERS_PER_BYTE = 1 << 25, 4


class _Allowance:
    """A limit on all of a graph's constants together, since a small file holds many nodes."""

    def __init__(self, graph: Graph, file_size: int) -> None:
        self._graph = graph
        self._limit = _SPARE_NUMBERS + _NUMBERS_PER_BYTE * file_size
        self._spent = 0

    def spend(self, *tensors: Any) -> None:
        self._spent += sum(found.size for found in tensors if isinstance(found, np.ndarray))
        if self._spent > self._limit:
            raise self._graph.refuse(f"the graph's constants come to over {self._limit:,} numbers")


def import_onnx(file: OnnxFile) -> FloatModel:
    """Read an ONNX model. Its encoding and tables have default ranges until it is calibrated."""
    for node in file.nodes:
        if node.kind not in _KNOWN:
            raise UnsupportedOperation(node.place)
    if len(file.shape) > _MOST_AXES:
        raise InvalidModel(f"the input has {len(file.shape):,} axes; the limit is {_MOST_AXES}")
    if len(file.shape) < 2 or min(file.shape[1:]) < 1:
        shape = ", ".join(str(size or "?") for size in file.shape)
        raise InvalidModel(f"the input has shape [{shape}]; it needs a batch, then fixed sizes")
    _check_whole_numbers(file)
    graph = Graph(file.shape[1:], file.shape[0] or 1, weights=file.size // 4)
    known: dict[str, Any] = {"": None, **file.initializers, file.input: graph.input}
    allowance = _Allowance(graph, file.size)
    for node in file.nodes:
        graph.place = node.place
        if missing := [name for name in node.inputs if name not in known]:
            raise graph.refuse(f"it reads {missing[0]!r}, which is no node's first output")
        call = Call(graph, node, [known[name] for name in node.inputs])
        if not call.is_constant or node.kind == "Gather":  # It may copy far more than it gives.
            allowance.spend(*call.inputs)
        try:
            result = known[node.outputs[0]] = _evaluate(call)
        except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
            raise InvalidModel(f"{node.place} is malformed: {error}") from error
        allowance.spend(result)
    if not isinstance(output := known.get(file.output), GraphTensor):
        raise InvalidModel("the model's output does not depend on its input")
    return lower(graph, output, Input(shape=as_planes(file.shape[1:]))).fold({})


def _check_whole_numbers(file: OnnxFile) -> None:
    """Refuse arithmetic on an input of integers, which wrap and round where real numbers do not."""
    whole = set() if file.takes_floats else {file.input}
    for node in file.nodes:
        if whole.isdisjoint(node.inputs) or node.kind in {"Cast", "Shape"}:
            continue
        if node.kind not in _REARRANGING:
            raise UnsupportedOperation(node.place, "it computes in whole numbers; cast them first")
        whole.update(node.outputs)


def _evaluate(call: Call) -> Any:
    kind, is_constant = call.node.kind, call.is_constant
    if kind in ON_SHAPES:
        return ON_SHAPES[kind](call)
    if kind in RESHAPES:
        shape = RESHAPES[kind](call)
        return (
            np.reshape(call.inputs[0], shape)
            if is_constant
            else call.graph.batch_first(call.graph.reshape(call.x, shape))
        )
    if is_constant and kind in ON_CONSTANTS:
        with np.errstate(all="ignore"):
            return np.asarray(ON_CONSTANTS[kind](call))
    if kind not in OPERATORS:
        raise call.graph.refuse("it is applied to values that depend on the input")
    return OPERATORS[kind](call)
