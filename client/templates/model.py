"""The federation's model. Every member runs its own copy of this file."""

import math

from torch import Tensor, nn
from torch.nn import functional
from torch.optim import Optimizer


def build_model(shape: tuple[int, ...], classes: int) -> nn.Module:
    """`shape` is that of one input: (features,) or (channels, height, width)."""
    return nn.Sequential(
        nn.Flatten(),
        nn.Linear(math.prod(shape), 64),
        nn.ReLU(),
        nn.Linear(64, 32),
        nn.ReLU(),
        nn.Linear(32, classes),
    )


def training_step(model: nn.Module, optimiser: Optimizer, x: Tensor, y: Tensor) -> None:
    """One update on one mini-batch. Without this function, Covey does the same."""
    optimiser.zero_grad()
    functional.cross_entropy(model(x), y).backward()  # type: ignore[no-untyped-call]
    optimiser.step()
