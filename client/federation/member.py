"""What an organizer or a party of either protocol holds while it runs."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from threading import Event
from typing import TYPE_CHECKING

from eth_account.signers.local import LocalAccount

from covey.client.base.settings import InvalidConfig
from covey.client.base.state import StateFolder
from covey.client.chain.connection import Chain
from covey.client.chain.manifest import read_manifest
from covey.client.chain.membership import Membership
from covey.client.chain.transactions import Sender
from covey.client.federation.reach import Reach, meeting_place
from covey.client.peers.client import connect_directly
from covey.client.peers.errors import PeerError
from covey.client.peers.identity import Identity, Peer
from covey.client.peers.meeting_link import MeetingLink
from covey.client.peers.server import PeerServer
from covey.client.project.folder import Project
from covey.client.project.manifest import Manifest
from covey.client.training.privacy_settings import ACCOUNT
from covey.prover.errors import CoveyError

if TYPE_CHECKING:
    from covey.client.training.privacy import PrivateTraining

Consent = bool | Callable[[str], bool]
"""Whether to join, or a function that is given the terms and says so. Only True joins."""

CONSENT_FILE = "consent.txt"
INHERITED_MODEL = "inherited.safetensors"  # in the state folder, from the federation before

logger = logging.getLogger(__name__)


class NotJoined(CoveyError):
    """The operator has not agreed to the federation's terms."""


@dataclass(frozen=True)
class Member:
    project: Project
    chain: Chain
    contract_address: str
    manifest: Manifest
    sender: Sender
    state: StateFolder

    @property
    def address(self) -> str:
        return self.sender.address

    def private_training(self, rounds: int) -> "PrivateTraining | None":
        """DP-SGD with a budget spread over this many rounds, if the project asks for it."""
        config = self.project.config
        if config.privacy is None:
            if self.state.read(ACCOUNT) is not None:
                raise InvalidConfig(
                    "this party has trained under [privacy], and covey.toml no longer has that "
                    "table: put it back"
                )
            return None
        from covey.client.training.privacy import PrivateTraining

        return PrivateTraining(config.privacy, rounds * config.training.epochs, self.state)

    def ask_consent(self, disclosure: Sequence[str], consent: Consent) -> str:
        """Go on only if the operator agrees to the terms, now or earlier. Gives the agreed text."""
        if (agreed := self.state.read(CONSENT_FILE)) is not None:
            return agreed.decode()
        text = "\n".join(disclosure)
        if self.manifest.follows:
            text += (
                f"\nThis federation starts from the models of that at {self.manifest.follows[-1]}. "
                "What a privacy budget spent there still counts."
            )
        if features := self.manifest.data.features:
            # The organizer chose these names, so they are shown escaped.
            text += f"\nYour model trains on these columns: {', '.join(map(repr, features))}."
        own = self.project.config.data
        if labels := self.manifest.data.labelling(own.task, own.label, own.time).columns:
            text += f"\nIt learns to predict {', '.join(map(repr, labels))}."
        if not callable(consent) and consent is not True:
            raise NotJoined(f"not joined; give consent=True to join on these terms:\n{text}")
        if callable(consent) and consent(text) is not True:
            raise NotJoined("not joined; nothing was sent")
        self.state.write(CONSENT_FILE, text.encode())
        return text

    @contextmanager
    def serving(
        self, callers: Callable[[str], Peer | None] | None = None
    ) -> Iterator[tuple[Identity, PeerServer]]:
        """Answer members, or these `callers`. Once admitted, pin the certificate on chain."""
        reach = Reach.of(self.project, self.chain)
        membership = Membership(self.chain, self.contract_address)
        registered = membership.peer(self.address)
        identity = self._identity(registered)
        with ExitStack() as stack:
            server = stack.enter_context(
                PeerServer(identity, callers or membership.peer, reach.host, reach.port)
            )
            if self.address not in membership.members():
                logger.info("Waiting for the organizer to admit %s.", self.address)
                self.chain.wait_until(lambda: self.address in membership.members())
            if reach.place:
                key, contract = self.sender.account, self.contract_address
                link = MeetingLink(reach.place, key, contract, server.serve, takes_calls=True)
                identity = replace(identity, meeting=stack.enter_context(link))
                # A site that nobody could call does not join, so no round waits for it.
                while reach.host is None and registered is None and not link.is_up.wait(1):
                    self.chain.head()  # raises `Stopped`, if this member is to stop
            endpoint = reach.endpoint(server.port)
            membership.register(self.sender, endpoint, identity.fingerprint)
            logger.info(
                "Joined as %s; peers reach this party %s.",
                self.address,
                reach.describe(server.port),
            )
            if reach.settings.endpoint:
                _try_own_endpoint(identity, endpoint)
            yield identity, server

    @contextmanager
    def calling(self, name: str) -> Iterator[Identity]:
        """An identity of this name that calls members, and takes no calls."""
        identity = Identity.load(self.state, name)
        if place := meeting_place(self.project, self.chain):
            with MeetingLink(place, self.sender.account, self.contract_address) as link:
                yield replace(identity, meeting=link)
        else:
            yield identity

    def move_to(self, key: LocalAccount) -> None:
        """Let another key speak for this member from now on, under a new certificate."""
        membership = Membership(self.chain, self.contract_address)
        self._identity(membership.peer(self.address))
        fingerprint = Identity.load(self.state, self.address, key.address).fingerprint
        membership.move_key(self.sender, Sender(self.chain, key, self.state), fingerprint)

    def _identity(self, registered: Peer | None) -> Identity:
        """The certificate. Refuses a new state folder, which would spend a privacy budget again."""
        identity = Identity.load(self.state, self.address, self.sender.account.address)
        has_moved = registered is not None and registered.fingerprint != identity.fingerprint
        if has_moved and self.project.config.privacy and self.state.read(ACCOUNT) is None:
            raise InvalidConfig(
                "this account has joined from another state folder, which holds its privacy "
                "account: restore it, or join as a new member with what is left of the budget"
            )
        return identity


def _try_own_endpoint(identity: Identity, endpoint: str) -> None:
    try:
        connect_directly(identity, Peer(identity.address, endpoint, identity.fingerprint)).close()
    except PeerError as error:
        logger.warning(
            "A call from here to party.endpoint, %s, failed: %s. Peers may fare no better.",
            endpoint,
            error,
        )


@contextmanager
def open_member(
    project: Project, account: LocalAccount, stop: Event | None = None
) -> Iterator[Member]:
    chain, contract_address = project.federation()
    chain.rpc.stop = stop or Event()
    manifest = Manifest.decode(read_manifest(chain, contract_address), project)
    address = Membership(chain, contract_address).account_of(account.address)
    with StateFolder(project.state_path(address)) as state:
        sender = Sender(chain, account, state, acts_for=address)
        yield Member(project, chain, contract_address, manifest, sender, state)
