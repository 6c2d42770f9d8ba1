"""Moving a merged model's decision thresholds, so that it treats classes alike.

Training does this from the party's own class counts. That fails where each party has few classes,
and under a privacy budget, which does not cover the counts.
"""

import numpy as np
from numpy.typing import NDArray

from covey.coalition.merge.batch import RevealedBatch, is_clear_gain
from covey.coalition.merge.merits import merits
from covey.prover.network.float_model import FloatModel
from covey.prover.tallies.task import TaskKind

_LEAST_EXAMPLES_A_CLASS = 8
_STANDARD_ERRORS = 1.5
_SHARPNESS = 3.0
_ITERATIONS = 50


def with_even_thresholds(model: FloatModel, batch: RevealedBatch) -> FloatModel:
    """The model with other output biases, if they answer the batch better by more than chance."""
    task, labels, architecture = batch.task, batch.labels, model.architecture
    if (
        task.kind is not TaskKind.CLASS
        or architecture.last not in architecture.weight_shapes
        or len(labels) < _LEAST_EXAMPLES_A_CLASS * task.size
    ):
        return model
    logits = np.nan_to_num(model.logits(batch.x)).astype(np.float64)
    outputs = logits.shape[1]
    logits = np.pad(logits, ((0, 0), (task.size - outputs, 0)))  # a single logit is class 1's
    offsets = _offsets(logits, labels)
    gains = merits(task.kind, logits + offsets, labels) - merits(task.kind, logits, labels)
    if not is_clear_gain(gains, _STANDARD_ERRORS):
        return model
    last = model.neurons[-1].copy()
    last[:, -1] += offsets if outputs > 1 else offsets[1] - offsets[0]
    return FloatModel(architecture, (*model.neurons[:-1], last))


def _offsets(logits: NDArray[np.float64], labels: NDArray[np.int64]) -> NDArray[np.float64]:
    """What to add to each logit, so that equally common classes would be named equally often.

    This is Sinkhorn's iteration on a softened argmax. Classes that the batch lacks get nothing.
    """
    present, places, counts = np.unique(labels, return_inverse=True, return_counts=True)
    means = logits[:, present].mean(axis=0)
    centred = logits[:, present] - means
    centred -= centred.mean(axis=1, keepdims=True)
    temperature = centred.std() / _SHARPNESS or 1.0
    odds = np.exp(np.clip(centred / temperature, -50, 50))
    factors = np.ones(len(present))
    for _ in range(_ITERATIONS):
        factors = 1 / ((1 / counts[places] / (odds @ factors)) @ odds)
    found = temperature * np.log(factors) - means
    offsets = np.zeros(logits.shape[1])
    offsets[present] = found - found.mean()
    return offsets
