"""Reading an ONNX model as a float network."""

from dataclasses import replace
from typing import Any

import numpy as np

from covey.client.importers.attention import AttentionScores, Flags
from covey.client.importers.graph import Graph
from covey.client.importers.lowering import lower
from covey.client.importers.onnx_call import (
    ON_CONSTANTS,
    ON_SHAPES,
    REARRANGEMENTS,
    RESHAPES,
    Call,
)
from covey.client.importers.onnx_classical import CLASSICAL, ChosenClass, check_labels
from covey.client.importers.onnx_file import Array, OnnxFile
from covey.client.importers.onnx_operators import MATRIX_OPERATORS, OPERATORS, ROW_OPERATORS
from covey.client.importers.onnx_quantised import QUANTISED
from covey.client.importers.operations import InvalidModel, UnsupportedOperation
from covey.client.importers.tensors import Activation, GraphTensor
from covey.prover.layers.input import Input
from covey.prover.network.architecture import MAX_ACTIVATIONS
from covey.prover.network.encoding import as_planes
from covey.prover.network.float_model import FloatModel

_RULES = OPERATORS | CLASSICAL | QUANTISED
_KNOWN = {*_RULES, *RESHAPES, *ON_CONSTANTS, *ON_SHAPES}
_MOST_AXES = 32
_BOOLEAN = 9  # TensorProto.DataType
# All the constants that a graph makes, and each use of one as weights, in numbers.
_SPARE_NUMBERS, _NUMBERS_PER_BYTE = 1 << 25, 4
_TOKEN_BATCHES = 8  # on which a mask must be what Covey takes it for
_RECURRENT = "in place of a recurrent layer, use 1-D convolutions or attention"
_ADVICE = {
    "QLinear": "quantise the model in the QDQ format, or give its float file",
    "QGemm": "quantise the model in the QDQ format, or give its float file",
    "Tree": "only networks and linear models can be proved; fit one of those",
    "SVM": "kernels cannot be proved; fit LinearSVC or a network",
    **dict.fromkeys(["LSTM", "GRU", "RNN", "Loop", "Scan"], _RECURRENT),
    "CumSum": "if it numbers the tokens, as in RoBERTa, give the model fixed position_ids",
    "Resize": "use an input size at which nothing is resized, or pool instead",
    "com.microsoft": "it comes from onnxruntime's optimiser; give the file from before that",
}


class _Allowance:
    """A limit on all of a graph's constants together, since a small file holds many nodes."""

    def __init__(self, graph: Graph, file_size: int) -> None:
        self._graph = graph
        self._limit = _SPARE_NUMBERS + _NUMBERS_PER_BYTE * file_size
        self._spent = 0

    def spend(self, *tensors: Any) -> None:
        for found in tensors:
            if isinstance(found, Flags):
                self.spend(*found.values)
            self._spent += found.size if isinstance(found, np.ndarray) else 0
        if self._spent > self._limit:
            raise self._graph.refuse(f"the graph's constants come to over {self._limit:,} numbers")


def import_onnx(file: OnnxFile) -> FloatModel:
    """Read an ONNX model. Its encoding and tables have default ranges until it is calibrated."""
    _check_kinds_and_shape(file)
    graph = Graph(file.shape[1:], file.shape[0] or 1, weights=file.size // 4)
    known: dict[str, Any] = {"": None, **file.initializers, **_inputs(file, graph)}
    allowance = _Allowance(graph, file.size)
    for node in file.nodes:
        graph.place = node.place
        if missing := [name for name in node.inputs if name not in known]:
            raise graph.refuse(f"it reads {missing[0]!r}, which is no node's first output")
        call = Call(graph, node, [known[name] for name in node.inputs])
        if not call.is_constant or node.kind == "Gather":  # It may copy far more than it gives.
            allowance.spend(*call.inputs)
        try:
            result = _evaluate(call)
        except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
            raise InvalidModel(
                f"{node.place} is malformed: {error}. Export the model again"
            ) from error
        results = result if isinstance(result, tuple) else (result,)
        known.update(zip(node.outputs, results, strict=False))
        allowance.spend(*results)
    output = known.get(file.output)
    output = output.logits if isinstance(output, ChosenClass) else output
    if not isinstance(output, Activation):
        raise InvalidModel("the model's output is not logits that depend on its input")
    return lower(graph, graph.logits(output), Input(shape=as_planes(file.shape[1:]))).fold({})


def _check_kinds_and_shape(file: OnnxFile) -> None:
    for node in file.nodes:
        if node.kind not in _KNOWN:
            advice = next((text for part, text in _ADVICE.items() if part in node.kind), "")
            raise UnsupportedOperation(node.place, advice)
    if len(file.shape) > _MOST_AXES:
        raise InvalidModel(f"the input has {len(file.shape):,} axes; the limit is {_MOST_AXES}")
    if len(file.shape) < 2 or min(file.shape[1:]) < 1:
        shape = ", ".join(str(size or "?") for size in file.shape)
        raise InvalidModel(
            f"the input has shape [{shape}]; export the model with a batch, then fixed sizes"
        )


def _inputs(file: OnnxFile, graph: Graph) -> dict[str, GraphTensor | Flags]:
    """What each input of the file is. Tokens are followed by their values on a few batches."""
    vocabulary, varying = 0, set(file.inputs)
    for node in file.nodes:
        if node.kind != "Shape" and not varying.isdisjoint(node.inputs):
            varying.update(node.outputs)
            table = file.initializers.get(node.inputs[0])
            if node.kind == "Gather" and table is not None and table.ndim == 2:
                vocabulary = max(vocabulary, len(table))
    if vocabulary < 2:
        if len(file.inputs) > 1:
            raise InvalidModel(
                f"the model has {len(file.inputs)} inputs, and only tokens may come in several; "
                "export it with all features in one tensor"
            )
        _check_whole_numbers(file)
        return {file.inputs[0]: graph.input}
    if graph.batch * graph.input.cells.size * _TOKEN_BATCHES > MAX_ACTIVATIONS:
        raise InvalidModel("the model's batch holds too many tokens; export it with a batch of 1")
    random, count = np.random.default_rng(0), len(file.inputs)
    rows = random.integers(2, size=(_TOKEN_BATCHES, graph.batch, *file.shape[1:]))
    rows = rows.reshape(_TOKEN_BATCHES, graph.batch, -1, file.shape[-1])
    rows[:, :, 0] *= random.integers(1, vocabulary, rows[:, :, 0].shape)
    values = rows.astype(np.float32 if file.takes_floats else np.int64)
    values = values.reshape(*rows.shape[:2], count, *file.shape[1 + (count > 1) :])
    return {name: Flags([*rows], [*values[:, :, at]]) for at, name in enumerate(file.inputs)}


def _check_whole_numbers(file: OnnxFile) -> None:
    """Refuse arithmetic on an input of integers, which wrap and round where real numbers do not."""
    whole = set() if file.takes_floats else set(file.inputs)
    for node in file.nodes:
        if whole.isdisjoint(node.inputs) or node.kind in {"Cast", "Shape", "DequantizeLinear"}:
            continue
        if node.kind not in {*RESHAPES, *REARRANGEMENTS, *CLASSICAL}:
            raise UnsupportedOperation(node.place, "it computes in whole numbers; cast them first")
        whole.update([] if node.kind in CLASSICAL else node.outputs)


def _evaluate(call: Call) -> Any:
    kind, graph = call.node.kind, call.graph
    if kind in ON_SHAPES:
        return ON_SHAPES[kind](call)
    if any(isinstance(found, ChosenClass) for found in call.inputs):
        return _on_decision(call)
    if call.is_constant and kind not in QUANTISED:
        return _on_constants(call)
    if all(isinstance(found, Flags | np.ndarray | None) for found in call.inputs) and any(
        isinstance(found, Flags) for found in call.inputs
    ):
        return _on_tokens(call)
    if kind in RESHAPES or kind in REARRANGEMENTS:
        return _moved(call)
    if kind not in _RULES:
        raise graph.refuse("it is applied to values that depend on the input")
    if kind == "ArgMax":
        return ChosenClass(_RULES[kind](call))
    if kind not in ROW_OPERATORS or call.attribute("axis", -1) != -1:
        return _RULES[kind](call)
    return graph.by_rows(
        lambda *inputs: _RULES[kind](replace(call, inputs=list(inputs))),
        call.inputs,
        has_matrix=kind in MATRIX_OPERATORS,
    )


def _on_constants(call: Call) -> Any:
    if (kind := call.node.kind) in RESHAPES:
        return np.reshape(call.inputs[0], RESHAPES[kind](call))
    if kind not in ON_CONSTANTS:
        raise call.graph.refuse(
            f"it computes on constants; export with constant folding or, {_RECURRENT}"
        )
    with np.errstate(all="ignore"):
        result = ON_CONSTANTS[kind](call)
    return result if isinstance(result, tuple) else np.asarray(result)


def _moved(call: Call) -> Any:
    """Evaluate an operator that changes no value of its first operand."""
    graph, (x, *rest) = call.graph, call.inputs
    if isinstance(x, AttentionScores) and call.node.kind == "Identity":
        return x
    if not isinstance(x, Activation) or not replace(call, inputs=rest).is_constant:
        raise graph.refuse("it must move an activation's values to fixed places")
    if call.node.kind in RESHAPES:
        return graph.reshape(x, RESHAPES[call.node.kind](call))
    cells = _on_constants(replace(call, inputs=[graph.batch_cells(x), *rest]))
    parts = cells if isinstance(cells, tuple) else (cells,)
    return tuple(graph.tensor_of(x.operation, part) for part in parts)


def _on_tokens(call: Call) -> GraphTensor | Flags:
    graph, table = call.graph, call.inputs[0]
    flags = next(found for found in call.inputs if isinstance(found, Flags))
    if call.node.kind == "Gather" and isinstance(table, np.ndarray) and table.ndim == 2:
        for row in range(0 if call.attribute("axis") else flags.tokens[0].shape[1]):
            if np.array_equal(np.array(flags.tokens)[:, :, row], flags.values):
                cells = graph.batch_cells(graph.input).reshape(flags.tokens[0].shape)[:, row]
                tokens = graph.batch_first(graph.tensor_of(graph.input.operation, cells))
                return graph.embed(tokens, call.weights(0))
        raise graph.refuse("it must read one of the model's inputs as it is")

    def on_batch(index: int) -> Array:
        inputs = [at.values[index] if isinstance(at, Flags) else at for at in call.inputs]
        return np.asarray(_on_constants(replace(call, inputs=inputs)))

    return replace(flags, values=[on_batch(index) for index in range(len(flags.tokens))])


def _on_decision(call: Call) -> ChosenClass:
    """Follow a class through the nodes that only reshape it or give it its label."""
    kind, first = call.node.kind, call.inputs[0]
    if kind in {"Gather", "ai.onnx.ml.ArrayFeatureExtractor"} and isinstance(first, np.ndarray):
        check_labels(call, first.ravel().tolist())
        first = call.inputs[1]
    elif kind not in RESHAPES and (kind != "Cast" or call.attribute("to") == _BOOLEAN):
        first = None
    if not isinstance(first, ChosenClass):
        raise call.graph.refuse("it computes on the predicted class; end the model before it")
    return first
