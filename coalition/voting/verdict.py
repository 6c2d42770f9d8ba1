"""The verdict on a proposal, in integers. Its twin is contracts/relay/Verdict.sol."""

from collections.abc import Sequence
from dataclasses import dataclass

from covey.coalition.voting.ballot import UNIT


@dataclass(frozen=True)
class Bar:
    """What the votes of a given number of validators must clear."""

    validators: int
    liars: int
    critical: int
    lowest: int
    studentised: bool


def has_quorum(present: int, expected: int) -> bool:
    """Whether at least two thirds are present."""
    return 3 * present >= 2 * expected


def trim(bar: Bar, votes: Sequence[int]) -> list[int]:
    """Count each missing vote as the lowest, then drop the m lowest and the m highest."""
    ranked = [bar.lowest] * (bar.validators - len(votes)) + sorted(votes)
    return ranked[bar.liars : bar.validators - bar.liars]


def accepts(bar: Bar, votes: Sequence[int]) -> bool:
    """Decide on the votes that were revealed."""
    if not has_quorum(len(votes), bar.validators):
        return False
    kept = trim(bar, votes)
    total = sum(kept)
    if not bar.studentised:
        return total > bar.critical
    # t > critical, squared and cleared of fractions.
    spread = len(kept) * sum(vote * vote for vote in kept) - total * total
    if total <= 0 or spread == 0:
        return False
    return total * total * (len(kept) - 1) * UNIT * UNIT > bar.critical * bar.critical * spread
