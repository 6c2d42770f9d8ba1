"""A relay without chain or network: the members' real training, votes and verdict."""

from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np
from torch import nn

from covey.client.project.relay_settings import FEWEST_FOR_A_SUM, RelaySettings
from covey.client.relay.course import Course
from covey.client.relay.learner import RelayLearner
from covey.client.relay.updates import UpdateLayout
from covey.client.simulation.results import SimulatedProposal
from covey.client.training.weights import dump_weights, load_weights
from covey.coalition.voting.calibration import bar_among
from covey.coalition.voting.conduct import Conduct
from covey.coalition.voting.verdict import accepts, has_quorum
from covey.coalition.voting.weights import member_weights

Lie = Callable[[int, int | None], Conduct]
"""How a validator votes, given its number and the partner's. A sum has no partner."""

Tamper = Callable[[bytes, bytes], bytes]
"""What an attacker puts in the place of its trained weights, given the start and those."""


class SimulatedRelay:
    """A relay in one process. `module` always holds the accepted model.

    `tamper` has the members who change what they trained, by their numbers.
    """

    def __init__(
        self,
        module: nn.Module,
        members: Sequence[RelayLearner],
        settings: RelaySettings,
        *,
        seed: int,
        conduct: Lie = lambda _validator, _partner: Conduct.HONEST,
        tamper: Mapping[int, Tamper] | None = None,
    ) -> None:
        self.module, self._members = module, members
        self._settings, self._rule = settings, settings.rule
        self._rng = np.random.default_rng(seed)
        self._conduct, self._tamper = conduct, tamper or {}
        self._accepted = dump_weights(module)

    def turns(self) -> Iterator[SimulatedProposal]:
        """Play every turn of one partner, as the thesis's Algorithm 3 does; yield each verdict."""
        turns_without_proposal = 0
        for number in range(1, self._settings.rounds + 1):
            turns_without_proposal += 1
            for proposal in self._turn(number, (number - 1) % len(self._members)):
                turns_without_proposal = 0
                yield proposal
            if turns_without_proposal >= len(self._members):
                return

    def sums(self, declared: Sequence[int]) -> Iterator[SimulatedProposal]:
        """Play rounds of parallel partners while the votes show gains, and yield each verdict."""
        course, weights = Course.first(UpdateLayout(self.module)), member_weights(declared)
        last_gain = 0
        for number in range(1, self._settings.rounds + 1):
            if following := self._sum(course, weights):
                course = following
                proposal = self._decide(number, 1, None, self._committee(None), course.proposal)
                last_gain = number if proposal.accepted and proposal.votes else last_gain
                yield proposal
            if number - last_gain == self._settings.patience:
                return

    def _sum(self, course: Course, weights: Sequence[int]) -> Course | None:
        """The course after one more sum. None if the round is void, since too few took part."""
        total, counted = np.zeros(course.layout.size, np.int32), []
        for member, (learner, weight) in enumerate(zip(self._members, weights, strict=True)):
            if trained := learner.train_on_all(course.start):
                sent = self._tampered(member, course.start, trained)
                total += course.update(sent, weight, learner.effort)
                counted.append(weight)
        if len(counted) < FEWEST_FOR_A_SUM or not has_quorum(len(counted), len(weights)):
            return None
        return course.after(total, counted, self._settings.momentum)

    def _turn(self, number: int, partner: int) -> Iterator[SimulatedProposal]:
        learner, committee = self._members[partner], self._committee(partner)
        weights, lots = self._accepted, []
        for attempt in range(1, self._settings.tries + 1):
            lot = learner.lots.next_unused()
            trained = None if lot is None else learner.train(weights, lot, self._seed())
            if lot is None or trained is None:
                return
            weights = self._tampered(partner, weights, trained)
            lots.append(lot)
            proposal = self._decide(number, attempt, partner, committee, weights)
            for member in self._members:
                member.lots.record(lots if member is learner else [], accepted=proposal.accepted)
            yield proposal
            if proposal.accepted:
                return

    def _tampered(self, member: int, start: bytes, trained: bytes) -> bytes:
        return self._tamper[member](start, trained) if member in self._tamper else trained

    def _committee(self, partner: int | None) -> list[int]:
        voters = [at for at, member in enumerate(self._members) if member.votes and at != partner]
        if (bar := bar_among(self._rule, len(voters))) is None:
            return []
        return sorted(self._rng.choice(voters, bar.validators, replace=False).tolist())

    def _decide(
        self, number: int, attempt: int, partner: int | None, committee: list[int], proposed: bytes
    ) -> SimulatedProposal:
        votes, of_sum = {}, number if partner is None else None
        for validator in committee:
            learner = self._members[validator]
            honest = learner.vote(self._rule, self._accepted, proposed, self._seed(), number=of_sum)
            for vote in self._conduct(validator, partner).votes(self._rule, honest):
                votes[validator] = vote
        bar = bar_among(self._rule, len(committee))
        if accepted := bar is None or accepts(bar, list(votes.values())):
            self._accepted = proposed
            load_weights(self.module, proposed)
        return SimulatedProposal(number, attempt, partner, votes, accepted)

    def _seed(self) -> int:
        return int(self._rng.integers(2**63))
