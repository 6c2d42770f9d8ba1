"""Run a real relay on sites' own tables, with no pool and default settings, and test its model.

    python -m scripts.check_relay --label disease --test heart/test.csv --least 0.89 SITE.csv ...

Each site is a process on its unedited file, and the schema comes from `covey describe`. The
federation is audited, and its exported model is measured on the test file, which no member saw.
"""

import argparse
import json
import os
import secrets
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path
from statistics import fmean
from typing import Any

from covey.client import api
from covey.client.base.keys import PASSPHRASE_VARIABLE, throwaway_key
from covey.client.project.data import read_source
from covey.client.project.folder import Project
from covey.client.relay.commands import final_model
from covey.client.relay.contract import RelayContract
from covey.client.relay.record import Record
from covey.client.report.costs import gas_used
from covey.client.run.processes import COVEY, MemberProcess
from covey.prover.tallies.counting import measure


def run(sites: list[Path], test: Path, data: dict[str, str], folder: Path) -> dict[str, Any]:
    passphrase = secrets.token_hex()
    keys = [folder / name for name in ("key.json", *(f"{site.stem}.key.json" for site in sites))]
    organizer, *members = (throwaway_key(key, passphrase) for key in keys)
    with api.local_chain(folder / "chain", fund=[organizer.address]) as chain, ExitStack() as stack:
        summaries = [f"{site.stem}.json" for site in sites]
        project = api.new_project(
            folder,
            example=None,
            protocol="relay",
            data=data,
            chain={"url": chain.url},
            organizer={"summaries": summaries},
        )
        for site, summary in zip(sites, summaries, strict=True):
            subprocess.run([*COVEY, "describe", site, "-o", summary], cwd=folder, check=True)
        api.new_setup(folder / "setup.srs", 16)
        api.deploy(project, organizer)
        api.admit(project, organizer, *(member.address for member in members))

        commands = {"organizer": ["organizer"]} | {
            site.stem: ["party", f"--key={key}", f"--data={site}", "--yes"]
            for site, key in zip(sites, keys[1:], strict=True)
        }
        environment = {"OMP_NUM_THREADS": "1", **os.environ, PASSPHRASE_VARIABLE: passphrase}
        processes = [
            MemberProcess([*command, f"--project={folder}"], environment, folder / f"{name}.log")
            for name, command in commands.items()
        ]
        for process in processes:
            stack.callback(process.kill)
            process.start()
        while sum(process.is_running() for process in processes):
            time.sleep(1)
        return _outcome(project, members[0].address, test)


def _outcome(project: Project, member: str, test: Path) -> dict[str, Any]:
    observer = api.watch(project)
    observer.report(project.folder / "report.html")
    api.export(project, project.folder / "export", party=member)
    model = api.Model.from_onnx(project.folder / "export" / "model.onnx")
    final = final_model(project, *project.federation(), member, project.state_path(member))
    examples = final.schema.apply(read_source(project.config.data, test, schema=final.schema))
    task = final.schema.task
    return {
        "metric": task.metrics[0],
        "test": measure(task, model.floats.logits(examples.x), examples.y)[task.metrics[0]],
        "results": [asdict(result) for result in final.results],
        "status": observer.status().details,
        "findings": [*map(str, observer.audit().findings)],
        "mean_gas": _mean_gas(RelayContract(*project.federation())),
    }


def _mean_gas(contract: RelayContract) -> dict[str, int]:
    """The mean gas of a transaction in each phase."""
    gas = defaultdict[str, list[int]](list)
    for (_, phase), transactions in Record(contract).transactions.items():
        gas[phase.name.lower()] += [gas_used(contract.chain, [one]) for one in transactions]
    return {phase: round(fmean(spent)) for phase, spent in gas.items()}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sites", nargs="+", type=Path)
    parser.add_argument("--test", required=True, type=Path)
    parser.add_argument("--label", required=True)
    parser.add_argument("--time", help="for survival: the column of times")
    parser.add_argument("--least", type=float, default=0, help="fail below this metric")
    parser.add_argument("--out", type=Path, help="a new folder in which to keep the project")
    options = parser.parse_args()
    data = {"label": options.label}
    if options.time:
        data |= {"task": "survival", "time": options.time}
    sites = [site.absolute() for site in options.sites]
    with tempfile.TemporaryDirectory() as scratch:
        found = run(sites, options.test.absolute(), data, Path(options.out or scratch).absolute())
    print(json.dumps(found))
    return bool(found["findings"]) or found["test"] < options.least


if __name__ == "__main__":
    sys.exit(main())
