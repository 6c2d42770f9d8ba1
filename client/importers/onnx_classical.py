"""The operators of `ai.onnx.ml`, in which scikit-learn's linear models and scalers are written."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from covey.client.importers.onnx_call import Call
from covey.client.importers.tensors import GraphTensor


@dataclass(frozen=True, eq=False)
class ChosenClass:
    """The class that has the largest of the `logits`."""

    logits: GraphTensor


def check_labels(call: Call, labels: Sequence[Any]) -> None:
    """Refuse numbers as labels that a proof's class, which is a label's place, would not equal."""
    if not all(isinstance(label, str) or label == place for place, label in enumerate(labels)):
        raise call.graph.refuse(
            f"its classes are {str(list(labels))[:60]}, and a proof numbers them from 0; "
            "fit it on labels that do too, as LabelEncoder gives them"
        )


def _linear(call: Call, outputs: int) -> GraphTensor:
    graph = call.graph
    weights = graph.constant(np.reshape(call.attribute("coefficients"), (outputs, -1)))
    result = graph.dense(call.x, weights, neurons_first=True)
    return graph.arithmetic("+", result, graph.constant(call.attribute("intercepts") or 0))


def _classifier(call: Call) -> ChosenClass:
    check_labels(call, call.attribute("classlabels_ints", ()))
    logits = _linear(call, len(call.attribute("coefficients")) // call.shape[-1])
    return ChosenClass(call.graph.rank(logits, -1) if logits.cells.size > 1 else logits)


def _regressor(call: Call) -> GraphTensor:
    if call.attribute("post_transform", "NONE") != "NONE":
        raise call.graph.refuse("it transforms its outputs")
    return _linear(call, call.attribute("targets", 1))


def _scaler(call: Call) -> GraphTensor:
    graph = call.graph
    centred = graph.arithmetic("-", call.x, graph.constant(call.attribute("offset", 0)))
    return graph.arithmetic("*", centred, graph.constant(call.attribute("scale", 1)))


def _normaliser(call: Call) -> GraphTensor:
    if call.attribute("norm") != "L2":
        raise call.graph.refuse("it takes another norm than L2")
    normalised = call.graph.normalise(call.x, -1, 0, centres=False)
    return call.graph.arithmetic("*", normalised, call.graph.constant(call.shape[-1] ** -0.5))


CLASSICAL: dict[str, Callable[[Call], Any]] = {
    "ai.onnx.ml.LinearClassifier": _classifier,
    "ai.onnx.ml.LinearRegressor": _regressor,
    "ai.onnx.ml.Scaler": _scaler,
    "ai.onnx.ml.Normalizer": _normaliser,
}
