"""Each task's loss, whichever way a model ends: logits, one logit, or probabilities."""

import math
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

from covey.client.data.examples import Examples
from covey.prover.errors import CoveyError
from covey.prover.tallies.task import TaskKind

Loss = Callable[[Tensor, Tensor], Tensor]

_RESHAPING = ("View", "Squeeze", "Unsqueeze", "Reshape", "UnsafeView")
_WILD_ERROR = 3.0  # in the target's deviations; a larger error counts by its size, not its square


class TrainingError(CoveyError):
    """A model that cannot be trained on this data."""


class Diverged(TrainingError):
    """Training that ended in weights which are not finite."""


def label_tensor(examples: Examples) -> Tensor:
    """The labels as a loss takes them: class numbers, or else float32."""
    labels = torch.from_numpy(examples.y)
    return labels if examples.kind is TaskKind.CLASS else labels.float()


def logits_for(module: nn.Module, sample: Tensor, kind: TaskKind) -> Callable[[Tensor], Tensor]:
    """What turns this model's outputs into one logit per class or label, a number or a risk."""
    last = _last_operation(module, sample)
    if ("Softmax" in last and kind is not TaskKind.CLASS) or (
        last.startswith("Sigmoid") and kind is TaskKind.NUMBER
    ):
        raise TrainingError(f"for the task {kind}, remove the model's last softmax or sigmoid")

    def logits(outputs: Tensor) -> Tensor:
        if outputs.ndim != 2:
            outputs = outputs.reshape(len(outputs), -1)
        if last.startswith("Softmax"):
            outputs = outputs.clamp_min(1e-30).log()
        elif last.startswith("Sigmoid"):
            outputs = outputs.logit(1e-7)
        is_one_of_two = kind is TaskKind.CLASS and outputs.shape[1] == 1
        return functional.pad(outputs, (1, 0)) if is_one_of_two else outputs

    return logits


def loss_of(kind: TaskKind, *, alone: bool = False) -> Loss:
    """The loss of each example, from logits and labels. `alone`, it depends on no other example."""
    return {
        TaskKind.CLASS: lambda logits, y: functional.cross_entropy(logits, y, reduction="none"),
        TaskKind.LABELS: _binary_cross_entropy,
        TaskKind.NUMBER: _squared_error,
        TaskKind.SURVIVAL: _constant_hazard if alone else _cox,
    }[kind]


def brier_score(kind: TaskKind, logits: Tensor, y: Tensor) -> Tensor:
    """Each example's squared error in the probabilities of its class or its labels."""
    if kind is TaskKind.LABELS:
        return (logits.sigmoid() - y).square().mean(dim=1)
    return (logits.softmax(dim=1) - functional.one_hot(y, logits.shape[1])).square().sum(dim=1)


def check_outputs(kind: TaskKind, outputs: int, labels: Tensor) -> None:
    if kind is TaskKind.CLASS:
        if (classes := int(labels.max()) + 1) > outputs:
            raise TrainingError(f"the model tells {outputs} classes apart; the data has {classes}")
    elif outputs != (needed := labels.shape[1] if kind is TaskKind.LABELS else 1):
        raise TrainingError(f"the model has {outputs} outputs; the task {kind} needs {needed}")


def local_prior(kind: TaskKind, outputs: int, labels: Tensor) -> Tensor:
    """The logits of this member's own mix of classes or labels.

    Added in training (logit adjustment), they spare the weights learning that mix, or unlearning a
    class that the member happens to lack.
    """
    if kind is TaskKind.CLASS:
        counts = torch.bincount(labels, minlength=outputs) + 1
        return (counts / counts.max()).log()
    if kind is TaskKind.LABELS:
        return ((labels.sum(dim=0) + 1) / (len(labels) + 2)).logit()
    return torch.zeros(outputs)


def _binary_cross_entropy(logits: Tensor, y: Tensor) -> Tensor:
    """The labels' summed loss over the root of their number, which keeps the gradient's length."""
    losses = functional.binary_cross_entropy_with_logits(logits, y.to(logits), reduction="none")
    return losses.sum(dim=1) / math.sqrt(y.shape[1])


def _squared_error(outputs: Tensor, y: Tensor) -> Tensor:
    return functional.huber_loss(outputs[:, 0], y.to(outputs), reduction="none", delta=_WILD_ERROR)


def _cox(outputs: Tensor, y: Tensor) -> Tensor:
    """Each example's part of Cox's partial likelihood, with Breslow's rule for tied times.

    The parts are those of the full likelihood under the baseline hazard that fits these risks best.
    So a censored example has one too. Their mean is the partial likelihood per event, and has its
    gradient: data with few events trains as fast as any.
    """
    risks, (times, events) = outputs[:, 0], y.T.contiguous()
    with torch.no_grad():
        ordered, order = times.sort()
        at_risk = risks[order].flip(0).logcumsumexp(0).flip(0)[torch.searchsorted(ordered, times)]
        hazards = (events.log() - at_risk)[order].logcumsumexp(0)
        endured = hazards[torch.searchsorted(ordered, times, right=True) - 1]
    parts = torch.exp(endured + risks) - events * (risks - at_risk + 1)
    return torch.mul(parts, len(events) / events.sum().clamp_min(1))


def _constant_hazard(outputs: Tensor, y: Tensor) -> Tensor:
    """Cox's model with a baseline hazard of one at all times, which needs no other example."""
    return y[:, 0] * outputs[:, 0].exp() - y[:, 1] * outputs[:, 0]


def _last_operation(module: nn.Module, sample: Tensor) -> str:
    """The name of the model's last operation, whether it is a layer or a functional call."""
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
