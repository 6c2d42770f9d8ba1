"""Train small networks on MNIST, and measure what import and quantisation cost them.

    python -m scripts.check_models MNIST_FOLDER [NAME ...]

For each it prints the accuracy on the 10,000 test images, in floats and as a federation quantises
it. Then it exports ONNX, commits on 64 training images, compares 1,000 test images with
onnxruntime, and proves and verifies 8 of them.
"""

import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnxruntime
from torch import nn

from covey.client import api
from covey.client.data.examples import Examples, RawData
from covey.client.data.schema import Schema, fit_schema
from covey.client.data.sources import read_data
from covey.client.exports.card import ModelCard
from covey.client.exports.writing import export_model
from covey.client.importers.torch_module import trace_module
from covey.client.training.evaluate import accuracy
from covey.client.training.networks import NETWORKS
from covey.client.training.settings import TrainingSettings
from covey.client.training.train import seeded, train
from covey.prover.network.inference import infer
from covey.prover.network.model import IntegerModel
from covey.prover.network.quantise import quantise

TRAINING_IMAGES = 12_000


def perceptron(activation: Callable[[], nn.Module]) -> nn.Module:
    hidden = nn.Linear(784, 100), activation(), nn.Linear(100, 50), activation()
    return nn.Sequential(nn.Flatten(), *hidden, nn.Linear(50, 10))


def separable() -> nn.Module:
    """MobileNet's blocks: a depthwise and a pointwise convolution, each with batch norm."""

    def step(inputs: int, outputs: int, size: int, stride: int, groups: int) -> nn.Module:
        convolution = nn.Conv2d(inputs, outputs, size, stride, size // 2, groups=groups, bias=False)
        return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU6())

    plan = (
        (1, 12, 3, 2, 1),
        (12, 12, 3, 2, 12),
        (12, 24, 1, 1, 1),
        (24, 24, 5, 2, 24),
        (24, 64, 1, 1, 1),
    )
    steps = [step(*sizes) for sizes in plan]
    return nn.Sequential(*steps, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(64, 10))


def build(name: str) -> nn.Module:
    if name in NETWORKS:
        return NETWORKS[name]((1, 28, 28), 10)
    return separable() if name == "separable" else perceptron(getattr(nn, name))


def predictions(model: IntegerModel, examples: Examples) -> np.ndarray:
    return infer(model, model.architecture.input.encode(examples.x)).predictions


def check(name: str, schema: Schema, training: Examples, raw: RawData, srs: api.Srs) -> str:
    test = schema.apply(raw)
    with seeded(0):
        module = build(name)
    settings = TrainingSettings(epochs=2, optimiser="adam", learning_rate=0.003)
    train(
        module, training.take(np.arange(3000)) if name == "tclearn" else training, settings, seed=0
    )
    floats = trace_module(module, schema.encoding(), schema.shape).read(module)
    quantised = (predictions(quantise(floats, training.x[:256]), test) == test.y).mean()

    sample = test.take(np.arange(1000))
    with tempfile.TemporaryDirectory() as folder:
        _, path, _ = export_model(module, ModelCard(schema, None, {}), Path(folder))
        pixels = {"values": raw.values[: len(sample.x), None].astype(np.float32)}
        expected = onnxruntime.InferenceSession(path).run(None, pixels)[0].argmax(axis=1)
        opening = api.commit(api.Model.from_onnx(path), training.x[:64], srs, 8, scaled=True)
    agreement = (predictions(opening.secrets.model, sample) == expected).mean()
    proof = api.prove(opening, sample.x[:8], srs, scaled=True)
    api.verify(proof, sample.x[:8], srs, scaled=True)
    return f"{name:10} {accuracy(module, test):8.2%} {quantised:10.2%} {agreement:10.1%}"


def main(folder: Path, names: list[str]) -> None:
    raw = read_data(folder).take(np.arange(TRAINING_IMAGES))
    schema, srs = fit_schema(raw), api.Srs.generate(16)
    training, test = schema.apply(raw), read_data(next(folder.glob("t10k-images*")))
    print(f"{'network':10} {'float':>8} {'quantised':>10} {'agreement':>10}")
    for name in names or [*NETWORKS, "separable", "Tanh", "Sigmoid", "LeakyReLU", "GELU", "ELU"]:
        print(check(name, schema, training, test, srs), flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
