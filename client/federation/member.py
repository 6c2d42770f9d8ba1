"""What an organizer or a party of either protocol holds while it runs."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from threading import Event
from typing import TYPE_CHECKING

from eth_account.signers.local import LocalAccount

from covey.client.base.settings import InvalidConfig
from covey.client.base.state import StateFolder
from covey.client.chain.connection import Chain
from covey.client.chain.manifest import read_manifest
from covey.client.chain.membership import Membership
from covey.client.chain.transactions import Sender
from covey.client.peers.endpoint import host_and_port
from covey.client.peers.identity import Identity, Peer
from covey.client.peers.server import PeerServer
from covey.client.project.config import THIS_HOST
from covey.client.project.folder import Project
from covey.client.project.manifest import Manifest
from covey.client.training.privacy_settings import ACCOUNT
from covey.prover.errors import CoveyError

if TYPE_CHECKING:
    from covey.client.training.privacy import PrivateTraining

Consent = bool | Callable[[str], bool]
"""Whether to join, or a function that is given the terms and says so. Only True joins."""

_ANY_HOST = ("0.0.0.0", "::")  # noqa: S104
_CONSENT = "consent.txt"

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

    def ask_consent(self, disclosure: Sequence[str], consent: Consent) -> None:
        """Go on only if the operator agrees to what joining gives away, now or earlier."""
        if self.state.read(_CONSENT) is not None:
            return
        text = "\n".join(disclosure)
        if features := self.manifest.data.features:
            # The organizer chose these names, so they are shown escaped.
            text += f"\nYour model trains on these columns: {', '.join(map(repr, features))}."
        if not callable(consent) and consent is not True:
            raise NotJoined(f"not joined; give consent=True to join on these terms:\n{text}")
        if callable(consent) and consent(text) is not True:
            raise NotJoined("not joined; nothing was sent")
        self.state.write(_CONSENT, text.encode())

    @contextmanager
    def serving(
        self, callers: Callable[[str], Peer | None] | None = None
    ) -> Iterator[tuple[Identity, PeerServer]]:
        """Listen for members, or these `callers`. Once admitted, pin the certificate on chain."""
        settings = self.project.config.party
        host, port = host_and_port(settings.listen)
        is_remote = self.project.config.chain.is_remote
        if settings.endpoint is None and (host in _ANY_HOST or (is_remote and host in THIS_HOST)):
            raise InvalidConfig(
                f"other machines cannot call {settings.listen}: set party.listen, and "
                "party.endpoint to the HOST:PORT at which they reach it"
            )
        membership = Membership(self.chain, self.contract_address)
        identity = Identity.load(self.state, self.address)
        self._require_privacy_account(membership.peer(self.address), identity)
        with PeerServer(identity, callers or membership.peer, host, port) as server:
            if self.address not in membership.members():
                logger.info("Waiting for the organizer to admit %s.", self.address)
                self.chain.wait_until(lambda: self.address in membership.members())
            endpoint = settings.endpoint or f"{settings.listen.rpartition(':')[0]}:{server.port}"
            membership.register(self.sender, endpoint, identity.fingerprint)
            logger.info("Joined as %s; peers reach this party at %s.", self.address, endpoint)
            yield identity, server

    def _require_privacy_account(self, registered: Peer | None, identity: Identity) -> None:
        """Refuse a new state folder under [privacy], which would spend the whole budget again."""
        has_moved = registered is not None and registered.fingerprint != identity.fingerprint
        if has_moved and self.project.config.privacy and self.state.read(ACCOUNT) is None:
            raise InvalidConfig(
                "this account has joined from another state folder, which holds its privacy "
                "account: restore it, or join under a new key with what is left of the budget"
            )


@contextmanager
def open_member(
    project: Project, account: LocalAccount, stop: Event | None = None
) -> Iterator[Member]:
    chain, contract_address = project.federation()
    chain.rpc.stop = stop or Event()
    manifest = Manifest.decode(read_manifest(chain, contract_address), project)
    with StateFolder(project.state_path(account.address)) as state:
        yield Member(
            project, chain, contract_address, manifest, Sender(chain, account, state), state
        )
