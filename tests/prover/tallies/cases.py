"""Random labelled data for each task, and each metric by scikit-learn or a plain count."""

import warnings

import numpy as np
from sklearn import metrics

from covey.prover.tallies.task import Task

# Each task with the number of the model's outputs.
TASKS = {
    "five classes": (Task("class", 5), 5),
    "two classes, one logit": (Task("class", 2), 1),
    "two classes, two logits": (Task("class", 2), 2),
    "three labels": (Task("labels", 3), 3),
    "number": (Task("number"), 1),
    "survival": (Task("survival"), 1),
}


def random_labels(task, count, rng, absent=False):
    """With `absent`, a class has no example, or the targets are equal, or nobody has an event."""
    if task.kind == "class":
        return rng.integers(int(absent), task.size, count)
    if task.kind == "labels":
        return rng.integers(0, 2, (count, task.size)) * (np.arange(task.size) >= absent)
    if task.kind == "number":
        return np.rint(rng.normal(size=count) * 64) / 64 * (not absent) - 0.5
    return np.stack([rng.integers(0, 6, count) / 2, rng.integers(0, 2 - absent, count)], axis=1)


def reference(task, metric, outputs, labels):
    """From real outputs. None where the metric is undefined."""
    if metric == "r2":
        return metrics.r2_score(labels, outputs[:, 0]) if np.ptp(labels) else None
    if metric == "c_index":
        return concordance(outputs[:, 0], labels)
    if task.size > 2 and task.kind == "class":
        columns = [(labels, None, outputs.argmax(axis=1))]
    else:
        two = task.kind == "class" and outputs.shape[1] == 2
        margins = outputs[:, 1:] - outputs[:, :1] if two else outputs
        truths = labels.reshape(len(labels), -1).T
        columns = list(zip(truths, margins.T, (margins.T > 0).astype(int), strict=True))
    if metric == "auc":
        found = [metrics.roc_auc_score(truth, at) for truth, at, _ in columns if np.ptp(truth)]
    else:
        with warnings.catch_warnings(action="ignore"):  # about absent classes
            score = getattr(metrics, f"{metric}_score")
            found = [score(truth, answers) for truth, _, answers in columns]
    return np.mean(found) if found else None


def concordance(risks, labels):
    earned = [
        (np.sign(risk - other_risk) + 1) / 2
        for risk, (time, event) in zip(risks, labels, strict=True)
        for other_risk, (other_time, other_event) in zip(risks, labels, strict=True)
        if event and (time < other_time or (time == other_time and not other_event))
    ]
    return np.mean(earned) if earned else None
