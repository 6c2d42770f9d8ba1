"""The calling end of the peer service."""

import socket
import time

from covey.client.peers.endpoint import InvalidEndpoint, host_and_port
from covey.client.peers.errors import PeerError, PeerRefused, PeerUnavailable
from covey.client.peers.identity import Identity, Peer, claimed_address, fingerprint_of
from covey.client.peers.wire import Wire

_CONNECT_SECONDS = 10.0


def request(
    identity: Identity,
    peer: Peer,
    name: str,
    body: bytes,
    max_response: int,
    timeout: float = 60.0,
) -> bytes:
    """Ask the handler `name`. No request goes out until the peer shows its pinned certificate."""
    deadline = time.monotonic() + timeout
    try:
        endpoint = host_and_port(peer.endpoint)
        with (
            socket.create_connection(endpoint, min(timeout, _CONNECT_SECONDS)) as plain,
            identity.client_context.wrap_socket(plain) as connection,
        ):
            _check_certificate(connection.getpeercert(binary_form=True) or b"", peer)
            wire = Wire(connection, deadline - time.monotonic())
            wire.send_header(name, len(body))
            wire.receive_answer(0)
            wire.send(body)
            return wire.receive_answer(max_response)
    except (OSError, PeerError, InvalidEndpoint) as error:
        failure = PeerUnavailable if isinstance(error, OSError | PeerUnavailable) else PeerRefused
        raise failure(f"peer {peer.address} at {peer.endpoint!r}: {error}") from error


def _check_certificate(certificate: bytes, peer: Peer) -> None:
    if fingerprint_of(certificate) != peer.fingerprint:
        raise PeerRefused("its certificate is not the one that it registered")
    # A member can register another's hash and endpoint, to have that one take its requests.
    if claimed_address(certificate) != peer.address:
        raise PeerRefused("its certificate is another member's")
