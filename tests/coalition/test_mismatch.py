from collections import Counter

import numpy as np
import pytest

from covey.coalition.mismatch import choose_neurons, mismatched_neurons, transfer_budget


@pytest.mark.parametrize(("min_bits", "expected"), [(1, [0, 2, 3]), (2, [0, 3]), (3, [0])])
def test_a_neuron_without_bits_is_always_mismatched(min_bits, expected):
    publishes = np.array([False, True, True, True])
    first = np.array([[1, 0, 1], [1, 1, 0], [0, 0, 0]], bool)
    second = np.array([[1, 0, 1], [1, 0, 0], [1, 0, 1]], bool)
    assert mismatched_neurons(publishes, first, second, min_bits) == expected


@pytest.mark.parametrize(
    ("mismatched", "neurons", "share", "budget"),
    [(106, 106, 0.5, 53), (20, 106, 0.5, 20), (5, 5, 0.5, 3), (100, 100, 0.07, 7)],
)
def test_budget(mismatched, neurons, share, budget):
    assert transfer_budget(mismatched, neurons, share) == budget


def test_every_choice_occurs():
    choices = Counter(tuple(choose_neurons([3, 5, 8], 2)) for _ in range(200))
    assert choices.keys() == {(3, 5), (3, 8), (5, 8)}
