"""The store in which members keep the relay's course, and serve it to those who missed a sum."""

from collections.abc import Callable, Mapping
from dataclasses import replace

from torch import nn

from covey.client.base.state import StateFolder
from covey.client.peers.identity import Identity, Peer
from covey.client.peers.server import PeerServer
from covey.client.peers.store import FileStore, Shelf
from covey.client.relay.contract import NO_PARTNER
from covey.client.relay.course import Course
from covey.client.relay.updates import UpdateLayout
from covey.client.training.weights import load_weights

_COURSES = Shelf("relay/course", "courses", ".safetensors")


class CourseStore(FileStore):
    """`module` has the initial weights, and is this store's own."""

    def __init__(
        self,
        state: StateFolder,
        identity: Identity,
        server: PeerServer,
        directory: Callable[[], Mapping[str, Peer | None]],
        module: nn.Module,
    ) -> None:
        self._module, self._layout = module, UpdateLayout(module)
        size = len(Course.first(self._layout).dump())
        super().__init__(_COURSES, state, identity, server, directory, size)

    def first(self, weights: bytes) -> Course:
        """The course of the first sum, which may follow turns of single partners."""
        load_weights(self._module, weights)
        return replace(Course.first(UpdateLayout(self._module)), layout=self._layout)

    def course(self, digest: bytes, expired: Callable[[], bool]) -> Course | None:
        stored = self.fetch(digest, NO_PARTNER, expired)
        return None if stored is None else Course.load(self._layout, stored)

    def keep_latest(self, digest: bytes, expired: Callable[[], bool]) -> None:
        if self.fetch(digest, NO_PARTNER, expired) is not None:
            self.keep_only([digest])
