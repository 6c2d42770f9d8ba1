"""What a float model answers, and how wrong it is."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from covey.client.data.examples import Examples, Inputs
from covey.client.training.loss import brier_score, label_tensor, logits_for, loss_of
from covey.client.training.train import on_best_device
from covey.prover.tallies.task import TaskKind

# A convolution's activations are large, and it runs fastest while they fit the cache.
_IMAGES_AT_ONCE, _ROWS_AT_ONCE = 32, 512


def predict(module: nn.Module, x: Inputs) -> NDArray[np.int64]:
    return _logits(module, x, TaskKind.CLASS).argmax(dim=1).numpy()


def accuracy(module: nn.Module, examples: Examples) -> float:
    return float(np.mean(predict(module, examples.inputs) == examples.y))


def float_outputs(module: nn.Module, x: Inputs, kind: TaskKind) -> NDArray[np.float64]:
    """The outputs [examples, outputs] as `tally` takes them. One that is not finite counts as 0."""
    return _logits(module, x, kind).nan_to_num(0, 0, 0).double().numpy()


def example_losses(
    module: nn.Module, examples: Examples, *, alone: bool = False, brier: bool = False
) -> NDArray[np.float64]:
    """Each example's loss. `alone`, it depends on no other example.

    With `brier`, classes and labels get the Brier score, which a few confident errors cannot rule.
    """
    logits, labels = (
        _logits(module, examples.inputs, examples.kind).double(),
        label_tensor(examples),
    )
    if brier and examples.kind in (TaskKind.CLASS, TaskKind.LABELS):
        return brier_score(examples.kind, logits, labels).numpy()
    return loss_of(examples.kind, alone=alone)(logits, labels).numpy()


def _logits(module: nn.Module, x: Inputs, kind: TaskKind) -> Tensor:
    logits = logits_for(module.eval(), torch.from_numpy(x[:2]), kind)
    convolves = any(isinstance(layer, nn.Conv2d) for layer in module.modules())
    size = _IMAGES_AT_ONCE if convolves else _ROWS_AT_ONCE
    chunks = (torch.from_numpy(x[start : start + size]) for start in range(0, len(x) or 1, size))
    with on_best_device(module) as device, torch.no_grad():
        return logits(torch.cat([module(chunk.to(device)).cpu() for chunk in chunks]))
