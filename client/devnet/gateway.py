"""The public face of a local chain: reading it, and sending it signed transactions.

The engines let any caller rewrite storage or act as any account. None of that passes here.
"""

import asyncio
import json
import socket
import ssl
import threading
import time
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import Any

from aiohttp import web

from covey.client.base.json_text import parse_json
from covey.client.chain.errors import ChainError, RpcRefused
from covey.client.devnet.miner import Miner
from covey.client.devnet.screening import INVALID_REQUEST, check_call
from covey.client.peers.endpoint import CannotListen

MAX_BODY = 1 << 20
MAX_ANSWER = 1 << 24
MAX_BATCH = 50
MAX_CALLS_PER_SECOND = 1000
MAX_CONNECTIONS = 768
MAX_CONNECTIONS_PER_HOST = 256
_PATIENCE_SECONDS = 30
_SLOWEST_BYTES_PER_SECOND = 50_000
_SERVER_ERROR = -32000


class Gateway(web.Server):
    def __init__(self, miner: Miner, worker: ThreadPoolExecutor) -> None:
        # Whoever hangs up frees a connection, so its calls must leave the engine's queue too.
        super().__init__(
            self._handle, handler_cancellation=True, access_log=None, auto_decompress=False
        )
        self._miner, self._worker = miner, worker
        self._second = 0
        self._calls: dict[str | None, int] = {}
        self._deadlines: dict[web.RequestHandler, asyncio.TimerHandle] = {}
        self._keeping_time = False

    def connection_made(self, handler: web.RequestHandler, transport: asyncio.Transport) -> None:
        super().connection_made(handler, transport)
        self._allow(handler, _PATIENCE_SECONDS)

    def connection_lost(
        self, handler: web.RequestHandler, exc: BaseException | None = None
    ) -> None:
        super().connection_lost(handler, exc)
        self._allow(handler, None)

    def _allow(self, handler: web.RequestHandler, seconds: float | None) -> None:
        """Cuts the connection after so long. A plain close would wait for the client to read."""
        if earlier := self._deadlines.pop(handler, None):
            earlier.cancel()
        if seconds is not None and handler.transport is not None:
            loop = asyncio.get_running_loop()
            self._deadlines[handler] = loop.call_later(seconds, handler.transport.abort)

    async def _handle(self, request: web.BaseRequest) -> web.Response:
        self._allow(request.protocol, _PATIENCE_SECONDS)
        # A web page can post to loopback, but not with this content type.
        if request.content_type != "application/json":
            raise web.HTTPUnsupportedMediaType
        self._charge(request.remote, 1)
        try:
            body = await request.clone(client_max_size=MAX_BODY).read()
        except (ConnectionError, RuntimeError):  # The last: it had hung up already.
            raise web.HTTPRequestTimeout from None
        self._allow(request.protocol, None)
        answer = ""
        try:
            answer = await self._answer_body(request.remote, body)
        except ChainError:
            raise web.HTTPServiceUnavailable from None
        finally:
            reading = len(answer) / _SLOWEST_BYTES_PER_SECOND
            self._allow(request.protocol, _PATIENCE_SECONDS + reading)
        return web.json_response(text=answer)

    def _charge(self, host: str | None, calls: int) -> None:
        if self._second != int(time.monotonic()):
            self._second, self._calls = int(time.monotonic()), {}
        self._calls[host] = self._calls.get(host, 0) + calls
        if self._calls[host] > MAX_CALLS_PER_SECOND:
            raise web.HTTPTooManyRequests

    async def _answer_body(self, host: str | None, body: bytes) -> str:
        try:
            calls = parse_json(body)
        except ValueError:
            return _failure(None, INVALID_REQUEST, "the body is not JSON")
        if not isinstance(calls, list):
            return await self._answer(calls, MAX_ANSWER)
        if not 0 < len(calls) <= MAX_BATCH:
            return _failure(None, INVALID_REQUEST, f"a batch holds 1 to {MAX_BATCH} calls")
        self._charge(host, len(calls) - 1)
        answers: list[str] = []
        for call in calls:
            answers.append(await self._answer(call, MAX_ANSWER - sum(map(len, answers))))
        return f"[{','.join(answers)}]"

    async def _answer(self, call: Any, room: int) -> str:
        if not isinstance(call, dict) or not isinstance(call.get("method"), str):
            return _failure(None, INVALID_REQUEST, "not a JSON-RPC call")
        number, method, params = call.get("id"), call["method"], call.get("params") or []
        try:
            check_call(method, params)
            result = await self._run(method, params)
            answer = json.dumps({"jsonrpc": "2.0", "id": number, "result": result})
        except RpcRefused as refusal:
            error = refusal.error
            code = error.get("code", _SERVER_ERROR)
            answer = _failure(number, code, str(error.get("message")), error.get("data"))
        if len(answer) > room:
            return _failure(number, _SERVER_ERROR, f"the answer is over {MAX_ANSWER:,} bytes")
        return answer

    async def _run(self, method: str, params: list[Any]) -> Any:
        loop = asyncio.get_running_loop()
        # Requests drive the clock, so that a chain which nobody watches does not grow.
        if self._miner.is_idle() and not self._keeping_time:
            self._keeping_time = True
            try:
                await loop.run_in_executor(self._worker, self._miner.keep_time)
            finally:
                self._keeping_time = False
        # Polls are most of the traffic, and need not wait for the engine.
        if method == "eth_blockNumber":
            return self._miner.latest["number"]
        if method == "eth_getBlockByNumber" and params == ["latest", False]:
            return self._miner.latest
        return await loop.run_in_executor(self._worker, self._miner.ask, method, params)


def _failure(number: Any, code: int, message: str, data: Any = None) -> str:
    error = {"code": code, "message": message} | ({} if data is None else {"data": data})
    return json.dumps({"jsonrpc": "2.0", "id": number, "error": error})


async def _admit(listener: socket.socket, gateway: Gateway, tls: ssl.SSLContext | None) -> None:
    """Accept connections within the limits. asyncio's own server counts none until TLS is up."""
    loop = asyncio.get_running_loop()
    hosts: dict[socket.socket, str] = {}

    async def greet(plain: socket.socket) -> None:
        with suppress(OSError):
            patience = _PATIENCE_SECONDS if tls else None
            await loop.connect_accepted_socket(
                gateway, plain, ssl=tls, ssl_handshake_timeout=patience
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


@contextmanager
def serving(miner: Miner, host: str, port: int, tls: ssl.SSLContext | None) -> Iterator[int]:
    """Runs the gateway on a thread of its own, and yields its port."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise CannotListen(host, port, error) from error
    listener.setblocking(False)
    worker, stop = ThreadPoolExecutor(1, "engine"), Future[None]()

    async def serve() -> None:
        gateway = Gateway(miner, worker)
        admitting = asyncio.create_task(_admit(listener, gateway, tls))
        await asyncio.wrap_future(stop)
        admitting.cancel()
        gateway.pre_shutdown()
        await gateway.shutdown(0.5)

    thread = threading.Thread(target=asyncio.run, args=(serve(),), name="gateway", daemon=True)
    thread.start()
    try:
        yield listener.getsockname()[1]
    finally:
        stop.set_result(None)
        thread.join()
        listener.close()
        worker.shutdown(wait=False, cancel_futures=True)
