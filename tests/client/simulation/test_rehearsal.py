"""Simulating a project, a model.py and real sites."""

import json
import logging
import os
from dataclasses import replace

import networkx as nx
import numpy as np
import pytest
import torch
from click.testing import CliRunner
from eth_account import Account
from sklearn.metrics import accuracy_score, balanced_accuracy_score

from covey.client.cli.main import main
from covey.client.data.writers import write_csv
from covey.client.project.scaffold import template, write_project
from covey.client.simulation.run import run_simulation, world_maker
from covey.client.simulation.settings import Simulation
from covey.client.simulation.sweep import plan_sweep
from covey.client.training.evaluate import predict
from covey.client.training.weights import dump_weights
from covey.prover.errors import CoveyError
from tests.client.federations import table

A, B, C = (Account.from_key(bytes([number] * 32)).address for number in (1, 2, 3))
NEVER_TRAINS = "\n\ndef training_step(model, optimiser, x, y):\n    pass\n"


@pytest.fixture
def files(tmp_path):
    """Three sites, of which the second has one class and the third another order of columns."""
    third = table(300, 3)
    third = replace(third, values=third.values[:, ::-1], features=third.features[::-1])
    raws = {"b": table(400, 1), "a": table(300, 2, rare=0), "c": third}
    for name, raw in (raws | {"test": table(200, 4, rare=0.2), "pool": table(300, 5)}).items():
        write_csv(tmp_path / f"{name}.csv", raw, "label")
    return {"sites": [tmp_path / f"{name}.csv" for name in raws], "test": tmp_path / "test.csv"}


def project(tmp_path, code="", **settings):
    settings = {"data": {"label": "label"}, **settings}
    return write_project(tmp_path / "project", settings, template("model.py") + code).folder


def world(**settings):
    return world_maker(Simulation.from_names(settings))()


@pytest.mark.parametrize(("protocol", "workers"), [("exchange", 2), ("relay", 1)])
def test_the_json_has_each_site_in_the_order_given(tmp_path, files, caplog, protocol, workers):
    caplog.set_level(logging.INFO)
    sites = [f"--site={site}" for site in files["sites"]]
    options = [f"--test={files['test']}", f"--protocol={protocol}", f"--workers={workers}"]
    folder = project(tmp_path)
    done = CliRunner().invoke(
        main, ["simulate", "-C", str(folder), *sites, *options, "--json", f"--out={tmp_path}"]
    )
    first, one_class, third = json.loads(done.stdout)["sites"]
    if protocol == "relay":
        assert 1 in json.loads(done.stdout)["too_few"]
        assert "too few" in (tmp_path / "report.html").read_text()
    for site in first, one_class, third:
        assert list(site) == ["covey", "alone", "fedavg"]
        assert all({"accuracy", "balanced_accuracy"} <= set(metrics) for metrics in site.values())
    assert one_class["alone"]["balanced_accuracy"] < 0.8 < third["alone"]["balanced_accuracy"]
    assert first["covey"]["balanced_accuracy"] > 0.85
    assert "400 examples" in caplog.text
    assert "c.csv" in (tmp_path / "report.html").read_text()


def test_a_pool_drawn_from_the_sites_is_not_trained_on(files):
    found = world(**files, label="label", rounds=3)
    encoding = found.architecture.input
    rows = [
        row.tobytes() for part in (*found.shares, found.pool) for row in encoding.encode(part.x)
    ]
    assert len(rows) == len(set(rows))
    assert [len(share) for share in found.shares] == [320, 240, 240]
    assert all(set(found.batch(number).y) == {0, 1} for number in range(1, 5))
    given = world(**files, label="label", pool=files["test"].with_name("pool.csv"))
    assert [len(share) for share in given.shares] == [400, 300, 300]


@pytest.mark.parametrize("protocol", ["exchange", "relay"])
def test_initial_weights_and_the_training_step_reach_every_method(tmp_path, files, protocol):
    folder = project(tmp_path, NEVER_TRAINS, protocol=protocol, exchange={"share": 0})
    found = world(project=folder, **files, seed=7)
    (folder / "initial.safetensors").write_bytes(dump_weights(found.initial()))
    pool = files["test"].with_name("pool.csv")
    result = run_simulation(folder, **files, pool=pool, baselines="alone,median,centralised")
    test = world(project=folder, **files, pool=pool).held_out
    answers = predict(found.initial(), test.x)
    for metrics in (metrics for site in result.sites for metrics in site.values()):
        assert metrics["accuracy"] == pytest.approx(accuracy_score(test.y, answers))
        assert metrics["balanced_accuracy"] == pytest.approx(
            balanced_accuracy_score(test.y, answers)
        )


def test_a_model_file_is_read_again_after_an_edit_and_keeps_its_frozen_layer(tmp_path, files):
    code = tmp_path / "mine.py"
    code.write_text(template("model.py"))
    assert world(**files, label="label", model=code).architecture.neurons == 64 + 32 + 2
    frozen = "nn.Linear(math.prod(shape), 8).requires_grad_(False)"
    code.write_text(code.read_text().replace("nn.Linear(math.prod(shape), 64)", frozen))
    code.write_text(code.read_text().replace("(64, 32)", "(8, 32)"))
    found = world(**files, label="label", model=code)
    learner = found.learner(0, None)
    learner.train()
    assert torch.equal(learner.module[1].weight, found.initial()[1].weight)
    assert not torch.equal(learner.module[3].weight, found.initial()[3].weight)


def test_options_replace_a_projects_settings_and_leave_the_rest(tmp_path, files):
    graph = {"edges": [[A, B], [B, C]], "localities": {"north": [C]}}
    folder = project(tmp_path, exchange={"share": 0.25, "rounds": 2, "graph": graph})
    found = world(project=folder, **files, epochs="1", training={"batch_size": 16})
    training, exchange = found.settings.training, found.settings.exchange
    assert (training.epochs, training.batch_size, exchange.share) == (1, 16, 0.25)
    assert (found.settings.rounds, sorted(found.graph.edges)) == (2, [(0, 1), (1, 2)])
    graph = world(project=folder, **files, addresses=f"{B},{C},{A}").graph
    assert sorted(graph.edges) == [(0, 1), (0, 2)]
    assert nx.get_node_attributes(graph, "locality") == {1: "north"}


@pytest.mark.parametrize("protocol", ["exchange", "relay"])
def test_a_new_project_rehearses_its_sample_parties(tmp_path, protocol):
    arguments = ["init", str(tmp_path), "--example=breast-cancer", f"--protocol={protocol}"]
    CliRunner().invoke(main, arguments)
    result = run_simulation(tmp_path)
    assert len(result.sites) == 3
    assert result.accuracy["covey"] > 0.85
    assert len(result.curves["alone"]) == len(result.curves["covey"]) < 50
    assert len(world(project=tmp_path, parties=4, protocol="exchange").shares) == 4


def test_privacy_follows_the_seed_and_stops_when_the_budget_is_spent(tmp_path, files):
    privacy = {"epsilon": 2, "delta": 1e-5, "epochs": 5}
    exchange = {"share": 0, "rounds": 2}
    folder = project(tmp_path, privacy=privacy, exchange=exchange, training={"epochs": 5})
    curves = run_simulation(folder, **files, baselines="alone").curves
    assert curves["covey"][0] == curves["covey"][1] == curves["alone"][1]
    assert curves != run_simulation(folder, **files, baselines="alone", privacy="none").curves


def test_a_sweep_runs_again_after_a_site_or_the_code_has_changed(tmp_path, files):
    folder, names = project(tmp_path), set()
    (folder / "layers.py").touch()
    for changed in (tmp_path, files["sites"][2], files["test"], *folder.glob("*.py")):
        os.utime(changed, (0, 0))
        names.add(plan_sweep(tmp_path, {"project": folder, **files}, {"seed": ["0"]})[0].path)
    assert len(names) == 5


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"parties": 4}, "3 sites for 4 parties"),
        ({"split": "iid"}, "leave out `split`"),
        ({"rounds": 30}, "give --pool, or simulate fewer rounds"),
        ({"model": "absent.py"}, "no Python file at .*absent.py"),
        ({"test": "absent.csv"}, "cannot read absent.csv"),
        ({"classes": "ill,well"}, "healthy"),
        ({"protocol": "relay", "relay.partners": "all", "attack": "absent:1"}, "needs 3 members"),
        ({"addresses": A}, "1 addresses for 3 parties"),
    ],
)
def test_what_cannot_be_rehearsed_is_refused_by_name(files, settings, message):
    with pytest.raises(CoveyError, match=message):
        world(**files | settings, label="label")


def test_a_site_in_other_units_is_refused_as_a_party_would_refuse_it(files):
    other = table(300, 3)
    write_csv(
        files["sites"][2], replace(other, values=other.values * np.array([1, 900, 1, 1])), "label"
    )
    with pytest.raises(CoveyError, match=r"c\.csv: column 'pulse'"):
        world(**files, label="label")
