"""The answering end of the peer service: one thread and one request for each connection."""

import logging
import socket
import socketserver
import ssl
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any, Self, TypeVar

from covey.client.peers.endpoint import CannotListen
from covey.client.peers.errors import PeerRefused, PeerUnavailable
from covey.client.peers.identity import Identity, Peer, claimed_address, fingerprint_of
from covey.client.peers.wire import MAX_TEXT, ReplyCode, Wire
from covey.prover.errors import CoveyError

Handler = Callable[[str, bytes], bytes]
"""Turns the caller's account address and its request into the answer."""

Result = TypeVar("Result")

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class ServerLimits:
    connections: int = 512
    connections_per_host: int = 128
    connections_per_member: int = 4
    greeting_seconds: float = 10.0
    slowest_bytes_per_second: int = 50_000

    def seconds_for(self, size: int) -> float:
        return self.greeting_seconds + size / self.slowest_bytes_per_second


class _Connections:
    """Counts open connections by their source, so that no one source can take them all."""

    def __init__(self, each: int, total: int) -> None:
        self._each, self._total = each, total
        self._open: Counter[str] = Counter()
        self._lock = threading.Lock()

    def take(self, source: str) -> bool:
        with self._lock:
            if self._open[source] >= self._each or self._open.total() >= self._total:
                return False
            self._open[source] += 1
            return True

    def give_back(self, source: str) -> None:
        with self._lock:
            self._open -= Counter([source])

    @contextmanager
    def held(self, source: str) -> Iterator[None]:
        if not self.take(source):
            raise PeerUnavailable("too many connections at once")
        try:
            yield
        finally:
            self.give_back(source)


class PeerServer(socketserver.ThreadingTCPServer):
    """Answers members only. `lookup` gives an account's registration, or None for a stranger.

    With no `host` it opens no port, and answers only the connections that are given to `serve`.
    """

    allow_reuse_address = True
    daemon_threads = True
    request_queue_size = 128

    def __init__(
        self,
        identity: Identity,
        lookup: Callable[[str], Peer | None],
        host: str | None = "127.0.0.1",
        port: int = 0,
        limits: ServerLimits | None = None,
    ) -> None:
        self._identity, self._lookup = identity, lookup
        self._limits = limits = limits or ServerLimits()
        self._routes: dict[str, tuple[Handler, int]] = {}
        self._members = _Connections(limits.connections_per_member, limits.connections)
        self._hosts = _Connections(limits.connections_per_host, limits.connections)
        self.has_been_called = False
        self._listens, host = host is not None, host or ""
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        try:
            super().__init__((host, port), socketserver.BaseRequestHandler, self._listens)
        except OSError as error:
            raise CannotListen(host, port, error) from error
        self.port: int = self.server_address[1]

    def __enter__(self) -> Self:
        if self._listens:
            threading.Thread(target=self.serve_forever, args=(0.2,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._listens:
            self.shutdown()
        self.server_close()

    def verify_request(self, request: Any, client_address: Any) -> bool:  # noqa: ARG002
        return self._hosts.take(client_address[0])

    def finish_request(self, request: Any, client_address: Any) -> None:
        try:
            self.serve(request)
        finally:
            self._hosts.give_back(client_address[0])

    def route(self, name: str, handler: Handler, max_request: int) -> None:
        """Answer requests called `name`, of up to `max_request` bytes, from now on."""
        self._routes[name] = (handler, max_request)

    def serve(self, plain: socket.socket) -> None:
        """Answer the one request of a new connection, and close it."""
        plain.settimeout(self._limits.greeting_seconds)
        with (
            suppress(OSError),
            self._identity.server_context.wrap_socket(plain, server_side=True) as connection,
        ):
            wire = Wire(connection, self._limits.greeting_seconds)
            try:
                name, size = wire.receive_header()
                caller = self._run(lambda: self._identify(connection))
                self.has_been_called = True
                with self._members.held(caller):
                    self._answer(wire, caller, name, size)
            except (PeerRefused, PeerUnavailable) as error:
                is_final = isinstance(error, PeerRefused)
                status = ReplyCode.REFUSED if is_final else ReplyCode.UNAVAILABLE
                wire.allow(self._limits.greeting_seconds)
                wire.send_answer(status, str(error).encode()[:MAX_TEXT])

    def _identify(self, connection: ssl.SSLSocket) -> str:
        certificate = connection.getpeercert(binary_form=True) or b""
        peer = self._lookup(claimed_address(certificate))
        if peer is None or peer.fingerprint != fingerprint_of(certificate):
            raise PeerRefused("the caller's certificate is not one that a member registered")
        return peer.address

    def _answer(self, wire: Wire, caller: str, name: str, size: int) -> None:
        if name not in self._routes:
            raise PeerUnavailable(f"{name!r} is not being served now")
        handler, max_request = self._routes[name]
        if size > max_request:
            raise PeerRefused(f"a request of {size} bytes is over the limit of {max_request}")
        wire.allow(self._limits.seconds_for(size))
        wire.send_answer(ReplyCode.OK)
        body = wire.receive(size)
        answer = self._run(lambda: handler(caller, body))
        wire.allow(self._limits.seconds_for(len(answer)))
        wire.send_answer(ReplyCode.OK, answer)

    @staticmethod
    def _run(job: Callable[[], Result]) -> Result:
        """Run a job, and keep an unexpected failure's text, which may hold anything, private."""
        try:
            return job()
        except (PeerRefused, PeerUnavailable):
            raise
        except Exception as error:
            expected = isinstance(error, CoveyError)
            logger.warning("A peer's request failed: %s", error, exc_info=not expected)
            raise PeerUnavailable("the request failed at the other end") from error
