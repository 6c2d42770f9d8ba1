"""How often a rule accepts, by simulation through the real votes and the real verdict."""

from enum import StrEnum

import numpy as np
from numpy.typing import NDArray

from covey.coalition.voting.ballot import Scale, cast_votes
from covey.coalition.voting.calibration import bar_for
from covey.coalition.voting.rule import Rule
from covey.coalition.voting.significance import Floats
from covey.coalition.voting.verdict import accepts

_VOTES_AT_ONCE = 256


class Conduct(StrEnum):
    """What a validator does with its vote."""

    HONEST = "honest"
    HIGH = "high"
    LOW = "low"
    SILENT = "silent"

    def votes(self, rule: Rule, honest_vote: int) -> list[int]:
        """What it reveals: one vote, or none."""
        scale = Scale.of(rule)
        lies = {Conduct.HIGH: [scale.highest], Conduct.LOW: [scale.lowest], Conduct.SILENT: []}
        return lies.get(self, [honest_vote])


def sample_votes(
    rule: Rule,
    losses: Floats,
    gains: Floats,
    *,
    standard_errors: float,
    examples: int,
    count: int,
    rng: np.random.Generator,
) -> NDArray[np.int64]:
    """Honest votes on test sets drawn from a population of losses and gains.

    The gains are shifted so that their true mean is `standard_errors` above zero for a test set
    of `examples`: 0 is a proposal that is no better.
    """
    shifted = gains - gains.mean() + standard_errors * gains.std() / np.sqrt(examples)
    votes = []
    for start in range(0, count, _VOTES_AT_ONCE):
        rows = rng.integers(len(gains), size=(min(_VOTES_AT_ONCE, count - start), examples))
        votes.append(cast_votes(rule, losses[rows], losses[rows] - shifted[rows], rng))
    return np.concatenate(votes)


def acceptance_rate(rule: Rule, honest_votes: NDArray[np.int64], conduct: Conduct) -> float:
    """The share of rows, one committee each, that accept when m members of it act as told."""
    bar = bar_for(rule, honest_votes.shape[1])
    accepted = 0
    for row in honest_votes.tolist():
        theirs = [vote for honest in row[: bar.liars] for vote in conduct.votes(rule, honest)]
        accepted += accepts(bar, theirs + row[bar.liars :])
    return accepted / len(honest_votes)
