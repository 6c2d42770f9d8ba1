"""The terms of an exchange federation that its contract holds, fixed at deployment."""

from dataclasses import asdict, astuple, dataclass
from typing import TYPE_CHECKING, Any, Self

from covey.coalition.score import MILLION

if TYPE_CHECKING:
    from covey.prover.tallies.scorecard import Scorecard

EXTRA_BATCHES = 2  # one for the closing round, and one to spare for a void round


@dataclass(frozen=True)
class Durations:
    """The seconds that each phase with a deadline may last. Training falls within `commit`."""

    open: int
    commit: int
    challenge: int
    prove: int
    exchange: int


@dataclass(frozen=True)
class TallyLayout:
    """The score's shares, the bytes of each number, and the bytes of all tallies in an output."""

    shares: int
    width: int
    length: int

    @classmethod
    def of(cls, card: "Scorecard") -> Self:
        return cls(card.share_count(card.metrics[0]), card.width, card.length)


@dataclass(frozen=True)
class SliceLayout:
    """A batch's slices, the bytes that commit to each one's inputs and results, and their circuit.

    All is zero for a batch that takes one proof.
    """

    count: int = 0
    shard_bytes: int = 0
    carry_bytes: int = 0
    circuit_hash: bytes = bytes(32)


@dataclass(frozen=True)
class ExchangeTerms:
    """The contract's settings. Fractions are in millionths; `rounds` omits the closing round."""

    rounds: int
    tallies: TallyLayout
    minimum_score: int
    share: int
    probes: int
    mismatch_bits: int
    durations: Durations
    initial_model_hash: bytes
    slices: SliceLayout = SliceLayout()

    @property
    def batches(self) -> int:
        """The most batches that the federation may use, in void rounds too."""
        return self.rounds + EXTRA_BATCHES

    def by_key(self) -> dict[str, Any]:
        """The terms that the [exchange] table of covey.toml sets, under its keys."""
        return {
            "rounds": self.rounds,
            "minimum_score": self.minimum_score / MILLION,
            "share": self.share / MILLION,
            "probes": self.probes,
            "mismatch_bits": self.mismatch_bits,
            **{f"deadlines.{phase}": seconds for phase, seconds in asdict(self.durations).items()},
        }

    def to_settings(self, circuit_hash: bytes) -> tuple[Any, ...]:
        """The contract's `Settings`."""
        return (*astuple(self), circuit_hash)

    @classmethod
    def from_settings(cls, settings: Any) -> "ExchangeTerms":
        return cls(
            settings.rounds,
            TallyLayout(*settings.tallies),
            settings.minimumScore,
            settings.share,
            settings.probes,
            settings.mismatchBits,
            Durations(*settings.durations),
            settings.initialModelHash,
            SliceLayout(*settings.slices),
        )
