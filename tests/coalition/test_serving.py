import random
from collections import Counter

import numpy as np
import pytest
from scipy.stats import chi2_contingency

from covey.client.project.exchange_settings import ExchangeSettings
from covey.coalition.serving import Quota, select_neurons
from tests.prover.networks import perceptron

WIDE = perceptron(784, 100, 5, 3)


def quotas(architecture=WIDE, frozen=(), score=0, **settings):
    """For two parties that differ in every bit."""
    rule = ExchangeSettings(**settings).serving(architecture, frozen)
    bits = np.zeros((rule.signature.publishes(architecture).sum(), 32), bool)
    return rule.quotas(bits, ~bits, score)


@pytest.mark.parametrize(("bits", "offered"), [(1, [[0], [2, 3]]), (2, [[0], [3]]), (3, [[0]])])
def test_a_neuron_without_bits_is_always_on_offer(bits, offered):
    rule = ExchangeSettings(mismatch_bits=bits, share=1).serving(perceptron(4, 1, 3))
    first = np.array([[1, 0, 1], [1, 1, 0], [0, 0, 0]], bool)
    second = np.array([[1, 0, 1], [1, 0, 0], [1, 0, 1]], bool)
    assert rule.quotas(first, second, 0) == [Quota(layer, len(layer)) for layer in offered]


@pytest.mark.parametrize(("share", "budgets"), [(0.5, [50, 3, 2]), (0.07, [7, 1, 1]), (0, [])])
def test_the_budget_holds_in_each_layer(share, budgets):
    assert [quota.budget for quota in quotas(share=share)] == budgets


def test_a_frozen_layer_is_not_on_offer():
    assert [quota.offered[0] for quota in quotas(frozen=[2])] == [0, 105]


def test_only_a_minimum_that_was_set_keeps_a_party_from_being_served():
    assert quotas(score=0)
    assert quotas(score=200_000, minimum_score=0.2)
    assert not quotas(score=199_999, minimum_score=0.2)


@pytest.mark.parametrize(
    ("settings", "frozen", "publishing"),
    [
        ({}, [], [2, 3]),
        ({}, [1], [3]),
        ({}, [1, 2], []),
        ({}, [2], [3]),
        ({"signature_min_inputs": 784}, [], [1, 2, 3]),
        ({"signature_min_inputs": 785}, [], [2, 3]),
        ({"signature_min_inputs": 100}, [1], [2, 3]),
    ],
)
def test_a_layer_that_reads_public_values_publishes_no_bits(settings, frozen, publishing):
    rule = ExchangeSettings(**settings).serving(WIDE, frozen).signature
    assert rule.publishing_nodes(WIDE) == publishing


def test_the_spot_check_says_nothing_of_what_is_merged():
    rng, offer = random.Random(0), [Quota([2, 3, 5, 8, 9], 4), Quota([10, 11], 1)]
    selections = [select_neurons(offer, rng) for _ in range(3000)]
    for selection in selections:
        assert {selection.spot_check, *selection.wanted} <= set(selection.asked)
        assert [neuron < 10 for neuron in sorted(set(selection.asked))] == [True] * 4 + [False]
    counts = Counter((tuple(each.wanted), each.spot_check) for each in selections)
    assert len(counts) == 10 * 2 * 5
    table = np.array([count for _, count in sorted(counts.items())]).reshape(-1, 5)
    assert chi2_contingency(table).pvalue > 0.01


def test_a_small_head_on_a_frozen_body_loses_nothing_to_a_spot_check():
    selection = select_neurons(quotas(perceptron(9, 50, 2), frozen=[1]))
    assert (len(selection.wanted), selection.spot_check) == (1, None)


def test_a_budget_that_covers_the_offer_is_merged_whole():
    assert select_neurons([Quota([3, 5, 8], 3), Quota([9], 1)]).wanted == [3, 5, 8, 9]
