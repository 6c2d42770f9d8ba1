"""The parcels and shares of the present sum, which each member keeps and serves to the others.

Parcels are encrypted, and both kinds are signed, so any member may hold or pass on any of them.
"""

import re
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

from covey.client.base.state import StateFolder
from covey.client.peers.client import giving_up_once_gone, request
from covey.client.peers.errors import PeerRefused, PeerUnavailable
from covey.client.peers.identity import Identity, Peer
from covey.client.peers.server import PeerServer, ServerLimits

ROUTE = "relay/sum"
FOLDER = "sums"
_SERVED = re.compile(rb"[0-9]+-(parcel-[0-9]+|share)-[0-9]+")
_LONGEST_NAME = 32
_PAUSES = 0.05, 1.3, 1.0  # the first, its growth and the longest, in seconds


def parcel_name(number: int, dealer: int, holder: int) -> str:
    return f"{number}-parcel-{dealer}-{holder}"


def share_name(number: int, holder: int) -> str:
    return f"{number}-share-{holder}"


class SumStore:
    """Each file's name starts with its round."""

    def __init__(
        self,
        state: StateFolder,
        identity: Identity,
        server: PeerServer,
        lookup: Callable[[str], Peer | None],
    ) -> None:
        self._state, self._identity, self._lookup = state, identity, lookup
        server.route(ROUTE, self._serve, _LONGEST_NAME)

    def put(self, name: str, content: bytes) -> None:
        self._state.write(f"{FOLDER}/{name}", content)

    def get(self, name: str) -> bytes | None:
        return self._state.read(f"{FOLDER}/{name}")

    def drop_before(self, number: int) -> None:
        for name in self._state.names(FOLDER):
            if int(name.partition("-")[0]) < number:
                self._state.remove(f"{FOLDER}/{name}")

    def fetch(
        self,
        name: str,
        sources: Sequence[str],
        largest: int,
        is_good: Callable[[bytes], bool],
        stop: threading.Event,
    ) -> bytes | None:
        """Ask these members in turn until one gives a good file, all have refused, or `stop`."""
        asks = {
            source: giving_up_once_gone(partial(self._ask, source, name, largest))
            for source in sources
            if source != self._identity.address
        }
        pause, growth, longest = _PAUSES
        while True:
            for source, ask in list(asks.items()):
                with suppress(PeerUnavailable):
                    with suppress(PeerRefused):
                        if is_good(content := ask()):
                            return content
                    del asks[source]
            if not asks or stop.wait(pause):
                return None
            pause = min(pause * growth, longest)

    def _ask(self, source: str, name: str, largest: int) -> bytes:
        if (peer := self._lookup(source)) is None:
            raise PeerRefused(f"{source} has not said how to reach it")
        patience = ServerLimits().seconds_for(largest)
        return request(self._identity, peer, ROUTE, name.encode(), largest, patience)

    def _serve(self, _caller: str, name: bytes) -> bytes:
        if not _SERVED.fullmatch(name):
            raise PeerRefused("only parcels and shares are served")
        if (content := self.get(name.decode())) is None:
            raise PeerUnavailable("this member does not hold that yet")
        return content
