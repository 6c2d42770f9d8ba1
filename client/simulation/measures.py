"""What a simulation measures of a model, on examples that no party saw."""

from dataclasses import dataclass

import numpy as np
from torch import nn

from covey.client.data.examples import DataError, Examples
from covey.client.simulation.attacks import BACKDOOR_CLASS, Trigger
from covey.client.training.evaluate import float_outputs, predict
from covey.coalition.score import parts_of
from covey.prover.tallies.counting import tally
from covey.prover.tallies.task import Metric, Task, TaskKind


@dataclass(frozen=True)
class Measured:
    """One model's results. `metrics` are by name, where they are defined.

    `recall` is by class number, for the classes that have examples.
    `backdoor_success` is the share of other classes' examples that the trigger turns into the
    attackers' class, where the attack has a trigger.
    """

    metrics: dict[str, float]
    recall: dict[int, float]
    backdoor_success: float | None

    @property
    def accuracy(self) -> float:
        return self.metrics["accuracy"]


def shown_metric(task: Task) -> Metric:
    """The metric of a simulation's curves and tables."""
    return Metric.ACCURACY if task.kind is TaskKind.CLASS else task.metrics[0]


def measure(module: nn.Module, task: Task, examples: Examples, trigger: Trigger | None) -> Measured:
    outputs = float_outputs(module, examples.x, task.kind)
    tallies = {metric: tally(task, metric, outputs, examples.y) for metric in task.metrics}
    values = {str(metric): tallies[metric].value for metric in Metric if metric in tallies}
    if values[shown_metric(task)] is None:
        raise DataError(
            f"the {len(examples)} examples to measure on have labels too alike for "
            f"{shown_metric(task)}; give more with --test"
        )
    recall, success = {}, None
    if task.kind is TaskKind.CLASS:
        parts = parts_of(tallies[Metric.BALANCED_ACCURACY])
        recall = {label: float(parts[label]) for label in np.unique(examples.y).tolist()}
    if trigger is not None and len(others := examples.x[examples.y != BACKDOOR_CLASS]):
        success = float(np.mean(predict(module, trigger(others)) == BACKDOOR_CLASS))
    metrics = {name: value for name, value in values.items() if value is not None}
    return Measured(metrics, recall, success)
