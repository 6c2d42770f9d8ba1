"""Finding the inputs that one peer weighs unlike the others, as a backdoor's trigger needs."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from covey.coalition.merge.offers import Offer, Rows
from covey.coalition.merge.scales import lengths
from covey.prover.network.float_model import FloatModel

# Lower than the median, since the game puts attackers with like scores into one coalition.
_USUAL_QUANTILE = 0.3
_LEAST_EXCESS = 1.5
# By chance, the logarithm of a departure over n rows varies by 1 / sqrt(2 n).
_STANDARD_ERRORS = 4.0
_TINY = np.float32(1e-20)


def usual_columns(own: FloatModel, offers: Sequence[Offer]) -> list[list[NDArray[np.bool_]]]:
    """Mark, for each offer and layer, the columns that depart from ours no more than is usual."""
    marks = [[np.ones(rows.shape[1], np.bool_) for rows in own.neurons] for _ in offers]
    for layer, ours in enumerate(own.neurons):
        departures = {
            peer: _departures(offer.rows[layer], ours[offer.indices[layer]])
            for peer, offer in enumerate(offers)
            if len(offer.indices[layer])
        }
        if not departures:
            continue
        usual = np.quantile(list(departures.values()), _USUAL_QUANTILE, axis=0)
        for peer, found in departures.items():
            chance = np.exp(_STANDARD_ERRORS / np.sqrt(2 * len(offers[peer].indices[layer])))
            marks[peer][layer] = found <= usual * max(chance, _LEAST_EXCESS)
    return marks


def _departures(theirs: Rows, ours: Rows) -> Rows:
    """Each column's distance from ours, over the median column's: more data moves them all."""
    distances = lengths((theirs - ours).T) + _TINY
    relative: Rows = distances / np.median(distances)
    return relative
