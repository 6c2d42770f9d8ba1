"""The trained models and the batches that both provers get, as ONNX and .npz files."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import numpy as np
import torch

from covey.client.data.examples import Examples
from covey.client.data.samples import breast_cancer, digits
from covey.client.data.schema import fit_schema
from covey.client.training.networks import LeNet5, Perceptron, TCLearnCnn
from covey.client.training.settings import TrainingSettings
from covey.client.training.train import seeded, train

Build = Callable[[tuple[int, ...], int], torch.nn.Module]


@cache
def _images() -> Examples:
    raw = digits()
    return Examples((raw.values / 255).astype(np.float32), fit_schema(raw).apply(raw).y)


@cache
def _table() -> Examples:
    raw = breast_cancer()
    return fit_schema(raw).apply(raw)


@dataclass(frozen=True)
class Workload:
    title: str
    build: Build
    batch_size: int
    data: Callable[[], Examples] = _images

    def drawn(self, count: int) -> Examples:
        """So many of the data's examples, at random and with repeats."""
        examples = self.data()
        return examples.take(np.random.default_rng(0).integers(len(examples), size=count))

    def write(self, folder: Path) -> None:
        """Train for one pass, and write model.onnx and batch.npz."""
        examples = self.data()
        examples = examples.take(np.random.default_rng(0).permutation(len(examples)))
        with seeded(0):
            module = self.build(examples.x.shape[1:], int(examples.y.max()) + 1)
        train(module, examples, TrainingSettings(epochs=1, learning_rate=0.02), seed=0)
        batch = examples.x[: self.batch_size]
        if isinstance(module, Perceptron):
            module, batch = torch.nn.Sequential(*list(module)[1:]), batch.reshape(len(batch), -1)
        np.savez(folder / "batch.npz", x=batch)
        arguments = (torch.from_numpy(batch),)
        torch.onnx.export(
            module.eval(), arguments, folder / "model.onnx", opset_version=13, dynamo=False
        )


HEADLINE = "mlp-256"
WORKLOADS = {
    **{f"mlp-{size}": Workload("784-64-32-10", Perceptron, size) for size in (1, 16, 256, 2560)},
    "table": Workload("30-16-8-2 on a table", partial(Perceptron, hidden=(16, 8)), 256, _table),
    "lenet": Workload("LeNet-5", LeNet5, 64),
    "tclearn": Workload("TCLearn's CNN", TCLearnCnn, 32),
    "mlp-400k": Workload("784-384-256-10", partial(Perceptron, hidden=(384, 256)), 16),
    "mlp-4m": Workload("784-2048-1200-10", partial(Perceptron, hidden=(2048, 1200)), 16),
}
