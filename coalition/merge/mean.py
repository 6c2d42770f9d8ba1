"""Weighted means of neurons, each over the parties whose copy of it is at hand."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from covey.coalition.merge.offers import Offer
from covey.prover.network.float_model import FloatModel

# For each layer, one weight for each row that a party contributes.
RowWeights = list[NDArray[np.float32]]


@dataclass(frozen=True)
class WeightedOffer:
    """A peer's part in a mean. `columns` marks, for each layer, the columns that count."""

    offer: Offer
    weights: RowWeights
    columns: Sequence[NDArray[np.bool_]]


def weighted_mean(
    own: FloatModel, own_weights: RowWeights, peers: Sequence[WeightedOffer]
) -> FloatModel:
    """Move each of the party's weights to the mean of its copies. `own_weights` are positive."""
    layers = []
    for layer, rows in enumerate(own.neurons):
        mass = np.repeat(own_weights[layer][:, None], rows.shape[1], axis=1)
        pull = np.zeros_like(rows)
        for peer in peers:
            indices = peer.offer.indices[layer]
            weights = np.outer(peer.weights[layer], peer.columns[layer])
            pull[indices] += (peer.offer.rows[layer] - rows[indices]) * weights
            mass[indices] += weights
        layers.append(rows + pull / mass)
    return FloatModel(own.architecture, tuple(layers))


def look_ahead(earlier: FloatModel, latest: FloatModel, momentum: float) -> FloatModel:
    """Where training starts: beyond the latest merge, along the way from the one before."""
    pairs = zip(earlier.neurons, latest.neurons, strict=True)
    layers = tuple(now + np.float32(momentum) * (now - then) for then, now in pairs)
    return FloatModel(latest.architecture, layers)
