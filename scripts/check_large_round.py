"""Run one real exchange round of ResNet-18 at 224 pixels, on 32 test inputs, and audit it.

    python -m scripts.check_large_round MNIST_FOLDER SETUP [--probes 32] [--keep FOLDER]

Two parties train on enlarged images of the folder, prove in slices, swap neurons and merge. The
set-up needs power 19. It fails if the audit finds a fault, or if a process takes 4 GB.
"""

import argparse
import json
import re
import shutil
import sys
import tempfile
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from covey.client.data.examples import RawData
from covey.client.data.sources import read_data
from covey.client.exchange.contract import ExchangeContract
from covey.client.exchange.plan import Plan
from covey.client.project.folder import Project
from covey.client.run.local import LocalFederation
from covey.client.run.observer import watch
from scripts.benchmarks import resnet
from scripts.check_scale import gas_by_function

MOST_MEMORY = 4 * 10**9
_POOL, _SHARE, _SIDE, _HOURS = 160, 48, 224, 6


class _ResNetFederation(LocalFederation):
    def _write_project(self, folder: Path) -> Project:
        project = super()._write_project(folder)
        shutil.copy(resnet.__file__, folder / "model.py")
        return project


def enlarged(raw: RawData) -> RawData:
    """Grey images as colour ones of 224 pixels a side."""
    times = _SIDE // raw.values.shape[-1]
    pixels = raw.values.reshape(len(raw), 1, *raw.values.shape[-2:])
    return replace(raw, values=pixels.repeat(3, 1).repeat(times, 2).repeat(times, 3))


def check(images: Path, setup: Path, probes: int, folder: Path) -> dict[str, Any]:
    raw = enlarged(read_data(images).take(np.arange(_POOL + 2 * _SHARE)))
    pool, *shares = map(raw.take, np.split(np.arange(len(raw)), [_POOL, _POOL + _SHARE]))
    exchange = {"setup": str(setup.resolve()), "rounds": 1, "test_inputs": 32, "probes": probes}
    exchange |= {"deadlines": dict.fromkeys(("commit", "prove", "exchange"), _HOURS * 3600)}
    settings = {
        "exchange": exchange | {"graph": {"coalitions": 1}},
        "training": {"epochs": 1, "batch_size": 16},
    }
    with _ResNetFederation(folder, "anvil", settings, "", pool, shares) as local:
        contract = ExchangeContract(local.chain, local.address)
        local.start()
        local.wait(lambda: contract.status().round > 1)
        peak = _peak_memory(local.project.folder)
        for process in local.processes:
            process.kill()
        record, plan, gas = contract.round(1), Plan.read(contract), gas_by_function(contract)
        return {
            "completed": record.completed,
            "slices": plan.terms.slices.count,
            "slice_size": plan.circuit.slice_size,
            "gas": {name: max(gas[name]) for name in ("proveSlice", "prove")},
            "scores": [*record.scores.values()],
            "neurons_taken": [*record.merged.values()],
            "peak_memory": peak,
            "findings": [*map(str, watch(local.project).audit().findings)],
        }


def _peak_memory(project: Path) -> int:
    """The most that a running member of this project has held, as Linux counts it."""
    peaks = []
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if f"--project={project}".encode() in (process / "cmdline").read_bytes():
                peaks += re.findall(r"VmHWM:\s*(\d+) kB", (process / "status").read_text())
    return 1024 * max(map(int, peaks))


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("images", type=Path)
    parser.add_argument("setup", type=Path)
    parser.add_argument("--probes", type=int, default=32)
    parser.add_argument("--keep", type=Path, help="where to leave the project and its logs")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        found = check(options.images, options.setup, options.probes, options.keep or Path(folder))
    print(json.dumps(found))
    is_whole = found["completed"] and len(found["neurons_taken"]) == 2
    return bool(found["findings"]) or not is_whole or found["peak_memory"] >= MOST_MEMORY


if __name__ == "__main__":
    sys.exit(main())
