"""Covey on one workload, through the commands that users run."""

import json
import sys
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

from scripts.benchmarks.meter import Cost, measure
from scripts.benchmarks.result import Result

RUNS = 15
COVEY = Path(sys.executable).with_name("covey")
PROVE = "prove", "model.onnx", "batch.npz", "--srs", "covey.srs", "-o", "covey.proof", "--json"
VERIFY = "verify", "covey.proof", "batch.npz", "--srs", "covey.srs", "--json"
_IMPORTS = "import covey.client.cli.prove, covey.client.importers.onnx_model"


@dataclass(frozen=True)
class CoveyResult(Result):
    one_core_seconds: float
    prove_process_seconds: float
    verify_process_seconds: float


def covey(folder: Path, *arguments: object, **variables: str) -> Cost:
    return measure(COVEY, *arguments, cwd=folder, variables=variables)


def _answer(cost: Cost) -> Any:
    return json.loads(cost.output)


def run(folder: Path, batch_size: int) -> CoveyResult:
    """Times are medians, after a run that compiles the kernels and checks the set-up."""
    needs = _answer(covey(folder, "inspect", "model.onnx", "--batch-size", batch_size, "--json"))
    new_setup = "setup", "new", "--power", needs["setup_power"], "-o"
    covey(folder, *new_setup, "covey.srs")
    covey(folder, *PROVE)
    one_core = {"NUMBA_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    runs = [(covey(folder, *PROVE), covey(folder, *PROVE, **one_core)) for _ in range(RUNS)]
    proofs, alone = zip(*runs, strict=True)
    return CoveyResult(
        prove_seconds=median(_answer(cost)["prove_seconds"] for cost in proofs),
        memory=max(cost.memory for cost in proofs) - measure(sys.executable, "-c", _IMPORTS).memory,
        setup_seconds=covey(folder, *new_setup, "timed.srs").seconds,
        proof_bytes=_answer(proofs[0])["proof_bytes"],
        gas=_answer(covey(folder, *VERIFY, "--on-chain"))["gas"],
        one_core_seconds=median(_answer(cost)["prove_seconds"] for cost in alone),
        prove_process_seconds=median(cost.seconds for cost in proofs),
        verify_process_seconds=median(covey(folder, *VERIFY).seconds for _ in range(RUNS)),
    )
