"""The federation's model. Every member runs its own copy of this file.

For a loss or an update of your own, add a function that makes one step on one mini-batch:

    def training_step(model, optimiser, x, y):
        optimiser.zero_grad()
        nn.functional.cross_entropy(model(x), y).backward()
        optimiser.step()
"""

import math

from torch import nn


def build_model(shape: tuple[int, ...], outputs: int, encoded: bool = False) -> nn.Module:
    """`shape` is that of one input: (features,) or (channels, height, width).

    There is one output for each class or label, and one for a number or a risk.
    """
    if encoded:  # On a pretrained encoder's features, one layer does better than several.
        return nn.Sequential(nn.Dropout(0.3), nn.Linear(shape[0], outputs))
    return nn.Sequential(
        nn.Flatten(),
        nn.Linear(math.prod(shape), 64),
        nn.ReLU(),
        nn.Linear(64, 32),
        nn.ReLU(),
        nn.Linear(32, outputs),
    )
