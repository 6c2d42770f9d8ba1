"""What a simulation measures of a model, on examples that no party saw."""

from dataclasses import dataclass
from statistics import fmean

import numpy as np
from torch import nn

from covey.client.data.examples import Examples
from covey.client.simulation.attacks import BACKDOOR_CLASS, Trigger
from covey.client.training.evaluate import predict
from covey.coalition.recall import recall_per_class


@dataclass(frozen=True)
class Measured:
    """`metrics` are by name. `recall` is by class number, for the classes that have examples.

    `backdoor_success` is the share of other classes' examples that the trigger turns into the
    attackers' class, where the attack has a trigger.
    """

    metrics: dict[str, float]
    recall: dict[int, float]
    backdoor_success: float | None

    @property
    def accuracy(self) -> float:
        return self.metrics["accuracy"]


def measure(module: nn.Module, examples: Examples, trigger: Trigger | None) -> Measured:
    answers = predict(module, examples.x)
    recall = recall_per_class(answers, examples.y, int(examples.y.max()) + 1)
    others, success = examples.x[examples.y != BACKDOOR_CLASS], None
    if trigger is not None and len(others):
        success = float(np.mean(predict(module, trigger(others)) == BACKDOOR_CLASS))
    by_class = {label: float(recall[label]) for label in np.unique(examples.y).tolist()}
    metrics = {
        "accuracy": float(np.mean(answers == examples.y)),
        "balanced_accuracy": fmean(by_class.values()),
    }
    return Measured(metrics, by_class, success)
