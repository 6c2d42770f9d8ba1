"""How much a party's neurons count, from what its model is known to do on the batch."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from covey.coalition.merge.batch import RevealedBatch
from covey.coalition.merge.mean import RowWeights
from covey.coalition.merge.merits import skill_noise
from covey.coalition.merge.offers import Standing

# A model that answers at chance may still have learnt much: from one class, or from a rare one.
_WEIGHT_AT_CHANCE = 0.01
_PART_FLOOR = 0.1
_OUTPUT_EMPHASIS = 2.0


def party_weights(standings: Sequence[Standing], batch: RevealedBatch) -> NDArray[np.float64]:
    """The square of each party's skill, times its part in the class or label where it lags most."""
    parts = np.array([standing.parts for standing in standings]) + _PART_FLOOR
    weakest = np.nanmin(parts / parts.max(axis=0), axis=1)
    skills = np.array([batch.skill(standing) for standing in standings])
    least = max(_WEIGHT_AT_CHANCE, skill_noise(batch.task.kind, batch.labels))
    return np.asarray((skills**2 + least) * weakest)


def row_weights(
    weight: float,
    standing: Standing,
    indices: Sequence[NDArray[np.int64]],
    outputs: int,
    emphasis: NDArray[np.float64],
) -> RowWeights:
    """Spread a party's weight over the rows `indices`, in a network with so many `outputs`.

    The neuron that gives a class's or label's logit counts more from a party that knows it.
    `emphasis` is a logarithm for each class: it raises or lowers the parties that know that class.
    """
    parts = np.nan_to_num(standing.parts)
    weight *= float(np.exp(emphasis @ parts / (parts.sum() or 1)))
    weights = [np.full(len(layer), weight, np.float32) for layer in indices]
    if outputs == len(parts):
        by_output = (parts + _PART_FLOOR) * np.exp(_OUTPUT_EMPHASIS * emphasis * parts)
        weights[-1] *= by_output[indices[-1]]
    return weights
