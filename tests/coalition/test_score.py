"""The 95% interval of a score, held to simulated batches from populations that are known."""

import numpy as np
import pytest

from covey.coalition.score import score_interval
from covey.prover.tallies.counting import Tally, tally
from covey.prover.tallies.task import Metric, Task

BATCHES, POPULATION = 400, 20_000


def two_classes(rare, gap):
    def draw(rng, count):
        labels = (np.arange(count) < rare * count).astype(int)
        return ((labels - 0.5) * gap + rng.normal(size=count) * (1 + 2 * labels))[:, None], labels

    return Task("class", 2), draw


def a_rare_hard_class(rng, count):
    labels = np.where(np.arange(count) < count / 16, 0, np.arange(count) % 3 + 1)
    return np.eye(4)[labels] * np.where(labels, 5, 1)[:, None] + rng.normal(size=(count, 4)), labels


def labels_that_fail_together(rng, count):
    labels = np.tile((np.arange(count) < count / 4)[:, None], 3).astype(int)
    return labels - 0.5 + rng.normal(size=(count, 1)), labels


def numbers(noise):
    def draw(rng, count):
        signal = 2 * noise(rng, count)
        return signal[:, None], signal + noise(rng, count)

    return Task("number"), draw


def survival(follow_up):
    def draw(rng, count):
        risks = rng.normal(size=count)
        times, ends = rng.exponential(np.exp(-risks)), rng.uniform(0, follow_up, count)
        return risks[:, None], np.column_stack([np.minimum(times, ends), times < ends])

    return Task("survival"), draw


CASES = {
    "even": two_classes(0.5, 2),
    "rare": two_classes(1 / 16, 3),
    "useless": two_classes(1 / 16, 0),
    "nearly perfect": two_classes(1 / 8, 12),
    "classes": (Task("class", 4), a_rare_hard_class),
    "labels": (Task("labels", 3), labels_that_fail_together),
    "normal": numbers(lambda rng, count: rng.normal(size=count)),
    "skewed": numbers(lambda rng, count: rng.exponential(size=count) - 1),
    "events": survival(10),
    "rare events": survival(0.15),
}


@pytest.mark.parametrize(("task", "draw"), CASES.values(), ids=CASES)
def test_the_interval_covers_the_true_score(task, draw):
    rng = np.random.default_rng(0)
    population, batches = draw(rng, POPULATION), [draw(rng, 128) for _ in range(BATCHES)]
    for metric in task.metrics:
        true = tally(task, metric, *population).value
        tallies = [tally(task, metric, *batch) for batch in batches]
        low, high = np.array([score_interval(task, metric, one, 128) for one in tallies]).T
        assert np.mean((low <= true) & (true <= high)) >= 0.92, metric
        # An interval from 0 to 1 would cover too.
        assert np.mean(high - low) < 0.21 + 8 * np.std([one.value for one in tallies]), metric


def test_worked_examples():
    task = Task("class", 2)
    assert score_interval(task, Metric.ACCURACY, Tally((5,), (10,)), 10) == pytest.approx(
        (0.1871, 0.8129), abs=1e-4
    )
    # Two positives that outrank 254 negatives show nothing.
    low, high = score_interval(task, Metric.AUC, Tally((0,), (2 * 2 * 254,)), 256)
    assert (low, high) == pytest.approx((0.025**0.5, 1))
    assert score_interval(task, Metric.AUC, Tally((0,), (0,)), 256) == (0, 1)
