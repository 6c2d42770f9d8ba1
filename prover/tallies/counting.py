"""The exact tallies of each metric, counted in the clear. A proof states the same integers."""

from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from covey.prover.constraints.relations import MULTIPLIER_LIMIT
from covey.prover.layers.rescale import UNIT
from covey.prover.network.inference import predict
from covey.prover.tallies.task import (
    TARGET_UNIT,
    InvalidTask,
    Metric,
    Task,
    TaskKind,
    follow_up_order,
    whole_targets,
)

OUTPUT_MULTIPLIERS = 2  # the digits, in base 2^24, of what turns a logit into a number
SHARE_UNIT = 1 << 32  # a sealed evaluation takes each share to this fraction, rounding down
WORST_SHARE = 11  # so that it publishes an R² under -10 as -10


@dataclass(frozen=True)
class Tally:
    """A metric as exact counts: 1 less the mean of those `misses[i] / totals[i]` with a total."""

    misses: tuple[int, ...]
    totals: tuple[int, ...]

    @property
    def shares(self) -> list[Fraction]:
        pairs = zip(self.misses, self.totals, strict=True)
        return [Fraction(missed, total) for missed, total in pairs if total]

    @property
    def value(self) -> float | None:
        """The metric, or None where the data leaves it undefined."""
        shares = self.shares
        return float(1 - sum(shares) / len(shares)) if shares else None

    def score(self, unit: int) -> int:
        """The metric as a contract takes it: from 0 to `unit`, rounded down; 0 if undefined."""
        parts = [int(unit * max(1 - share, Fraction(0))) for share in self.shares]
        return sum(parts) // max(len(parts), 1)

    def rounded(self, unit: int) -> "Tally":
        """One share out of `unit` that gives the metric rounded half up, or 0 / 0 if undefined."""
        parts = [int(SHARE_UNIT * min(share, Fraction(WORST_SHARE))) for share in self.shares]
        whole = SHARE_UNIT * max(len(parts), 1)
        return Tally(((2 * unit * sum(parts) + whole - 1) // (2 * whole),), (unit * bool(parts),))


def measure(
    task: Task, outputs: NDArray[Any], labels: NDArray[Any], scale: float = 1.0
) -> dict[Metric, float | None]:
    """Each of the task's metrics. The arguments are those of `tally`."""
    return {metric: tally(task, metric, outputs, labels, scale).value for metric in task.metrics}


def tally(
    task: Task, metric: Metric, outputs: NDArray[Any], labels: NDArray[Any], scale: float = 1.0
) -> Tally:
    """Count one metric from a model's outputs [examples, outputs], integer or real.

    `scale` is the real value of an output of 1. Only a number depends on it.
    """
    task.check_metric(metric)
    labels = task.checked(labels)
    if outputs.ndim != 2 or len(outputs) != len(labels) or not np.isfinite(outputs).all():
        raise InvalidTask(f"each of the {len(labels)} examples needs one row of finite outputs")
    task.check_outputs(outputs.shape[1])
    outputs = outputs.astype(np.float64 if outputs.dtype.kind == "f" else np.int64)
    if metric == Metric.R2:
        pairs = [_squared_errors(outputs[:, 0], labels, scale)]
    elif metric == Metric.C_INDEX:
        pairs = [_misordered(outputs[:, 0], follow_up_order(labels), labels[:, 1] == 1)]
    elif metric == Metric.AUC:
        margins = outputs.T if outputs.shape[1] == task.binary_labels else np.diff(outputs).T
        columns = zip(margins, labels.reshape(len(labels), -1).T, strict=True)
        pairs = [_misordered(scores, 1 - truth, truth == 1) for scores, truth in columns]
    else:
        pairs = _wrong_answers(task, metric, outputs, labels)
    return Tally(tuple(int(missed) for missed, _ in pairs), tuple(int(total) for _, total in pairs))


def output_multiplier(scale: float) -> int:
    """What turns an integer output of this real scale into 2^-16ths of the targets' unit."""
    multiplier = scale / TARGET_UNIT * UNIT
    if not 0 <= multiplier < MULTIPLIER_LIMIT**OUTPUT_MULTIPLIERS - 1:
        raise InvalidTask("the model's outputs are far larger than the targets")
    return round(multiplier)


def _wrong_answers(
    task: Task, metric: Metric, outputs: NDArray[Any], labels: NDArray[Any]
) -> list[tuple[int, int]]:
    """Wrong answers and examples: all together, or by class, or one share for each label."""
    wrong = labels != (outputs > 0 if task.kind is TaskKind.LABELS else predict(outputs.T))
    if metric == Metric.ACCURACY:
        return [(wrong.sum(), wrong.size)]
    if task.kind is TaskKind.CLASS:
        by_class = (np.bincount(found, minlength=task.size) for found in (labels[wrong], labels))
        return list(zip(*by_class, strict=True))
    # A label's two shares over a common denominator, in which an absent class has no weight.
    totals = np.array([(labels == truth).sum(axis=0) for truth in (0, 1)])
    misses = np.array([(wrong & (labels == truth)).sum(axis=0) for truth in (0, 1)])
    weights = np.maximum(totals, 1)[::-1]
    return list(zip((misses * weights).sum(axis=0), (totals * weights).sum(axis=0), strict=True))


def _squared_errors(outputs: NDArray[Any], labels: NDArray[Any], scale: float) -> tuple[int, int]:
    """The sums of squared errors and of squared distances from the mean, both times n."""
    if outputs.dtype.kind == "f":
        predictions = np.array(
            [round(found) for found in outputs * scale / TARGET_UNIT * UNIT], "O"
        )
    else:
        predictions = outputs.astype(object) * output_multiplier(scale)
    targets = whole_targets(labels).astype(object) * UNIT
    errors = predictions - targets
    return len(targets) * (errors @ errors), len(targets) * (targets @ targets) - sum(targets) ** 2


def _misordered(
    scores: NDArray[Any], order: NDArray[np.int64], events: NDArray[np.bool_]
) -> tuple[int, int]:
    """Halves of the pairs, of an event and an example later in order, that `scores` gets wrong.

    The event should have the higher score, and a tie counts half. A pair is met at the highest
    bit in which its two places in the order differ.
    """
    _, ranks = np.unique(scores, return_inverse=True)
    misses = pairs = 0
    for bit in range(int(order.max()).bit_length()):
        is_later, groups = order >> bit & 1 == 1, (order >> bit + 1) * len(ranks)
        later, earlier = np.sort((groups + ranks)[is_later]), events & ~is_later
        start, below, up_to, end = (
            int(np.searchsorted(later, (groups + rank)[earlier]).sum())
            for rank in (0, ranks, ranks + 1, len(ranks))
        )
        misses, pairs = misses + 2 * end - below - up_to, pairs + end - start
    return misses, 2 * pairs
