"""What the commands need of a protocol. Each has a module `commands` with these functions."""

from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from covey.client.chain.connection import Chain
from covey.client.chain.transactions import Sender
from covey.client.data.examples import Examples
from covey.client.data.schema import Schema
from covey.client.federation.audit import Audit
from covey.client.federation.member import Consent, Member
from covey.client.project.folder import Project
from covey.client.project.manifest import Manifest
from covey.client.report.page import Element

if TYPE_CHECKING:
    from torch import nn


@dataclass(frozen=True)
class Progress:
    """Where a federation stands, in the chain's time. `details` are the protocol's own facts.

    `scores` are the latest that were proved, by member, from 0 to 1.
    """

    round: int
    phase: str
    deadline: int | None
    time: int
    awaited: list[str]
    members: list[str]
    over: bool
    details: dict[str, Any]
    scores: dict[str, float]

    @property
    def time_left(self) -> str:
        if self.deadline is None:
            return "no deadline"
        left = self.deadline - self.time
        return f"in {timedelta(seconds=left)}" if left >= 0 else "passed"


@dataclass(frozen=True)
class SiteResult:
    """What one member proved of a shared model on its sealed data, or else `why_none`."""

    party: str
    examples: int
    metrics: dict[str, float | None]
    why_none: str | None = None


@dataclass(frozen=True)
class FinalModel:
    """A model to export, with its verified score from 0 to 1 if the protocol has one."""

    module: "nn.Module"
    schema: Schema
    round: int
    score: float | None
    metric: str | None = None  # of the score
    interval: tuple[float, float] | None = None  # the score's, at 95%
    examples: int | None = None  # behind the score
    results: tuple[SiteResult, ...] = ()


class Readers(Protocol):
    """The commands that only read, and so also serve a federation of an earlier release."""

    def progress(self, chain: Chain, address: str) -> Progress: ...

    def final_model(
        self, project: Project, chain: Chain, address: str, account: str, state: Path
    ) -> FinalModel:
        """The account's model to export. It only reads the state folder, which may be in use."""

    def audit(self, chain: Chain, address: str, project: Project | None) -> Audit:
        """Verify again what the chain holds and, given a member's project, what that holds."""

    def report_sections(self, chain: Chain, address: str, project: Project | None) -> list[Element]:
        """The protocol's part of the report. Only a member's project has the names."""


class Commands(Readers, Protocol):
    def deploy(
        self,
        project: Project,
        sender: Sender,
        manifest: Manifest,
        initial_hash: bytes,
        module: "nn.Module",
        pool: Examples,
    ) -> str:
        """Add the protocol's terms to the manifest, deploy, and give the contract's address."""

    def run_organizer(self, member: Member) -> None: ...

    def run_party(self, member: Member, consent: Consent) -> None: ...

    def fixed_settings(self, chain: Chain, address: str) -> dict[str, Any]:
        """The values that deployment fixed, under their keys in covey.toml."""
