"""Small models and labelled data of each task, and scikit-learn's metrics as the reference."""

import numpy as np
import onnx
from sklearn import metrics

from covey.client.standalone.model import SCHEMA_KEY
from tests.client.importers.onnx_files import node, write

OUTPUTS = {"three": 3, "two": 2, "labels": 3, "number": 1, "survival": 1}
SPREADS = np.array([0.002, 1, 40, 3000, 0.3])
MEANS = np.array([0.01, -2, 500, 0, 0.5])


def perceptron(path, outputs, seed=0, *, means=MEANS, spreads=SPREADS, gain=1, schema=None, **more):
    """A random network for inputs of these means and spreads. Returns its function."""
    rng, hidden = np.random.default_rng(seed), more.get("hidden", 8)
    first = rng.normal(size=(len(means), hidden)) / len(means) ** 0.5
    a, b = first / spreads[:, None], -(means / spreads) @ first
    c = rng.normal(size=(hidden, outputs)) * gain
    d = -0.4 * c.sum(axis=0)
    nodes = [node("Gemm", "x a b", "h"), node("Relu", "h", "r"), node("Gemm", "r c d", "z")]
    nodes.append(node(more.get("ending", "Identity"), "z", "y"))
    write(
        path,
        nodes,
        [1, len(means)],
        **dict(zip("abcd", map(np.float32, (a, b, c, d)), strict=True)),
    )
    if schema:
        model = onnx.load(path)
        model.metadata_props.add(key=SCHEMA_KEY, value=schema.model_dump_json())
        onnx.save(model, path)
    return lambda x: np.maximum(x @ a + b, 0) @ c + d


def table(count=60, seed=0):
    return MEANS + SPREADS * np.random.default_rng(seed).normal(size=(count, len(MEANS)))


def labels_for(case, outputs, seed=0):
    """Labels that these outputs predict, but not exactly."""
    rng = np.random.default_rng(seed)
    noisy = outputs + 0.5 * outputs.std() * rng.normal(size=outputs.shape)
    if case == "survival":
        times = np.round(np.exp(-noisy[:, 0] / outputs.std()), 1)
        return np.column_stack([times, rng.random(len(times)) < 0.7])
    return {"labels": (noisy > 0).astype(int), "number": noisy[:, 0]}.get(
        case, noisy.argmax(axis=1)
    )


def task_of(case):
    return "class" if case in ("three", "two") else case


def expected(case, outputs, y):
    if case == "number":
        return {"r2": metrics.r2_score(y, outputs[:, 0])}
    if case == "survival":
        (time, event), risk = y.T, outputs[:, 0]
        first = (time[:, None] < time) | ((time[:, None] == time) & (event == 0))
        right = (risk[:, None] > risk) + (risk[:, None] == risk) / 2
        return {"c_index": right[first & (event == 1)[:, None]].mean()}
    if case == "labels":
        each = [
            expected("two", np.outer(at, [0, 1]), truth)
            for at, truth in zip(outputs.T, y.T, strict=True)
        ]
        return {name: np.mean([found[name] for found in each]) for name in each[0]}
    found = {
        "accuracy": metrics.accuracy_score(y, outputs.argmax(axis=1)),
        "balanced_accuracy": metrics.balanced_accuracy_score(y, outputs.argmax(axis=1)),
    }
    return found | ({"auc": metrics.roc_auc_score(y, np.diff(outputs))} if case == "two" else {})
