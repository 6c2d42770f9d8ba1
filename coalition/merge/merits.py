"""How well a model does on each example of a batch, in every task.

Merits are weighted so that classes count equally, and two models' merits pair up for a test.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from covey.prover.network.inference import predict
from covey.prover.tallies.task import TaskKind, follow_up_order

Floats = NDArray[np.float64]

_MOST_COMPARED = 512  # survival times with which each example is compared


def merits(kind: TaskKind, outputs: Floats, labels: NDArray[Any]) -> Floats:
    return _BY_TASK[kind](outputs, labels)


def shortfall(kind: TaskKind, outputs: Floats, labels: NDArray[Any], size: int) -> Floats:
    """From -1 to 1 for each class: how much less often than the labels the model names it.

    In other tasks no answer crowds out another, so nothing falls short.
    """
    if kind is not TaskKind.CLASS:
        return np.zeros(size)
    true, named = (np.bincount(some, minlength=size) for some in (labels, predict(outputs.T)))
    return np.asarray((true - named) / (true + named + 1))


def skill_noise(kind: TaskKind, labels: NDArray[Any]) -> float:
    """The square of a skill that chance can give, where few of the examples carry the score.

    A concordance rests on the events alone. Its skill varies by about 1 / sqrt(3 events).
    """
    return 2 / max(float(labels[:, 1].sum()), 1) if kind is TaskKind.SURVIVAL else 0.0


def _of_classes(logits: Floats, labels: NDArray[np.int64]) -> Floats:
    """Each example's merit: half for the right answer, and half for the example's rank.

    Ranks still tell models apart when all of them answer with the most common class.
    """
    both = ((predict(logits.T) == labels) + _ranks(logits, labels)) / 2
    return np.asarray(both / np.bincount(labels)[labels])


def _ranks(logits: Floats, labels: NDArray[np.int64]) -> Floats:
    """For each example, the share of other classes' examples that look less like its class.

    Their mean over a class is that class's AUC.
    """
    if logits.shape[1] == 1:
        logits = np.column_stack([np.zeros(len(logits)), logits])
    likeness = logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)
    ranks = np.zeros(len(logits))
    for label in np.unique(labels):
        inside = labels == label
        ours, others = likeness[inside, label], np.sort(likeness[~inside, label])
        below = others.searchsorted(ours, "left") + others.searchsorted(ours, "right")
        ranks[inside] = below / max(2 * len(others), 1)
    return ranks


def _of_labels(logits: Floats, labels: NDArray[np.int64]) -> Floats:
    """The sum of each label's merits, with the label taken as two classes."""
    each = [_of_classes(logits[:, [at]], truth) for at, truth in enumerate(labels.T)]
    return np.asarray(np.sum(each, axis=0))


def _of_numbers(outputs: Floats, targets: Floats) -> Floats:
    """A merit that falls with the squared error. It is bounded, so a wild target decides little."""
    return np.asarray(1 / (1 + np.square(outputs[:, 0] - targets)))


def _of_risks(outputs: Floats, labels: Floats) -> Floats:
    """The comparable pairs with this example that the risks put in order. A tie counts half."""
    risks, order, events = outputs[:, 0], follow_up_order(labels), labels[:, 1] == 1
    others = slice(None, None, -(-len(risks) // _MOST_COMPARED))
    is_earlier = (order[:, None] < order[others]) & events[:, None]
    is_later = (order[:, None] > order[others]) & events[others]
    higher = np.sign(risks[:, None] - risks[others])
    return np.asarray((is_earlier * (1 + higher) + is_later * (1 - higher)).sum(axis=1) / 2)


_BY_TASK: dict[TaskKind, Callable[[Floats, NDArray[Any]], Floats]] = {
    TaskKind.CLASS: _of_classes,
    TaskKind.LABELS: _of_labels,
    TaskKind.NUMBER: _of_numbers,
    TaskKind.SURVIVAL: _of_risks,
}
