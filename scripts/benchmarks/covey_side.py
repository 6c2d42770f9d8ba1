"""Covey on one workload, through the commands that users run: the release and the working tree."""

import json
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

from scripts.benchmarks.meter import Cost, measure
from scripts.benchmarks.release import release_folder
from scripts.benchmarks.result import Result

COVEY = Path(sys.executable).with_name("covey")
_IMPORTS = "import covey.client.cli.prove, covey.client.importers.onnx_model"
_ONE_CORE = {"NUMBA_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}


@dataclass(frozen=True)
class CoveyResult(Result):
    one_core_seconds: float
    prove_process_seconds: float
    verify_process_seconds: float


def covey(folder: Path, *arguments: object, **variables: str) -> Cost:
    return measure(COVEY, *arguments, cwd=folder, variables=variables)


def _answer(cost: Cost) -> Any:
    return json.loads(cost.output)


class _Side:
    """One version of Covey, with the set-up that it names for the workload."""

    def __init__(self, folder: Path, name: str, size: int, variables: Mapping[str, str]) -> None:
        self._folder, self._variables = folder, variables
        options, proof = ("batch.npz", "--srs", f"{name}.srs", "--json"), f"{name}.proof"
        self._prove = "prove", "model.onnx", *options, "-o", proof
        self._verify = "verify", proof, *options
        needs = _answer(self._covey("inspect", "model.onnx", "--batch-size", size, "--json"))
        self._new_setup = "setup", "new", "--power", needs["setup_power"], "-o"
        self._covey(*self._new_setup, f"{name}.srs")
        self._covey(*self._prove)  # compiles the kernels, and checks the set-up
        self._setup = self._covey(*self._new_setup, f"{name}-timed.srs")
        self._runs: list[tuple[Cost, Cost, Cost]] = []

    def run_once(self) -> None:
        proof, alone = self._covey(*self._prove), self._covey(*self._prove, **_ONE_CORE)
        self._runs.append((proof, alone, self._covey(*self._verify)))

    def result(self) -> CoveyResult:
        proofs, alone, checks = zip(*self._runs, strict=True)
        idle = measure(sys.executable, "-c", _IMPORTS, cwd=self._folder, variables=self._variables)
        return CoveyResult(
            prove_seconds=median(_answer(cost)["prove_seconds"] for cost in proofs),
            memory=max(cost.memory for cost in proofs) - idle.memory,
            setup_seconds=self._setup.seconds,
            proof_bytes=_answer(proofs[0])["proof_bytes"],
            gas=_answer(self._covey(*self._verify, "--on-chain"))["gas"],
            one_core_seconds=median(_answer(cost)["prove_seconds"] for cost in alone),
            prove_process_seconds=median(cost.seconds for cost in proofs),
            verify_process_seconds=median(cost.seconds for cost in checks),
        )

    def _covey(self, *arguments: object, **variables: str) -> Cost:
        return covey(self._folder, *arguments, **self._variables, **variables)


def run(folder: Path, batch_size: int, runs: int) -> tuple[CoveyResult, CoveyResult]:
    """The working tree's medians and the release's. They take turns, as a host's speed drifts."""
    tree = _Side(folder, "tree", batch_size, {})
    release = _Side(folder, "release", batch_size, {"PYTHONPATH": str(release_folder())})
    for _ in range(runs):
        tree.run_once()
        release.run_once()
    return tree.result(), release.result()
