"""Shifting a model's logits so that its probabilities fit how common each outcome is at a site."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import log_softmax
from torch import nn

from covey.client.data.examples import Examples
from covey.client.training.evaluate import float_outputs
from covey.prover.tallies.task import TaskKind

# A weak prior keeps a shift finite where a class is absent, or the classes never overlap.
_PRIOR_VARIANCE = 25.0


@dataclass(frozen=True)
class Calibration:
    """What is added to the logit of each class or label, and on how many examples it was fitted."""

    shifts: tuple[float, ...]
    examples: int


def calibrate(module: nn.Module, examples: Examples) -> Calibration:
    """Fit the shifts to a site's examples, which have classes or labels."""
    logits = float_outputs(module, examples.inputs, examples.kind)
    if examples.kind is TaskKind.CLASS:
        return Calibration(tuple(_likeliest_shifts(logits, examples.y).tolist()), len(examples))
    pairs = (
        _likeliest_shifts(np.column_stack([np.zeros_like(yes), yes]), labels)
        for yes, labels in zip(logits.T, examples.y.T, strict=True)
    )
    return Calibration(tuple(float(yes - no) for no, yes in pairs), len(examples))


def _likeliest_shifts(
    logits: NDArray[np.float64], classes: NDArray[np.int64]
) -> NDArray[np.float64]:
    """The shifts under which each class's probabilities add up to its number of examples."""
    rows, counts = np.arange(len(classes)), np.bincount(classes, minlength=logits.shape[1])

    def loss_and_gradient(shifts: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        logs, pull = log_softmax(logits + shifts, axis=1), shifts / _PRIOR_VARIANCE
        return pull @ shifts / 2 - logs[rows, classes].sum(), pull + np.exp(logs).sum(0) - counts

    start = np.zeros(len(counts))
    return np.asarray(minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B").x)
