"""How a batch reaches the parties: the organizer brings it, and they pass it on to each other.

The organizer opens no port. It calls the parties under a certificate whose hash it posts with the
batch. A party takes only the file with the posted digest, so all who hold a batch hold the same.
"""

import logging
import threading
from collections.abc import Callable, Iterable

from covey.client.base.background import for_each_in_time
from covey.client.base.retry import retrying
from covey.client.base.state import StateFolder
from covey.client.chain.membership import Membership
from covey.client.exchange.batches import BATCHES
from covey.client.exchange.records import PostedBatch
from covey.client.peers.client import request
from covey.client.peers.errors import PeerError, PeerRefused, PeerUnavailable
from covey.client.peers.identity import Identity, Peer
from covey.client.peers.server import PeerServer, ServerLimits
from covey.client.peers.store import FileStore, digest_of

COURIER = "organizer"  # the name in the organizer's certificate, which no member's address can be
ROUTE = "batch/delivery"
_SECONDS_BEFORE_ASKING = 3.0

logger = logging.getLogger(__name__)


def deliver(
    identity: Identity,
    membership: Membership,
    parties: Iterable[str],
    content: bytes,
    expired: Callable[[], bool],
) -> list[str]:
    """Bring the file to each party, trying until `expired()`. Gives those that took it."""

    def bring(party: str, stop: threading.Event) -> bool:
        # Looked up each time: a party that restarts may register another endpoint.
        if stop.is_set() or (peer := membership.peer(party)) is None:
            return False
        request(identity, peer, ROUTE, content, 0, ServerLimits().seconds_for(len(content)))
        return True

    retried = retrying(PeerError, growth=1.3, longest_pause=2).wraps(bring)
    return [party for party, took in for_each_in_time(parties, retried, expired).items() if took]


class Callers:
    """Who may call a party: the members, and the organizer with the batch that it last posted."""

    def __init__(self, membership: Membership) -> None:
        self.membership = membership
        self.posted: PostedBatch | None = None

    def __call__(self, name: str) -> Peer | None:
        if name != COURIER:
            return self.membership.peer(name)
        return Peer(COURIER, "", self.posted.fingerprint) if self.posted else None


class Inbox:
    """A party's batches, which are files of `size` bytes. It serves them to whoever may call."""

    def __init__(
        self,
        state: StateFolder,
        identity: Identity,
        server: PeerServer,
        callers: Callers,
        size: int,
    ) -> None:
        directory = callers.membership.directory
        self._store = FileStore(BATCHES, state, identity, server, directory, size)
        self._server, self._callers, self._arrived = server, callers, threading.Event()
        server.route(ROUTE, self._take, size)

    def await_nothing(self) -> None:
        """Turn deliveries away until `receive`, since the next batch may come before its digest."""
        if self._callers.posted and not self._server.has_been_called:
            logger.warning(
                "A round has passed, and neither the organizer nor a peer has reached this party, "
                "so it gives no neurons. See `covey check`, party.endpoint and the firewall."
            )
        self._callers.posted = None

    def receive(self, posted: PostedBatch, expired: Callable[[], bool]) -> bytes | None:
        """The file, from the disk, the organizer or a peer. None if it has not come by then."""
        self._arrived.clear()
        self._callers.posted = posted
        if self._store.get(posted.digest) is None:
            self._arrived.wait(_SECONDS_BEFORE_ASKING)
        return self._store.fetch(posted.digest, COURIER, expired)

    def _take(self, caller: str, content: bytes) -> bytes:
        if (posted := self._callers.posted) is None:
            raise PeerUnavailable("this party awaits no batch")
        if digest_of(content) != posted.digest:
            logger.warning("Refused a file from %s that is not the batch on chain.", caller)
            raise PeerRefused("that is not the batch on chain")
        self._store.put(content)
        self._arrived.set()
        return b""
