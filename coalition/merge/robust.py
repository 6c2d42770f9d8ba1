"""The robust mean: leave out what does not fit, weigh the rest, and try the result on the batch."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from covey.coalition.merge.batch import RevealedBatch, TriedModel
from covey.coalition.merge.columns import usual_columns
from covey.coalition.merge.mean import WeightedOffer, weighted_mean
from covey.coalition.merge.offers import MergeOutcome, Offer
from covey.coalition.merge.screening import Screen, discounts
from covey.coalition.merge.weighing import party_weights, row_weights

_BALANCING_TRIES = 6
_BALANCING_RATE = 1.4
_TOLERATED_SHORTFALL = 0.15


def robust_mean(
    own: TriedModel, offers: Sequence[Offer], batch: RevealedBatch
) -> tuple[MergeOutcome, TriedModel]:
    """Merge offers that are at the scales of `own`. Also gives the result's trial on the batch."""
    screen = Screen(own.model)
    screenings = [screen.examine(offer) for offer in offers]
    reasons = [screening.reason for screening in screenings]
    passed = [peer for peer, reason in enumerate(reasons) if reason is None]
    usable = [offers[peer].only(screenings[peer].usable) for peer in passed]
    means = _Means(own, usable, discounts([screenings[peer] for peer in passed]), batch)

    kept, merged = means.harmless()
    merged = means.balanced(kept, merged)

    weights = [0.0] * len(offers)
    for place, peer in enumerate(passed):
        if place in kept:
            weights[peer] = float(means.weights[place])
        else:
            reasons[peer] = "its neurons spoil the answers on the revealed batch"
    return MergeOutcome(merged.model, tuple(weights), tuple(reasons)), merged


class _Means:
    """Means of the party's model with some of its peers, who are known by their places."""

    def __init__(
        self,
        own: TriedModel,
        offers: Sequence[Offer],
        discounts: Sequence[float],
        batch: RevealedBatch,
    ) -> None:
        self._own, self._offers, self._batch = own, offers, batch
        earned = party_weights([own.standing, *(offer.standing for offer in offers)], batch)
        self._own_weight, self.weights = earned[0], earned[1:] * discounts
        self._columns = usual_columns(own.model, offers)
        self._no_emphasis = np.zeros(len(own.standing.parts))

    def harmless(self) -> tuple[list[int], TriedModel]:
        """Drop peers, the most harmful first, while the mean is clearly worse than our model."""
        own, batch, peers = self._own, self._batch, list(range(len(self._offers)))
        merged = self._mean(peers, self._no_emphasis)
        if batch.clearly_better(own, merged):
            peers.sort(key=lambda peer: batch.gain(self._mean([peer], self._no_emphasis), own))
        while batch.clearly_better(own, merged):
            del peers[0]
            merged = self._mean(peers, self._no_emphasis)
        return peers, merged

    def balanced(self, peers: Sequence[int], merged: TriedModel) -> TriedModel:
        """Shift weight to the parties that know the classes which the mean names too seldom."""
        best, emphasis = merged, self._no_emphasis
        for attempt in range(_BALANCING_TRIES):
            if np.abs(merged.shortfall).max() <= _TOLERATED_SHORTFALL:
                break
            emphasis = emphasis + _BALANCING_RATE / (1 + attempt / 2) * merged.shortfall
            merged = self._mean(peers, emphasis)
            if self._batch.gain(merged, best) > 0:
                best = merged
        return best

    def _mean(self, peers: Sequence[int], emphasis: NDArray[np.float64]) -> TriedModel:
        if not peers:
            return self._own
        model, outputs = self._own.model, len(self._own.model.neurons[-1])
        contributions = []
        for peer in peers:
            offer = self._offers[peer]
            weights = row_weights(
                self.weights[peer], offer.standing, offer.indices, outputs, emphasis
            )
            contributions.append(WeightedOffer(offer, weights, self._columns[peer]))
        everything = [np.arange(len(rows)) for rows in model.neurons]
        ours = row_weights(self._own_weight, self._own.standing, everything, outputs, emphasis)
        return self._batch.run(weighted_mean(model, ours, contributions))
