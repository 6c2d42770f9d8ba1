"""Run sealed evaluations through the commands, and hold their metrics to scikit-learn's.

    python -m scripts.check_sealed MNIST_FOLDER [CASE ...]

Each case trains a network, seals data that it has not seen, and evaluates it without and with an
opening. Both proofs are verified on chain. The case `auc` instead times the proof of each metric.
"""

import json
import resource
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from sklearn import datasets, metrics
from torch import nn

from covey.client import api
from covey.client.data.examples import Examples
from covey.client.data.sources import read_data
from covey.client.training.settings import TrainingSettings
from covey.client.training.train import seeded, train
from covey.prover.circuit.sealed import compile_sealed
from covey.prover.kzg.srs_file import save_srs
from covey.prover.network.inference import logits_of
from covey.prover.proof.prover import prove_tallies
from covey.prover.tallies.scorecard import Scorecard
from covey.prover.tallies.task import Metric, TaskKind

Array = NDArray[Any]
LARGEST_RATIO = 2  # of the time for AUC to that for accuracy


@dataclass(frozen=True)
class Case:
    """`sample` is training data, and `x` and `y` are sealed."""

    module: nn.Module
    sample: Array
    x: Array
    y: Array
    kind: TaskKind = TaskKind.CLASS


def _floats(values: Array) -> NDArray[np.float32]:
    return values.astype(np.float32)


def trained(examples: Examples, widths: list[int], epochs: int) -> nn.Sequential:
    with seeded(0):
        layers = [nn.Linear(*pair) for pair in pairwise(widths)]
    module = nn.Sequential(*[part for layer in layers for part in (nn.ReLU(), layer)][1:])
    settings = TrainingSettings(epochs=epochs, optimiser="adam", learning_rate=0.003)
    train(module, examples, settings, seed=0)
    return module.eval()


def mnist(folder: Path, classes: int) -> Case:
    """With two classes, a digit is odd or even."""
    parts = read_data(folder).take(slice(12_000)), read_data(next(folder.glob("t10k-images*")))
    (x, y), test = (
        (_floats(raw.values.reshape(-1, 784) / 255), raw.required_labels().astype(int) % classes)
        for raw in parts
    )
    return Case(trained(Examples(x, y), [784, 64, 32, classes], 2), x[:256], *test)


def table(name: str, kind: TaskKind, outputs: int) -> Case:
    """The scaling is folded into the network, which takes the table's raw values."""
    x, y = getattr(datasets, f"load_{name}")(return_X_y=True)
    mean, spread = x[::2].mean(axis=0), x[::2].std(axis=0)
    centre, unit = (y.mean(), y.std()) if kind is TaskKind.NUMBER else (0, 1)
    targets = (y[::2] - centre) / unit if kind is TaskKind.NUMBER else y[::2]
    examples = Examples(_floats((x[::2] - mean) / spread), targets, kind)
    module = trained(examples, [x.shape[1], 16, outputs], 30)
    first_weights, first_bias, last_weights, last_bias = (at.data for at in module.parameters())
    first_weights /= torch.from_numpy(spread).float()
    first_bias -= first_weights @ torch.from_numpy(mean).float()
    last_weights *= unit
    last_bias.mul_(unit).add_(centre)
    return Case(module, x[::2], x[1::2], y[1::2], kind)


def large_table() -> Case:
    x, y = datasets.make_classification(20_000, 60, n_informative=20, random_state=0)
    x = _floats(x)
    return Case(trained(Examples(x[::2], y[::2]), [60, 32, 2], 2), x[:512:2], x[1::2], y[1::2])


def reference(case: Case, outputs: Array) -> dict[str, float]:
    if case.kind is TaskKind.NUMBER:
        return {"r2": metrics.r2_score(case.y, outputs)}
    found = {
        "accuracy": metrics.accuracy_score(case.y, outputs.argmax(axis=1)),
        "balanced_accuracy": metrics.balanced_accuracy_score(case.y, outputs.argmax(axis=1)),
    }
    if outputs.shape[1] == 2:
        found["auc"] = metrics.roc_auc_score(case.y, np.diff(outputs))
    return found


def covey(folder: Path, line: str) -> dict[str, Any]:
    def cpu_seconds() -> float:
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    command = [sys.executable, "-m", "covey.client.cli", *line.split(), "--srs", "srs", "--json"]
    start, before = time.perf_counter(), cpu_seconds()
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(f"covey {line}: {done.stderr}")
    print(f"  {time.perf_counter() - start:5.1f} s, {cpu_seconds() - before:5.1f} s of CPU: {line}")
    return dict(json.loads(done.stdout))


def through_commands(case: Case, srs: api.Srs, folder: Path) -> None:
    with warnings.catch_warnings(action="ignore"):
        one = torch.zeros(1, case.x.shape[1])
        torch.onnx.export(case.module, (one,), folder / "model.onnx", dynamo=False)
    np.savez(folder / "data.npz", x=case.x, y=case.y)
    np.savez(folder / "sample.npz", x=case.sample)
    save_srs(srs, folder / "srs")
    covey(folder, f"seal data.npz --model model.onnx --task {case.kind} -o seal")
    covey(folder, "commit model.onnx sample.npz -o opening")
    for opening in "", " --opening opening":
        done = covey(folder, f"evaluate model.onnx data.npz --seal seal{opening} -o proof")
        verified = covey(folder, "verify proof --on-chain")
        print(f"    {verified['metrics']}, {verified['gas']:,} gas")
    covey(folder, "verify proof")
    covey(folder, "verify seal data.npz")
    print(f"  floats: { ({name: round(at, 4) for name, at in done['float_metrics'].items()}) }")

    integers = api.Opening.load(folder / "opening", srs).secrets.model
    outputs = logits_of(integers, integers.architecture.input.encode(case.x)) * integers.scales[-1]
    rounding = (0.005 if len(case.y) < 1000 else 0.0005) + 1e-9
    for name, exact in reference(case, outputs).items():
        if abs(verified["metrics"][name] - exact) > rounding:
            sys.exit(f"scikit-learn gives the committed model a {name} of {exact}")
    print("  With the opening, each metric is scikit-learn's on the committed model's outputs.")


def time_metrics(case: Case, srs: api.Srs, folder: Path) -> None:
    model, data = api.Model.from_module(case.module, (784,)), (case.x, case.y)
    seal, opening = api.seal(data, model, srs, folder / "seal"), api.commit(model, case.sample, srs)
    form, secrets, (_, sealed) = seal.public.form, opening.secrets, seal.open(data, srs)
    seconds = {}
    for metrics_proved in [(Metric.ACCURACY,), (Metric.AUC,), form.scorecard.metrics] * 2:
        card = Scorecard(form.target.task, metrics_proved, sealed=True)
        sizes = form.examples, form.column_power, card, secrets.column_power
        circuit, start = compile_sealed(secrets.model.architecture, *sizes), time.process_time()
        prove_tallies(srs, circuit, secrets, sealed, bytes(32))
        seconds[", ".join(metrics_proved)] = time.process_time() - start  # the second run's stays
    for names, taken in seconds.items():
        print(f"  {taken:5.1f} s of CPU, {taken / seconds['accuracy']:.2f} times: {names}")
    if max(seconds.values()) > LARGEST_RATIO * seconds["accuracy"]:
        sys.exit(f"AUC takes over {LARGEST_RATIO} times the time of accuracy")


def main(images: Path, names: list[str]) -> None:
    cases: dict[str, Callable[[], Case]] = {
        "cancer": lambda: table("breast_cancer", TaskKind.CLASS, 2),
        "wine": lambda: table("wine", TaskKind.CLASS, 3),
        "diabetes": lambda: table("diabetes", TaskKind.NUMBER, 1),
        "large-table": large_table,
        "mnist": lambda: mnist(images, 10),
        "auc": lambda: mnist(images, 2),
    }
    srs = api.Srs.generate(18)
    for name in names or cases:
        case, check = cases[name](), time_metrics if name == "auc" else through_commands
        print(f"{name}: {len(case.y):,} examples of {case.x.shape[1]} values", flush=True)
        with tempfile.TemporaryDirectory() as folder:
            check(case, srs, Path(folder))


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
