"""The model store: each member keeps files under their hashes and serves them to the others.

No holder is trusted. A file counts only if it has the hash that the chain names.
"""

import logging
import random
from collections.abc import Callable, Collection, Iterator, Mapping

from covey.client.base.state import StateFolder
from covey.client.chain.connection import pauses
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
    """`directory` gives the members. `model_size` is that of any file of this architecture."""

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
        if (weights := self.get(digest)) is not None:
            return weights
        liars: set[str] = set()
        for peer in self._holders(likely_holder):
            if peer is not None and peer.address not in liars:
                weights = self._ask(peer, digest)
                if weights is not None and weights_hash(weights) == digest:
                    self.put(weights)
                    return weights
                if weights is not None:
                    logger.warning("%s sent a wrong file for model %s.", peer.address, digest.hex())
                    liars.add(peer.address)
            if expired():
                break
        return None

    def _holders(self, first: str) -> Iterator[Peer | None]:
        for _ in pauses():
            members = dict(self._directory())
            members.pop(self._identity.address, None)
            yield members.pop(first, None)
            yield from random.sample(list(members.values()), len(members))

    def _ask(self, peer: Peer, digest: bytes) -> bytes | None:
        patience = ServerLimits().seconds_for(self._max_size)
        try:
            return request(self._identity, peer, ROUTE, digest, self._max_size, patience)
        except PeerError as error:
            logger.debug("No model %s: %s", digest.hex(), error)
            return None

    def _serve(self, _caller: str, digest: bytes) -> bytes:
        if len(digest) != _HASH_BYTES:
            raise PeerRefused("a model is named by its SHA-256")
        if (weights := self.get(digest)) is None:
            raise PeerUnavailable("this member does not hold that model")
        return weights
