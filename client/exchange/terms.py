"""The terms of an exchange federation that its contract holds, fixed at deployment."""

from dataclasses import astuple, dataclass
from typing import Any

from covey.coalition.score import ScoreRule

_SCORE_RULES: tuple[ScoreRule, ...] = ("balanced", "count")


@dataclass(frozen=True)
class Durations:
    """The seconds that each phase with a deadline may last. Training falls within `commit`."""

    open: int
    commit: int
    challenge: int
    prove: int
    reveal: int
    exchange: int


@dataclass(frozen=True)
class ExchangeTerms:
    """`minimum_score` and `share` are in millionths; `rounds` leaves out the closing round."""

    rounds: int
    batch_size: int
    input_size: int
    classes: int
    score_rule: ScoreRule
    minimum_score: int
    share: int
    probes: int
    mismatch_bits: int
    durations: Durations
    initial_model_hash: bytes

    def to_settings(self, circuit_hash: bytes) -> tuple[Any, ...]:
        """The contract's `Settings`."""
        fields = astuple(self)
        return (*fields[:4], _SCORE_RULES.index(self.score_rule), *fields[5:], circuit_hash)

    @classmethod
    def from_settings(cls, settings: Any) -> "ExchangeTerms":
        return cls(
            settings.rounds,
            settings.batchSize,
            settings.inputSize,
            settings.classes,
            _SCORE_RULES[settings.scoreRule],
            settings.minimumScore,
            settings.share,
            settings.probes,
            settings.mismatchBits,
            Durations(*settings.durations),
            settings.initialModelHash,
        )
