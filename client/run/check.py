"""Finding out, before joining, whether a site has all that it needs. Nothing goes on chain."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Literal

from eth_account.signers.local import LocalAccount
from eth_utils.currency import from_wei

from covey.client.base.state import StateFolder
from covey.client.chain.errors import ChainError
from covey.client.chain.fitness import require_fit
from covey.client.chain.manifest import read_manifest
from covey.client.chain.membership import Membership
from covey.client.chain.transactions import Sender
from covey.client.federation.member import Member, NotJoined
from covey.client.federation.reach import Reach
from covey.client.peers.client import connect_by_meeting, connect_directly
from covey.client.peers.errors import PeerError, PeerUnreachable
from covey.client.peers.identity import Identity, Peer
from covey.client.peers.meeting_link import MeetingLink, NotAdmitted
from covey.client.peers.meeting_place import MeetingPlace, cause_of
from covey.client.peers.meeting_wire import MYSELF
from covey.client.peers.server import PeerServer
from covey.client.project.data import party_examples
from covey.client.project.folder import Project
from covey.client.project.manifest import Manifest
from covey.client.run.protocols import check_can_run, commands_of, has_ended
from covey.client.run.succession import as_heir
from covey.prover.errors import CoveyError
from covey.prover.limits import MAX_TRANSACTION_GAS


@dataclass(frozen=True)
class Checked:
    """One line of the check. A topic is "skipped" if it needs another that failed."""

    topic: str
    outcome: Literal["ok", "failed", "skipped"]
    detail: str


def check_site(
    project: Project, key: LocalAccount | Callable[[], LocalAccount]
) -> Iterator[Checked]:
    """Check chain, key, funds, data, set-up and reachability. `key` may be a key's opener."""
    site, failed = _CheckedSite(project, key), set[str]()
    topics = [
        ("chain", site.check_chain, []),
        ("key", site.check_key, []),
        ("funds", site.check_funds, ["chain", "key"]),
        ("data", site.check_data, ["chain"]),
        ("set-up", site.check_setup, ["chain", "key", "data"]),
        ("reachability", site.check_reachability, ["chain", "key"]),
    ]
    for topic, check, needs in topics:
        if missing := [each for each in needs if each in failed]:
            yield Checked(topic, "skipped", f"needs the {' and the '.join(missing)} first")
            continue
        try:
            result = Checked(topic, "ok", check())
        except (CoveyError, OSError) as error:
            failed.add(topic)
            result = Checked(topic, "failed", str(error))
        yield result


class _CheckedSite:
    """Each check raises what is wrong, or says what it found."""

    def __init__(self, project: Project, key: LocalAccount | Callable[[], LocalAccount]) -> None:
        self._project, self._given_key = project, key

    @cached_property
    def _is_member(self) -> bool:
        membership = Membership(self._chain, self._address)
        return membership.account_of(self._key.address) in membership.members()

    def check_chain(self) -> str:
        self._chain, self._address = chain, address = self._project.federation()
        check_can_run(self._project)
        self._manifest = Manifest.decode(read_manifest(chain, address), self._project)
        if has_ended(chain, address):
            raise ChainError(f"the federation at {address} has ended")
        return f"{chain.rpc.host} has the {self._manifest.protocol} federation at {address}"

    def check_key(self) -> str:
        self._key = self._given_key() if callable(self._given_key) else self._given_key
        return self._key.address

    def check_funds(self) -> str:
        require_fit(self._chain, self._key.address)
        rpc = self._chain.rpc
        balance = int(rpc.ask("eth_getBalance", self._key.address, "latest"), 16)
        needed = MAX_TRANSACTION_GAS * int(rpc.ask("eth_gasPrice"), 16)
        standing = "a member" if self._is_member else "not admitted yet"
        if balance >= needed:
            return f"{_ether(balance)}; {standing}"
        if self._chain.is_local and not self._is_member:
            return f"{standing}; on this chain, admission brings ether"
        raise ChainError(
            f"{self._key.address} has {_ether(balance)}, and one large transaction can cost "
            f"{_ether(needed)} now: send it more"
        )

    def check_data(self) -> str:
        examples = party_examples(self._project, self._manifest.data)
        return f"{len(examples):,} examples fit the federation's schema"

    def check_setup(self) -> str:
        """Start a party in a state folder of no value, and decline its terms."""
        chain, key, manifest = self._chain, self._key, self._manifest
        with _scratch_state() as state, suppress(NotJoined):
            account = Membership(chain, self._address).account_of(key.address)
            sender = Sender(chain, key, acts_for=account)
            member = Member(self._project, chain, self._address, manifest, sender, state)
            commands_of(manifest.protocol).run_party(as_heir(member), False)
        return "the contracts are this release's; the model, set-up and initial weights match"

    def check_reachability(self) -> str:
        reach, found = Reach.of(self._project, self._chain), []
        with _scratch_state() as state:
            identity = Identity.load(state, self._key.address)
        with PeerServer(identity, lambda _: None, reach.host, reach.port) as server:
            me = Peer(identity.address, reach.endpoint(server.port), identity.fingerprint)
            if reach.host is not None:
                found.append(self._call_endpoint(identity, me, reach))
            if reach.place:
                found.append(self._call_meeting_point(identity, me, server, reach.place))
        return "; ".join(found)

    @staticmethod
    def _call_endpoint(identity: Identity, me: Peer, reach: Reach) -> str:
        try:
            connect_directly(identity, me).close()
        except PeerError as error:
            raise PeerUnreachable(
                f"a call from here to {me.endpoint} does not reach {reach.settings.listen}: {error}"
            ) from error
        if reach.place is None and reach.is_loopback(me.endpoint):
            return "only parties on this machine can call this one; for others, set meeting.url"
        return f"{me.endpoint} answers from here, which does not test a firewall"

    def _call_meeting_point(
        self, identity: Identity, me: Peer, server: PeerServer, place: MeetingPlace
    ) -> str:
        with MeetingLink(place, self._key, self._address, server.serve) as link:
            link.has_tried.wait()
            if link.is_up.is_set():
                connect_by_meeting(identity, me, partial(link.call, MYSELF)).close()
                return f"a call through {place} came back"
            if isinstance(link.failure, NotAdmitted) and not self._is_member:
                return f"{place} answers, and will serve this key once it is admitted"
        settings = self._project.config.meeting
        hint = ". It runs only while `covey organizer` does" if settings.is_organizers else ""
        raise PeerUnreachable(f"cannot reach {place}: {cause_of(link.failure)}{hint}")


@contextmanager
def _scratch_state() -> Iterator[StateFolder]:
    with tempfile.TemporaryDirectory() as folder, StateFolder(Path(folder)) as state:
        yield state


def _ether(wei: int) -> str:
    return f"{float(from_wei(wei, 'ether')):.4g} ether"
