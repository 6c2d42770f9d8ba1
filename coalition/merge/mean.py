"""Weighted means of neurons, each over the parties whose copy of it is at hand."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from covey.coalition.merge.offers import Offer
from covey.prover.network.float_model import FloatModel

# For each layer, one weight for each row that a party contributes.
RowWeights = list[NDArray[np.float32]]


def weighted_mean(
    own: FloatModel, own_weights: RowWeights, offers: Sequence[tuple[Offer, RowWeights]]
) -> FloatModel:
    """The party's own weights must be positive, so that every neuron has a mean."""
    layers = []
    for layer, rows in enumerate(own.neurons):
        mass = own_weights[layer].copy()
        total = rows * mass[:, None]
        for offer, weights in offers:
            indices = offer.indices[layer]
            total[indices] += offer.rows[layer] * weights[layer][:, None]
            mass[indices] += weights[layer]
        total /= mass[:, None]
        layers.append(total)
    return FloatModel(own.architecture, tuple(layers))


def look_ahead(earlier: FloatModel, latest: FloatModel, momentum: float) -> FloatModel:
    """Where training starts: beyond the latest merge, along the way from the one before."""
    pairs = zip(earlier.neurons, latest.neurons, strict=True)
    layers = tuple(now + np.float32(momentum) * (now - then) for then, now in pairs)
    return FloatModel(latest.architecture, layers)
