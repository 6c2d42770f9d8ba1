import json
import os

import numpy as np
import pytest

from covey.client.simulation.settings import InvalidSimulation
from covey.client.simulation.sweep import means_over_seeds, plan_sweep, run_sweep
from covey.client.simulation.workers import open_workers

AXES = {"share": ["0.25", "1"], "seed": ["0", "1"]}


@pytest.fixture
def data(tmp_path):
    y = np.arange(600) % 3
    np.savez(tmp_path / "blobs.npz", x=np.random.default_rng(0).normal(y, 2, (9, 600)).T, y=y)
    return tmp_path / "blobs.npz"


def plan(folder, data):
    return plan_sweep(folder, {"data": str(data), "parties": 3, "rounds": 2}, AXES)


def sweep(folder, data, *workers, **options):
    with open_workers(*workers) as pool:
        return run_sweep(plan(folder, data), pool, **options)


def test_a_stopped_sweep_runs_only_what_is_missing(tmp_path, data):
    def stop_after_the_first(steps):
        if steps:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        sweep(tmp_path / "stopped", data, 1, advance=stop_after_the_first)
    steps = []
    resumed = sweep(tmp_path / "stopped", data, 1, advance=steps.append)
    assert steps == [1, 1, 1, 1]
    assert resumed == sweep(tmp_path / "whole", data, 2)

    means = means_over_seeds(plan(tmp_path, data), resumed)
    assert [(mean["varied"], mean["seeds"]) for mean in means] == [
        ({"share": "0.25"}, 2),
        ({"share": "1"}, 2),
    ]


def test_results_of_other_data_or_another_version_are_not_taken_up(tmp_path, data):
    run = plan(tmp_path, data)[0]
    run.path.parent.mkdir()
    run.path.write_text(json.dumps({"format_version": 2}))
    with pytest.raises(InvalidSimulation, match="format version 2"):
        run.stored()
    os.utime(data, (0, 0))
    assert plan(tmp_path, data)[0].stored() is None


def test_changed_labels_are_other_data(tmp_path):
    images, idx = tmp_path / "images", tmp_path / "train-images-idx3-ubyte"
    (images / "cat").mkdir(parents=True)
    for path in (images / "cat" / "1.png", idx):
        path.touch()
    before = [plan(tmp_path, data)[0].path for data in (images, idx)]
    (images / "cat").rename(images / "dog")
    (tmp_path / "train-labels-idx1-ubyte").touch()
    assert not {plan(tmp_path, data)[0].path for data in (images, idx)} & set(before)


def test_a_varied_setting_varies_under_either_name(tmp_path):
    runs = plan_sweep(tmp_path, {"epochs": 9, "training.epochs": 9}, {"epochs": ["1", "2"]})
    assert [run.settings.training.epochs for run in runs] == [1, 2]
    with pytest.raises(InvalidSimulation, match="two names"):
        plan_sweep(tmp_path, {}, {"epochs": ["1", "2"], "training.epochs": ["3"]})
    with pytest.raises(InvalidSimulation, match="seed the same value twice"):
        plan_sweep(tmp_path, {}, {"seed": ["1", "1"]})


def test_a_two_node_ray_cluster_gives_the_local_results(tmp_path, data, monkeypatch):
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # keeps Ray on loopback
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    clusters = pytest.importorskip("ray.cluster_utils", reason="needs the ray extra")
    # Ray's dashboard process asks cloud metadata addresses where it runs, even when switched off.
    monkeypatch.setattr("ray._private.node.Node.start_api_server", lambda *_, **__: None)
    cluster = clusters.Cluster()
    try:
        for _ in range(2):
            cluster.add_node(
                num_cpus=1,
                node_ip_address="127.0.0.1",
                include_dashboard=False,
                object_store_memory=10**8,
            )
        on_ray = sweep(tmp_path / "ray", data, None, cluster.address)
    finally:
        cluster.shutdown()
    assert on_ray == sweep(tmp_path / "local", data, 1)
