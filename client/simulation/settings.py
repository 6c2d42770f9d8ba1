"""Everything that decides a simulation's result. Importing this does not import torch."""

import hashlib
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args

import numpy as np
from platformdirs import user_cache_path
from pydantic import BeforeValidator, Field, ValidationError, field_validator, model_validator

from covey.client.base.protocol_names import ProtocolName
from covey.client.base.settings import explain
from covey.client.data.examples import DataError
from covey.client.data.splits import parse_split
from covey.client.project.config import DataSettings
from covey.client.project.encoder_choice import EncoderChoice, cache_of, located
from covey.client.project.exchange_settings import Address, ExchangeSettings
from covey.client.project.folder import Project
from covey.client.project.relay_settings import FEWEST_FOR_A_SUM, RelaySettings
from covey.client.simulation.of_project import project_settings
from covey.client.training.privacy_settings import PrivacySettings
from covey.client.training.settings import TrainingSettings
from covey.coalition.merge.settings import MergeSettings
from covey.prover.errors import CoveyError

Baseline = Literal["alone", "fedavg", "fedavg-momentum", "median", "centralised"]

ATTACKS_ON_CLASSES = ("flip-labels", "backdoor", "blended-backdoor", "adaptive-backdoor")
_ON_DATA = ("shuffle-labels", *ATTACKS_ON_CLASSES)
ATTACKS = {
    "exchange": (
        *_ON_DATA,
        "noise",
        "permute",
        "rescale",
        "inflate",
        "free-ride",
        "withhold",
        "absent",
    ),
    "relay": (*_ON_DATA, "noise", "reverse", "inflate", "lie", "absent"),
}

_MOST_ROUNDS = 10_000
_LISTS = ("features", "addresses", "classes", "ignore", "not_identifiers", "as_recorded")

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


def _flattened(values: Mapping[str, Any], table: str = "") -> dict[str, Any]:
    """Each value under its full name, also where it was given in a table of its own."""
    flat: dict[str, Any] = {}
    for key, value in values.items():
        name = table + key if table else full_name(key)
        is_table = isinstance(value, Mapping) and not name.endswith(("localities", "columns"))
        flat |= _flattened(value, f"{name}.") if is_table else {name: value}
    return flat


def _with_project(values: Mapping[str, Any]) -> dict[str, Any]:
    """The values that are set, by their full names, over those of the project that they name."""
    given = {name: value for name, value in _flattened(values).items() if value is not None}
    if isinstance(sites := given.get("sites"), str | Path):
        given["sites"] = str(sites).split(",")
    if not given.get("sites"):
        given.pop("sites", None)
    if tabled := [name for name in given if name.endswith(".rounds")]:
        raise InvalidSimulation(f"{tabled[0]}: a simulation takes this from `rounds`")
    if "project" in given:
        own = _flattened(project_settings(Path(given["project"]), given))
        given = {name: value for name, value in own.items() if value is not None} | given
    if "sites" in given:
        if unused := sorted(given.keys() & {"data", "labels", "split", "examples"}):
            raise InvalidSimulation(f"each site brings its own data: leave out `{unused[0]}`")
        given.setdefault("parties", len(given["sites"]))
    return given


def _located(path: object) -> object:
    """A file's absolute path, since a worker may have another working folder."""
    is_file = isinstance(path, Path) or (isinstance(path, str) and path and Path(path).exists())
    return str(Path(str(path)).absolute()) if is_file else path


Located = Annotated[str, Field(min_length=1), BeforeValidator(_located)]


class Simulation(DataSettings):
    """A simulation's settings: the tables of covey.toml, with the keys of [data] at the top.

    A relay's round is one sum or, with one partner, a turn for each member. `turns` limits the sums
    or turns, as `relay.rounds` does in a project. `addresses` are the parties' in order, for
    `exchange.graph` to name.
    """

    project: Located | None = None
    data: Located = "digits"
    labels: Located | None = None
    sites: tuple[Located, ...] = ()
    test: Located | None = None
    pool: Located | None = None
    pool_labels: Located | None = None
    examples: int | None = Field(default=None, ge=2)
    curve_examples: int = Field(default=1000, ge=1)
    protocol: ProtocolName = "exchange"
    model: str = "mlp"
    initial_weights: Located | None = None
    encoder: str | None = None
    parties: int = Field(default=30, ge=2, le=100_000)
    rounds: int = Field(default=5, ge=1, le=_MOST_ROUNDS)
    turns: int | None = Field(default=None, ge=1)
    split: str = "iid"
    degree: float | None = Field(default=None, ge=0, le=100)
    addresses: tuple[Address, ...] = ()
    attack: str | None = None
    shuffled: float = Field(default=1, gt=0, le=1)
    factor: float = Field(default=2, ge=0.001, le=1000)
    baselines: tuple[Baseline, ...] = ("alone", "fedavg")
    seed: int = Field(default=0, ge=0, lt=2**63)

    training: TrainingSettings = TrainingSettings()
    merge: MergeSettings = MergeSettings()
    exchange: ExchangeSettings = ExchangeSettings()
    relay: RelaySettings = RelaySettings()
    privacy: PrivacySettings | None = None

    @classmethod
    def from_names(cls, values: Mapping[str, Any]) -> Self:
        """Read settings such as `epochs` or `relay.threshold`. Values may be text; None is unset.

        With `project`, that folder's settings stand wherever no other value is given.
        """
        given = _with_project(values)
        tables: dict[str, Any] = {}
        for name, value in given.items():
            *path, key = name.split(".")
            table = tables
            for part in path:
                table = table.setdefault(part, {})
                if not isinstance(table, dict):
                    raise InvalidSimulation(f"{name}: there is no such setting")
            table[key] = value
        try:
            settings = cls.model_validate(tables, strict=False)
        except ValidationError as error:
            raise InvalidSimulation(explain(error, "simulation settings")) from None
        if settings.parallel and "rounds" not in given:
            turns = min(settings.turns or settings.relay.rounds, _MOST_ROUNDS)
            return settings.model_copy(update={"rounds": turns, "turns": turns})
        if settings.turns is None or "rounds" in given:
            return settings
        rounds = min(math.ceil(settings.turns / settings.parties), _MOST_ROUNDS)
        return settings.model_copy(update={"rounds": rounds})

    @property
    def attack_kind(self) -> str | None:
        return self.attack.partition(":")[0] if self.attack else None

    @property
    def attackers(self) -> int:
        return int(self.attack.partition(":")[2]) if self.attack else 0

    @property
    def parallel(self) -> bool:
        """Whether this is a relay in which all members are partners in each round."""
        return self.protocol == "relay" and self.relay.parallel(self._present)

    @property
    def momentum(self) -> float:
        return self.relay.momentum if self.parallel else self.merge.momentum

    @property
    def stretches(self) -> dict[str | None, float]:
        """The attacks that multiply a relay member's update, and by what."""
        return {"reverse": -1, "inflate": self.factor} if self.protocol == "relay" else {}

    @property
    def _present(self) -> int:
        return self.parties - (self.attackers if self.attack_kind == "absent" else 0)

    @property
    def model_code(self) -> Path | None:
        """The model's Python file, unless it is one of the built-in networks."""
        return Path(self.model) if self.model.endswith(".py") else None

    def encoder_choice(self) -> EncoderChoice | None:
        """The encoder, with the project's cache of features or else the user's."""
        if self.encoder is None:
            return None
        if self.project:
            return EncoderChoice(self.encoder, cache_of(Project.load(Path(self.project))))
        return EncoderChoice(self.encoder, user_cache_path("covey") / "features")

    def rng(self, purpose: str, *numbers: int) -> np.random.Generator:
        """One stream for each purpose, so that changing a setting leaves the other draws alone."""
        tag = int.from_bytes(hashlib.sha256(purpose.encode()).digest()[:4])
        return np.random.default_rng([tag, self.seed, *numbers])

    @field_validator("model", mode="before")
    @classmethod
    def _model(cls, value: Any) -> Any:
        return _located(Path(value)) if str(value).endswith(".py") else value

    @field_validator("encoder", mode="before")
    @classmethod
    def _encoder(cls, value: Any) -> Any:
        return None if value in (None, "", "none") else located(str(value), Path())

    @field_validator(*_LISTS, mode="before")
    @classmethod
    def _names(cls, value: Any) -> Any:
        return _listed(value) if isinstance(value, str) else value

    @field_validator("baselines", mode="before")
    @classmethod
    def _baselines(cls, value: Any) -> Any:
        if not isinstance(value, str):
            return value
        names = _listed(value.lower().replace("centralized", "centralised"))
        return [name for name in names if name != "none"]

    @field_validator("attack", "privacy", mode="before")
    @classmethod
    def _none(cls, value: Any) -> Any:
        return None if value in ("", "none") else value

    @model_validator(mode="after")
    def _suit_defaults_to_encoder(self) -> Self:
        if self.encoder and "model" not in self.model_fields_set:
            object.__setattr__(self, "model", "linear")
        if self.encoder and self.privacy is None:
            object.__setattr__(self, "training", self.training.for_features())
        return self

    @model_validator(mode="after")
    def _check(self) -> Self:
        try:
            parse_split(self.split)
        except DataError as error:
            raise ValueError(str(error)) from None
        for name, listed in {"sites": self.sites, "addresses": self.addresses}.items():
            if listed and len(listed) != self.parties:
                raise ValueError(f"there are {len(listed)} {name} for {self.parties} parties")
        if self.attack is not None:
            kind, _, count = self.attack.partition(":")
            if kind not in ATTACKS[self.protocol] or not count.isdecimal():
                kinds = ", ".join(ATTACKS[self.protocol])
                raise ValueError(f"an attack is KIND:COUNT, with KIND one of {kinds}")
            if int(count) >= self.parties:
                raise ValueError(f"{count} attackers leave none of {self.parties} parties honest")
        if self.parallel and self._present < FEWEST_FOR_A_SUM:
            raise ValueError(f'relay.partners = "all" needs {FEWEST_FOR_A_SUM} members or more')
        return self


BASELINES: tuple[str, ...] = get_args(Baseline)
