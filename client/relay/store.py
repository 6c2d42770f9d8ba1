"""The store in which a relay's members keep models, and from which they serve them."""

from collections.abc import Callable, Mapping

from covey.client.base.state import StateFolder
from covey.client.peers.identity import Identity, Peer
from covey.client.peers.server import PeerServer
from covey.client.peers.store import FileStore, Shelf

ROUTE = "relay/model"
_MODELS = Shelf(ROUTE, "models", ".safetensors")
_HEADER_SLACK = 4096

file_name = _MODELS.file_name


class ModelStore(FileStore):
    """For models of about `model_size` bytes."""

    def __init__(
        self,
        state: StateFolder,
        identity: Identity,
        server: PeerServer,
        directory: Callable[[], Mapping[str, Peer | None]],
        model_size: int,
    ) -> None:
        super().__init__(_MODELS, state, identity, server, directory, model_size + _HEADER_SLACK)
