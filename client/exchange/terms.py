"""The terms of an exchange federation that its contract holds, fixed at deployment."""

from dataclasses import asdict, astuple, dataclass
from typing import Any

from covey.coalition.score import MILLION, ScoreRule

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
    """The contract's settings. Fractions are in millionths; `rounds` omits the closing round."""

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

    def by_key(self) -> dict[str, Any]:
        """The terms that the [exchange] table of covey.toml sets, under its keys."""
        return {
            "rounds": self.rounds,
            "test_inputs": self.batch_size,
            "score": "accuracy" if self.score_rule == "count" else "balanced_accuracy",
            "minimum_score": self.minimum_score / MILLION,
            "share": self.share / MILLION,
            "probes": self.probes,
            "mismatch_bits": self.mismatch_bits,
            **{f"deadlines.{phase}": seconds for phase, seconds in asdict(self.durations).items()},
        }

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
