"""Slowing a first layer's learning along the few directions in which features vary most.

An encoder's features are strongly correlated. Plain descent spends its steps on those directions,
where sites differ most, and hardly reaches the fine ones that tell classes apart.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from covey.client.data.pixels import ScaledPixels

_DIRECTIONS, _MOST_ROWS = 32, 4096
_HALVED_AT = 4.0  # the mean square along a direction at which its steps are halved


@contextmanager
def whitened_gradients(module: nn.Module, x: NDArray[np.float32] | ScaledPixels) -> Iterator[None]:
    """Inside the block, the first layer learns as if its inputs were partly whitened."""
    first = next((layer for layer in module.modules() if isinstance(layer, nn.Linear)), None)
    with ExitStack() as stack:
        if first and first.weight.requires_grad and x.shape[1:] == (first.in_features,):
            rows = torch.from_numpy(x[:: -(-len(x) // _MOST_ROWS)]).to(first.weight)
            _, lengths, directions = torch.svd_lowrank(rows, min(_DIRECTIONS, *rows.shape))
            squares = lengths**2 / len(rows)
            held_back = squares / (squares + _HALVED_AT)
            hook = first.weight.register_hook(  # type: ignore[no-untyped-call]
                lambda gradient: gradient - (gradient @ directions * held_back) @ directions.T
            )
            stack.callback(hook.remove)
        yield
