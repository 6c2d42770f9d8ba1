"""The merge: weigh each peer by what it proved, leave out what does not fit, check the result.

Here the revealed batch only decides whose neurons count, and how much.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from covey.coalition.merge.batch import RevealedBatch, TriedModel
from covey.coalition.merge.mean import RowWeights, WeightedOffer, weighted_mean
from covey.coalition.merge.offers import Fallbacks, MergeOutcome, Offer, Rows
from covey.coalition.merge.robust import robust_mean
from covey.coalition.merge.scales import ScaleFit, at_scales
from covey.coalition.merge.settings import MergeSettings
from covey.prover.network.float_model import FloatModel

_LEAST_WEIGHT = 1e-3
# A party that has under this share of its best peer's skill after merging may be lost.
_LOST_SKILL = 0.7


def merge(
    own: FloatModel,
    offers: Sequence[Offer],
    batch: RevealedBatch,
    settings: MergeSettings,
    fallbacks: Fallbacks,
) -> MergeOutcome:
    trained = batch.run(own)
    if settings.rule == "mean":
        return _score_weighted(trained, offers)
    outcome, best = robust_mean(trained, _sized(own, offers), batch)
    if not any(outcome.weights):
        why = "every peer was left out" if offers else "no peer sent neurons"
        outcome = replace(outcome, note=f"merged nothing, as {why}")

    if fallbacks.previous is not None:
        previous = batch.run(fallbacks.previous)
        if batch.clearly_better(previous, best):
            outcome, best = robust_mean(previous, _sized(previous.model, offers), batch)
            outcome = replace(outcome, note="undid this round's training, which did clear harm")
        leap = batch.skill(best.standing) - batch.skill(previous.standing)
        outcome = replace(outcome, leap=max(leap, 0.0))

    skills = [batch.skill(offer.standing) for offer in offers]
    if batch.skill(best.standing) < _LOST_SKILL * max(skills, default=0):
        sized = _sized(fallbacks.initial, offers)
        anew, rebuilt = robust_mean(batch.run(_patchwork(fallbacks.initial, sized)), sized, batch)
        if batch.clearly_better(rebuilt, best):
            note = "rebuilt the model from its peers' neurons, which do clearly better"
            outcome = replace(anew, note=note, leap=1.0)
    return outcome


def _score_weighted(own: TriedModel, offers: Sequence[Offer]) -> MergeOutcome:
    def evenly(score: float, layers: Sequence[Rows]) -> RowWeights:
        return [np.full(len(rows), score, np.float32) for rows in layers]

    model = own.model
    columns = [np.ones(rows.shape[1], np.bool_) for rows in model.neurons]
    claimed = [at_scales(one, model.architecture, np.array(one.claimed_scales)) for one in offers]
    mean = weighted_mean(
        model,
        evenly(max(own.standing.score, _LEAST_WEIGHT), model.neurons),
        [WeightedOffer(one, evenly(one.standing.score, one.rows), columns) for one in claimed],
    )
    return MergeOutcome(mean, tuple(one.standing.score for one in offers), (None,) * len(offers))


def _sized(like: FloatModel, offers: Sequence[Offer]) -> list[Offer]:
    return list(map(ScaleFit(like), offers)) if offers else []


def _patchwork(initial: FloatModel, offers: Sequence[Offer]) -> FloatModel:
    """Each neuron from the best peer that sent it, or else from the initial model."""
    layers = tuple(rows.copy() for rows in initial.neurons)
    for offer in sorted(offers, key=lambda offer: offer.standing.score):
        for layer, indices, rows in zip(layers, offer.indices, offer.rows, strict=True):
            layer[indices] = rows
    return FloatModel(initial.architecture, layers)
