"""A relay member's two jobs on its own data: training, and judging a proposal.

A real member and the simulation both run this. Models come and go as safetensors bytes.
"""

import logging
import zlib
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray
from torch import nn

from covey.client.data.examples import Examples
from covey.client.project.relay_settings import RelaySettings
from covey.client.relay.course import Course
from covey.client.relay.focus import favour_weak_classes, shift_constant_inputs
from covey.client.relay.hold_out import is_rare, rows_for_a_vote
from covey.client.relay.planning import planned_passes, planned_votes
from covey.client.training.divergence import train_or_undo
from covey.client.training.evaluate import example_losses, float_outputs
from covey.client.training.loss import TrainingError
from covey.client.training.settings import TrainingSettings
from covey.client.training.train import TrainingStep, train, training_loss
from covey.client.training.weights import InvalidWeights, dump_weights, load_tensors, load_weights
from covey.coalition.voting.ballot import VoteRange, cast_vote
from covey.coalition.voting.doubt import TRUSTED_ROUNDS, benefit_of_doubt
from covey.coalition.voting.lots import Lots
from covey.coalition.voting.noised import cast_noised_vote
from covey.coalition.voting.rule import Rule
from covey.coalition.voting.weights import MOST_DECLARED
from covey.prover.tallies.task import TaskKind

if TYPE_CHECKING:
    from covey.client.training.privacy import PrivateTraining

_ENOUGH_EVENTS = 25

logger = logging.getLogger(__name__)


def training_for_sums(
    training: TrainingSettings, module: nn.Module, examples: Examples
) -> TrainingSettings:
    """A parallel partner's settings, which differ for a table of two classes or of survival."""
    if len(examples.inputs.shape) > 2 or examples.kind not in (TaskKind.CLASS, TaskKind.SURVIVAL):
        return training
    outputs = float_outputs(module, examples.inputs[:2], examples.kind).shape[1]
    return training.for_shared_outcome(len(examples)) if outputs <= 2 else training


class RelayLearner:
    """Trains proposals or updates, and votes. `module` starts with the initial weights.

    Each call says by itself whether it is for a turn or a sum: a relay can change to sums after a
    member has started, as when it is among the first to be admitted.
    """

    def __init__(
        self,
        module: nn.Module,
        examples: Examples,
        tests: Examples,
        training: TrainingSettings,
        settings: RelaySettings,
        step: TrainingStep | None = None,
        privacy: "PrivateTraining | None" = None,
    ) -> None:
        if privacy:
            privacy.check(module, examples, step)
        self.lots = Lots(len(examples), settings.lot_size)
        self._module, self._examples, self._tests = module, examples, tests
        self._for_turns = self._training = training
        self._for_sums = training if privacy else training_for_sums(training, module, examples)
        self._settings, self._parallel = settings, False
        self._step, self._privacy = step, privacy
        self._initial = dump_weights(module)
        self._known_losses: dict[bytes, NDArray[np.float64]] = {}
        self._trained_from: dict[bytes, bytes] = {}

    @property
    def declared_examples(self) -> int:
        """What sets this member's weight. 0 asks for the usual one, and shows nothing."""
        return 0 if self._privacy else min(len(self._examples), MOST_DECLARED)

    @property
    def votes(self) -> bool:
        """Whether this member is a validator. Under a budget it is, since noise hides its rows."""
        return bool(self._privacy or len(self._tests))

    @property
    def effort(self) -> float:
        """The part of its weight that this member uses: survival is learnt from events."""
        if self._examples.kind is not TaskKind.SURVIVAL or self._privacy:
            return 1.0
        return min(1.0, float(self._examples.y[:, 1].sum()) / _ENOUGH_EVENTS)

    def train(self, weights: bytes, lot: int, seed: int | None = None) -> bytes | None:
        """Train these weights on a lot (the thesis's Algorithm 1). None if the budget is spent."""
        self._prepare(parallel=False)
        load_weights(self._module, weights)
        # Not by the bytes given: another tool may have saved the initial weights.
        is_initial = dump_weights(self._module) == self._initial
        if self._privacy is None:
            own = self._examples.take(self.lots.rows(lot))
            train(self._module, own, self._training, self._step, seed)
        else:
            # A lot's worth of steps, sampled from all the data: that costs far less privacy.
            share = 1 / len(self.lots.marks)
            if not self._privacy.train(self._module, self._examples, self._training, share):
                return None
        if not is_initial:
            self._pull_back(weights)
        return dump_weights(self._module)

    def loss(self) -> float:
        """The training loss of the weights that were trained last."""
        return training_loss(self._module, self._examples, self._training)

    def train_on_all(self, start: bytes) -> bytes | None:
        """Train for a sum. None if that diverged or the budget is spent."""
        self._prepare(parallel=True)
        module, examples = self._module, self._examples
        load_weights(module, start)
        # Under a budget, only DP-SGD may read the examples.
        balances = self._training.balance_classes and not (self._privacy or self._step)
        if balances and examples.kind is TaskKind.CLASS:
            # The rows left out differ between rounds, and a restart leaves out the same.
            examples = favour_weak_classes(module, examples, zlib.crc32(start))
        train_or_undo(module, examples, self._training, self._step, self._privacy)
        if len(examples.inputs.shape) > 2 and not self._privacy:  # A table's columns are centred.
            shift_constant_inputs(module, start, self._examples)
        trained = dump_weights(module)
        return None if trained == start else trained

    def update(self, course: Course, weight: int) -> NDArray[np.int8] | None:
        """This member's part of the next sum. None to sit out: zeros would hide no other member."""
        # After a void round the start is the same, and to train again would spend more budget.
        trained = self._trained_from.get(course.start) or self.train_on_all(course.start)
        if trained is None:
            return None
        self._trained_from = {course.start: trained}
        load_weights(self._module, trained)
        return course.update(trained, weight, self.effort)

    def vote(
        self,
        rule: Rule,
        current: bytes,
        proposed: bytes,
        seed: int | None = None,
        *,
        number: int | None = None,
    ) -> int:
        """Compare a proposal with the current model. If either cannot run, vote the lowest.

        `number` is the round's, if the proposal is a sum.
        """
        self._prepare(parallel=number is not None)
        rng = np.random.default_rng(seed)
        tests = self._tests_for_a_vote(rng)
        try:
            before, after = self._losses(current, tests), self._losses(proposed, tests)
        except (InvalidWeights, TrainingError, IndexError) as error:  # The last: a buffer's index.
            logger.warning("Voting against, since a model cannot be run: %s", error)
            return VoteRange.of(rule).lowest
        # One of the two is the next vote's current model.
        self._known_losses = {current: before, proposed: after}
        if self._privacy:
            return cast_noised_vote(rule, before, after, self._privacy.noised)
        if number is not None and number <= TRUSTED_ROUNDS and len(tests):
            after = after - benefit_of_doubt(before - after, int(is_rare(tests).sum()))
        return cast_vote(rule, before, after, rng)

    def _prepare(self, *, parallel: bool) -> None:
        """Take up the training settings, the votes' loss and the budget's plan for such a round."""
        if parallel != self._parallel:
            self._parallel, self._known_losses = parallel, {}
        self._training = self._for_sums if parallel else self._for_turns
        if self._privacy:
            epochs = planned_passes(parallel=parallel) * self._training.epochs
            self._privacy.plan(epochs, planned_votes(parallel=parallel))

    def _pull_back(self, start: bytes) -> None:
        """Keep only `step_size` of the change: a whole one fits one lot's noise, and is refused."""
        trained = self._module.state_dict()
        for name, before in load_tensors(start).items():
            if before.is_floating_point():
                trained[name] = before.lerp(trained[name], self._settings.step_size)
        self._module.load_state_dict(trained)

    def _tests_for_a_vote(self, rng: np.random.Generator) -> Examples:
        if self._privacy:  # With a limit on their number, one example more would push another out.
            return self._tests
        order = np.arange(len(self._tests))
        if self._settings.fresh_tests:
            self._known_losses, order = {}, rng.permutation(order)
        return self._tests.take(rows_for_a_vote(self._tests, order, self._settings.test_examples))

    def _losses(self, weights: bytes, tests: Examples) -> NDArray[np.float64]:
        if weights in self._known_losses:
            return self._known_losses[weights]
        load_weights(self._module, weights)
        if not len(tests):
            return np.empty(0)
        return example_losses(self._module, tests, alone=bool(self._privacy), brier=self._parallel)
