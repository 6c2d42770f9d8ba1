"""Training that a party survives: a pass that diverges or collapses is undone."""

import copy
import logging
from contextlib import suppress
from typing import TYPE_CHECKING

import numpy as np
from torch import nn

from covey.client.data.examples import Examples
from covey.client.training.loss import Diverged
from covey.client.training.settings import TrainingSettings
from covey.client.training.train import TrainingStep, train, training_loss
from covey.prover.tallies.task import TaskKind

if TYPE_CHECKING:
    from covey.client.training.privacy import PrivateTraining

_RATE_DIVISORS = (1, 3, 10, 100)
# Near a minimum the loss rises a little by chance. A collapse raises it by tenths.
_TOLERATED_RISE = 0.1
_DIVERGED_LOSS = 1e6

logger = logging.getLogger(__name__)


def train_or_undo(
    module: nn.Module,
    examples: Examples,
    settings: TrainingSettings,
    step: TrainingStep | None = None,
    privacy: "PrivateTraining | None" = None,
) -> None:
    """Train in place for one round. If that goes wrong, leave the module as it was, and log it."""
    start = copy.deepcopy(module.state_dict())
    for divisor in _RATE_DIVISORS[: 1 if privacy else None]:  # a second try would spend budget
        slowed = settings.model_copy(update={"learning_rate": settings.learning_rate / divisor})
        with suppress(Diverged):
            if (
                _trains_privately(module, examples, slowed, privacy)
                if privacy
                else _trains(module, examples, slowed, step)
            ):
                return
        module.load_state_dict(start)
        logger.info("Training diverged at a rate of %.3g, and was undone.", slowed.learning_rate)
    logger.warning("No training this round, as it diverged. Lower training.learning_rate.")


def _trains(
    module: nn.Module, examples: Examples, settings: TrainingSettings, step: TrainingStep | None
) -> bool:
    """Train, and say whether the loss stayed down. A custom step may minimise another loss."""
    if examples.kind is TaskKind.SURVIVAL and len(examples.inputs.shape) == 2:
        settings = settings.for_survival(len(examples), int(examples.y[:, 1].sum()))
    limit = _DIVERGED_LOSS if step else training_loss(module, examples, settings) + _TOLERATED_RISE
    train(module, examples, settings, step)
    return training_loss(module, examples, settings) < limit


def _trains_privately(
    module: nn.Module, examples: Examples, settings: TrainingSettings, privacy: "PrivateTraining"
) -> bool:
    """Train, and judge the result on a made-up input: the examples' loss is outside the budget."""
    privacy.train(module, examples, settings)
    x, y = np.ones((2, *examples.inputs.shape[1:]), np.float32), np.ones_like(examples.y[[0, 0]])
    y[0] = 0
    made_up = Examples(x, y, examples.kind)
    return training_loss(module, made_up, settings) < _DIVERGED_LOSS
