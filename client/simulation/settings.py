"""Everything that decides a simulation's result. Importing this does not import torch."""

from typing import Any, Literal, Self, get_args

from pydantic import Field, ValidationError, field_validator, model_validator

from covey.client.base.protocol_names import ProtocolName
from covey.client.base.settings import StrictModel, explain
from covey.client.data.examples import DataError
from covey.client.data.splits import parse_split
from covey.client.project.exchange_settings import ExchangeSettings
from covey.client.project.relay_settings import RelaySettings
from covey.client.training.settings import TrainingSettings
from covey.coalition.merge.settings import MergeSettings
from covey.prover.errors import CoveyError

Baseline = Literal["alone", "fedavg", "fedavg-momentum", "median", "centralised"]

_ON_DATA = ("shuffle-labels", "flip-labels", "backdoor", "blended-backdoor")
ATTACKS = {
    "exchange": (*_ON_DATA, "noise", "permute", "rescale", "inflate", "free-ride", "absent"),
    "relay": (*_ON_DATA, "noise", "lie", "absent"),
}

# Short names, as `covey simulate` has options for them, for settings that lie in a table.
_SHORT_NAMES = {
    "epochs": "training.epochs",
    "share": "exchange.share",
    "test_inputs": "exchange.test_inputs",
    "coalitions": "exchange.graph.coalitions",
    "cap": "exchange.graph.cap",
}


class InvalidSimulation(CoveyError):
    """Settings that describe no simulation."""


def full_name(name: str) -> str:
    short = name.replace("-", "_")
    return _SHORT_NAMES.get(short, short)


def _listed(text: str) -> list[str]:
    return list(dict.fromkeys(name.strip() for name in text.split(",") if name.strip()))


class Simulation(StrictModel):
    """The four tables are those of covey.toml. A relay's round is one turn for each member."""

    data: str = Field(default="digits", min_length=1)
    label: str | None = None
    features: tuple[str, ...] | None = None
    examples: int | None = Field(default=None, ge=2)
    curve_examples: int = Field(default=1000, ge=1)
    protocol: ProtocolName = "exchange"
    model: str = "mlp"
    parties: int = Field(default=30, ge=2, le=100_000)
    rounds: int = Field(default=5, ge=1, le=10_000)
    split: str = "iid"
    degree: float = Field(default=3, ge=0, le=100)
    attack: str | None = None
    shuffled: float = Field(default=1, gt=0, le=1)
    factor: float = Field(default=2, ge=0.001, le=1000)
    baselines: tuple[Baseline, ...] = ("alone", "fedavg")
    seed: int = Field(default=0, ge=0, lt=2**63)

    training: TrainingSettings = TrainingSettings()
    merge: MergeSettings = MergeSettings()
    exchange: ExchangeSettings = ExchangeSettings()
    relay: RelaySettings = RelaySettings()

    @classmethod
    def from_names(cls, values: dict[str, Any]) -> Self:
        """From names such as `epochs` or `relay.threshold`; values may be text."""
        tables: dict[str, Any] = {}
        for name, value in values.items():
            if name.endswith(".rounds"):
                raise InvalidSimulation(f"{name}: a simulation takes this from `rounds`")
            *path, key = full_name(name).split(".")
            table = tables
            for part in path:
                table = table.setdefault(part, {})
                if not isinstance(table, dict):
                    raise InvalidSimulation(f"{name}: there is no such setting")
            table[key] = value
        try:
            return cls.model_validate(tables, strict=False)
        except ValidationError as error:
            raise InvalidSimulation(explain(error, "simulation settings")) from None

    @property
    def attack_kind(self) -> str | None:
        return self.attack.partition(":")[0] if self.attack else None

    @property
    def attackers(self) -> int:
        return int(self.attack.partition(":")[2]) if self.attack else 0

    @field_validator("features", mode="before")
    @classmethod
    def _features(cls, value: Any) -> Any:
        return _listed(value) if isinstance(value, str) else value

    @field_validator("baselines", mode="before")
    @classmethod
    def _baselines(cls, value: Any) -> Any:
        if not isinstance(value, str):
            return value
        names = _listed(value.lower().replace("centralized", "centralised"))
        return [name for name in names if name != "none"]

    @field_validator("attack", mode="before")
    @classmethod
    def _no_attack(cls, value: Any) -> Any:
        return None if value in ("", "none") else value

    @model_validator(mode="after")
    def _check(self) -> Self:
        try:
            parse_split(self.split)
        except DataError as error:
            raise ValueError(str(error)) from None
        if self.exchange.graph.edges or self.exchange.graph.localities:
            raise ValueError("a simulation draws its own graph, with no localities")
        if self.attack is not None:
            kind, _, count = self.attack.partition(":")
            if kind not in ATTACKS[self.protocol] or not count.isdecimal():
                kinds = ", ".join(ATTACKS[self.protocol])
                raise ValueError(f"an attack is KIND:COUNT, with KIND one of {kinds}")
            if int(count) >= self.parties:
                raise ValueError(f"{count} attackers leave none of {self.parties} parties honest")
        return self


BASELINES: tuple[str, ...] = get_args(Baseline)
