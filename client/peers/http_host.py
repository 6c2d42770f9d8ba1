"""Serving HTTP to strangers, with limits on how many connections they hold and for how long."""

import asyncio
import socket
import ssl
import threading
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from pathlib import Path

from aiohttp import web

from covey.client.base.settings import InvalidConfig
from covey.client.peers.endpoint import CannotListen

MAX_CONNECTIONS = 768
MAX_CONNECTIONS_PER_HOST = 256
PATIENCE_SECONDS = 30

RequestHandler = Callable[[web.BaseRequest], Awaitable[web.StreamResponse]]


class GuardedServer(web.Server):
    """Cuts each connection at a deadline, which its handler moves with `allow`."""

    def __init__(self, handle: RequestHandler) -> None:
        # Whoever hangs up frees a connection, so the work for it must end too.
        super().__init__(handle, handler_cancellation=True, access_log=None, auto_decompress=False)
        self._deadlines: dict[web.RequestHandler, asyncio.TimerHandle] = {}

    def connection_made(self, handler: web.RequestHandler, transport: asyncio.Transport) -> None:
        super().connection_made(handler, transport)
        self.allow(handler, PATIENCE_SECONDS)

    def connection_lost(
        self, handler: web.RequestHandler, exc: BaseException | None = None
    ) -> None:
        super().connection_lost(handler, exc)
        self.allow(handler, None)

    def allow(self, handler: web.RequestHandler, seconds: float | None) -> None:
        """Cut the connection after so long. A plain close would wait for the client to read."""
        if earlier := self._deadlines.pop(handler, None):
            earlier.cancel()
        if seconds is not None and handler.transport is not None:
            loop = asyncio.get_running_loop()
            self._deadlines[handler] = loop.call_later(seconds, handler.transport.abort)

    async def without_deadline(
        self, handle: RequestHandler, request: web.BaseRequest
    ) -> web.StreamResponse:
        """Run a handler that keeps time limits of its own."""
        self.allow(request.protocol, None)
        try:
            return await handle(request)
        finally:
            self.allow(request.protocol, PATIENCE_SECONDS)


def server_tls(certificate: Path, key: Path | None = None) -> ssl.SSLContext:
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        context.load_cert_chain(certificate, key)
    except ssl.SSLError as error:
        raise InvalidConfig(
            f"{certificate} is not a PEM certificate with a matching key"
        ) from error
    return context


@contextmanager
def serving_http(
    name: str, make: Callable[[], GuardedServer], host: str, port: int, tls: ssl.SSLContext | None
) -> Iterator[int]:
    """Run the server that `make` gives on a thread called `name`, and yield its port."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise CannotListen(host, port, error) from error
    listener.setblocking(False)
    stop = Future[None]()

    async def serve() -> None:
        server = make()
        admitting = asyncio.create_task(_admit(listener, server, tls))
        await asyncio.wrap_future(stop)
        admitting.cancel()
        server.pre_shutdown()
        await server.shutdown(0.5)

    thread = threading.Thread(target=asyncio.run, args=(serve(),), name=name, daemon=True)
    thread.start()
    try:
        yield listener.getsockname()[1]
    finally:
        stop.set_result(None)
        thread.join()
        listener.close()


async def _admit(
    listener: socket.socket, server: GuardedServer, tls: ssl.SSLContext | None
) -> None:
    """Accept connections within the limits. asyncio's own server counts none until TLS is up."""
    loop = asyncio.get_running_loop()
    hosts: dict[socket.socket, str] = {}

    async def greet(plain: socket.socket) -> None:
        with suppress(OSError):
            patience = PATIENCE_SECONDS if tls else None
            await loop.connect_accepted_socket(
                server, plain, ssl=tls, ssl_handshake_timeout=patience
            )

    async with asyncio.TaskGroup() as greetings:
        while True:
            await asyncio.sleep(0)  # A flood must leave the open connections their turn.
            try:
                plain, (host, *_) = await loop.sock_accept(listener)
            except OSError:  # The caller has gone, or descriptors have run out.
                await asyncio.sleep(0.1)
                continue
            hosts = {other: its for other, its in hosts.items() if other.fileno() >= 0}
            own = list(hosts.values()).count(host)
            if len(hosts) >= MAX_CONNECTIONS or own >= MAX_CONNECTIONS_PER_HOST:
                plain.close()
            else:
                hosts[plain] = host
                greetings.create_task(greet(plain))
