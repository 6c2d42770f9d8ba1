"""Learners whose own training fails them, in a federation with no chain."""

import logging

import numpy as np
import pytest
import torch
from torch import nn

from covey.client.data.examples import Examples
from covey.client.simulation.party import tallies_of
from covey.client.training.learner import Learner, Received
from covey.client.training.networks import build_network
from covey.client.training.privacy import PrivateTraining
from covey.client.training.privacy_settings import PrivacySettings
from covey.client.training.settings import TrainingSettings
from covey.client.training.train import seeded
from covey.coalition.merge.settings import MergeSettings
from covey.prover.network.encoding import encoding_for_range
from covey.prover.network.weights import neuron_bytes
from covey.prover.tallies.counting import measure
from covey.prover.tallies.task import Metric, Task

FEATURES, TASK = 40, Task("class", 2)
ENCODING = encoding_for_range((FEATURES,), -5, 5)


def examples(seed, count=400, positives=0.5):
    y = (np.arange(count) < positives * count).astype(np.int64)
    x = np.random.default_rng(seed).normal(size=(count, FEATURES)) + 0.45 * y[:, None]
    return Examples(x.astype(np.float32), y)


def learner(data, *, private=False, module=None, step=None, **training):
    module = module or build_network("mlp", (FEATURES,), 2, seed=0)
    privacy = PrivateTraining(PrivacySettings(epsilon=8, delta=1e-4), 6) if private else None
    if privacy:
        privacy.rng = np.random.default_rng(int(1e6 * abs(data.x[0, 0])))
    settings = TrainingSettings(**training)
    return Learner(module, ENCODING, data, settings, MergeSettings(), step, privacy)


def play(learners, rounds):
    """Each takes a random half of every other's neurons."""
    for number in rounds:
        batch, rng = examples(100 + number, 128), np.random.default_rng(number)
        inputs = ENCODING.encode(batch.x)
        for one in learners:
            one.train()
        models = [one.quantise() for one in learners]
        for at, one in enumerate(learners):
            peers = [
                half_of(model, inputs, batch.y, rng) for model in models[:at] + models[at + 1 :]
            ]
            one.merge(TASK, inputs, batch.y, peers)


def half_of(model, inputs, labels, rng):
    rows = [row for layer in model.parameters.values() for row in neuron_bytes(layer)]
    chosen = {number: row for number, row in enumerate(rows) if rng.random() < 0.5}
    return Received(
        tallies_of(TASK, model, inputs, labels), model.multipliers, model.scales, chosen
    )


def quality(one, metric=Metric.BALANCED_ACCURACY):
    test = examples(99, 2000)
    return measure(TASK, one.float_model().logits(test.x), test.y)[metric]


def alone(one, rounds=3):
    for _ in range(rounds):
        one.train()
    return one


def test_a_site_with_one_class_ends_far_better_than_alone():
    sites = [learner(examples(0, positives=0)), learner(examples(1)), learner(examples(2))]
    play(sites, range(3))
    assert quality(sites[0]) > 0.8 > 0.6 > quality(alone(learner(sites[0].examples)))


def with_tanh():
    with seeded(0):
        return nn.Sequential(nn.Linear(FEATURES, 32), nn.Tanh(), nn.Linear(32, 2))


@pytest.mark.parametrize("build", [lambda: None, with_tanh], ids=["relu", "tanh"])
def test_a_late_joiner_catches_up_in_one_round(build):
    short = {"epochs": 2, "weight_decay": 0}  # too little for a site to catch up by itself
    sites = [learner(examples(seed), module=build(), **short) for seed in range(4)]
    play(sites, range(4))
    late, lone = (learner(examples(9, count=10), module=build(), **short) for _ in range(2))
    play([*sites, late], [4])
    assert quality(late) > 0.8 > 0.7 > quality(alone(lone, 1))


def test_private_sites_with_rare_positives_learn_to_name_them():
    shares = [examples(seed, count=1000, positives=0.05) for seed in range(4)]
    sites = [learner(share, private=True) for share in shares]
    play(sites, range(3))
    assert min(map(quality, sites)) > 0.6 > quality(alone(learner(shares[0], private=True)))


def test_unbalanced_sites_with_rare_positives_rank_them_better_than_alone():
    shares = [examples(seed, count=100, positives=0.05) for seed in range(4)]
    sites, lone = ([learner(share, balance_classes=False) for share in shares] for _ in range(2))
    play(sites, range(3))
    for site, other in zip(sites, lone, strict=True):
        assert quality(site, Metric.AUC) > quality(alone(other), Metric.AUC)


def test_training_that_collapses_is_tried_again_more_slowly(caplog):
    one = learner(examples(0), learning_rate=10, max_gradient_norm=0)
    with caplog.at_level(logging.INFO):
        one.train()
    assert "diverged at a rate of 10, and was undone" in caplog.text
    assert quality(one) > 0.8


def spoil(module, _optimiser, _x, _y):
    with torch.no_grad():
        next(module.parameters()).fill_(torch.nan)


@pytest.mark.parametrize(
    "how",
    [{"learning_rate": 1e30}, {"learning_rate": 1e9, "private": True}, {"step": spoil}],
    ids=["plain", "private", "custom"],
)
def test_training_that_always_diverges_leaves_the_model_as_it_was(how, caplog):
    one = learner(examples(0), **how)
    before = one.float_model()
    one.train()
    assert all(map(np.array_equal, one.float_model().neurons, before.neurons))
    assert "No training this round" in caplog.text
