"""What users wait for beside proving, small and large, by command and through the Python API."""

import json
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

from covey.client import api
from covey.client.data.sources import read_data
from covey.client.devnet.chain import LocalChain
from covey.client.standalone.proving import quantised
from scripts.benchmarks.coalition import games, transfers
from scripts.benchmarks.covey_side import covey
from scripts.benchmarks.party_round import party_round
from scripts.benchmarks.timing import Timing, typical_seconds
from scripts.benchmarks.workloads import HEADLINE, WORKLOADS

_SETUP_POWERS = 12, 16, 18
_TABLE_ROWS, _TABLE_COLUMNS = (1_000, 100_000), 30
_DEMO_PARTIES = 6, 12


def timings() -> Iterator[Timing]:
    for part in _start_up, _setups, _tables, _api, _federations:
        with tempfile.TemporaryDirectory() as scratch:
            yield from part(Path(scratch))
    yield from transfers()
    yield from games()


def _start_up(folder: Path) -> Iterator[Timing]:
    yield "`covey --help`", typical_seconds(lambda: covey(folder, "--help"))
    WORKLOADS[HEADLINE].write(folder)
    yield "`covey inspect`", typical_seconds(lambda: covey(folder, "inspect", "model.onnx"))
    covey(folder, "setup", "new", "--power", 16, "-o", "covey.srs")
    prove = "prove", "model.onnx", "batch.npz", "--srs", "covey.srs", "-o", "covey.proof"
    first = covey(folder, *prove, NUMBA_CACHE_DIR=str(folder / "kernels"))
    yield "`covey prove`, the first after installing", first.seconds


def _setups(folder: Path) -> Iterator[Timing]:
    for power in _SETUP_POWERS:
        first, second = f"first-{power}.srs", f"second-{power}.srs"
        steps = {
            "new": ("--power", power, "-o", first),
            "contribute": (first, "-o", second),
            "verify": (second,),
        }
        for name, arguments in steps.items():
            yield (
                f"`covey setup {name}`, 2^{power}",
                covey(folder, "setup", name, *arguments).seconds,
            )
        yield (
            f"`load_srs`, 2^{power}, once checked",
            typical_seconds(partial(api.load_srs, folder / second)),
        )


def _tables(folder: Path) -> Iterator[Timing]:
    header = ",".join([*(f"feature {column}" for column in range(_TABLE_COLUMNS)), "label"])
    for rows in _TABLE_ROWS:
        values = np.random.default_rng(0).normal(size=(rows, _TABLE_COLUMNS + 1))
        values[:, -1] = values[:, -1] > 0
        np.savetxt(folder / "table.csv", values, "%.5g", ",", header=header, comments="")
        reading = partial(read_data, folder / "table.csv", label="label")
        yield f"Reading a CSV file of {rows:,} by {_TABLE_COLUMNS}", typical_seconds(reading)


def _api(folder: Path) -> Iterator[Timing]:
    srs = api.Srs.generate(18)
    for name in HEADLINE, "tclearn":
        workload = WORKLOADS[name]
        workload.write(folder)
        importing = partial(api.Model.from_onnx, folder / "model.onnx")
        model, x = importing(), np.load(folder / "batch.npz")["x"]
        opening = api.commit(model, x, srs, len(x))
        steps: dict[str, Callable[[], object]] = {
            "`Model.from_onnx`": importing,
            "Quantising": partial(quantised, model, x),
            "`commit`": partial(api.commit, model, x, srs, len(x)),
            "`prove`": partial(api.prove, opening, x, srs),
            "`verify`": partial(api.verify, api.prove(opening, x, srs), x, srs),
        }
        for step, job in steps.items():
            yield f"{step}, {workload.title} on {len(x)}", typical_seconds(job)


def _federations(folder: Path) -> Iterator[Timing]:
    for parties in _DEMO_PARTIES:
        demo = covey(folder, "demo", "--parties", parties, "--out", "demo", "--json")
        yield f"`covey demo`, {parties} parties, 3 rounds and the closing one", demo.seconds
        project = folder / "demo" / "run" / "project"
        with LocalChain(folder=project / "chain") as local:
            yield party_round(project, local.url)
            federation = json.loads(demo.output)["contract"], "--url", local.url
            for command in "audit", "report":
                yield f"`covey {command}` of it", covey(folder, command, *federation).seconds
