"""The calling end of the peer service. It reaches a peer directly, or through the meeting point."""

import socket
import ssl
import time
from collections.abc import Callable
from functools import partial
from typing import TypeVar

from covey.client.peers.endpoint import AT_THE_MEETING_POINT, InvalidEndpoint, host_and_port
from covey.client.peers.errors import PeerError, PeerRefused, PeerUnavailable, PeerUnreachable
from covey.client.peers.identity import Identity, Peer, claimed_address, fingerprint_of
from covey.client.peers.wire import Wire

Result = TypeVar("Result")

GONE_SECONDS = 180.0
_CONNECT_SECONDS = 10.0
_RINGING_SECONDS = 30.0


def request(
    identity: Identity,
    peer: Peer,
    name: str,
    body: bytes,
    max_response: int,
    timeout: float = 60.0,
) -> bytes:
    """Ask the handler `name`. No request goes out until the peer shows its pinned certificate.

    The `timeout` runs from then on.
    """
    try:
        with connect(identity, peer) as connection:
            wire = Wire(connection, timeout)
            wire.send_header(name, len(body))
            wire.receive_answer(0)
            wire.send(body)
            return wire.receive_answer(max_response)
    except (OSError, PeerError) as error:
        failure = type(error) if isinstance(error, PeerError) else PeerUnavailable
        raise failure(f"peer {peer.address} at {peer.endpoint!r}: {error}") from error


def giving_up_once_gone(ask: Callable[[], Result]) -> Callable[[], Result]:
    """Wrap a request that will be repeated, so that it is refused once its peer is gone.

    A peer is gone when no connection has reached it for `GONE_SECONDS`. One that is busy is not.
    """
    reached_at = time.monotonic()

    def attempt() -> Result:
        nonlocal reached_at
        try:
            return ask()
        except PeerUnreachable as error:
            if time.monotonic() - reached_at >= GONE_SECONDS:
                raise PeerRefused(f"out of reach for {GONE_SECONDS:.0f} s ({error})") from error
            raise
        except PeerUnavailable:
            reached_at = time.monotonic()
            raise

    return attempt


def connect(identity: Identity, peer: Peer) -> ssl.SSLSocket:
    """A connection to the peer by the first way that works, beginning with the last that did."""
    directly, link = partial(connect_directly, identity, peer), identity.meeting
    if link is None:
        return directly()
    by_meeting = partial(connect_by_meeting, identity, peer, partial(link.call, peer.address))
    if peer.endpoint == AT_THE_MEETING_POINT:
        return by_meeting()
    failures = []
    for way in [by_meeting, directly] if peer.endpoint in link.detours else [directly, by_meeting]:
        try:
            connection = way()
        except PeerError as error:
            failures.append(error)
        else:
            (link.detours.add if way is by_meeting else link.detours.discard)(peer.endpoint)
            return connection
    is_busy = PeerUnavailable in map(type, failures)
    raise (PeerUnavailable if is_busy else PeerUnreachable)("; ".join(map(str, failures)))


def connect_directly(identity: Identity, peer: Peer) -> ssl.SSLSocket:
    if peer.endpoint == AT_THE_MEETING_POINT:
        raise PeerUnreachable("it waits at a meeting point, and meeting.url names none here")
    try:
        plain = socket.create_connection(host_and_port(peer.endpoint), _CONNECT_SECONDS)
    except InvalidEndpoint as error:
        raise PeerRefused(str(error)) from error
    except OSError as error:
        raise PeerUnreachable(str(error)) from error
    return _shake_hands(identity, peer, plain)


def connect_by_meeting(
    identity: Identity, peer: Peer, call: Callable[[], socket.socket]
) -> ssl.SSLSocket:
    plain = call()
    plain.settimeout(_RINGING_SECONDS)
    try:
        return _shake_hands(identity, peer, plain)
    except PeerRefused as error:
        # That is the meeting point's doing, and says nothing of the peer.
        raise PeerUnreachable(f"the meeting point led to someone else: {error}") from error


def _shake_hands(identity: Identity, peer: Peer, plain: socket.socket) -> ssl.SSLSocket:
    try:
        with plain:
            connection = identity.client_context.wrap_socket(plain)
    except OSError as error:
        raise PeerUnreachable(f"no TLS handshake: {error}") from error
    try:
        _check_certificate(connection.getpeercert(binary_form=True) or b"", peer)
    except PeerRefused:
        connection.close()
        raise
    return connection


def _check_certificate(certificate: bytes, peer: Peer) -> None:
    if fingerprint_of(certificate) != peer.fingerprint:
        raise PeerRefused("its certificate is not the one that it registered")
    # A member can register another's hash and endpoint, to have that one take its requests.
    if claimed_address(certificate) != peer.address:
        raise PeerRefused("its certificate is another member's")
