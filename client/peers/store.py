"""A store of files that each member keeps under their hashes, and serves to the others.

No holder is trusted. A file counts only if it has the SHA-256 that the chain names.
"""

import hashlib
import logging
import random
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass

from covey.client.base.retry import retrying
from covey.client.base.state import StateFolder, StateReader
from covey.client.peers.client import request
from covey.client.peers.errors import PeerError, PeerRefused, PeerUnavailable
from covey.client.peers.identity import Identity, Peer
from covey.client.peers.server import PeerServer, ServerLimits

_HASH_BYTES = 32

logger = logging.getLogger(__name__)


def digest_of(content: bytes) -> bytes:
    return hashlib.sha256(content).digest()


@dataclass(frozen=True)
class Shelf:
    """Where files of one kind lie in a state folder, and the route on which they are served."""

    route: str
    folder: str
    suffix: str = ""

    def file_name(self, digest: bytes) -> str:
        return f"{self.folder}/{digest.hex()}{self.suffix}"

    def put(self, state: StateFolder, content: bytes) -> bytes:
        state.write(self.file_name(digest := digest_of(content)), content)
        return digest

    def get(self, state: StateReader, digest: bytes) -> bytes | None:
        content = state.read(self.file_name(digest))
        return content if content is not None and digest_of(content) == digest else None


class FileStore:
    """Keeps, serves and fetches a shelf's files of up to `max_size` bytes, in the `directory`."""

    def __init__(
        self,
        shelf: Shelf,
        state: StateFolder,
        identity: Identity,
        server: PeerServer,
        directory: Callable[[], Mapping[str, Peer | None]],
        max_size: int,
    ) -> None:
        self._shelf, self._state, self._identity = shelf, state, identity
        self._directory, self._max_size = directory, max_size
        server.route(shelf.route, self._serve, _HASH_BYTES)

    def put(self, content: bytes) -> bytes:
        return self._shelf.put(self._state, content)

    def get(self, digest: bytes) -> bytes | None:
        return self._shelf.get(self._state, digest)

    def keep_only(self, digests: Collection[bytes]) -> None:
        kept, folder = set(map(self._shelf.file_name, digests)), self._shelf.folder
        for name in self._state.names(folder):
            if f"{folder}/{name}" not in kept:
                self._state.remove(f"{folder}/{name}")

    def fetch(self, digest: bytes, likely_holder: str, expired: Callable[[], bool]) -> bytes | None:
        """Get a model from this member's store, or else ask the others until `expired()`."""
        passed_over = {self._identity.address}

        def ask_each() -> bytes | None:
            members = dict(self._directory())
            first = members.pop(likely_holder, None)
            for peer in [first, *random.sample(list(members.values()), len(members))]:
                if peer and peer.address not in passed_over:
                    with suppress(PeerError):
                        if digest_of(content := self._ask(peer, digest)) == digest:
                            self.put(content)
                        else:
                            logger.warning(
                                "%s sent a wrong file for %s.", peer.address, digest.hex()
                            )
                            passed_over.add(peer.address)
                # The file may also have been delivered meanwhile.
                if (kept := self.get(digest)) or expired():
                    return kept
            raise PeerUnavailable(f"no member has given {self._shelf.file_name(digest)} yet")

        return self.get(digest) or retrying(PeerUnavailable, growth=1.2, longest_pause=1)(ask_each)

    def _ask(self, peer: Peer, digest: bytes) -> bytes:
        patience = ServerLimits().seconds_for(self._max_size)
        return request(self._identity, peer, self._shelf.route, digest, self._max_size, patience)

    def _serve(self, _caller: str, digest: bytes) -> bytes:
        if len(digest) != _HASH_BYTES:
            raise PeerRefused("a file is named by its SHA-256")
        if (content := self.get(digest)) is None:
            raise PeerUnavailable("this member does not hold that file")
        return content
