"""Measure how closely the integer models follow the original ones.

    python -m scripts.check_agreement NAME... [--sst2 FOLDER] [--fashion FOLDER]

Each model goes through the importer and the quantiser that `covey commit` uses. Classes must agree
on 99% of the inputs, and GPT-2's perplexity must be within 2%. `blocks` needs torchvision.
"""

import argparse
import sys
import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from sklearn.datasets import load_breast_cancer
from sklearn.neural_network import MLPClassifier
from torch import nn

from covey.client import api
from covey.client.data.sources import read_data
from covey.client.standalone.proving import quantised
from covey.prover.layers.learned import Learned
from covey.prover.layers.selection import Slice
from covey.prover.network.architecture import Architecture, Layer
from covey.prover.network.inference import logits_of, predict, run_layer
from covey.prover.network.model import IntegerModel
from covey.prover.network.quantise import quantise

Array = NDArray[Any]
Results = Iterator[tuple[str, bool]]  # a line of figures, and whether they are good enough

_LEAST_AGREEMENT, _MOST_PERPLEXITY_CHANGE = 0.99, 0.02
_SENTENCE, _CONTEXT, _CALIBRATION_TEXTS, _TEXTS_AT_ONCE = 64, 16, 32, 40
_CALIBRATION_IMAGES, _TEST_IMAGES = 128, 2000
_BLOCKS = {"densenet121": 6, "efficientnet_b0": 4, "mobilenet_v2": 7, "mobilenet_v3_small": 7}


def _logits(model: IntegerModel, x: Array) -> Array:
    return logits_of(model, model.architecture.input.encode(x))


def _agreement(name: str, integers: Array, expected: Array) -> tuple[str, bool]:
    same = predict(integers.T) == expected
    line = f"{name}: {same.sum()} of {len(same)} agree, {same.mean():.2%}"
    return line, same.mean() >= _LEAST_AGREEMENT


def _require_same(found: Array, model: IntegerModel, x: Array) -> None:
    if not np.array_equal(found, _logits(model, x)):
        raise SystemExit("the shortcut gives other integers than the model that would be proved")


def perceptron(_options: argparse.Namespace) -> Results:
    """scikit-learn's default network on its breast-cancer table, which is not scaled."""
    x, y = load_breast_cancer(return_X_y=True)
    for seed in range(5):
        fitted = MLPClassifier(random_state=seed).fit(x, y)
        layers = [nn.Linear(*weights.shape) for weights in fitted.coefs_]
        for layer, weights, bias in zip(layers, fitted.coefs_, fitted.intercepts_, strict=True):
            layer.load_state_dict({"weight": torch.tensor(weights.T), "bias": torch.tensor(bias)})
        model = api.Model.from_module(nn.Sequential(layers[0], nn.ReLU(), layers[1]), x.shape[1:])
        yield _agreement(f"seed {seed}", _logits(quantised(model, x[::3]), x), fitted.predict(x))


def blocks(options: argparse.Namespace) -> Results:
    """Untrained first blocks, and a random head of 1,000 classes: many inputs are near-ties."""
    images = read_data(next(options.fashion.glob("t10k-images*"))).values
    x = np.repeat(images[: _CALIBRATION_IMAGES + _TEST_IMAGES].reshape(-1, 1, 28, 28), 3, axis=1)
    sample, test = np.split(x.astype(np.float32) / 255, [_CALIBRATION_IMAGES])
    for name, count in _BLOCKS.items():
        torch.manual_seed(0)
        body = import_module("torchvision.models").get_model(name).features[:count]
        head = nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.LazyBatchNorm1d(), nn.LazyLinear(1000)
        module = nn.Sequential(body, *head)
        for part in module.modules():
            if hasattr(part, "momentum"):
                part.momentum = None  # type: ignore[assignment]
        module(torch.from_numpy(sample))  # this sets the batch norms' statistics
        expected = module.eval()(torch.from_numpy(test)).argmax(1).numpy()
        model = api.Model.from_module(module, test.shape[1:])
        yield _agreement(f"{name}, measured", _logits(quantised(model, sample), test), expected)
        integers = quantise(model.floats, sample)
        yield _agreement(f"{name}, in a federation", _logits(integers, test), expected)


def _sentences(path: Path) -> list[str]:
    return [line.partition("\t")[0] for line in path.read_text("utf-8").splitlines()[1:]]


def _published(name: str, head: str) -> tuple[Any, Any]:
    library = import_module("transformers")
    module = getattr(library, head).from_pretrained(name).eval()
    return module, library.AutoTokenizer.from_pretrained(name)


def _shortened(model: IntegerModel, tokens: int) -> IntegerModel:
    """The same integers on fewer tokens. Masked ones weigh nothing, so they can be left out."""
    encoding, parameters, layers = model.architecture.input, dict(model.parameters), list[Layer]()
    for node, layer in model.architecture.nodes.items():
        if isinstance(layer, Learned):
            weights = parameters[node].weights[..., :tokens]
            parameters[node] = replace(parameters[node], weights=weights)
        if isinstance(layer, Learned | Slice):
            layers.append(replace(layer, shape=(*layer.shape[:2], min(layer.shape[2], tokens))))
        else:
            layers.append(layer)
    shorter = Architecture(replace(encoding, shape=(*encoding.shape[:2], tokens)), tuple(layers))
    return replace(model, architecture=shorter, parameters=parameters)


def distilbert(options: argparse.Namespace) -> Results:
    name = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
    module, tokenizer = _published(name, "AutoModelForSequenceClassification")

    def inputs(file: str, count: int | None = None) -> Array:
        sentences = _sentences(options.sst2 / file)[:count]
        found = tokenizer(sentences, padding="max_length", truncation=True, max_length=_SENTENCE)
        return np.stack([found["input_ids"], found["attention_mask"]], axis=1)

    x, calibration = inputs("dev.tsv"), inputs("train.tsv", _CALIBRATION_TEXTS)
    model = quantised(api.Model.from_module(module, x.shape[1:]), calibration)
    lengths, (floats, integers) = x[:, 1].sum(axis=1), np.empty((2, len(x), 2))
    for length in np.unique(lengths).tolist():
        own = x[lengths == length, :, :length]
        floats[lengths == length] = module(torch.from_numpy(own[:, 0])).logits.numpy()
        integers[lengths == length] = _logits(_shortened(model, length), own)
    _require_same(integers[:4], model, x[:4])
    line, is_good = _agreement("classes", integers, floats.argmax(axis=1))
    errors = np.abs(np.diff(integers * model.scales[-1] - floats))
    yield f"{line}; the logits' difference errs by at most {errors.max():.3f}", is_good


def _at_each_place(model: IntegerModel, x: Array) -> Array:
    """A causal model's logits [batch, tokens, classes] after each token, from one pass.

    Where the model takes its last token, all tokens become inputs of the batch.
    """
    architecture = model.architecture
    found = {0: np.moveaxis(x.reshape(-1, *architecture.shapes[0]), 0, -1)}
    for node, layer in architecture.nodes.items():
        sources = [found[source] for source in layer.sources]
        if isinstance(layer, Slice):
            found[node] = sources[0].reshape(*layer.shape, -1)
        else:
            found[node] = run_layer(model, node, layer, sources, with_hints=False).output
    return found[architecture.last].reshape(-1, *x.T.shape).T - float(architecture.zero_points[-1])


def gpt2(options: argparse.Namespace) -> Results:
    """Each token of the text but its first two is predicted once, from the 2 to 16 before it."""
    module, tokenizer = _published("openai-community/gpt2", "AutoModelForCausalLM")

    def windows(file: str) -> Array:
        ids = tokenizer(" . ".join(_sentences(options.sst2 / file)), verbose=False)["input_ids"]
        return np.lib.stride_tricks.sliding_window_view(ids, _CONTEXT + 1)[:: _CONTEXT - 1].copy()

    text, calibration = windows("dev.tsv"), windows("train.tsv")[:_CALIBRATION_TEXTS, :-1]
    model = quantised(api.Model.from_module(module, (_CONTEXT,)), calibration)
    losses, same = list[list[Array]](), list[Array]()
    for part in np.array_split(text, len(text) // _TEXTS_AT_ONCE):
        x, following = part[:, :-1], torch.from_numpy(part[:, 2:, None])
        integers = _at_each_place(model, x)
        if not losses:
            _require_same(integers[:2, -1], model, x[:2])
        real = torch.from_numpy(np.ascontiguousarray(integers * model.scales[-1], np.float32))
        both = module(torch.from_numpy(x)).logits[:, 1:], real[:, 1:]
        losses.append([-at.log_softmax(2).gather(2, following)[..., 0].numpy() for at in both])
        same.append((both[0].argmax(2) == both[1].argmax(2)).numpy())
    for name, places in ("all tokens", slice(None)), (f"after {_CONTEXT} tokens", slice(-1, None)):
        agrees = np.concatenate(same)[:, places]
        theirs, ours = np.exp(np.concatenate(losses, axis=1)[..., places].mean(axis=(1, 2)))
        line = (
            f"{name} ({agrees.size}): perplexity {ours:.2f} against {theirs:.2f} in floats, "
            f"{ours / theirs - 1:+.2%}; the likeliest token agrees on {agrees.mean():.1%}"
        )
        yield line, abs(ours / theirs - 1) <= _MOST_PERPLEXITY_CHANGE


CHECKS: dict[str, Callable[[argparse.Namespace], Results]] = {
    check.__name__: check for check in (perceptron, blocks, distilbert, gpt2)
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="+", choices=CHECKS, metavar="NAME")
    parser.add_argument("--sst2", type=Path, help="the folder with train.tsv and dev.tsv")
    parser.add_argument("--fashion", type=Path, default="/usr/share/datasets/fashion-mnist")
    options, failures = parser.parse_args(), 0
    if not options.sst2 and {"distilbert", "gpt2"} & set(options.names):
        parser.error("the models of text need --sst2")
    warnings.simplefilter("ignore")
    with torch.no_grad():
        for name in options.names:
            for line, is_good in CHECKS[name](options):
                print(f"{name}, {line}{'' if is_good else ' FAILS'}", flush=True)
                failures += not is_good
    return failures


if __name__ == "__main__":
    sys.exit(main())
