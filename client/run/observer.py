"""Watching a federation from its chain, which takes no key: status, audit and report."""

from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from covey.client.base.keys import parse_address
from covey.client.base.protocol_names import ProtocolName
from covey.client.base.settings import InvalidConfig
from covey.client.chain.connection import Chain
from covey.client.chain.manifest import describe
from covey.client.chain.membership import Membership, RetiredKey
from covey.client.federation.audit import Audit
from covey.client.federation.changes import MemberChanges, standing_facts
from covey.client.federation.commands import Progress
from covey.client.peers.identity import Peer
from covey.client.project.folder import Project
from covey.client.report.page import failure_section, write_page
from covey.client.run.protocols import readers_at


@dataclass(frozen=True)
class Observer:
    """The federation at `address`. Each call reads the chain anew.

    A member's `project` adds the classes' names to a report, and the batches to an audit.
    """

    chain: Chain
    address: str
    project: Project | None = None

    @property
    def protocol(self) -> ProtocolName:
        return describe(self.chain, self.address).protocol

    def status(self) -> Progress:
        progress = readers_at(self.chain, self.address).progress(self.chain, self.address)
        return replace(progress, details=standing_facts(self.chain, self.address, progress.details))

    def members(self) -> dict[str, Peer | None]:
        """Each member, with its endpoint and certificate's hash once it has joined."""
        return Membership(self.chain, self.address).directory()

    def audit(self) -> Audit:
        """Verify again all that the contracts decided."""
        audit = readers_at(self.chain, self.address).audit(self.chain, self.address, self.project)
        MemberChanges.read(self.chain, self.address).check(audit)
        return audit

    def report(self, path: Path | str = "report.html") -> None:
        """Write a page of what the chain holds. It leaves out the URL, which may hold a key."""
        chain, address = self.chain, self.address
        place = f"Contract {address} on chain {chain.chain_id}, at block {chain.head().number:,}."
        audit = self.audit()
        sections = readers_at(chain, address).report_sections(chain, address, self.project)
        sections += MemberChanges.read(chain, address).sections()
        if audit.findings:
            sections = [failure_section("The audit failed", map(str, audit.findings)), *sections]
        title = f"Covey {self.protocol} federation"
        write_page(Path(path), title, f"{place}\n{audit.summary}", sections)


def account_behind(chain: Chain, address: str, key: str) -> str:
    """The account under which a key's results and state are found in this federation."""
    if describe(chain, address).version > 1:
        with suppress(RetiredKey):  # Its address may be the member's own.
            return Membership(chain, address).account_of(key)
    return key


def watch(
    project: Project | None = None, *, address: str | None = None, url: str | None = None
) -> Observer:
    """Find a federation by its address and its chain's URL. A project supplies what is missing."""
    address = None if address is None else parse_address(address)
    if address and url:
        return Observer(Chain(url), address)
    if project is None:
        raise InvalidConfig("give the contract's address and its chain's url, or a project")
    project = project.overridden({"chain.url": url})
    return (
        Observer(project.chain(), address) if address else Observer(*project.federation(), project)
    )
