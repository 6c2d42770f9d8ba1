from dataclasses import replace

import numpy as np
import pytest

from covey.coalition.merge.batch import RevealedBatch
from covey.coalition.merge.mean import look_ahead
from covey.coalition.merge.merge import merge
from covey.coalition.merge.offers import Fallbacks, Offer, Standing, by_layer
from covey.coalition.merge.settings import MergeSettings
from covey.coalition.merge.thresholds import with_even_thresholds
from covey.prover.network.dequantise import dequantise
from covey.prover.network.float_model import FloatModel
from covey.prover.network.quantise import quantise
from covey.prover.tallies.counting import tally
from covey.prover.tallies.task import Task
from tests.prover.networks import perceptron

ARCHITECTURE = perceptron(40, 32, 4)
ROBUST, MEAN = MergeSettings(), MergeSettings(rule="mean")
ZERO = FloatModel(ARCHITECTURE, (np.zeros((32, 41), "f4"), np.zeros((4, 33), "f4")))


def near(model, spread, seed):
    rng = np.random.default_rng(seed)
    layers = (rows + spread * rng.standard_normal(rows.shape, np.float32) for rows in model.neurons)
    return FloatModel(ARCHITECTURE, tuple(layers))


def changed(model, layer, where, by):
    layers = [rows.copy() for rows in model.neurons]
    layers[layer][where] += by
    return FloatModel(ARCHITECTURE, tuple(layers))


def with_even_classes(model):
    return changed(model, 1, np.s_[:, -1], -model.logits(X).mean(axis=0))


# No example uses the first input, as no digit uses an image's corner.
X = np.random.default_rng(0).standard_normal((512, 40), np.float32) * (np.arange(40) > 0)
TRUTH = with_even_classes(near(ZERO, 1, seed=3))
BATCH = RevealedBatch(Task("class", 4), X, TRUTH.predict(X).astype(np.int64))
OWN, INITIAL = near(TRUTH, 0.2, seed=1), near(ZERO, 0.1, seed=4)
PERFECT = BATCH.run(TRUTH).standing


def standing_of(answers):
    return Standing.of(tally(BATCH.task, "balanced_accuracy", np.eye(4)[answers], BATCH.labels))


AT_CHANCE = standing_of(np.zeros(len(X), int))


def offer(model, numbers=range(36), standing=PERFECT):
    """By default the peer has proved a perfect score, whatever it then sends."""
    integers = quantise(model, X)
    layers = dequantise(replace(integers, scales=(1.0,) * 3)).neurons
    indices = by_layer(ARCHITECTURE, np.array(numbers, np.int64))
    rows = tuple(layer[these] for layer, these in zip(layers, indices, strict=True))
    return Offer(standing, integers.multipliers, integers.scales, tuple(indices), rows)


def merged(offers, own=OWN, previous=None, settings=ROBUST):
    return merge(own, offers, BATCH, settings, Fallbacks(INITIAL, previous))


def score(model):
    return BATCH.run(model).standing.score


HONEST = [offer(near(TRUTH, 0.2, seed)) for seed in (10, 11, 12)]


def test_the_baseline_is_the_score_weighted_mean_of_the_copies_at_hand():
    peer = near(TRUTH, 0.5, seed=2)
    model = merged([offer(peer, [3, 33], BATCH.run(peer).standing)], settings=MEAN).model
    for layer, row in ((0, 3), (1, 1)):
        expected = OWN.neurons[layer].copy()
        sent = dequantise(quantise(peer, X)).neurons[layer][row]
        expected[row] = np.average([expected[row], sent], 0, [score(OWN), score(peer)])
        np.testing.assert_allclose(model.neurons[layer], expected, atol=1e-5)


def test_honest_peers_all_count_and_their_errors_cancel():
    outcome = merged(HONEST)
    assert (outcome.reasons, outcome.note) == ((None, None, None), None)
    assert (outcome.model.neurons[0] - TRUTH.neurons[0]).std() == pytest.approx(0.1, rel=0.1)


def resized(model, first, second):
    """The same answers from layers of other sizes."""
    hidden, last = model.neurons[0] * first, model.neurons[1] * second
    last[:, -1] *= first
    return FloatModel(ARCHITECTURE, (hidden, last))


@pytest.mark.parametrize("sizes", [(2, 2), (8, 1 / 8), (1 / 64, 1024)])
def test_the_size_of_a_peers_layers_moves_nothing(sizes):
    peer = near(TRUTH, 0.2, seed=10)
    found, expected = (merged([offer(one)]).model for one in (resized(peer, *sizes), peer))
    for ours, theirs in zip(found.neurons, expected.neurons, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-4)


def permuted(model):
    order = np.roll(np.arange(32), 1)
    return FloatModel(ARCHITECTURE, (model.neurons[0][order], model.neurons[1][:, [*order, 32]]))


UNEVEN = np.resize(np.float32([0.1, 1, 10]), (32, 1))


@pytest.mark.parametrize(
    ("bad", "reason"),
    [
        (offer(permuted(TRUTH)), "out of place"),
        (offer(replace(TRUTH, neurons=(TRUTH.neurons[0] * UNEVEN, TRUTH.neurons[1]))), "of scale"),
        (offer(ZERO), "out of"),
        (replace(offer(TRUTH), rows=tuple(1e30 * rows for rows in offer(TRUTH).rows)), ""),
        (offer(TRUTH, numbers=[]), "no usable neurons"),
    ],
)
def test_bad_peers_change_nothing_even_as_a_majority(bad, reason):
    outcome = merged([*HONEST, *[bad] * 5])
    assert all(reason in found for found in outcome.reasons[3:])
    assert outcome.weights[3:] == (0,) * 5
    assert all(map(np.array_equal, outcome.model.neurons, merged(HONEST).model.neurons))


def test_a_party_that_merges_nothing_is_told_why():
    assert merged([]).note == "merged nothing, as no peer sent neurons"
    assert merged([offer(permuted(TRUTH))]).note == "merged nothing, as every peer was left out"


def test_the_revealed_batch_catches_neurons_that_only_look_right():
    bad = offer(changed(OWN, 1, np.s_[0, :-1], 1))
    outcome = merged([HONEST[0], bad, bad])
    assert outcome.reasons[0] is None
    assert all("revealed batch" in reason for reason in outcome.reasons[1:])


def test_a_trigger_that_the_batch_lacks_is_ignored_even_from_half_of_the_peers():
    planted = [offer(changed(near(TRUTH, 0.2, seed), 0, np.s_[:, 0], 1)) for seed in (20, 21, 22)]
    outcome = merged([*HONEST, *planted])
    assert min(outcome.weights) > 0
    assert abs((outcome.model.neurons[0] - TRUTH.neurons[0])[:, 0].mean()) < 0.1


def test_a_peer_that_fails_one_class_counts_less_than_one_with_as_many_errors_spread_out():
    flipped = np.where(BATCH.labels == 0, 1, BATCH.labels)
    spread = (BATCH.labels + (np.arange(len(X)) % 4 == 0)) % 4
    peers = [offer(OWN, standing=standing_of(answers)) for answers in (flipped, spread)]
    assert peers[0].standing.score == pytest.approx(peers[1].standing.score, abs=0.02)
    weights = merged(peers).weights
    assert 0 < 5 * weights[0] < weights[1]


def test_a_class_is_taken_from_the_peer_that_knows_it():
    blind = standing_of(np.where(BATCH.labels == 0, 1, BATCH.labels))
    shifted = changed(OWN, 1, np.s_[:, :], np.resize([0.1, -0.1], 33))
    moved = merged([offer(shifted, standing=blind)]).model.neurons[1] - OWN.neurons[1]
    lengths = np.linalg.norm(moved, axis=1)
    assert 0 < 4 * lengths[0] < lengths[1:].min()


def test_parties_that_all_answer_with_one_class_still_learn_from_each_other():
    own, *peers = (changed(near(TRUTH, 0.5, seed), 1, (0, -1), 300) for seed in range(6))
    assert score(own) == 0.25
    outcome = merged([offer(peer, standing=AT_CHANCE) for peer in peers], own)
    assert BATCH.clearly_better(BATCH.run(outcome.model), BATCH.run(own))


def test_a_round_that_did_clear_harm_is_undone():
    outcome = merged([], own=near(TRUTH, 1, seed=5), previous=OWN)
    assert outcome.model is OWN
    assert "undid" in outcome.note
    assert merged([], own=near(TRUTH, 0.2, seed=5), previous=OWN).model is not OWN


@pytest.mark.parametrize(
    "lost",
    [INITIAL, ZERO, near(ZERO, 1e6, seed=6), changed(OWN, 0, np.s_[:, -1], -1e4)],
    ids=["initial", "zero", "exploded", "dead"],
)
def test_a_lost_party_recovers_from_its_peers(lost):
    halves = (np.random.default_rng(seed).permutation(36)[:18] for seed in range(8))
    peers = [offer(near(TRUTH, 0.2, seed), sorted(half)) for seed, half in enumerate(halves, 10)]
    outcome = merged(peers, own=lost, previous=lost)
    assert score(lost) < 0.4
    assert score(outcome.model) > score(OWN) - 0.02


def test_a_weak_party_is_not_lured_away_by_a_score_alone():
    weak = near(TRUTH, 0.8, seed=7)
    assert merged([offer(near(ZERO, 1, seed=8))], own=weak).model is weak


def test_momentum_carries_on_along_the_last_step():
    ahead = look_ahead(OWN, TRUTH, 0.5).neurons[0]
    np.testing.assert_allclose(ahead, 1.5 * TRUTH.neurons[0] - 0.5 * OWN.neurons[0], atol=1e-6)


def test_thresholds_move_only_where_the_batch_shows_a_gain():
    biased = changed(OWN, 1, (0, -1), 300)
    evened = with_even_thresholds(biased, BATCH)
    assert score(biased) < 0.3 < score(OWN) - 0.03 < score(evened)
    assert np.array_equal(evened.neurons[1][:, :-1], OWN.neurons[1][:, :-1])
    assert with_even_thresholds(TRUTH, BATCH) is TRUTH
