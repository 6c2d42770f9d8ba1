"""The kinds of thing that a model may predict, with the metrics and the labels of each."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from covey.prover.errors import CoveyError
from covey.prover.limits import MAX_CLASSES, MAX_LABELS

TARGET_UNIT, TARGET_BYTES = 2.0**-24, 6
TARGET_OFFSET = 1 << 8 * TARGET_BYTES - 1  # what makes a signed target a string of bytes


class InvalidTask(CoveyError):
    """A task, or labels, outputs or a metric that do not fit it."""


class TaskKind(StrEnum):
    CLASS = "class"  # one class of several
    LABELS = "labels"  # several labels, each true or false
    NUMBER = "number"
    SURVIVAL = "survival"  # the time to an event


class Metric(StrEnum):
    ACCURACY = "accuracy"
    BALANCED_ACCURACY = "balanced_accuracy"
    AUC = "auc"
    R2 = "r2"
    C_INDEX = "c_index"


@dataclass(frozen=True)
class Task:
    """What a model predicts. `size` counts the classes or the labels.

    | Kind     | Labels of n examples           | The model's outputs                         |
    | class    | [n], from 0 to size - 1        | one a class; for two classes, one will do   |
    | labels   | [n, size], 0 or 1              | one a label, above zero for 1               |
    | number   | [n], rounded to `TARGET_UNIT`  | one: the number                             |
    | survival | [n, 2]: time, then 1 if the event came or 0 if censored | one: the risk      |
    """

    kind: TaskKind
    size: int = 1

    def __post_init__(self) -> None:
        object.__setattr__(self, "kind", TaskKind(self.kind))
        least = 2 if self.kind is TaskKind.CLASS else 1
        most = {TaskKind.CLASS: MAX_CLASSES, TaskKind.LABELS: MAX_LABELS}.get(self.kind, 1)
        if not least <= self.size <= most:
            raise InvalidTask(f"a {self.kind} task has size {least} to {most}, not {self.size}")

    @property
    def binary_labels(self) -> int:
        """How many answers of yes or no the task asks for. Two classes are one."""
        if self.kind is TaskKind.LABELS:
            return self.size
        return int(self.kind is TaskKind.CLASS and self.size == 2)

    @property
    def metrics(self) -> tuple[Metric, ...]:
        """The metrics that apply. The first is the default score."""
        if self.kind in (TaskKind.NUMBER, TaskKind.SURVIVAL):
            return (Metric.R2 if self.kind is TaskKind.NUMBER else Metric.C_INDEX,)
        by_answers = Metric.BALANCED_ACCURACY, Metric.ACCURACY
        return (Metric.AUC, *by_answers) if self.binary_labels else by_answers

    def check_metric(self, metric: str) -> None:
        if metric not in self.metrics:
            raise InvalidTask(f"this task is measured by {', '.join(self.metrics)}, not {metric}")

    def check_outputs(self, count: int) -> None:
        if count not in {self.size, self.binary_labels or self.size}:
            raise InvalidTask(f"this task needs a model with {self.size} outputs, not {count}")

    def checked(self, labels: NDArray[Any]) -> NDArray[Any]:
        """The labels as int64, or as float64 for numbers and times, if they fit the task."""
        rest = {TaskKind.LABELS: (self.size,), TaskKind.SURVIVAL: (2,)}.get(self.kind, ())
        if not labels.ndim or labels.shape[1:] != rest or not len(labels):
            raise InvalidTask(f"the labels need the shape {('n', *rest)}, not {labels.shape}")
        if labels.dtype.kind not in "biuf" or not np.isfinite(labels).all():
            raise InvalidTask("the labels must be finite numbers")
        if self.kind is TaskKind.SURVIVAL and not np.isin(labels[:, 1], (0, 1)).all():
            raise InvalidTask("an event must be 0 or 1")
        if self.kind in (TaskKind.NUMBER, TaskKind.SURVIVAL):
            return labels.astype(np.float64)
        count = self.size if self.kind is TaskKind.CLASS else 2
        if not np.isin(labels, range(count)).all():
            raise InvalidTask(f"a label must be a whole number from 0 to {count - 1}")
        return labels.astype(np.int64)


def whole_targets(labels: NDArray[Any]) -> NDArray[np.int64]:
    """A number task's labels, in whole units."""
    with np.errstate(over="ignore"):
        targets = np.rint(labels / TARGET_UNIT)
    if np.abs(targets).max() >= TARGET_OFFSET:
        raise InvalidTask(f"a target's size must be below {TARGET_OFFSET * TARGET_UNIT:.3g}")
    return np.asarray(targets, np.int64)


def follow_up_order(labels: NDArray[Any]) -> NDArray[np.int64]:
    """Ranks from 0 by time, with an event before a censoring at the same time.

    Two examples are comparable if the one of lower rank is an event.
    """
    _, times = np.unique(labels[:, 0], return_inverse=True)
    _, ranks = np.unique(2 * times + (labels[:, 1] == 0), return_inverse=True)
    return ranks.astype(np.int64)
