import numpy as np
import pytest

from covey.coalition.merge.mean import look_ahead
from covey.coalition.merge.merge import merge
from covey.coalition.merge.offers import Offer, RevealedBatch, by_layer
from covey.coalition.merge.settings import MergeSettings
from covey.prover.network.float_model import FloatModel
from tests.prover.networks import perceptron

ARCHITECTURE = perceptron(40, 16, 4)
ROBUST, MEAN = MergeSettings(), MergeSettings(rule="mean")


def near(model, spread, seed):
    rng = np.random.default_rng(seed)
    layers = (rows + spread * rng.standard_normal(rows.shape, np.float32) for rows in model.neurons)
    return FloatModel(ARCHITECTURE, tuple(layers))


TRUTH = near(FloatModel(ARCHITECTURE, (np.zeros((16, 41), "f4"), np.zeros((4, 17), "f4"))), 1, 3)
X = np.random.default_rng(0).standard_normal((512, 40), np.float32)
BATCH = RevealedBatch(X, TRUTH.predict(X).astype(np.int64))
OWN = near(TRUTH, 0.2, seed=1)


def offer(layers, numbers=range(20), answers=None):
    """By default the peer has proved a perfect score, whatever it then sends."""
    indices = by_layer(ARCHITECTURE, np.array(numbers, np.int64))
    rows = tuple(layer[these] for layer, these in zip(layers, indices, strict=True))
    return Offer(TRUTH.predict(X) if answers is None else answers, tuple(indices), rows)


HONEST = [offer(near(TRUTH, 0.2, seed).neurons) for seed in (10, 11, 12)]


def test_the_baseline_is_the_score_weighted_mean_of_the_copies_at_hand():
    peer = near(TRUTH, 0.5, seed=2)
    merged = merge(OWN, [offer(peer.neurons, [3, 17], peer.predict(X))], BATCH, MEAN).model
    scores = [BATCH.score(model.predict(X)) for model in (OWN, peer)]
    for layer, row in ((0, 3), (1, 1)):
        expected = OWN.neurons[layer].copy()
        expected[row] = np.average([expected[row], peer.neurons[layer][row]], 0, scores)
        np.testing.assert_allclose(merged.neurons[layer], expected, atol=1e-5)


def test_honest_peers_all_count_and_their_errors_cancel():
    outcome = merge(OWN, HONEST, BATCH, ROBUST)
    assert outcome.reasons == (None, None, None)
    assert (outcome.model.neurons[0] - TRUTH.neurons[0]).std() == pytest.approx(0.1, rel=0.1)


def permuted():
    order = np.roll(np.arange(16), 1)
    return offer([TRUTH.neurons[0][order], TRUTH.neurons[1][:, [*order, 16]]])


@pytest.mark.parametrize(
    ("bad", "reason"),
    [
        (permuted(), "out of place"),
        (offer([TRUTH.neurons[0] * 8, TRUTH.neurons[1] / 8]), "out of scale"),
        (offer([rows * 1e30 for rows in TRUTH.neurons]), "out of"),
        (offer([rows * 0 for rows in TRUTH.neurons]), "out of"),
        (offer(TRUTH.neurons, answers=np.zeros(len(X), np.uint8)), "no better than chance"),
        (offer(TRUTH.neurons, numbers=[]), "no usable neurons"),
    ],
)
def test_bad_peers_change_nothing_even_as_a_majority(bad, reason):
    outcome = merge(OWN, [*HONEST, *[bad] * 5], BATCH, ROBUST)
    assert all(reason in found for found in outcome.reasons[3:])
    assert outcome.weights[3:] == (0,) * 5
    expected = merge(OWN, HONEST, BATCH, ROBUST).model
    assert all(map(np.array_equal, outcome.model.neurons, expected.neurons))


def test_the_revealed_batch_catches_neurons_that_only_look_right():
    logits = OWN.neurons[1].copy()
    logits[0, :-1] += 1.5
    bad = offer([OWN.neurons[0], logits])
    outcome = merge(OWN, [HONEST[0], bad, bad], BATCH, ROBUST)
    assert outcome.reasons[0] is None
    assert all("revealed batch" in reason for reason in outcome.reasons[1:])


def test_a_class_is_taken_from_the_peer_that_knows_it():
    blind = np.where(BATCH.labels == 0, 1, BATCH.labels).astype(np.uint8)
    shifted = [rows + np.float32(0.01) for rows in OWN.neurons]
    merged = merge(OWN, [offer(shifted, answers=blind)], BATCH, ROBUST).model
    moved = (merged.neurons[1] - OWN.neurons[1]).mean(axis=1)
    assert 0 < 4 * moved[0] < moved[1:].min()


def test_momentum_carries_on_along_the_last_step():
    ahead = look_ahead(OWN, TRUTH, 0.5).neurons[0]
    np.testing.assert_allclose(ahead, 1.5 * TRUTH.neurons[0] - 0.5 * OWN.neurons[0], atol=1e-6)
