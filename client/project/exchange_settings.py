"""The [exchange] table of covey.toml."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from covey.client.base.settings import AnyCase, InvalidConfig, Seconds, StrictModel
from covey.coalition.game.bounds import MAX_COALITIONS, MAX_PARTIES
from covey.coalition.score import MILLION
from covey.prover.tallies.task import Metric, Task

if TYPE_CHECKING:
    from covey.coalition.game.rules import Limits
    from covey.coalition.serving import ServingRule
    from covey.prover.network.architecture import Architecture

# A proof pads examples and probes together to a power of two, so the usual ones make 256.
SMALLEST_BATCH, USUAL_BATCH, LARGEST_BATCH = 32, 256, 16_384


def _address(text: str) -> str:
    from covey.client.base.keys import parse_address  # slow to import, and seldom needed

    return parse_address(text)


def _metric_name(name: str) -> str:
    return {"balanced": Metric.BALANCED_ACCURACY, "count": Metric.ACCURACY}.get(name, name)


Address = Annotated[str, AfterValidator(_address)]


class ExchangeDeadlines(StrictModel):
    """The seconds that each phase may last. Training falls within `commit`."""

    open: Seconds = 3600
    commit: Seconds = 3600
    challenge: Seconds = 1800
    prove: Seconds = 1800
    reveal: Seconds | None = Field(default=None, exclude=True)  # release 0.1.0's; it is passed over
    exchange: Seconds = 1800


class GraphSettings(StrictModel):
    """The game's graph and limits. Members go by address; defaults follow from their number."""

    coalitions: int | None = Field(default=None, ge=1, le=MAX_COALITIONS)
    cap: int | None = Field(default=None, ge=1, le=MAX_PARTIES)
    locality_limit: int = Field(default=0, ge=0, le=MAX_PARTIES)
    start: AnyCase[Literal["fresh", "previous"]] = "fresh"
    localities: dict[str, tuple[Address, ...]] = Field(default_factory=dict)
    edges: tuple[tuple[Address, Address], ...] | None = None

    def limits(self, parties: int) -> "Limits":
        from covey.coalition.game.rules import Limits, default_limits  # networkx is slow to import

        usual = default_limits(parties, self.coalitions)
        cap = self.cap or usual.cap
        return Limits(usual.coalitions, cap, self.locality_limit, self.start == "fresh")


class ExchangeSettings(StrictModel):
    setup: Path = Path("setup.srs")
    rounds: int = Field(default=10, ge=1, le=100_000)
    test_inputs: int | None = Field(default=None, ge=SMALLEST_BATCH, le=LARGEST_BATCH)
    share: float = Field(default=0.5, ge=0, le=1)
    score: AnyCase[Annotated[Metric, BeforeValidator(_metric_name)]] | None = None
    minimum_score: float = Field(default=0, ge=0, le=1)
    probes: int = Field(default=32, ge=0, le=128)
    mismatch_bits: int = Field(default=1, ge=1)
    signature_min_inputs: int | None = Field(default=None, ge=0)
    deadlines: ExchangeDeadlines = ExchangeDeadlines()
    graph: GraphSettings = GraphSettings()

    def metric(self, task: Task) -> Metric:
        """The metric that scores the parties."""
        if self.score is not None and self.score not in task.metrics:
            raise InvalidConfig(
                f"exchange.score is {self.score}, but this task has {', '.join(task.metrics)}"
            )
        return self.score or task.metrics[0]

    def serving(self, architecture: "Architecture", frozen: Iterable[int] = ()) -> "ServingRule":
        """The rule for a model whose `frozen` nodes keep their initial weights."""
        from covey.coalition.serving import ServingRule  # Numba is slow to import
        from covey.prover.network.outputs import SignatureRule

        signature = SignatureRule(self.probes, self.signature_min_inputs, tuple(sorted(frozen)))
        share, minimum = round(MILLION * self.share), round(MILLION * self.minimum_score)
        return ServingRule(architecture, signature, share, self.mismatch_bits, minimum)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if 0 < self.probes < self.mismatch_bits:
            raise ValueError("mismatch_bits cannot exceed probes")
        return self
