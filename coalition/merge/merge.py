"""The merge: weigh each peer by what it proved, leave out what does not fit, check the result.

The revealed batch only decides whose neurons count, and how much. No weight is fitted to it.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from covey.coalition.merge.mean import RowWeights, weighted_mean
from covey.coalition.merge.offers import MergeOutcome, Offer, Predictions, RevealedBatch
from covey.coalition.merge.screening import Screen, discounts
from covey.coalition.merge.settings import MergeSettings
from covey.coalition.recall import recall_per_class
from covey.prover.network.float_model import FloatModel

_LEAST_WEIGHT = 1e-3
_RECALL_FLOOR = 0.1
# An early merge often costs a little and pays a round later, so only a clear loss counts.
_STANDARD_ERRORS = 3.0


def merge(
    own: FloatModel, offers: Sequence[Offer], batch: RevealedBatch, settings: MergeSettings
) -> MergeOutcome:
    rule = _score_weighted if settings.rule == "mean" else _robust
    return rule(own, offers, batch)


def _score_weighted(own: FloatModel, offers: Sequence[Offer], batch: RevealedBatch) -> MergeOutcome:
    def evenly(score: float, layers: Sequence[NDArray[np.float32]]) -> RowWeights:
        return [np.full(len(rows), score, np.float32) for rows in layers]

    scores = [batch.score(offer.predictions) for offer in offers]
    model = weighted_mean(
        own,
        evenly(max(batch.score(own.predict(batch.x)), _LEAST_WEIGHT), own.neurons),
        [(offer, evenly(score, offer.rows)) for offer, score in zip(offers, scores, strict=True)],
    )
    return MergeOutcome(model, tuple(scores), (None,) * len(offers))


def _robust(own: FloatModel, offers: Sequence[Offer], batch: RevealedBatch) -> MergeOutcome:
    answers = own.predict(batch.x)
    everything = [np.arange(len(rows)) for rows in own.neurons]
    own_skill = max(_skill(answers, batch), _LEAST_WEIGHT)
    own_weights = _row_weights(own, everything, own_skill, answers, batch)

    screen = Screen(own)
    screenings = [screen.examine(offer) for offer in offers]
    skills = [_skill(offer.predictions, batch) for offer in offers]
    reasons = [
        screening.reason if skill else "it answers no better than chance"
        for screening, skill in zip(screenings, skills, strict=True)
    ]
    passed = [peer for peer, reason in enumerate(reasons) if reason is None]
    weights = [0.0] * len(offers)
    accepted: dict[int, tuple[Offer, RowWeights]] = {}
    for peer, discount in zip(passed, discounts([screenings[p] for p in passed]), strict=True):
        weights[peer] = skills[peer] * discount
        offer = offers[peer].only(screenings[peer].usable)
        accepted[peer] = (
            offer,
            _row_weights(own, offer.indices, weights[peer], offer.predictions, batch),
        )

    model, harmful = _harmless_mean(own, own_weights, accepted, answers, batch)
    for peer in harmful:
        weights[peer], reasons[peer] = 0.0, "its neurons spoil the answers on the revealed batch"
    return MergeOutcome(model, tuple(weights), tuple(reasons))


def _harmless_mean(
    own: FloatModel,
    own_weights: RowWeights,
    accepted: dict[int, tuple[Offer, RowWeights]],
    answers: Predictions,
    batch: RevealedBatch,
) -> tuple[FloatModel, list[int]]:
    """Drop peers, the worst on its own first, while the mean is clearly worse than our model."""

    def mean_with(peers: Sequence[int]) -> FloatModel:
        return weighted_mean(own, own_weights, [accepted[peer] for peer in peers]) if peers else own

    peers = list(accepted)
    model = mean_with(peers)
    if not _clearly_worse(model.predict(batch.x), answers, batch):
        return model, []
    peers.sort(key=lambda peer: batch.score(mean_with([peer]).predict(batch.x)))
    for dropped in range(1, len(peers)):
        model = mean_with(peers[dropped:])
        if not _clearly_worse(model.predict(batch.x), answers, batch):
            return model, peers[:dropped]
    return own, peers


def _clearly_worse(answers: Predictions, before: Predictions, batch: RevealedBatch) -> bool:
    """McNemar's test on the answers that changed, with each class weighing the same."""
    changes = (before == batch.labels).astype(np.float64) - (answers == batch.labels)
    losses = changes / np.bincount(batch.labels)[batch.labels]
    return bool(losses.sum() > _STANDARD_ERRORS * np.linalg.norm(losses))


def _skill(answers: Predictions, batch: RevealedBatch) -> float:
    """The square of how far the score lies from chance towards perfect."""
    chance = 1 / max(len(np.unique(batch.labels)), 2)
    return float(max(batch.score(answers) - chance, 0) / (1 - chance)) ** 2


def _row_weights(
    own: FloatModel,
    indices: Sequence[NDArray[np.int64]],
    weight: float,
    answers: Predictions,
    batch: RevealedBatch,
) -> RowWeights:
    """The neuron that gives a class's logit counts more from a party that knows the class."""
    weights = [np.full(len(layer), weight, np.float32) for layer in indices]
    classes = own.architecture.classes
    if len(own.neurons[-1]) == classes:
        recall = np.nan_to_num(recall_per_class(answers, batch.labels, classes), nan=1)
        weights[-1] *= recall[indices[-1]] + _RECALL_FLOOR
    return weights
