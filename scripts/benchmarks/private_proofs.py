"""Proofs on data that stays at home: sealed evaluations, and the updates of a hidden sum."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from covey.client import api
from covey.client.standalone.on_chain import verify_on_local_chain
from covey.client.standalone.sealed.evaluation import on_sealed_cells
from covey.prover.circuit.blocks import HEAVIEST
from covey.prover.circuit.fitting import load_of
from covey.prover.circuit.update import compile_update
from covey.prover.proof.update import prove_update
from scripts.benchmarks.floor import floor_seconds
from scripts.benchmarks.tables import as_seconds, show
from scripts.benchmarks.timing import seconds, serial_share
from scripts.benchmarks.workloads import HEADLINE, WORKLOADS
from scripts.check_hidden_sum import Trial

_SEALED_EXAMPLES = 256, 10_000
_SUMMED_NETWORKS, _MEMBERS = ("lenet", "784-1000-220-10"), (10, 100)


def private_proofs() -> None:
    trials = [*map(Trial, _SUMMED_NETWORKS)]
    header = "Proof", "Proving", "Serial share", "Over the floor", "Gas"
    show(header, [*_evaluations(), *map(_update, trials)])
    sums = "A hidden sum's weights", "Members", "One member's CPU time", "Bytes for a weight"
    show(sums, [_sum(trial, members) for trial in trials for members in _MEMBERS])


def _row(title: str, prove: Callable[[], object], floor: float, gas: int) -> list[str]:
    start, wall = time.process_time(), seconds(prove)
    share = serial_share(time.process_time() - start, wall)
    return [title, as_seconds(wall), f"{share:.0%}", f"{wall / floor:.1f}", f"{gas:,}"]


def _evaluations() -> Iterator[list[str]]:
    srs, workload = api.Srs.generate(18), WORKLOADS[HEADLINE]
    for examples in _SEALED_EXAMPLES:
        with TemporaryDirectory() as scratch:
            workload.write(folder := Path(scratch))
            model, digits = api.Model.from_onnx(folder / "model.onnx"), workload.drawn(examples)
            data = digits.x.reshape(examples, -1), digits.y
            seal = api.seal(data, model, srs, folder / "seal")
            evaluate = partial(api.evaluate, model, data, seal, srs)
            proof = evaluate().proof
            circuit, _ = on_sealed_cells(proof.model, proof.data.form, 0)
            floor = floor_seconds(load_of(circuit).cells, circuit.column_power)
            gas = verify_on_local_chain(api.verify_evaluation(proof, srs))[0]
            yield _row(f"{workload.title} on {examples:,} sealed", evaluate, floor, gas)


def _update(trial: Trial) -> list[str]:
    blocks, update = trial.layout.blocks, trial.update(2)
    layout = compile_update(blocks).layout
    floor = floor_seconds(layout.ranged - layout.first_ranged, layout.column_power)
    prove = partial(prove_update, trial.srs, blocks, bytes(32), HEAVIEST, update)
    return _row(f"An update of {np.size(update):,} weights", prove, floor, trial.gas())


def _sum(trial: Trial, members: int) -> list[str]:
    found = trial.play(members)
    cost = as_seconds(found["cpu_seconds"]), str(found["bytes_a_weight"])
    return [f"{trial.layout.values:,}", str(members), *cost]
