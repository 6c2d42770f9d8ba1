"""Run a real federation of each task in each protocol, and compare it with training alone.

    python -m scripts.check_tasks [--task NAME ...] [--protocol NAME ...]

Each has a local chain and a process for each member, on the sample of `covey init --example`. It is
audited, and its exported models are measured on examples that no member saw, in their own units.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from covey.client import api
from covey.client.base.protocol_names import PROTOCOLS
from covey.client.data.dealing import deal, set_aside
from covey.client.data.examples import DataError, RawData
from covey.client.data.samples import SAMPLES
from covey.client.data.writers import write_csv
from covey.client.project.scaffold import LABEL
from covey.client.run.export import export
from covey.client.run.local import LocalFederation
from covey.client.run.observer import watch
from covey.client.simulation.run import run_simulation
from covey.prover.tallies.counting import measure

_SAMPLES = {
    "class": "breast-cancer",
    "labels": "labels",
    "number": "number",
    "survival": "survival",
}
_PARTIES = 3
_HELD_OUT, _POOL = 0.25, 0.35
_RELAY = {"pause": 0}


def check(task: str, protocol: str, folder: Path) -> dict[str, Any]:
    """The task's first metric for the federation and for its parties alone, and the audit."""
    raw, rng = SAMPLES[_SAMPLES[task]](), np.random.default_rng(0)
    sizes = [int(share * len(raw)) for share in (_HELD_OUT, _POOL)]
    held_out, pool, training = set_aside(raw, sizes, rng)
    shares = deal(training, _PARTIES, "iid", rng)
    settings = {"protocol": protocol, "relay": _RELAY}
    with LocalFederation(folder, "anvil", settings, "mlp", pool, shares, 14) as local:
        local.start()
        local.finish()
        observer = watch(local.project)
        findings = [*map(str, observer.audit().findings)]
        observer.report(folder / "report.html")
        owners = local.parties if protocol == "exchange" else local.parties[:1]
        exports = [export(local.project, folder / owner, party=owner) for owner in owners]
    write_csv(test := folder / "held-out.csv", held_out, LABEL)
    rehearsal = run_simulation(local.project.folder, test=test, baselines="alone")
    metric = rehearsal.target.task.metrics[0]
    return {
        "task": task,
        "protocol": protocol,
        "metric": metric,
        "federation": fmean(_measured(one.files[1], held_out) for one in exports),
        "alone": rehearsal.metrics[metric]["alone"],
        "verified_scores": [one.score for one in exports],
        "findings": findings,
    }


def _measured(onnx_file: Path, raw: RawData) -> float:
    model = api.Model.from_onnx(onnx_file)
    if (schema := model.input_format.schema) is None:
        raise DataError(f"{onnx_file} has no schema")
    outputs = model.floats.logits(schema.inputs(raw))
    return measure(schema.task, outputs, schema.labels_of(raw))[schema.task.metrics[0]] or 0.0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--task", nargs="+", choices=_SAMPLES, default=[*_SAMPLES])
    parser.add_argument("--protocol", nargs="+", choices=PROTOCOLS, default=PROTOCOLS)
    options, failures = parser.parse_args(), 0
    for protocol in options.protocol:
        for task in options.task:
            with tempfile.TemporaryDirectory() as folder:
                found = check(task, protocol, Path(folder))
            print(json.dumps(found), flush=True)
            # A relay holds examples out, and may end below a party that trains on all.
            is_behind = protocol == "exchange" and found["federation"] <= found["alone"]
            failures += bool(found["findings"]) or is_behind
    return failures


if __name__ == "__main__":
    sys.exit(main())
