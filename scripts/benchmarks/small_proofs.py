"""Proofs of small models: the working tree beside the release, and beside ezkl on request."""

import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import click

from covey.client import api
from covey.prover.circuit.compile import compile_circuit
from covey.prover.circuit.cost import choose_column_power
from covey.prover.circuit.fitting import load_of
from covey.prover.network.outputs import NO_SIGNATURE
from scripts.benchmarks import covey_side, ezkl_side
from scripts.benchmarks.covey_side import CoveyResult
from scripts.benchmarks.floor import floor_seconds
from scripts.benchmarks.meter import Limits, Unfinished
from scripts.benchmarks.release import VERSION
from scripts.benchmarks.result import Result
from scripts.benchmarks.tables import as_megabytes, as_seconds, show
from scripts.benchmarks.timing import serial_share
from scripts.benchmarks.workloads import WORKLOADS, Workload


@dataclass(frozen=True)
class _Race:
    """`others` has each other prover's result, or why it has none."""

    title: str
    ours: CoveyResult
    others: dict[str, Result | str]
    floor_seconds: float


def small_proofs(names: Iterable[str], runs: int, ezkl: Limits | None) -> None:
    if ezkl:
        ezkl_side.install()
    races = [_race(WORKLOADS[name], runs, ezkl) for name in names]
    header = "Model, inputs", "", "Proving", "Memory", "Set-up", "Proof", "Gas"
    show(header, (row for race in races for row in _comparison(race)))
    cores = "Model, inputs", "Over one core", "Serial share", "Over the floor"
    show((*cores, "`covey prove`", "`covey verify`"), map(_use_of_cores, races))


def _race(workload: Workload, runs: int, ezkl: Limits | None) -> _Race:
    with tempfile.TemporaryDirectory() as scratch:
        workload.write(folder := Path(scratch))
        ours, release = covey_side.run(folder, workload.batch_size, runs)
        others: dict[str, Result | str] = {VERSION: release}
        if ezkl:
            try:
                others["ezkl"] = ezkl_side.run(folder, ezkl)
            except Unfinished as error:
                others["ezkl"] = str(error)
        floor = _floor(api.Model.from_onnx(folder / "model.onnx"), workload.batch_size)
    race = _Race(f"{workload.title}, {workload.batch_size:,}", ours, others, floor)
    click.echo(race, err=True)
    return race


def _floor(model: api.Model, batch_size: int) -> float:
    sizes = model.floats.architecture, batch_size
    power = choose_column_power(*sizes, NO_SIGNATURE)
    return floor_seconds(load_of(compile_circuit(*sizes, power, NO_SIGNATURE)).cells, power)


def _comparison(race: _Race) -> Iterator[list[str]]:
    yield [race.title, "Covey", *_figures(race.ours)]
    for name, other in race.others.items():
        if isinstance(other, str):
            yield ["", name, other]
            continue
        yield ["", name, *_figures(other)]
        ratios = (getattr(other, key) / getattr(race.ours, key) for key in Result.__annotations__)
        yield ["", "ratio", *(f"{ratio:,.2f}" for ratio in ratios)]


def _figures(result: Result) -> list[str]:
    return [
        as_seconds(result.prove_seconds),
        as_megabytes(result.memory),
        as_seconds(result.setup_seconds),
        f"{result.proof_bytes:,} B",
        f"{result.gas:,}",
    ]


def _use_of_cores(race: _Race) -> list[str]:
    ours = race.ours
    return [
        race.title,
        f"{ours.one_core_seconds / ours.prove_seconds:.2f}",
        f"{serial_share(ours.one_core_seconds, ours.prove_seconds):.0%}",
        f"{ours.prove_seconds / race.floor_seconds:.1f}",
        as_seconds(ours.prove_process_seconds),
        as_seconds(ours.verify_process_seconds),
    ]
