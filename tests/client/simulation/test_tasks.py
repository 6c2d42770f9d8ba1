"""Simulating the tasks that have no classes."""

import csv
import json
from functools import partial

import numpy as np
import pytest
from click.testing import CliRunner
from sklearn.metrics import r2_score, roc_auc_score

from covey.client.cli.main import main
from covey.client.data.samples import SAMPLES
from covey.client.data.writers import write_csv
from covey.client.run.projects import new_project
from covey.client.simulation.run import run_simulation, world_maker
from covey.client.simulation.settings import Simulation
from covey.client.training.evaluate import float_outputs
from covey.prover.errors import CoveyError

METRICS = {"labels": "auc", "number": "r2", "survival": "c_index"}
# A site alone already learns nearly all there is in the survival example, so it gains little.
GAIN_AND_FLOOR = {"labels": (0.01, 0.6), "number": (0.01, 0.6), "survival": (0, 0.785)}


def concordance(labels, risks):
    (times, events), higher = labels.T, np.sign(risks - risks.T)
    is_later = (times[:, None] < times) | (times[:, None] == times) & (events == 0)
    return np.mean((1 + higher[is_later & (events[:, None] == 1)]) / 2)


@pytest.mark.parametrize("task", METRICS)
def test_the_example_project_beats_training_alone(tmp_path, task):
    folder = new_project(tmp_path, example=task).folder
    result = run_simulation(folder, baselines="alone")
    final = result.metrics[METRICS[task]]
    gain, floor = GAIN_AND_FLOOR[task]
    assert final["covey"] > max(final["alone"] + gain, floor)
    scores = np.array([*result.rounds[-1].scores.values()]) / 1e6
    assert np.abs(scores - final["covey"]).max() < 0.15


@pytest.mark.parametrize("task", METRICS)
def test_a_relay_learns_and_refuses_shuffled_labels(task):
    relay = {"partners": "one", "lot_size": 150, "sealed_examples": 0}
    settings = {"protocol": "relay", "parties": 4, "epochs": 10, "attack": "shuffle-labels:1"}
    summary = run_simulation(data=task, baselines="none", relay=relay, **settings).summary()
    assert summary[METRICS[task]]["covey"] > 0.6
    honest, attackers = (summary["proposals"][side] for side in ("honest", "attackers"))
    assert honest["accepted"]
    assert attackers["made"] > attackers["accepted"] == 0


@pytest.mark.parametrize("task", METRICS)
def test_peers_with_shuffled_labels_count_little(task):
    run = partial(run_simulation, data=task, parties=5, epochs=5, rounds=3, baselines="fedavg")
    final = run(attack="shuffle-labels:2").metrics[METRICS[task]]
    assert final["covey"] > final["fedavg"]


@pytest.mark.parametrize(
    ("task", "reference"),
    [("labels", roc_auc_score), ("number", r2_score), ("survival", concordance)],
)
def test_measures_equal_the_references(task, reference):
    world = world_maker(Simulation.from_names({"data": task, "parties": 2}))()
    module, tests = world.initial(), world.held_out
    world.train(module, world.shares[0], 0, 1)
    expected = reference(tests.y, float_outputs(module, tests.x, tests.kind))
    assert world.measure(module, 5).metrics[METRICS[task]] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("task", "options", "metrics"),
    [
        ("survival", ["--label=died", "--time=days"], {"c_index"}),
        ("number", ["--task=number", "--label=cost"], {"r2"}),
        ("labels", ["--label=rash", "--label=fever"], {"auc", "accuracy", "balanced_accuracy"}),
    ],
)
def test_sites_get_every_metric_of_their_task(tmp_path, task, options, metrics):
    raw, metric = SAMPLES[task](), METRICS[task]
    for site in range(3):
        write_csv(tmp_path / f"{site}.csv", raw.take(slice(site, 900, 3)), "unused")
    options = [*options, *(f"--site={tmp_path}/{site}.csv" for site in range(3)), "--rounds=1"]
    options += ["--workers=1", "--json", f"--out={tmp_path}"]
    found = json.loads(CliRunner().invoke(main, ["simulate", *options]).stdout)
    assert [set(site["alone"]) for site in found["sites"]] == [metrics] * 3
    assert (found["task"], found["metric"]) == (task, metric)
    assert found[f"{metric}_by_round"]["covey"] == [found[metric]["covey"]]
    assert metric in next(csv.reader((tmp_path / "results.csv").read_text().splitlines()))
    assert "Accuracy" not in (tmp_path / "report.html").read_text()
    swept = json.loads(CliRunner().invoke(main, ["sweep", "--vary=seed=0", *options]).stdout)
    assert swept["means"][0][metric] == found[metric]


def test_regions_with_few_events_gain_from_each_other(shared_data):
    sites, test = sorted(shared_data.glob("brca/region-*.csv")), shared_data / "brca" / "test.csv"
    result = run_simulation(sites=sites, test=test, label="died", time="days", baselines="alone")
    assert result.metrics["c_index"]["covey"] > result.metrics["c_index"]["alone"] + 0.05


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"attack": "backdoor:1"}, "needs classes"),
        ({"exchange": {"score": "balanced"}}, "is balanced_accuracy, but this task has r2"),
        ({"task": "class"}, "is for the task number"),
    ],
)
def test_settings_of_another_task_are_refused(settings, message):
    with pytest.raises(CoveyError, match=message):
        run_simulation(data="number", parties=2, rounds=1, **settings)
