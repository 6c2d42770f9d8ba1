"""Judging models on the round's test batch. This is all that the merge knows of the task."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from covey.coalition.merge.offers import Standing
from covey.coalition.recall import recall_per_class
from covey.prover.network.float_model import FloatModel
from covey.prover.network.inference import predict

# An early merge often costs a little and pays a round later, so only a clear loss counts.
_STANDARD_ERRORS = 3.0


@dataclass(frozen=True)
class Trial:
    """A model that the party ran on the batch.

    `merits` is from 0 to 1 for each example. `shortfall` is from -1 to 1 for each class: how much
    less often than the labels the model names it.
    """

    model: FloatModel
    standing: Standing
    merits: NDArray[np.float64]
    shortfall: NDArray[np.float64]


@dataclass(frozen=True)
class RevealedBatch:
    """The round's test batch. Every peer committed to its model before it saw this."""

    x: NDArray[np.float32]
    labels: NDArray[np.int64]

    def standing(self, predictions: NDArray[np.uint8], classes: int) -> Standing:
        recall = recall_per_class(predictions, self.labels, classes)
        return Standing(float(np.nanmean(recall)), recall)

    def skill(self, standing: Standing) -> float:
        """How far the score lies from chance (0) towards perfect (1)."""
        chance = 1 / max(len(np.unique(self.labels)), 2)
        return max(standing.score - chance, 0) / (1 - chance)

    def run(self, model: FloatModel) -> Trial:
        """Half of a merit is for the right answer, and half for the example's rank.

        Ranks still tell models apart when all of them answer with the most common class.
        """
        logits = np.nan_to_num(model.logits(self.x)).astype(np.float64)
        answers = predict(logits.T)
        merits = ((answers == self.labels) + self._ranks(logits)) / 2
        classes = model.architecture.classes
        true, named = (np.bincount(some, minlength=classes) for some in (self.labels, answers))
        shortfall = (true - named) / (true + named + 1)
        return Trial(model, self.standing(answers, classes), merits, shortfall)

    def gain(self, trial: Trial, over: Trial) -> float:
        """How much better `trial` did, with each class weighing the same."""
        return float(self._gains(trial, over).sum())

    def clearly_better(self, trial: Trial, than: Trial) -> bool:
        """A paired test, which is McNemar's where merits are 0 or 1."""
        gains = self._gains(trial, than)
        return bool(gains.sum() > _STANDARD_ERRORS * np.linalg.norm(gains))

    def _gains(self, trial: Trial, over: Trial) -> NDArray[np.float64]:
        return (trial.merits - over.merits) / np.bincount(self.labels)[self.labels]

    def _ranks(self, logits: NDArray[np.float64]) -> NDArray[np.float64]:
        """For each example, the share of other classes' examples that look less like its class.

        Their mean over a class is that class's AUC.
        """
        if logits.shape[1] == 1:
            logits = np.column_stack([np.zeros(len(logits)), logits])
        likeness = logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)
        ranks = np.zeros(len(logits))
        for label in np.unique(self.labels):
            inside = self.labels == label
            ours, others = likeness[inside, label], np.sort(likeness[~inside, label])
            below = others.searchsorted(ours, "left") + others.searchsorted(ours, "right")
            ranks[inside] = below / max(2 * len(others), 1)
        return ranks
