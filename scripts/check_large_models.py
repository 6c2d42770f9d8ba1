"""Commit to published models, prove a batch through each, and verify it on a local chain.

    python -m scripts.check_large_models SETUP [NAME ...] [--release FOLDER]

The set-up needs power 20, and 21 for DINOv2, and `timm-resnet` needs timm. Each stage is a process
of its own, and must stay under 8 GB. With the folder that holds release 0.1.0's package, it also
measures R: the time in which that release proves one image through a ten-class ResNet-18. Some
models then have a limit in R for each input. Times and the serial share need idle cores.
"""

import argparse
import json
import logging
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from covey.client import api
from covey.prover.kzg.srs import Srs
from covey.prover.kzg.srs_file import load_srs
from covey.prover.proof.warm_up import warm_up
from scripts.benchmarks.meter import Limits, measure

Result = TypeVar("Result")
Figures = dict[str, Any]

MOST_MEMORY = 8 * 10**9
MOST_R = {"resnet-1": 1 / 3, "resnet": 1 / 5, "distilbert": 2, "gpt2": 2}  # for each input
_LIMITS = Limits(seconds=4 * 3600)

logger = logging.getLogger("large_models")


def _timed(work: Callable[[], Result]) -> tuple[Result, Figures]:
    wall, cpu = time.perf_counter(), time.process_time()
    result = work()
    seconds = {"seconds": time.perf_counter() - wall, "cpu_seconds": time.process_time() - cpu}
    return result, {name: round(spent, 2) for name, spent in seconds.items()}


def reference(_name: str, srs: Srs, _folder: Path) -> Figures:
    """R, without the commitment. It uses only what release 0.1.0 has."""
    from scripts.benchmarks.resnet import ResNet18

    x = np.random.default_rng(0).random((1, 3, 224, 224), np.float32)
    opening = api.commit(api.Model.from_module(ResNet18(10).eval(), x.shape[1:]), x, srs, 1)
    return _timed(lambda: api.prove(opening, x, srs))[1]


def commit(name: str, srs: Srs, folder: Path) -> Figures:
    from covey.client.standalone.proving import commit_quantised, quantised
    from scripts.benchmarks.published import PUBLISHED

    model, calibration, batch = PUBLISHED[name]()
    integers = quantised(model, calibration)
    opening, figures = _timed(lambda: commit_quantised(model, integers, srs, len(batch)))
    opening.save(folder / "opening")
    np.save(folder / "batch.npy", batch)
    return figures


def prove(_name: str, srs: Srs, folder: Path) -> Figures:
    from covey.prover.circuit.fitting import load_of, prediction_circuits
    from covey.prover.network.weights import weight_layout
    from scripts.benchmarks.timing import serial_share

    opening, loading = _timed(lambda: api.Opening.load(folder / "opening", srs))
    batch, public = np.load(folder / "batch.npy"), opening.public
    proof, figures = _timed(lambda: api.prove(opening, batch, srs))
    proof.save(folder / "proof")
    sizes = public.architecture, len(batch), public.column_power, proof.slice_size
    weights = weight_layout(public.architecture)[1]
    cells = [
        load_of(circuit).cells + (weights if circuit.layout.first_ranged else 0)
        for circuit in prediction_circuits(*sizes)
    ]
    return figures | {
        "serial_share": round(serial_share(figures["cpu_seconds"], figures["seconds"]), 3),
        "loading_seconds": loading["seconds"],
        "inputs": len(batch),
        "proofs": len(cells),
        "cells": sum(cells),
        "column_power": public.column_power,
        "changed_predictions": api.fidelity(opening, batch, proof).changed_predictions,
    }


def verify(_name: str, srs: Srs, folder: Path) -> Figures:
    from covey.client.standalone.on_chain import verify_on_local_chain

    proof, batch = api.Proof.load(folder / "proof"), np.load(folder / "batch.npy")
    verified, figures = _timed(lambda: api.verify(proof, batch, srs))
    gas, transactions, _ = verify_on_local_chain(verified)
    return figures | {"gas": gas, "transactions": transactions}


STAGES = {stage.__name__: stage for stage in (reference, commit, prove, verify)}


def _run(stage: str, name: str, setup: Path, folder: str, release: Path | None = None) -> Figures:
    variables = {"PYTHONPATH": str(release)} if release else {}
    command = sys.executable, "-m", __spec__.name, setup, name, "--stage", stage, folder
    cost = measure(*command, limits=_LIMITS, variables=variables)
    figures: Figures = json.loads(cost.output) | {"memory": cost.memory}
    logger.info(json.dumps({"model": name, "stage": stage} | figures))
    return figures


def reference_figures(setup: Path, release: Path) -> Figures:
    """R, from the folder that holds release 0.1.0's package."""
    return _run("reference", "0.1.0", setup, ".", release)


def measured(name: str, setup: Path) -> dict[str, Figures]:
    """The figures of committing, proving and verifying, for one of the published models."""
    with tempfile.TemporaryDirectory() as folder:
        return {stage: _run(stage, name, setup, folder) for stage in ("commit", "prove", "verify")}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("setup", type=Path)
    parser.add_argument("names", nargs="*", metavar="NAME", help="of benchmarks/published.py")
    parser.add_argument("--release", type=Path, help="the folder with release 0.1.0's package")
    parser.add_argument("--stage", nargs=2, help=argparse.SUPPRESS)
    options, failures = parser.parse_args(), 0
    if options.stage:
        warm_up(srs := load_srs(options.setup))
        print(json.dumps(STAGES[options.stage[0]](options.names[0], srs, Path(options.stage[1]))))
        return 0
    from scripts.benchmarks.published import PUBLISHED  # it loads torch, which no prover needs

    logger.addHandler(logging.StreamHandler(sys.stdout))
    logger.setLevel(logging.INFO)
    r = options.release and reference_figures(options.setup, options.release)
    for name in options.names or PUBLISHED:
        stages = measured(name, options.setup)
        failures += any(figures["memory"] >= MOST_MEMORY for figures in stages.values())
        if r:
            proof, keys = stages["prove"], ("seconds", "cpu_seconds")
            ratios = {key: round(proof[key] / proof["inputs"] / r[key], 3) for key in keys}
            logger.info(json.dumps({"model": name, "r_for_each_input": ratios}))
            failures += name in MOST_R and ratios["seconds"] > MOST_R[name]
    return failures


if __name__ == "__main__":
    sys.exit(main())
