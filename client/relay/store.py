"""The model store: each member keeps files under their hashes and serves them to the others.

No holder is trusted. A file counts only if it has the hash that the chain names.
"""

import logging
import random
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress

from covey.client.base.retry import retrying
from covey.client.base.state import StateFolder
from covey.client.peers.client import request
from covey.client.peers.errors import PeerError, PeerRefused, PeerUnavailable
from covey.client.peers.identity import Identity, Peer
from covey.client.peers.server import PeerServer, ServerLimits
from covey.client.training.weights import weights_hash

FOLDER = "models"
ROUTE = "relay/model"
_HASH_BYTES = 32
_HEADER_SLACK = 4096

logger = logging.getLogger(__name__)


def file_name(digest: bytes) -> str:
    return f"{FOLDER}/{digest.hex()}.safetensors"


class ModelStore:
    """Keeps, serves and fetches models of about `model_size` bytes, among the `directory`."""

    def __init__(
        self,
        state: StateFolder,
        identity: Identity,
        server: PeerServer,
        directory: Callable[[], Mapping[str, Peer | None]],
        model_size: int,
    ) -> None:
        self._state, self._identity, self._directory = state, identity, directory
        self._max_size = model_size + _HEADER_SLACK
        server.route(ROUTE, self._serve, _HASH_BYTES)

    def put(self, weights: bytes) -> bytes:
        digest = weights_hash(weights)
        self._state.write(file_name(digest), weights)
        return digest

    def get(self, digest: bytes) -> bytes | None:
        weights = self._state.read(file_name(digest))
        return weights if weights is not None and weights_hash(weights) == digest else None

    def keep_only(self, digests: Collection[bytes]) -> None:
        kept = {file_name(digest) for digest in digests}
        for name in self._state.names(FOLDER):
            if f"{FOLDER}/{name}" not in kept:
                self._state.remove(f"{FOLDER}/{name}")

    def fetch(self, digest: bytes, likely_holder: str, expired: Callable[[], bool]) -> bytes | None:
        """This member's copy, or else any other's. Asks round and round until `expired()`."""
        passed_over = {self._identity.address}

        def ask_each() -> bytes | None:
            members = dict(self._directory())
            first = members.pop(likely_holder, None)
            for peer in [first, *random.sample(list(members.values()), len(members))]:
                if peer and peer.address not in passed_over:
                    with suppress(PeerError):
                        weights = self._ask(peer, digest)
                        if weights_hash(weights) == digest:
                            self.put(weights)
                            return weights
                        logger.warning("%s sent a wrong file for %s.", peer.address, digest.hex())
                        passed_over.add(peer.address)
                if expired():
                    return None
            raise PeerUnavailable(f"no member has given model {digest.hex()} yet")

        return self.get(digest) or retrying(PeerUnavailable, growth=1.2, longest_pause=1)(ask_each)

    def _ask(self, peer: Peer, digest: bytes) -> bytes:
        patience = ServerLimits().seconds_for(self._max_size)
        return request(self._identity, peer, ROUTE, digest, self._max_size, patience)

    def _serve(self, _caller: str, digest: bytes) -> bytes:
        if len(digest) != _HASH_BYTES:
            raise PeerRefused("a model is named by its SHA-256")
        if (weights := self.get(digest)) is None:
            raise PeerUnavailable("this member does not hold that model")
        return weights
