"""The tallies in the clear, against scikit-learn and a plain count of pairs."""

import numpy as np
import pytest

from covey.prover.layers.input import Input
from covey.prover.tallies.counting import Tally, measure, tally
from covey.prover.tallies.probes import draw_probes
from covey.prover.tallies.scorecard import Scorecard
from covey.prover.tallies.task import InvalidTask, Task
from tests.prover.tallies.cases import TASKS, random_labels, reference


@pytest.mark.parametrize("name", TASKS)
def test_metrics_match_their_references_exact_and_rounded(name):
    task, width = TASKS[name]
    for seed in range(12):
        rng = np.random.default_rng(seed)
        count, spread = [1, 2, 17, 40][seed % 4], [0, 2, 40][seed % 3]  # constant, tied, distinct
        labels = random_labels(task, count, rng, absent=seed in (6, 11))
        outputs = rng.integers(-spread, spread + 1, (count, width))
        exact, real = measure(task, outputs, labels, 1 / 32), measure(task, outputs / 32, labels)
        sealed = Scorecard(task, task.metrics, sealed=True).count(outputs, labels, 1 / 32)
        for metric in task.metrics:
            expected = reference(task, metric, outputs / 32, labels)
            assert exact[metric] == real[metric] == pytest.approx(expected, abs=1e-9)
            rounded = None if expected is None else max(expected, -10)
            assert sealed[metric].value == pytest.approx(rounded, abs=0.005 + 1e-9)


@pytest.mark.parametrize(
    ("misses", "totals", "lost"),
    [((1,), (8,), 12), ((1, 2, 0), (3, 3, 0), 50), ((1, 5), (3, 12), 37), ((99,), (1,), 1100)],
)
def test_rounding_takes_a_half_up_and_stops_at_minus_ten(misses, totals, lost):
    assert Tally(misses, totals).rounded(100) == Tally((lost,), (100,))


def test_sealed_data_gets_a_third_decimal_from_a_thousand_examples_on():
    card = Scorecard(Task("class", 2), ("accuracy",), sealed=True)
    for count, expected in (999, Tally((0,), (100,))), (1000, Tally((3,), (1000,))):
        outputs = (np.arange(count) < 3).astype(int)[:, None]
        assert card.count(outputs, np.zeros(count))["accuracy"] == expected


def test_score_clips_each_share_and_skips_empty_ones():
    assert Tally((1, 0, 9), (3, 0, 2)).score(1000) == 333
    assert Tally((0,), (0,)).score(1000) == 0


@pytest.mark.parametrize("size", [0.01, 1.0, 3e6])
def test_r2_keeps_five_decimals_for_small_and_large_targets(size):
    rng, scale = np.random.default_rng(0), size / 50_000
    outputs = rng.integers(-50_000, 50_000, (30, 1))
    targets = outputs[:, 0] * scale + rng.normal(size=30) * size / 3
    found = tally(Task("number"), "r2", outputs, targets, scale).value
    assert found == pytest.approx(reference(None, "r2", outputs * scale, targets), abs=1e-5)


@pytest.mark.parametrize(
    ("name", "labels", "message"),
    [
        ("five classes", [5], "from 0 to 4"),
        ("five classes", [0.5], "whole number"),
        ("three labels", [[0, 1, 2]], "from 0 to 1"),
        ("three labels", [0], "shape"),
        ("number", [np.nan], "finite"),
        ("number", [1e9], "size must be below"),
        ("survival", [[1, 2]], "event must be 0 or 1"),
    ],
)
def test_refuses_labels_that_do_not_fit(name, labels, message):
    task, width = TASKS[name]
    with pytest.raises(InvalidTask, match=message):
        measure(task, np.zeros((1, width), int), np.array(labels))


def test_refuses_outputs_and_metrics_that_do_not_fit():
    with pytest.raises(InvalidTask, match="with 5 outputs, not 1"):
        measure(Task("class", 5), np.zeros((1, 1)), np.zeros(1))
    with pytest.raises(InvalidTask, match="not auc"):
        Scorecard(Task("class", 5), ("auc",))
    with pytest.raises(InvalidTask, match="far larger"):
        measure(Task("number"), np.ones((1, 1), int), np.zeros(1), scale=1e9)


def test_probes_follow_from_the_seed_and_leave_images_mostly_dark():
    image, table = Input(shape=(1, 28, 28)), Input(shape=(99, 1, 1), zero_point=128)
    probes = draw_probes(b"a", image, 32)
    assert (probes.shape, probes.dtype) == ((32, 1, 28, 28), np.uint8)
    assert (probes == draw_probes(b"a", image, 32)).all()
    assert (probes != draw_probes(b"b", image, 32)).any()
    assert (probes > 0).mean() == pytest.approx(0.25, abs=0.02)
    assert draw_probes(b"a", table, 32).mean() == pytest.approx(127.5, abs=5)
