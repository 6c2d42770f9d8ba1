"""A relay without chain or network: the members' real training, votes and verdict."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from torch import nn

from covey.client.project.relay_settings import RelaySettings
from covey.client.relay.learner import RelayLearner
from covey.client.training.weights import dump_weights, load_weights
from covey.coalition.voting.calibration import bar_for
from covey.coalition.voting.conduct import Conduct
from covey.coalition.voting.verdict import accepts

Lie = Callable[[int, int], Conduct]
"""How a validator votes, given its number and the partner's."""


@dataclass(frozen=True)
class SimulatedProposal:
    round: int
    attempt: int
    partner: int
    votes: dict[int, int]
    accepted: bool


class SimulatedRelay:
    """A relay in one process. `module` always holds the accepted model.

    `tamper` may replace what a member proposes, given its number and the honest result.
    """

    def __init__(
        self,
        module: nn.Module,
        members: Sequence[RelayLearner],
        settings: RelaySettings,
        *,
        seed: int,
        conduct: Lie = lambda _validator, _partner: Conduct.HONEST,
        tamper: Mapping[int, Callable[[bytes], bytes]] | None = None,
    ) -> None:
        self.module, self._members = module, members
        self._settings, self._rule = settings, settings.rule
        self._bar = bar_for(self._rule, self._rule.validators_among(len(members)))
        self._rng = np.random.default_rng(seed)
        self._conduct, self._tamper = conduct, tamper or {}
        self._accepted = dump_weights(module)

    def run(self) -> Iterator[SimulatedProposal]:
        """Play every turn, as the thesis's Algorithm 3 does, and yield each verdict."""
        turns_without_proposal = 0
        for number in range(1, self._settings.rounds + 1):
            turns_without_proposal += 1
            for proposal in self._turn(number, (number - 1) % len(self._members)):
                turns_without_proposal = 0
                yield proposal
            if turns_without_proposal >= len(self._members):
                return

    def accepted_examples(self) -> int:
        return sum(member.lots.accepted_examples() for member in self._members)

    def _turn(self, number: int, partner: int) -> Iterator[SimulatedProposal]:
        learner = self._members[partner]
        others = np.delete(np.arange(len(self._members)), partner)
        committee = sorted(self._rng.choice(others, self._bar.validators, replace=False).tolist())
        weights, lots = self._accepted, []
        for attempt in range(1, self._settings.tries + 1):
            lot = learner.lots.next_unused()
            trained = None if lot is None else learner.train(weights, lot, self._seed())
            if lot is None or trained is None:
                return
            weights = self._tamper[partner](trained) if partner in self._tamper else trained
            lots.append(lot)
            votes = self._votes(committee, partner, weights)
            accepted = accepts(self._bar, list(votes.values()))
            for member in self._members:
                member.lots.record(lots if member is learner else [], accepted=accepted)
            if accepted:
                self._accepted = weights
                load_weights(self.module, weights)
            yield SimulatedProposal(number, attempt, partner, votes, accepted)
            if accepted:
                return

    def _votes(self, committee: list[int], partner: int, proposed: bytes) -> dict[int, int]:
        votes = {}
        for validator in committee:
            learner = self._members[validator]
            honest = learner.vote(self._rule, self._accepted, proposed, self._seed())
            for vote in self._conduct(validator, partner).votes(self._rule, honest):
                votes[validator] = vote
        return votes

    def _seed(self) -> int:
        return int(self._rng.integers(2**63))
