"""Cross-entropy, whichever way a model ends: logits, one logit, or probabilities."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

from covey.prover.errors import CoveyError

Loss = Callable[[Tensor, Tensor], Tensor]

_RESHAPING = ("View", "Squeeze", "Unsqueeze", "Reshape", "UnsafeView")


class TrainingError(CoveyError):
    """A model that cannot be trained on this data."""


class Diverged(TrainingError):
    """Training that ended in weights which are not finite."""


def logits_for(module: nn.Module, sample: Tensor) -> Callable[[Tensor], Tensor]:
    """What turns this model's outputs into one logit per class."""
    last = _last_operation(module, sample)

    def logits(outputs: Tensor) -> Tensor:
        if outputs.ndim != 2:
            outputs = outputs.reshape(len(outputs), -1)
        if last.startswith("Softmax"):
            outputs = outputs.clamp_min(1e-30).log()
        elif last.startswith("Sigmoid"):
            outputs = outputs.logit(1e-7)
        return functional.pad(outputs, (1, 0)) if outputs.shape[1] == 1 else outputs

    return logits


def loss_for(module: nn.Module, sample: Tensor) -> Loss:
    """The loss of each example, from this model's outputs and the class numbers."""
    logits = logits_for(module, sample)
    return lambda outputs, y: functional.cross_entropy(logits(outputs), y, reduction="none")


def _last_operation(module: nn.Module, sample: Tensor) -> str:
    """Autograd's record names it, whether the model used a layer or a functional call."""
    was_training = module.training
    module.eval()
    try:
        with torch.enable_grad():
            node = module(sample[:2].clone().requires_grad_().clone()).grad_fn
    except RuntimeError as error:
        raise TrainingError(
            f"the model does not take inputs of shape {tuple(sample.shape[1:])}: {error}"
        ) from error
    finally:
        module.train(was_training)
    while node is not None and node.name().startswith(_RESHAPING):
        node = node.next_functions[0][0]
    return "" if node is None else str(node.name())
