"""Judging models on the round's test batch: the party's own by running them, peers' by tallies."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from covey.coalition.merge.merits import merits, shortfall
from covey.coalition.merge.offers import Standing
from covey.prover.network.float_model import FloatModel
from covey.prover.tallies.counting import tally
from covey.prover.tallies.task import Metric, Task, TaskKind

# An early merge often costs a little and pays a round later, so only a clear loss counts.
_STANDARD_ERRORS = 3.0
_CHANCE = {Metric.AUC: 0.5, Metric.C_INDEX: 0.5, Metric.R2: 0.0}


def merge_metric(task: Task) -> Metric:
    """The metric whose tallies the merge needs of each peer. It has a share for each output."""
    return Metric.BALANCED_ACCURACY if task.kind is TaskKind.CLASS else task.metrics[0]


@dataclass(frozen=True)
class TriedModel:
    """A model that the party ran on the batch, with what `merits` and `shortfall` make of it."""

    model: FloatModel
    standing: Standing
    merits: NDArray[np.float64]
    shortfall: NDArray[np.float64]


@dataclass(frozen=True)
class RevealedBatch:
    """The round's test batch. Every peer committed to its model before it saw this."""

    task: Task
    x: NDArray[np.float32]
    labels: NDArray[Any]

    def skill(self, standing: Standing) -> float:
        """How far the score lies from chance (0) towards perfect (1)."""
        guessing = 1 / max(int(np.isfinite(standing.parts).sum()), 2)
        chance = _CHANCE.get(merge_metric(self.task), guessing)
        return max(standing.score - chance, 0) / (1 - chance)

    def run(self, model: FloatModel) -> TriedModel:
        task, labels = self.task, self.labels
        outputs = np.nan_to_num(model.logits(self.x)).astype(np.float64)
        return TriedModel(
            model,
            Standing.of(tally(task, merge_metric(task), outputs, labels)),
            merits(task.kind, outputs, labels),
            shortfall(task.kind, outputs, labels, task.size),
        )

    def gain(self, trial: TriedModel, over: TriedModel) -> float:
        """How much better `trial` did."""
        return float((trial.merits - over.merits).sum())

    def clearly_better(self, trial: TriedModel, than: TriedModel) -> bool:
        """Whether `trial` wins a paired test, which is McNemar's where merits are 0 or 1."""
        return is_clear_gain(trial.merits - than.merits, _STANDARD_ERRORS)


def is_clear_gain(gains: NDArray[np.float64], standard_errors: float) -> bool:
    """Return whether the examples' gains in merit exceed chance, by McNemar's paired test."""
    return bool(gains.sum() > standard_errors * np.linalg.norm(gains))
