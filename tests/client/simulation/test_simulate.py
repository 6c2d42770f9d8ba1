import csv
import json

import numpy as np
import pytest
from click.testing import CliRunner

from covey.client.cli.main import main
from covey.client.data.examples import DataError
from covey.client.simulation.attacks import permute, rescale
from covey.client.simulation.run import simulate, world_maker
from covey.client.simulation.settings import InvalidSimulation, Simulation
from covey.client.simulation.workers import open_workers

DEMO = {"parties": 6, "coalitions": 2, "rounds": 3, "split": "dirichlet:0.3", "baselines": "alone"}
ONE_PARTNER = {"partners": "one", "lot_size": 250}


def make_world(**settings):
    return world_maker(Simulation.from_names(DEMO | settings))


def run(workers=1, **settings):
    with open_workers(workers) as pool:
        return simulate(make_world(**settings), pool)


def attacked(attack, **settings):
    return run(attack=attack, **{"coalitions": 1, "split": "iid", "baselines": "none"} | settings)


@pytest.mark.parametrize(("model", "gain"), [("mlp", 0.05), ("resnet", 0.02)])
def test_a_federation_beats_training_alone(model, gain):
    accuracy = run(model=model, test_inputs=256 if model == "mlp" else 64).accuracy
    assert accuracy["covey"] > accuracy["alone"] + gain


def test_a_seed_gives_one_result_on_any_number_of_workers():
    settings = {"attack": "noise:1", "rounds": 2, "baselines": "alone,fedavg,median,centralised"}
    result = run(1, **settings).summary()
    assert result == run(2, **settings).summary()
    assert result["accuracy"] != run(1, seed=1, **settings).accuracy


def test_without_exchange_a_party_learns_what_it_learns_alone():
    curves = run(share=0).curves
    assert curves["covey"] == curves["alone"]


def test_no_example_is_in_two_places():
    world = make_world()()
    parts = [*world.shares, world.held_out, *map(world.batch, (1, 2, 3, 4))]
    images = [image.tobytes() for part in parts for image in part.x]
    assert len(images) == len(set(images)) == 5000


@pytest.mark.parametrize("attack", [permute, rescale])
@pytest.mark.parametrize("model", ["mlp", "lenet", "resnet"])
def test_an_attack_on_the_neurons_keeps_the_answers(model, attack):
    world = make_world(model=model)()
    honest, x = world.learner(0, None).float_model(), world.held_out.x[:16]
    changed = attack(honest, np.random.default_rng(0))
    np.testing.assert_allclose(changed.logits(x), honest.logits(x), atol=1e-5)
    assert not np.allclose(changed.neurons[0], honest.neurons[0], rtol=0.3)


@pytest.mark.parametrize("kind", ["permute", "rescale"])
def test_the_robust_merge_withstands_what_wrecks_the_mean(kind):
    robust, mean = (attacked(f"{kind}:2", **{"merge.rule": rule}) for rule in ("robust", "mean"))
    assert robust.accuracy["covey"] > max(0.8, mean.accuracy["covey"] + 0.03)


def test_inflated_scales_wreck_the_mean_and_leave_the_robust_merge_as_it_was():
    settings = {"parties": 3, "rounds": 6, "examples": 600}
    mild, strong = (attacked("inflate:2", factor=factor, **settings) for factor in (1.2, 2.9))
    assert mild.curves == strong.curves
    mean = attacked("inflate:2", factor=2.9, **settings, **{"merge.rule": "mean"})
    assert mean.accuracy["covey"] < strong.accuracy["covey"] - 0.1


def test_a_patch_passes_through_a_server_but_not_through_the_merge():
    found = attacked("backdoor:2", epochs=4, baselines="fedavg-momentum").summary()
    assert (
        found["backdoor_success"]["covey"]
        < 0.1
        < 0.5
        < found["backdoor_success"]["fedavg-momentum"]
    )


@pytest.mark.parametrize("kind", ["blended-backdoor", "adaptive-backdoor"])
def test_other_backdoors_pass_through_a_plain_mean(kind):
    found = attacked(f"{kind}:3", baselines="alone,fedavg").summary()
    assert found["backdoor_success"]["alone"] < 0.1 < 0.5 < found["backdoor_success"]["fedavg"]


def test_flipped_labels_cost_a_plain_mean_its_recall_of_one_class():
    found = run(attack="flip-labels:5", split="iid", baselines="fedavg").summary()
    assert found["recall"]["fedavg"]["7"] < 0.5 < found["recall"]["fedavg"]["0"]


def test_the_servers_momentum_starts_with_its_second_mean():
    means = run(split="iid", baselines="fedavg,fedavg-momentum").means
    assert means["fedavg-momentum"][:2] == means["fedavg"][:2]
    assert means["fedavg-momentum"][2] != means["fedavg"][2]


def test_a_relay_refuses_liars_and_still_learns():
    result = run(protocol="relay", split="iid", attack="lie:1", relay=ONE_PARTNER)
    proposals = result.summary()["proposals"]
    assert proposals["attackers"]["made"] > proposals["attackers"]["accepted"] == 0
    assert result.accuracy["covey"] > 0.8


def test_a_relay_of_sums_bounds_an_attack_that_ruins_fedavg():
    settings = {"attack": "reverse:1", "baselines": "none", "rounds": 6, "examples": 1800}
    summary = run(protocol="relay", split="iid", **settings).summary()
    assert summary["accuracy"]["covey"] > 0.6
    settings |= {"attack": "inflate:1", "factor": 100, "baselines": "fedavg-momentum"}
    summary = run(protocol="relay", split="iid", **settings).summary()
    assert summary["accuracy"]["covey"] > 0.75 > summary["accuracy"]["fedavg-momentum"]
    assert (summary["partners"], summary["proposals"]["sums"]["made"]) == ("all", 6)
    assert len(summary["accuracy_by_round"]["covey"]) == 6
    assert min(one["accuracy"] for one in summary["sealed_results"]) > 0.6


def test_the_command_prints_json_and_writes_its_files(tmp_path):
    arguments = (
        "--data breast-cancer --parties 4 --rounds 2 --workers 1 --attack free-ride:1 --json"
    )
    done = CliRunner().invoke(main, ["simulate", *arguments.split(), f"--out={tmp_path}"])
    accuracy = json.loads(done.stdout)["accuracy"]
    assert list(accuracy) == ["covey", "alone", "fedavg"]
    with (tmp_path / "results.csv").open() as file:
        rows = [
            row for row in csv.DictReader(file) if (row["method"], row["round"]) == ("covey", "2")
        ]
    honest = [float(row["accuracy"]) for row in rows if row["attacker"] == "0"]
    assert (len(rows), len(honest)) == (4, 3)
    assert np.mean(honest) == pytest.approx(accuracy["covey"])
    assert f"{100 * accuracy['covey']:.1f}%" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize("setting", ["label", "features"])
def test_a_choice_of_columns_is_never_ignored(setting):
    with pytest.raises(DataError, match="breast-cancer is none"):
        make_world(data="breast-cancer", **{setting: "mean radius"})()


def test_a_column_may_be_named_like_a_baseline():
    settings = Simulation.from_names(dict.fromkeys(["features", "baselines"], "none, centralized"))
    assert (settings.features, settings.baselines) == (("none", "centralized"), ("centralised",))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"attack": "lie:1"}, "KIND one of shuffle-labels"),
        ({"attack": "noise:6"}, "none of 6 parties honest"),
        ({"share": "2"}, "exchange.share"),
        ({"baselines": "fedprox"}, "baselines"),
        ({"split": "dirichlet"}, "unknown split"),
        ({"split": "dirichlet:1e308"}, "up to 1,000,000,000"),
        ({"data": ""}, "data"),
        ({"merge.rules": "mean"}, "merge.rules: there is no such key"),
    ],
)
def test_bad_settings_are_refused_by_name(settings, message):
    with pytest.raises(InvalidSimulation, match=message):
        make_world(**settings)


def test_a_party_that_serves_nothing_stops_being_served():
    settings = {"data": "breast-cancer", "parties": 3, "coalitions": 1, "split": "iid"}
    settings |= {"rounds": 4, "attack": "withhold:1", "baselines": "none"}
    (attacker,) = make_world(**settings)().attackers
    rounds = run(**settings).rounds[:-1]
    assert [one.neurons[attacker] > 0 for one in rounds] == [True, True, False, False]
    assert all(one.neurons[(attacker + 1) % 3] for one in rounds)
