import json
import signal
import subprocess
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import psutil
import safetensors.numpy

from covey.client.demo.common import Deal, Demo
from covey.client.demo.exchange import ExchangeDemo
from covey.client.run.local import LocalFederation
from tests.client.seeded import COVEY, injected

DEMO = [*COVEY, "demo"]


def test_the_default_demo_verifies_every_proof_and_beats_training_alone(tmp_path):
    result = json.loads(subprocess.check_output([*DEMO, "--json", "--out", tmp_path]))
    assert [played["proofs_verified"] for played in result["rounds"]] == [6, 6, 6]
    assert result["closing_round"]["proofs_verified"] == 6
    for played in result["rounds"]:
        assert 0 < played["verify_gas"] <= 1_300_000
        assert 6 * played["verify_gas"] < played["gas"] <= 3_500_000
        assert len(played["coalitions"]) == 2
        assert played["neurons_exchanged"] > 0
    assert result["rounds"][-1]["mean_accuracy"] >= result["alone_accuracy"] + 0.05
    shapes = [safetensors.numpy.load_file(path)["1.weight"].shape for path in result["models"]]
    assert shapes == [(64, 784)] * 6
    assert result["contract"] in Path(result["report"]).read_text()


@injected()
def test_residual_networks_with_batch_norm_beat_training_alone(tmp_path):
    def shrunk(raw):
        blocks = raw.values[:, :, 2:26, 2:26].reshape(-1, 1, 12, 2, 12, 2)
        return replace(raw, values=blocks.mean(axis=(3, 5)).astype(np.uint8))

    demo = Demo(tmp_path, print, print, parties=3)
    full = demo.deal_images("dirichlet:0.3", pool_size=4 * 48)
    deal = Deal(shrunk(full.pool), shrunk(full.held_out), [*map(shrunk, full.shares)])
    settings = {"exchange": {"rounds": 2, "share": 1, "probes": 16}, "training": {"epochs": 2}}
    with LocalFederation(
        tmp_path, "anvil", settings, "resnet", deal.pool, deal.shares, 14
    ) as local:
        result = ExchangeDemo(demo, local, deal).run()
    assert [played["proofs_verified"] for played in result["rounds"]] == [3, 3]
    assert result["final_accuracy"] >= result["alone_accuracy"] + 0.03


def test_ctrl_c_stops_everything_that_the_demo_started(tmp_path):
    command = [*DEMO, "--parties=2", "--out", tmp_path]
    # A shell's background jobs, this test run perhaps among them, ignore the signal.
    heed = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, preexec_fn=heed) as demo:  # noqa: PLW1509
        assert any("Round 1" in line for line in demo.stdout)
        started = psutil.Process(demo.pid).children(recursive=True)
        demo.send_signal(signal.SIGINT)
        demo.communicate()
    assert demo.returncode == 130
    assert len(started) >= 4
    _, left = psutil.wait_procs(started, timeout=5)
    assert [process for process in left if process.status() != psutil.STATUS_ZOMBIE] == []
