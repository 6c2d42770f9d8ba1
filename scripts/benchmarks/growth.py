"""How each command and API call grows with ten times the batch, weights, rows or members."""

import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import click
import numpy as np

from covey.client import api
from covey.client.training.networks import Perceptron
from scripts.benchmarks.covey_side import covey
from scripts.benchmarks.federation import federation_costs
from scripts.benchmarks.meter import Cost, measure
from scripts.benchmarks.tables import as_megabytes, as_seconds, show
from scripts.benchmarks.workloads import Workload

FACTOR, MOST_GROWTH = 10, 11
Costs = Iterator[tuple[str, Cost]]

_BEFORE_A_CALL = """
from covey.client import api
from covey.prover.proof.warm_up import warm_up
api.seal, api.evaluate, api.verify_evaluation
model, srs = api.Model.from_onnx("model.onnx"), api.load_srs("srs")
warm_up(srs)
"""


def _command(folder: Path, line: str) -> tuple[str, Cost]:
    return f"`covey {line.split(maxsplit=1)[0]}`", covey(folder, *line.split())


def _call(folder: Path, call: str, before: str = _BEFORE_A_CALL) -> tuple[str, Cost]:
    """One call of the API. Its time is without imports, and its memory is the process's."""
    timer = sys.executable, "-m", "timeit", "--process", "-n1", "-r1", "-usec", "-s", before
    cost = measure(*timer, f"api.{call}", cwd=folder)
    seconds = float(cost.output.split(": ")[-1].split()[0])
    return f"`api.{call.partition('(')[0]}`", replace(cost, cpu_seconds=seconds)


def _prepare(folder: Path, hidden: int, examples: int) -> None:
    """A trained perceptron, a set-up, and so many digits in random order with their labels."""
    workload = Workload("", partial(Perceptron, hidden=(hidden, 32)), 256)
    workload.write(folder)
    digits = workload.drawn(examples)
    np.savez(folder / "data.npz", x=digits.x.reshape(examples, -1), y=digits.y)
    api.new_setup(folder / "srs", 18)
    api.load_srs(folder / "srs")


def _predictions(folder: Path, hidden: int, inputs: int) -> Costs:
    _prepare(folder, hidden, inputs)
    yield _command(folder, f"inspect model.onnx --batch-size {inputs}")
    yield _command(folder, f"commit model.onnx data.npz --batch-size {inputs} --srs srs -o opening")
    yield _command(folder, "prove model.onnx data.npz --opening opening --srs srs -o proof")
    yield _command(folder, "verify proof data.npz --srs srs")
    yield _call(folder, f"commit(model, 'data.npz', srs, {inputs})")
    yield _call(folder, "prove(api.Opening.load('opening', srs), 'data.npz', srs)")
    yield _call(folder, "verify(api.Proof.load('proof'), 'data.npz', srs)")


def _sealed(folder: Path, rows: int) -> Costs:
    _prepare(folder, 64, rows)
    yield _command(folder, "seal data.npz --model model.onnx --srs srs -o seal")
    yield _command(folder, "evaluate model.onnx data.npz --seal seal --srs srs -o proof")
    yield _command(folder, "verify proof --srs srs")
    yield _call(folder, "seal('data.npz', model, srs, 'second-seal')")
    yield _call(folder, "evaluate(model, 'data.npz', api.Seal.load('seal'), srs)")
    yield _call(folder, "verify_evaluation(api.Evaluation.load('proof'), srs)")


def _rows(folder: Path, rows: int) -> Costs:
    yield from federation_costs(folder, "exchange", 2, rows)
    before = "from covey.client import api; api.predict"
    yield _call(folder, "predict('export', 'site-0.csv')", before)


def _simulated(folder: Path, members: int) -> Costs:
    yield _command(folder, f"simulate --parties {members} --rounds 2 --workers 1")
    before = "from covey.client import api; api.run_simulation"
    yield _call(folder, f"run_simulation(parties={members}, rounds=2)", before)


@dataclass(frozen=True)
class _Job:
    unit: str
    small: int
    run: Callable[[Path, int], Costs]


JOBS = {
    "batch": _Job("inputs", 2_560, lambda folder, size: _predictions(folder, 64, size)),
    "weights": _Job("neurons of 784 weights", 512, lambda at, size: _predictions(at, size, 64)),
    "sealed": _Job("sealed examples", 1_000, _sealed),
    "rows": _Job("rows at a site", 50_000, _rows),
    "exchange": _Job("parties", 2, lambda at, size: federation_costs(at, "exchange", size, 400)),
    "relay": _Job("members of a sum", 3, lambda at, size: federation_costs(at, "relay", size, 400)),
    "simulation": _Job("simulated parties", 10, _simulated),
}


def growth(names: Iterable[str]) -> list[str]:
    """Print each job's table, and return the steps that grow more than `MOST_GROWTH` times."""
    too_steep = []
    for job in map(JOBS.__getitem__, names):
        small, large = _costs(job, job.small), _costs(job, FACTOR * job.small)
        rows = []
        for step, low in small.items():
            high = large[step]
            time, memory = high.cpu_seconds / low.cpu_seconds, high.memory / low.memory
            times = as_seconds(low.cpu_seconds), as_seconds(high.cpu_seconds), f"{time:.1f}"
            sizes = as_megabytes(low.memory), as_megabytes(high.memory), f"{memory:.1f}"
            rows.append((step, *times, *sizes))
            too_steep += [f"{step} with more {job.unit}"] * (max(time, memory) > MOST_GROWTH)
        title = f"{job.small:,} and {FACTOR * job.small:,} {job.unit}"
        show((title, "CPU", "", "Ratio", "Memory", "", "Ratio"), rows)
    return too_steep


def _costs(job: _Job, size: int) -> dict[str, Cost]:
    click.echo(f"{size:,} {job.unit}", err=True)
    with tempfile.TemporaryDirectory() as scratch:
        return dict(job.run(Path(scratch), size))
