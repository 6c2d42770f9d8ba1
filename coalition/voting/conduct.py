"""How a simulated validator votes: honestly, or as one of the liars that a rule must withstand."""

from enum import StrEnum

from covey.coalition.voting.ballot import VoteRange
from covey.coalition.voting.rule import Rule


class Conduct(StrEnum):
    """What a validator does with its vote."""

    HONEST = "honest"
    HIGH = "high"
    LOW = "low"
    SILENT = "silent"

    def votes(self, rule: Rule, honest_vote: int) -> list[int]:
        """What it reveals: one vote, or none."""
        span = VoteRange.of(rule)
        lies = {Conduct.HIGH: [span.highest], Conduct.LOW: [span.lowest], Conduct.SILENT: []}
        return lies.get(self, [honest_vote])
