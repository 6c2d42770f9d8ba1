"""What goes into a merge, and what comes out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from covey.coalition.score import parts_of
from covey.prover.network.architecture import Architecture
from covey.prover.network.float_model import FloatModel
from covey.prover.network.model import Multipliers
from covey.prover.tallies.counting import Tally

Rows = NDArray[np.float32]


@dataclass(frozen=True)
class Standing:
    """What a model is known to do on the batch, from 0 to 1: a metric, and its `parts`."""

    score: float
    parts: NDArray[np.float64]

    @classmethod
    def of(cls, tally: Tally) -> "Standing":
        """A tally's standing. It is all 0 if the batch leaves the metric undefined."""
        parts = parts_of(tally).clip(min=0) if tally.shares else np.zeros(len(tally.totals))
        return cls(float(np.nanmean(parts)), parts)


@dataclass(frozen=True)
class Offer:
    """The neurons that arrived from one peer: for each layer, their numbers and their rows.

    The rows are the committed integers as floats, as if every scale were 1. The proof covers them,
    the standing and the multipliers. It does not cover `claimed_scales`.
    """

    standing: Standing
    multipliers: Multipliers
    claimed_scales: tuple[float, ...]
    indices: tuple[NDArray[np.int64], ...]
    rows: tuple[Rows, ...]

    def only(self, marks: Sequence[NDArray[np.bool_]]) -> "Offer":
        if all(marked.all() for marked in marks):
            return self
        indices = tuple(each[marked] for each, marked in zip(self.indices, marks, strict=True))
        rows = tuple(each[marked] for each, marked in zip(self.rows, marks, strict=True))
        return replace(self, indices=indices, rows=rows)


@dataclass(frozen=True)
class Fallbacks:
    """The party's initial model, and its model before this round's training."""

    initial: FloatModel
    previous: FloatModel | None = None


@dataclass(frozen=True)
class MergeOutcome:
    """The model to go on with and, for each offer, its weight and why it was left out, if it was.

    `note` says what happened, unless it was an ordinary merge. `leap` is the skill that the round
    gained, from 0 to 1. It is 1 for a model rebuilt from the peers' neurons.
    """

    model: FloatModel
    weights: tuple[float, ...]
    reasons: tuple[str | None, ...]
    note: str | None = None
    leap: float = 0.0


def by_layer(architecture: Architecture, numbers: NDArray[np.int64]) -> list[NDArray[np.int64]]:
    """Ascending neuron numbers as rows of each layer."""
    parts, first = [], 0
    for neurons, *_ in architecture.weight_shapes.values():
        start, stop = numbers.searchsorted((first, first + neurons))
        parts.append(numbers[start:stop] - first)
        first += neurons
    return parts
