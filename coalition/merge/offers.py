"""What goes into a merge, and what comes out."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from covey.coalition.score import MILLION, score_predictions
from covey.prover.network.architecture import Architecture
from covey.prover.network.float_model import FloatModel

Rows = NDArray[np.float32]
Predictions = NDArray[np.uint8]


@dataclass(frozen=True)
class Offer:
    """A peer's proved answers, and for each layer which of its neurons arrived, as float rows."""

    predictions: Predictions
    indices: tuple[NDArray[np.int64], ...]
    rows: tuple[Rows, ...]

    def only(self, marks: Sequence[NDArray[np.bool_]]) -> "Offer":
        if all(marked.all() for marked in marks):
            return self
        indices = tuple(each[marked] for each, marked in zip(self.indices, marks, strict=True))
        rows = tuple(each[marked] for each, marked in zip(self.rows, marks, strict=True))
        return Offer(self.predictions, indices, rows)


@dataclass(frozen=True)
class RevealedBatch:
    """The round's test batch. Every peer committed to its model before it saw this."""

    x: NDArray[np.float32]
    labels: NDArray[np.int64]

    def score(self, predictions: Predictions) -> float:
        return score_predictions(predictions, self.labels, "balanced") / MILLION


@dataclass(frozen=True)
class MergeOutcome:
    """The merged model and, for each offer, its weight and why it was left out, if it was."""

    model: FloatModel
    weights: tuple[float, ...]
    reasons: tuple[str | None, ...]


def by_layer(architecture: Architecture, numbers: NDArray[np.int64]) -> list[NDArray[np.int64]]:
    """Ascending neuron numbers as rows of each layer."""
    parts, first = [], 0
    for neurons, *_ in architecture.weight_shapes.values():
        start, stop = numbers.searchsorted((first, first + neurons))
        parts.append(numbers[start:stop] - first)
        first += neurons
    return parts
