"""A member's link to its meeting point, over which it places and takes calls.

A call is an ordinary socket to its user. A thread of the link's own carries that socket's bytes.
"""

import asyncio
import logging
import random
import socket
import threading
import time
from collections.abc import AsyncIterator, Callable, Coroutine
from concurrent.futures import Future
from contextlib import asynccontextmanager, closing, suppress
from functools import partial
from http import HTTPStatus
from typing import Any, Self

import aiohttp
from aiohttp import ClientWebSocketResponse, WSMsgType
from eth_account.signers.local import LocalAccount

from covey.client.base.background import in_background
from covey.client.peers import meeting_wire as wire
from covey.client.peers.errors import PeerRefused, PeerUnavailable, PeerUnreachable
from covey.client.peers.meeting_place import MeetingPlace, cause_of
from covey.client.peers.meeting_wire import Greeting, keep_alive, until_one_ends

_MAX_INCOMING_CALLS = 128
_OPENING_SECONDS = 30.0
_CLOSING_SECONDS = 1.0
_DRAINING_SECONDS = 300.0  # for a slow caller to read what the buffers on its way still hold
_LONGEST_PAUSE_SECONDS = 4.0
_SECONDS_BEFORE_WARNING = 10.0
_SECONDS_BETWEEN_WARNINGS = 600.0
_LINK_FAILURES = (aiohttp.ClientError, OSError, PeerRefused, PeerUnavailable)

logger = logging.getLogger(__name__)


class NotAdmitted(PeerRefused):
    """The meeting point answers, but not to this account."""


class MeetingLink:
    """Visits the meeting point for the length of a `with` block, again after each failure.

    `serve` gets each incoming call's socket, on a thread of its own. Other members' calls come only
    if `takes_calls`, so a second process of the same account need not draw them away.
    """

    def __init__(
        self,
        place: MeetingPlace,
        key: LocalAccount,
        contract: str,
        serve: Callable[[socket.socket], None] | None = None,
        *,
        takes_calls: bool = False,
    ) -> None:
        self.place = place
        self.is_up = threading.Event()
        self.has_tried = threading.Event()
        self.failure: Exception = PeerUnavailable("it has not answered yet")
        self.detours: set[str] = set()  # endpoints whose members answered here but not directly
        self._greeting = partial(Greeting.sign, key, contract, takes_calls=takes_calls)
        self._serve, self._token, self._has_warned = serve, "", False
        self._incoming: set[asyncio.Task[None]] = set()
        self._outgoing: set[asyncio.Task[None]] = set()
        self._loop, self._stop = Future[asyncio.AbstractEventLoop](), Future[None]()

    def __enter__(self) -> Self:
        self._running = in_background(lambda: asyncio.run(self._run()))
        self._loop.result()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set_result(None)
        self._running.result()

    def call(self, account: str) -> socket.socket:
        """A socket that leads to whoever the meeting point says is that account."""
        if not self.is_up.is_set():
            raise PeerUnreachable(f"{self.place} is out of reach: {cause_of(self.failure)}")
        placed = Future[socket.socket]()
        try:
            self._loop.result().call_soon_threadsafe(
                lambda: _start(self._outgoing, self._place(account, placed))
            )
            return placed.result(2 * _OPENING_SECONDS)
        except (*_LINK_FAILURES, RuntimeError) as error:  # The last: the link has been closed.
            status = error.status if isinstance(error, aiohttp.WSServerHandshakeError) else None
            if status == HTTPStatus.TOO_MANY_REQUESTS:
                raise PeerUnavailable(f"{self.place} is busy") from None
            if status == HTTPStatus.NOT_FOUND:
                raise PeerUnreachable(f"it is not at {self.place}") from None
            raise PeerUnreachable(f"{self.place} failed: {cause_of(error)}") from None

    async def _run(self) -> None:
        async with self.place.session() as self._session:
            self._loop.set_result(asyncio.get_running_loop())

            async def stopped() -> None:
                await asyncio.shield(asyncio.wrap_future(self._stop))

            await until_one_ends(self._stay(), stopped())

    async def _stay(self) -> None:
        pause, warn_at = 0.1, time.monotonic() + _SECONDS_BEFORE_WARNING
        while True:
            try:
                await self._visit()
            except _LINK_FAILURES as error:
                self.failure = error
            finally:
                was_up = self.is_up.is_set()
                self.is_up.clear()
            self.has_tried.set()
            if was_up:
                pause, warn_at = 0.1, time.monotonic() + _SECONDS_BEFORE_WARNING
            elif time.monotonic() >= warn_at:
                warn_at, self._has_warned = time.monotonic() + _SECONDS_BETWEEN_WARNINGS, True
                logger.warning(
                    "Cannot reach %s: %s. Until that changes, nobody can call this site through "
                    "it, nor be called. Trying again.",
                    self.place,
                    cause_of(self.failure),
                )
            # After a restart, the members should not all come back in the same instant.
            await asyncio.sleep(pause * random.uniform(1, 1.5))  # noqa: S311
            pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)

    async def _visit(self) -> None:
        async with self._opened({}) as visit:
            async with asyncio.timeout(_OPENING_SECONDS):
                greeting = self._greeting(await _secret_from(visit))
                await visit.send_bytes(greeting.model_dump_json().encode())
                self._token = (await _secret_from(visit)).hex()
            self.is_up.set()
            self.has_tried.set()
            if self._has_warned:
                logger.info("Reached %s.", self.place)
                self._has_warned = False
            await until_one_ends(self._take_calls(visit), keep_alive(visit))

    async def _take_calls(self, visit: ClientWebSocketResponse) -> None:
        while True:
            ring = await _secret_from(visit)
            if self._serve and len(self._incoming) < _MAX_INCOMING_CALLS:
                _start(self._incoming, self._pick_up(ring, self._serve))

    async def _pick_up(self, ring: bytes, serve: Callable[[socket.socket], None]) -> None:
        with suppress(*_LINK_FAILURES):
            headers = {wire.TOKEN_HEADER: self._token, wire.RING_HEADER: ring.hex()}
            async with self._opened(headers) as call:
                ours, theirs = socket.socketpair()
                threading.Thread(target=serve, args=(theirs,), daemon=True).start()
                # The caller hangs up first. Closing here could drop what it has not read yet.
                await _carry(call, ours, _DRAINING_SECONDS)

    async def _place(self, account: str, placed: Future[socket.socket]) -> None:
        try:
            headers = {wire.TOKEN_HEADER: self._token, wire.CALL_HEADER: account}
            async with self._opened(headers) as call:
                ours, theirs = socket.socketpair()
                placed.set_result(theirs)
                await _carry(call, ours, 0)
        except _LINK_FAILURES as error:
            if not placed.done():
                placed.set_exception(error)

    @asynccontextmanager
    async def _opened(self, headers: dict[str, str]) -> AsyncIterator[ClientWebSocketResponse]:
        async with asyncio.timeout(_OPENING_SECONDS):
            opened = await self._session.ws_connect(
                self.place.url,
                protocols=[wire.SUBPROTOCOL],
                headers=headers,
                max_msg_size=2 * wire.MAX_FRAME,
                timeout=aiohttp.ClientWSTimeout(wire.SILENCE_SECONDS, _CLOSING_SECONDS),
            )
        try:
            yield opened
        finally:
            # Not `wait_for`, which before Python 3.12 can swallow the link's own cancellation.
            with suppress(TimeoutError):
                async with asyncio.timeout(_CLOSING_SECONDS):
                    await opened.close()


def _start(running: set[asyncio.Task[None]], job: Coroutine[Any, Any, None]) -> None:
    running.add(task := asyncio.create_task(job))
    task.add_done_callback(running.discard)


async def _secret_from(visit: ClientWebSocketResponse) -> bytes:
    """The next challenge, token or ring."""
    message = await visit.receive()
    if message.type is WSMsgType.BINARY and len(message.data) == wire.SECRET_BYTES:
        return bytes(message.data)
    if message.data == wire.NOT_A_MEMBER:
        raise NotAdmitted("it does not know this account as a member")
    raise PeerUnavailable("it closed the connection")


async def _carry(call: ClientWebSocketResponse, local: socket.socket, linger: float) -> None:
    """Copy both ways until the call ends, or until `linger` seconds after the socket has."""
    loop = asyncio.get_running_loop()

    async def send() -> None:
        with suppress(ConnectionResetError):
            while frame := await loop.sock_recv(local, wire.MAX_FRAME):
                await call.send_bytes(frame)
        await call.send_bytes(b"")
        await asyncio.sleep(linger)

    async def receive() -> None:
        while (message := await call.receive()).type is WSMsgType.BINARY and message.data:
            await loop.sock_sendall(local, message.data)

    with closing(local):
        local.setblocking(False)
        await until_one_ends(send(), receive())
