"""Published models as workloads: each gives a model, inputs to calibrate on, and a batch."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from safetensors.torch import load_file
from sklearn.datasets import load_sample_images

from covey.client import api
from scripts.benchmarks.resnet import ResNet18

_SIDE = 224
_MEANS, _SPREADS = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])


class Published(NamedTuple):
    model: api.Model
    calibration: NDArray[np.float32]
    batch: NDArray[np.float32]


def crops(count: int) -> NDArray[np.float32]:
    """Parts of scikit-learn's two photographs in turn, scaled as for ImageNet."""
    photographs, rng, found = load_sample_images().images, np.random.default_rng(0), []
    for number in range(count):
        photograph = photographs[number % 2]
        top, left = rng.integers(np.array(photograph.shape[:2]) - _SIDE)
        found.append((photograph[top : top + _SIDE, left : left + _SIDE] / 255 - _MEANS) / _SPREADS)
    return np.moveaxis(np.array(found, np.float32), -1, 1)


def resnet() -> Published:
    module, images = ResNet18(1000), crops(32)
    module.load_state_dict(load_file(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors")))
    return Published(api.Model.from_module(module.eval(), images.shape[1:]), images, images)


PUBLISHED: dict[str, Callable[[], Published]] = {"resnet": resnet}
