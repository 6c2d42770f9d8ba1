"""Each example's own gradient, for DP-SGD to clip.

The model runs on one example at a time. Opacus's hooks instead read each layer's rows, so they
fail on in-place operations and unused layers, miss a weight that is used outside its layer, and
take each row for an example where a model folds patches or channels into the batch.
"""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.func import functional_call, grad, vmap

from covey.client.training.loss import logits_for, loss_of
from covey.prover.tallies.task import TaskKind

Gradients = dict[str, Tensor]


def gradients_for(
    module: nn.Module, sample: Tensor, labels: Tensor, kind: TaskKind
) -> Callable[[Tensor, Tensor], Gradients]:
    """What gives, for inputs and labels, each trainable parameter's gradients, one per example.

    The model is tried on `sample` and `labels`, which must hold no private example.
    """
    logits, losses = logits_for(module, sample, kind), loss_of(kind, alone=True)

    def loss(weights: Gradients, x: Tensor, y: Tensor) -> Tensor:
        # Copies, so that no example leaves a trace for the next to read.
        buffers = {name: buffer.clone() for name, buffer in module.named_buffers()}
        outputs = functional_call(module, (weights, buffers), x[None].clone())
        return losses(logits(outputs.reshape(1, -1)), y[None]).sum()

    def at_once(x: Tensor, y: Tensor) -> Gradients:
        gradients: Gradients = vmap(grad(loss), (None, 0, 0), randomness="different")(
            {name: weight.detach() for name, weight in trainable(module).items()}, x, y
        )
        return gradients

    def one_by_one(x: Tensor, y: Tensor) -> Gradients:
        weights = trainable(module)
        each = [
            torch.autograd.grad(
                loss(weights, *example), [*weights.values()], materialize_grads=True
            )
            for example in zip(x, y, strict=True)
        ]
        return dict(zip(weights, map(torch.stack, zip(*each, strict=True)), strict=True))

    try:
        at_once(sample, labels)
    except RuntimeError:  # vmap cannot follow a branch on a value, or a recurrent layer.
        return one_by_one
    return at_once


def trainable(module: nn.Module) -> dict[str, Tensor]:
    """The parameters that are not frozen. One that layers share counts once."""
    return {name: weight for name, weight in module.named_parameters() if weight.requires_grad}
