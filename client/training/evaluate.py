"""What a float model answers, and how wrong it is."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from covey.client.data.examples import Examples
from covey.client.training.loss import logits_for
from covey.client.training.train import on_best_device

# A convolution's activations are large, and it runs fastest while they fit the cache.
_IMAGES_AT_ONCE, _ROWS_AT_ONCE = 32, 512


def predict(module: nn.Module, x: NDArray[np.float32]) -> NDArray[np.int64]:
    return _logits(module, x).argmax(dim=1).numpy()


def accuracy(module: nn.Module, examples: Examples) -> float:
    return float(np.mean(predict(module, examples.x) == examples.y))


def example_losses(module: nn.Module, examples: Examples) -> NDArray[np.float64]:
    logits = _logits(module, examples.x).double()
    return functional.cross_entropy(logits, torch.from_numpy(examples.y), reduction="none").numpy()


def _logits(module: nn.Module, x: NDArray[np.float32]) -> Tensor:
    inputs = torch.from_numpy(x)
    logits = logits_for(module.eval(), inputs)
    convolves = any(isinstance(layer, nn.Conv2d) for layer in module.modules())
    chunks = torch.split(inputs, _IMAGES_AT_ONCE if convolves else _ROWS_AT_ONCE)
    with on_best_device(module) as device, torch.no_grad():
        return logits(torch.cat([module(chunk.to(device)).cpu() for chunk in chunks]))
