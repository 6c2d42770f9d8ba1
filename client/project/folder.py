"""A project folder: covey.toml, the files that it names, and the federation that it joined."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from pydantic import Field

from covey.client.base.settings import InvalidConfig, StrictModel, parse_json_file
from covey.client.project.config import Config, load_config, parse_config
from covey.prover import formats

if TYPE_CHECKING:
    from covey.client.chain.connection import Chain

CONFIG_NAME = "covey.toml"
DEPLOYMENT_NAME = "federation.json"


class Deployment(StrictModel):
    """federation.json. It is for members alone, since `private` holds the schema.

    `ignore` is `data.ignore` as it was deployed. `meeting_authority` is the certificate by which
    members know the organizer's meeting point. Version 1 has none of the three.
    """

    version: int = Field(default_factory=lambda: formats.FEDERATION_FILE.version)
    chain_id: int = Field(ge=0, lt=2**256)
    contract: str = Field(pattern="^0x[0-9a-fA-F]{40}$")
    ignore: tuple[str, ...] | None = None
    meeting_authority: str | None = Field(default=None, repr=False)
    private: dict[str, Any] = Field(default_factory=dict, repr=False)


@dataclass(frozen=True)
class Project:
    folder: Path
    config: Config

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls(folder, load_config(folder / CONFIG_NAME))

    def overridden(self, values: dict[str, Any]) -> "Project":
        """A copy with these values, under keys such as "party.data". None changes nothing."""
        table = self.config.model_dump(exclude_unset=True)
        for key, value in values.items():
            if value is not None:
                section, _, name = key.rpartition(".")
                target = table.setdefault(section, {}) if section else table
                target[name] = value.absolute() if isinstance(value, Path) else value
        return Project(self.folder, parse_config(table, "the command line"))

    def path(self, setting: Path) -> Path:
        return self.folder / setting.expanduser()

    @property
    def key_file(self) -> Path:
        return self.path(self.config.key)

    @property
    def deployment_file(self) -> Path:
        return self.folder / DEPLOYMENT_NAME

    def deployment(self) -> Deployment:
        path = self.deployment_file
        try:
            return parse_json_file(
                Deployment, formats.FEDERATION_FILE, path.read_bytes(), str(path)
            )
        except FileNotFoundError:
            raise InvalidConfig(
                f"there is no {path}: the organizer makes it with `covey deploy`, "
                "and sends it to each party"
            ) from None

    def chain(self) -> "Chain":
        from covey.client.chain.connection import Chain

        if self.config.chain.is_exposed:
            raise InvalidConfig(
                "chain.url is plain HTTP to another machine, so anyone on the path could forge "
                "the chain's answers: use https://, or set chain.trusted_network = true if the "
                "network is protected, as a VPN is"
            )
        return Chain(self.config.chain.url, self.config.chain.confirmations)

    def federation(self) -> tuple["Chain", str]:
        """The chain, and the address of the federation's contract on it."""
        deployment, chain = self.deployment(), self.chain()
        if chain.chain_id != deployment.chain_id:
            raise InvalidConfig(
                f"chain.url leads to chain {chain.chain_id}, "
                f"but {self.deployment_file} is for chain {deployment.chain_id}"
            )
        return chain, deployment.contract

    def state_path(self, account: str, contract: str | None = None) -> Path:
        """The state folder of one account in this federation, or in another on its chain."""
        deployment = self.deployment()
        federation = f"{deployment.chain_id}-{contract or deployment.contract}"
        return self.path(self.config.state) / account / federation

    def state_paths(self) -> list[Path]:
        """The state folders that any accounts have here for this federation."""
        return sorted(self.path(self.config.state).glob(f"*/{self.state_path('any').name}"))
