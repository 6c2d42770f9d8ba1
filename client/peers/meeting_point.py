"""The meeting point, which joins the connections of members that can only call out.

Nobody trusts it. It sees who calls whom and how much they send, and the rest is their own TLS.
It stores nothing, so after a restart the members simply visit again.
"""

import asyncio
import secrets
import ssl
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, field
from functools import partial

from aiohttp import WSMsgType, web
from pydantic import ValidationError

from covey.client.base.background import in_background
from covey.client.peers import meeting_wire as wire
from covey.client.peers.http_host import GuardedServer, serving_http
from covey.client.peers.meeting_wire import Greeting, keep_alive, until_one_ends
from covey.prover.errors import CoveyError

Admits = Callable[[str, str], str | None]
"""Given a contract's address and a key's, the member or organizer for which the key speaks."""

_STALL_SECONDS = 120.0


@dataclass(frozen=True)
class MeetingLimits:
    visits_per_member: int = 4
    calls: int = 192
    calls_per_member: int = 16
    calls_per_pair: int = 4  # so that a member who never hangs up cannot take all of a caller's
    greeting_seconds: float = 30.0
    ringing_seconds: float = 20.0
    recheck_seconds: float = 60.0


@dataclass(frozen=True, eq=False)
class _Visit:
    member: tuple[str, str]  # the contract's address in lower case, and the account
    key: str
    takes_calls: bool
    socket: web.WebSocketResponse
    ended: asyncio.Event = field(default_factory=asyncio.Event)


@dataclass(frozen=True)
class _JoinedCall:
    caller: _Visit
    called: _Visit
    picked_up: asyncio.Future[web.WebSocketResponse] = field(default_factory=asyncio.Future)
    ended: asyncio.Event = field(default_factory=asyncio.Event)


class MeetingPoint:
    def __init__(self, admits: Admits, limits: MeetingLimits | None = None) -> None:
        self._admits, self._limits = admits, limits or MeetingLimits()
        self._visits: dict[str, _Visit] = {}  # by token, oldest first
        self._calls: dict[str, _JoinedCall] = {}  # by ring
        self._asking_the_chain = asyncio.Lock()

    async def handle(self, request: web.BaseRequest) -> web.StreamResponse:
        # A visit ends when its member falls silent, and takes its calls with it.
        is_visit = wire.TOKEN_HEADER not in request.headers
        socket = web.WebSocketResponse(
            protocols=[wire.SUBPROTOCOL],
            compress=False,
            max_msg_size=2 * wire.MAX_FRAME,
            receive_timeout=wire.SILENCE_SECONDS if is_visit else None,
        )
        if request.headers.get("Sec-WebSocket-Protocol") != wire.SUBPROTOCOL:
            raise web.HTTPBadRequest(text=f"This meeting point speaks only {wire.SUBPROTOCOL}.")
        with suppress(OSError):  # a lost connection, or a time limit
            if is_visit:
                await self._host(request, socket)
            elif (visit := self._visits.get(request.headers[wire.TOKEN_HEADER])) is None:
                raise web.HTTPUnauthorized
            elif wire.RING_HEADER in request.headers:
                await self._pick_up(request, socket, visit)
            else:
                await self._connect(request, socket, visit)
        return socket if socket.prepared else web.Response(status=web.HTTPBadRequest.status_code)

    async def _host(self, request: web.BaseRequest, socket: web.WebSocketResponse) -> None:
        """Greet a visitor, and keep a member's visit open."""
        async with asyncio.timeout(self._limits.greeting_seconds):
            await socket.prepare(request)
            if (visit := await self._greet(socket)) is None:
                return
        token = secrets.token_bytes(wire.SECRET_BYTES)
        self._visits[token.hex()] = visit
        for oldest in self._visits_of(visit.member)[: -self._limits.visits_per_member]:
            oldest.ended.set()
        try:
            await socket.send_bytes(token)
            await until_one_ends(
                socket.receive(), keep_alive(socket), visit.ended.wait(), self._until_removed(visit)
            )
        finally:
            del self._visits[token.hex()]
            visit.ended.set()

    async def _greet(self, socket: web.WebSocketResponse) -> _Visit | None:
        challenge = secrets.token_bytes(wire.SECRET_BYTES)
        await socket.send_bytes(challenge)
        if (message := await socket.receive()).type is not WSMsgType.BINARY:
            return None
        try:
            greeting = Greeting.model_validate_json(message.data)
            contract, key = greeting.contract.lower(), greeting.account
            if (account := await self._account_of(contract, key)) and greeting.answers(challenge):
                return _Visit((contract, account), key, greeting.takes_calls, socket)
        except (ValidationError, CoveyError):  # not a greeting, or the chain does not answer
            return None
        await socket.close(code=wire.NOT_A_MEMBER)
        return None

    async def _account_of(self, contract: str, key: str) -> str | None:
        # One question at a time, even if its visitor hangs up: strangers must not flood the node.
        await self._asking_the_chain.acquire()
        answer = asyncio.wrap_future(in_background(partial(self._admits, contract, key)))
        answer.add_done_callback(lambda _: self._asking_the_chain.release())
        return await asyncio.shield(answer)

    async def _until_removed(self, visit: _Visit) -> None:
        while True:
            await asyncio.sleep(self._limits.recheck_seconds)
            with suppress(CoveyError):  # Members stay while the chain is down.
                if not await self._account_of(visit.member[0], visit.key):
                    return

    def _visits_of(self, member: tuple[str, str]) -> list[_Visit]:
        return [visit for visit in self._visits.values() if visit.member == member]

    async def _connect(
        self, request: web.BaseRequest, near: web.WebSocketResponse, caller: _Visit
    ) -> None:
        """Ring the called member, and pass frames both ways once it has picked up."""
        called = self._called(caller, request.headers.get(wire.CALL_HEADER, ""))
        if self._is_busy(caller, called):
            raise web.HTTPTooManyRequests
        ring = secrets.token_bytes(wire.SECRET_BYTES)
        self._calls[ring.hex()] = call = _JoinedCall(caller, called)
        try:
            async with asyncio.timeout(self._limits.ringing_seconds):
                await near.prepare(request)
                await called.socket.send_bytes(ring)
                far = await call.picked_up
            await until_one_ends(
                _pass_on(near, far),
                _pass_on(far, near),
                keep_alive(near),
                keep_alive(far),
                caller.ended.wait(),
                called.ended.wait(),
            )
        finally:
            del self._calls[ring.hex()]
            call.picked_up.cancel()
            call.ended.set()

    def _is_busy(self, caller: _Visit, called: _Visit) -> bool:
        rung = [
            call.called.member
            for call in self._calls.values()
            if call.caller.member == caller.member
        ]
        return (
            len(self._calls) >= self._limits.calls
            or len(rung) >= self._limits.calls_per_member
            or rung.count(called.member) >= self._limits.calls_per_pair
        )

    def _called(self, caller: _Visit, account: str) -> _Visit:
        if account == wire.MYSELF:
            return caller
        # The newest, since an older one may be that of a connection which died unseen.
        for visit in reversed(self._visits_of((caller.member[0], account))):
            if visit.takes_calls:
                return visit
        raise web.HTTPNotFound

    async def _pick_up(
        self, request: web.BaseRequest, far: web.WebSocketResponse, visit: _Visit
    ) -> None:
        call = self._calls.get(request.headers[wire.RING_HEADER])
        if call is None or call.called is not visit:
            raise web.HTTPNotFound
        await far.prepare(request)
        if not call.picked_up.done():
            call.picked_up.set_result(far)
            await call.ended.wait()


async def _pass_on(source: web.WebSocketResponse, target: web.WebSocketResponse) -> None:
    """Copy frames. Sending waits for a slow reader, so only a few are ever held here."""
    while (message := await source.receive()).type is WSMsgType.BINARY:
        async with asyncio.timeout(_STALL_SECONDS):
            await target.send_bytes(message.data)


def serving_meetings(
    point: MeetingPoint, host: str, port: int, tls: ssl.SSLContext | None
) -> AbstractContextManager[int]:
    """Run a meeting point on a port of its own inside a `with` block, which gives that port."""

    def make() -> GuardedServer:
        server: GuardedServer = GuardedServer(
            lambda request: server.without_deadline(point.handle, request)
        )
        return server

    return serving_http("meeting point", make, host, port, tls)
