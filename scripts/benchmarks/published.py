"""Large models as workloads: each gives a model, inputs to calibrate on, and a batch."""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from sklearn.datasets import load_digits, load_iris, load_sample_images
from sklearn.linear_model import LogisticRegression
from transformers import (
    AutoModelForCausalLM,
    AutoModelForImageClassification,
    AutoModelForSequenceClassification,
    AutoTokenizer,
)

from covey.client import api
from scripts.benchmarks.resnet import ResNet18

_SIDE, _RUNS = 224, 13
_DESCRIBED = load_digits, load_iris
_MEANS, _SPREADS = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])


class Published(NamedTuple):
    model: api.Model
    calibration: NDArray[Any]
    batch: NDArray[Any]


def crops(count: int) -> NDArray[np.float32]:
    """Parts of scikit-learn's two photographs in turn, scaled as for ImageNet."""
    photographs, rng, found = load_sample_images().images, np.random.default_rng(0), []
    for number in range(count):
        photograph = photographs[number % 2]
        top, left = rng.integers(np.array(photograph.shape[:2]) - _SIDE)
        found.append((photograph[top : top + _SIDE, left : left + _SIDE] / 255 - _MEANS) / _SPREADS)
    return np.moveaxis(np.array(found, np.float32), -1, 1)


def resnet(count: int) -> Published:
    """The network that defines R: ten classes and random weights, which suit plain layers."""
    torch.manual_seed(0)
    images = np.random.default_rng(0).random((count, 3, _SIDE, _SIDE), np.float32)
    return Published(api.Model.from_module(ResNet18(10).eval(), images.shape[1:]), images, images)


def timm_resnet() -> Published:
    """Its neurons differ so much in size that it gets 16 bits, and twice the cells."""
    module = import_module("timm").create_model("resnet18.a1_in1k", pretrained=True).eval()
    images = crops(32)
    return Published(api.Model.from_module(module, images.shape[1:]), images, images)


def dinov2() -> Published:
    """With a head that is trained to tell the two photographs apart."""
    name, images = "facebook/dinov2-small", crops(9)
    module, features = AutoModelForImageClassification.from_pretrained(name, num_labels=2), []
    hook = module.classifier.register_forward_pre_hook(lambda _, given: features.extend(given))
    with torch.no_grad():
        module.eval()(torch.from_numpy(images[:-1]))
        head = LogisticRegression().fit(features[0], np.arange(len(images) - 1) % 2)
        for parameter, fitted in zip(
            module.classifier.parameters(), (head.coef_, head.intercept_), strict=True
        ):
            parameter.copy_(torch.from_numpy(np.concatenate([-fitted, fitted]) / 2))
    hook.remove()
    return Published(api.Model.from_module(module, images.shape[1:]), images[:-1], images[-1:])


def distilbert() -> Published:
    name = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
    ids = _tokens(name, 64)
    inputs = np.stack([ids, np.ones_like(ids)], axis=1)
    module = AutoModelForSequenceClassification.from_pretrained(name).eval()
    return Published(api.Model.from_module(module, inputs.shape[1:]), inputs[1:], inputs[:1])


def gpt2() -> Published:
    name = "openai-community/gpt2"
    ids, module = _tokens(name, 16), AutoModelForCausalLM.from_pretrained(name).eval()
    return Published(api.Model.from_module(module, ids.shape[1:]), ids[1:], ids[:1])


def _tokens(name: str, length: int) -> NDArray[Any]:
    """Runs of so many tokens, from the prose that describes two of scikit-learn's data sets."""
    text = " ".join(" ".join(load().DESCR for load in _DESCRIBED).split())
    ids = AutoTokenizer.from_pretrained(name)(text)["input_ids"]
    return np.array(ids[: _RUNS * length]).reshape(_RUNS, length)


PUBLISHED: dict[str, Callable[[], Published]] = {
    "resnet-1": partial(resnet, 1),
    "resnet": partial(resnet, 32),
    "timm-resnet": timm_resnet,
    "dinov2": dinov2,
    "distilbert": distilbert,
    "gpt2": gpt2,
}
