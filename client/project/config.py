"""covey.toml: what a member sets on its own machine, and what the organizer deploys."""

import tomllib
from pathlib import Path
from typing import Annotated, Any, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, field_validator, model_validator

from covey.client.base.protocol_names import ProtocolName
from covey.client.base.settings import AnyCase, InvalidConfig, StrictModel, parse_versioned
from covey.client.data.dictionary import ColumnSettings
from covey.client.peers.endpoint import THIS_HOST, host_and_port
from covey.client.project.exchange_settings import ExchangeSettings
from covey.client.project.relay_settings import RelaySettings
from covey.client.training.privacy_settings import PrivacySettings
from covey.client.training.settings import TrainingSettings
from covey.coalition.merge.settings import MergeSettings
from covey.prover import formats
from covey.prover.tallies.task import TaskKind

MAX_CONFIG_BYTES = 1 << 20


def _checked_endpoint(endpoint: str) -> str:
    host_and_port(endpoint)
    return endpoint


Endpoint = Annotated[str, AfterValidator(_checked_endpoint)]


class ChainSettings(StrictModel):
    url: str = "http://127.0.0.1:8545"
    confirmations: int | None = Field(default=None, ge=0)
    trusted_network: bool = False

    @field_validator("url")
    @classmethod
    def _is_http(cls, url: str) -> str:
        if urlsplit(url).scheme not in ("http", "https"):
            raise ValueError("it must start with http:// or https://")
        return url

    @property
    def is_remote(self) -> bool:
        return urlsplit(self.url).hostname not in THIS_HOST

    @property
    def is_exposed(self) -> bool:
        """Whether someone on the way to the node could forge its answers."""
        return self.is_remote and urlsplit(self.url).scheme == "http" and not self.trusted_network


class MeetingSettings(StrictModel):
    """Where members meet. With no `url`, that is at the chain's own, if `covey chain` serves it."""

    url: str | None = None
    run_by_organizer: bool = True
    listen: Endpoint | None = None
    behind_proxy: bool = False

    @field_validator("url")
    @classmethod
    def _names_a_host(cls, url: str | None) -> str | None:
        if url is not None:
            parts = urlsplit(url)
            if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
                raise ValueError("it must be https://HOST, with a port and a path if need be")
            parts.hostname.encode("idna")  # raises a ValueError if no host can have that name
        return url

    @property
    def is_organizers(self) -> bool:
        """Whether it is part of `covey organizer`."""
        return self.url is not None and self.run_by_organizer


class ModelSettings(StrictModel):
    code: Path = Path("model.py")
    initial_weights: Path = Path("initial.safetensors")
    encoder: str | None = Field(default=None, min_length=1)


class DataSettings(StrictModel):
    task: AnyCase[TaskKind] | None = None
    label: str | tuple[str, ...] | None = None
    time: str | None = None
    classes: tuple[str, ...] | None = None
    features: tuple[str, ...] | None = None
    text: str | None = None
    ignore: tuple[str, ...] = ()
    not_identifiers: tuple[str, ...] = ()
    as_recorded: tuple[str, ...] = ()
    columns: dict[str, ColumnSettings] = Field(default_factory=dict)

    def __hash__(self) -> int:
        return hash(self.model_dump_json())


class PartySettings(StrictModel):
    data: Path | None = None
    labels: Path | None = None
    listen: Endpoint = "127.0.0.1:0"
    endpoint: Endpoint | None = None
    accept_loss: bool = False
    keep_rounds: int = Field(default=5, ge=2)


class OrganizerSettings(StrictModel):
    pool: Path | None = None
    labels: Path | None = None
    summaries: tuple[Path, ...] = ()
    shareable: Path | None = None
    publishable: Path | None = None  # release 0.1.0's key, which consented to more

    @field_validator("shareable", "publishable", mode="before")
    @classmethod
    def _names_a_file(cls, value: object) -> object:
        """Require the pool's path. True would stay true if `pool` came to name private data."""
        if value is True:
            raise ValueError("repeat the pool's path here, to say which data members may see")
        return value or None


class Config(StrictModel):
    """The whole of covey.toml. Paths are relative to the file's folder."""

    version: int
    protocol: AnyCase[ProtocolName] = "exchange"
    key: Path = Path("key.json")
    state: Path = Path("state")
    chain: ChainSettings = ChainSettings()
    meeting: MeetingSettings = MeetingSettings()
    model: ModelSettings = ModelSettings()
    data: DataSettings = DataSettings()
    training: TrainingSettings = TrainingSettings()
    merge: MergeSettings = MergeSettings()
    party: PartySettings = PartySettings()
    organizer: OrganizerSettings = OrganizerSettings()
    exchange: ExchangeSettings = ExchangeSettings()
    relay: RelaySettings = RelaySettings()
    privacy: PrivacySettings | None = None

    @model_validator(mode="after")
    def _suit_training_to_encoder(self) -> Self:
        if self.model.encoder and self.privacy is None:
            object.__setattr__(self, "training", self.training.for_features())
        return self


def load_config(path: Path) -> Config:
    if not path.is_file():
        raise InvalidConfig(f"there is no {path}; `covey init DIR` writes a project with one")
    if path.stat().st_size > MAX_CONFIG_BYTES:
        raise InvalidConfig(f"{path} is over the limit of {MAX_CONFIG_BYTES:,} bytes")
    try:
        return parse_config(tomllib.loads(path.read_text(encoding="utf-8-sig")), str(path))
    except UnicodeDecodeError:
        raise InvalidConfig(f"{path} is not UTF-8 text; save it as UTF-8") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InvalidConfig(f"{path} is not valid TOML: {error}") from None
    except ValueError as error:  # Python converts no number of over 4,300 digits
        raise InvalidConfig(f"{path} holds a value that cannot be read: {error}") from None


def parse_config(table: dict[str, Any], origin: str) -> Config:
    return parse_versioned(Config, formats.PROJECT_FILE, table, origin)
