"""Ways in which a model's own layers would carry examples past DP-SGD's clipping and noise."""

from collections.abc import Sequence

import torch
from torch import nn
from torch.nn.modules.batchnorm import _BatchNorm

from covey.client.training.loss import logits_for, loss_of
from covey.client.training.train import seeded
from covey.prover.tallies.task import TaskKind

_ROWS = 8


def find_leak(module: nn.Module, shape: Sequence[int]) -> str | None:
    """How a model in training mode leaks, if it does on made-up inputs. It spoils the model."""
    for name, layer in module.named_modules():
        if isinstance(layer, _BatchNorm) and layer.training:
            return f"{name} is a {type(layer).__name__}, which mixes the examples of a batch"
    buffers = {name: buffer.clone() for name, buffer in module.named_buffers()}
    with seeded(0):
        with torch.no_grad():
            for parameter in module.parameters():  # a layer of zeros would hide all before it
                parameter.add_(0.1 * torch.randn_like(parameter))
        x = torch.rand(_ROWS, *shape, requires_grad=True)
        labels = torch.zeros(_ROWS, dtype=torch.int64)
        logits = logits_for(module, x.detach(), TaskKind.CLASS)(module(x.clone()))
        losses = loss_of(TaskKind.CLASS)(logits, labels)
    for name, buffer in module.named_buffers():
        if name not in buffers or not torch.equal(buffer, buffers[name]):
            return f"training writes to {name}, which no noise protects"
    (reach,) = torch.autograd.grad(losses[::2].sum(), x, materialize_grads=True)
    if reach[1::2].nan_to_num().any():
        return "in training, one example's answer depends on the others in its batch"
    return None
