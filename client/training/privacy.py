"""DP-SGD with Opacus's clipping and accounting. A pass is charged on disk before it is made.

A relay's votes are charged to the same account.
The guarantee is per example, added or removed. The number of examples is treated as public.
"""

import copy
import logging
import math
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.special import ndtri
from torch import Tensor, nn

from covey.client.base.state import StateError, StateFolder
from covey.client.data.examples import Examples
from covey.client.training.loss import Diverged, TrainingError, label_tensor
from covey.client.training.privacy_gradients import gradients_for, trainable
from covey.client.training.privacy_leaks import find_leak
from covey.client.training.privacy_settings import ACCOUNT, PrivacySettings
from covey.client.training.settings import TrainingSettings
from covey.client.training.train import check_model, make_optimiser, on_best_device
from covey.client.training.weights import InvalidWeights, assign_weights

try:
    from opacus.accountants import RDPAccountant
    from opacus.accountants.utils import get_noise_multiplier
    from opacus.optimizers import DPOptimizer
except ModuleNotFoundError as error:
    raise TrainingError("[privacy] needs Opacus: pip install 'covey[privacy]'") from error

# Opacus's own orders stop at 63, which cannot show an epsilon under about 0.1.
_ORDERS = [*RDPAccountant.DEFAULT_ALPHAS, 96, 128, 192, 256, 512, 1024]
_MOST_NOISE = 1e6  # the multiplier at which Opacus gives up
# The parts of epsilon for which training and votes are planned, where there are both. Rényi
# accounting adds them up nearly as squares, so together they fit the whole.
_TRAINING_PART, _VOTING_PART = 0.8, 0.35

logger = logging.getLogger(__name__)


class PrivateTraining:
    """Trains within one budget.

    A simulation gives no state folder, and sets `rng` so that its noise follows from its seed.
    """

    rng: np.random.Generator | None = None

    def __init__(
        self, settings: PrivacySettings, planned_epochs: float, state: StateFolder | None = None
    ) -> None:
        self._settings = settings
        self._planned_epochs = settings.epochs or planned_epochs
        self._planned_votes = 0
        self._state = state
        stored = state.read_json(ACCOUNT) if state else None
        try:
            # For each noise multiplier and sampling rate, the steps made.
            self._steps = {(noise, rate): steps for noise, rate, steps in stored or []}
        except (TypeError, ValueError) as error:
            raise StateError(f"the privacy account {ACCOUNT} is damaged: {error}") from error

    @property
    def spent(self) -> float:
        """Epsilon so far, at the configured delta."""
        return _epsilon(self._steps, self._settings.delta)

    def check(self, module: nn.Module, examples: Examples, step: object = None) -> None:
        """Refuse, before anything is spent, what cannot be trained or would not be covered."""
        if step is not None:
            raise TrainingError("[privacy] cannot cover a custom training_step; remove either")
        self._check_budget(len(examples))
        _rehearse(module, examples, TrainingSettings(batch_size=2))

    def _check_budget(self, count: int) -> None:
        if self._settings.delta * count >= 1:
            raise TrainingError(
                f"privacy.delta must be well under one in {count}, the number of examples"
            )
        if _epsilon({(_MOST_NOISE, 1.0): 1}, self._settings.delta) > self._settings.epsilon:
            raise TrainingError(f"no noise reaches privacy.epsilon = {self._settings.epsilon}")

    def train(
        self, module: nn.Module, examples: Examples, training: TrainingSettings, share: float = 1.0
    ) -> bool:
        """Train in place for `share` of `training.epochs`. False, and no change, if over budget."""
        self._check_budget(len(examples))
        _rehearse(module, examples, training)
        noise, rate, steps = self._plan(examples, training, share)
        if not self._charge(noise, rate, steps):
            logger.info("The privacy budget is spent (epsilon %.3g); not training.", self.spent)
            return False

        trained = copy.deepcopy(module).train()
        _descend(trained, examples, training, self._settings.clip, noise, rate, steps, self.rng)
        # Only the parameters went through the noise, so nothing else is taken over.
        parameters = dict(trained.named_parameters(remove_duplicate=False))
        try:
            assign_weights(module, module.state_dict() | parameters)
        except InvalidWeights as error:
            raise Diverged(f"training diverged: {error}") from error
        return True

    def plan(self, epochs: float, votes: int) -> None:
        """Plan what follows for so many epochs and votes. What was spent stays spent."""
        self._planned_epochs, self._planned_votes = self._settings.epochs or epochs, votes

    def noised(self, sums: NDArray[np.float64]) -> tuple[NDArray[np.float64], float] | None:
        """Charge a vote, and give its sums with Gaussian noise and that noise's deviation.

        One example must change each sum by at most 1. None, once the planned votes are spent.
        """
        epsilon, delta = _VOTING_PART * self._settings.epsilon, self._settings.delta
        noise = _noise_for(epsilon, delta, 1.0, self._planned_votes)
        is_planned = self._steps.get((noise, 1.0), 0) < self._planned_votes
        if not (is_planned and self._charge(noise, 1.0, 1)):
            return None
        deviation = noise * math.sqrt(len(sums))
        return sums + deviation * ndtri(_uniform(len(sums), self.rng)), deviation

    def assume_spent(self, trainings: int, examples: Examples, training: TrainingSettings) -> None:
        """Set the account to that of a simulated party which has trained this many times."""
        noise, rate, steps = self._plan(examples, training, 1.0)
        self._steps = {(noise, rate): trainings * steps} if trainings else {}

    def _plan(
        self, examples: Examples, training: TrainingSettings, share: float
    ) -> tuple[float, float, int]:
        """The noise multiplier, the sampling rate and the number of steps of one training."""
        rate = min(1.0, training.batch_size / len(examples))
        epochs = training.epochs * share
        steps = math.ceil(epochs / rate)
        planned = steps * max(1, round(self._planned_epochs / epochs))
        epsilon = self._settings.epsilon * (_TRAINING_PART if self._planned_votes else 1)
        return _noise_for(epsilon, self._settings.delta, rate, planned), rate, steps

    def _charge(self, noise: float, rate: float, steps: int) -> bool:
        after = self._steps | {(noise, rate): self._steps.get((noise, rate), 0) + steps}
        if _epsilon(after, self._settings.delta) > self._settings.epsilon:
            return False
        if self._state:
            self._state.write_json(ACCOUNT, [[*kind, count] for kind, count in after.items()])
        self._steps = after
        return True


class _SystemNoiseOptimizer(DPOptimizer):  # type: ignore[misc]
    """DP-SGD with the operating system's noise. Opacus's secure mode needs a retired package."""

    rng: np.random.Generator | None = None

    def clip_and_accumulate(self) -> None:
        """Count a gradient that is not finite as zero: a failed run would show its example."""
        for parameter in self.params:
            if not parameter.grad_sample.sum().isfinite():
                parameter.grad_sample = parameter.grad_sample.nan_to_num(0, 0, 0)
        super().clip_and_accumulate()

    def add_noise(self) -> None:
        for parameter in self.params:
            total = parameter.summed_grad
            uniform = _uniform(total.numel(), self.rng)
            noise = ndtri(uniform) * self.noise_multiplier * self.max_grad_norm
            # Added in double precision and then rounded, so the low bits do not show the sum.
            noisy = total.cpu().double() + torch.from_numpy(noise).view(total.shape)
            parameter.grad = noisy.to(total).view_as(parameter)


def _rehearse(module: nn.Module, examples: Examples, training: TrainingSettings) -> None:
    """Take one step with a copy on made-up inputs, so that what would fail is never charged."""
    if not trainable(module):
        raise TrainingError("the model has nothing to train: all its weights are frozen")
    shape, count = examples.inputs.shape[1:], min(training.batch_size, len(examples))
    labels = examples.y.max(axis=0, keepdims=True).repeat(count, axis=0)
    made_up = Examples(np.zeros((count, *shape), np.float32), labels, examples.kind)
    try:
        if leak := find_leak(copy.deepcopy(module).train(), shape):
            raise TrainingError(f"[privacy] cannot cover this model: {leak}")
        check_model(copy.deepcopy(module), made_up)
        _descend(copy.deepcopy(module).train(), made_up, training, 1.0, 1.0, 1.0, steps=1)
    except (RuntimeError, ValueError, IndexError, TypeError) as error:
        raise TrainingError(f"[privacy] cannot train this model: {error}") from error


def _descend(
    module: nn.Module,
    examples: Examples,
    training: TrainingSettings,
    clip: float,
    noise: float,
    rate: float,
    steps: int,
    rng: np.random.Generator | None = None,
) -> None:
    x, y = examples.inputs, label_tensor(examples)
    with on_best_device(module) as device, _quietly():
        first = torch.from_numpy(x[:2]), y[:2]
        sample, labels = (torch.zeros_like(part, device=device) for part in first)
        gradients_of = gradients_for(module, sample, labels, examples.kind)
        optimiser = _SystemNoiseOptimizer(
            make_optimiser(module, training),
            noise_multiplier=noise,
            max_grad_norm=clip,
            expected_batch_size=rate * len(examples),
        )
        optimiser.rng = rng
        for _ in range(steps):
            rows, drawn = _poisson_batch(len(examples), rate, rng)
            optimiser.zero_grad()
            inputs = torch.from_numpy(x[np.asarray(rows)])
            gradients = gradients_of(inputs.to(device), y[rows].to(device))
            for name, parameter in trainable(module).items():
                # Opacus marks each tensor as used, and two biases in one sum share theirs.
                own = gradients[name].detach()
                vars(parameter)["grad_sample"] = own if drawn else 0 * own
            optimiser.step()


def _poisson_batch(
    count: int, rate: float, rng: np.random.Generator | None = None
) -> tuple[Tensor, bool]:
    """Draw rows, and say whether any were. An empty batch gets a stand-in row for its noise."""
    rows = torch.from_numpy(np.flatnonzero(_uniform(count, rng) < rate))
    return (rows, True) if len(rows) else (torch.zeros(1, dtype=torch.int64), False)


def _uniform(count: int, rng: np.random.Generator | None = None) -> NDArray[np.float64]:
    """Uniform numbers strictly between 0 and 1, from the operating system unless simulated."""
    words = np.frombuffer((rng.bytes if rng else os.urandom)(8 * count), np.uint64)
    return np.asarray(((words >> np.uint64(12)) + 0.5) * 2.0**-52)


def _epsilon(steps: dict[tuple[float, float], int], delta: float) -> float:
    accountant = RDPAccountant()
    accountant.history = [(*kind, count) for kind, count in steps.items()]
    with _quietly():
        return float(accountant.get_epsilon(delta, alphas=_ORDERS))


@cache
def _noise_for(epsilon: float, delta: float, rate: float, steps: int) -> float:
    try:
        with _quietly():
            noise = get_noise_multiplier(
                target_epsilon=epsilon,
                target_delta=delta,
                sample_rate=rate,
                steps=steps,
                epsilon_tolerance=epsilon / 200,
                alphas=_ORDERS,
            )
    except ValueError as error:
        raise TrainingError(f"no noise reaches privacy.epsilon = {epsilon}") from error
    return float(noise)


@contextmanager
def _quietly() -> Iterator[None]:
    """Silence two warnings, neither of which bears on the guarantee."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Optimal order is the")
        warnings.filterwarnings("ignore", "There is a performance drop")
        yield
