import numpy as np
import pytest

from covey.coalition.merge.batch import RevealedBatch
from covey.coalition.merge.merits import merits
from covey.coalition.merge.offers import Standing
from covey.coalition.merge.weighing import party_weights
from covey.prover.tallies.counting import Tally, tally
from covey.prover.tallies.task import Task

SURVIVAL = Task("survival")


def test_survival_merits_count_each_concordant_pair_at_both_ends():
    rng = np.random.default_rng(0)
    labels, risks = rng.integers([9, 2], size=(200, 2)) * 1.0, rng.integers(7, size=(200, 1)) * 1.0
    counted = tally(SURVIVAL, "c_index", risks, labels)
    assert merits(SURVIVAL.kind, risks, labels).sum() == counted.totals[0] - counted.misses[0]


def weights(events, tallies):
    labels = np.column_stack([np.arange(200), np.arange(200) < events])
    batch = RevealedBatch(SURVIVAL, np.zeros((200, 1), np.float32), labels)
    return party_weights([*map(Standing.of, tallies)], batch)


def test_a_concordance_counts_as_much_as_the_events_behind_it():
    tallies = [Tally((20,), (100,)), Tally((50,), (100,))]
    few, many = (np.divide(*weights(events, tallies)) for events in (3, 200))
    assert 1 < few < 3
    assert many > 30


def test_a_batch_without_events_weighs_all_alike():
    first, second = weights(0, [Tally((0,), (0,))] * 2)
    assert first == pytest.approx(second)
    assert first > 0
