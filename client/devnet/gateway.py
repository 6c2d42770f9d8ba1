"""The public face of a local chain: reading it, and sending it signed transactions.

The engines let any caller rewrite storage or act as any account. None of that passes here.
The same URL is a meeting point for the chain's federations, so members need no second one.
"""

import asyncio
import json
import ssl
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import Any

from aiohttp import web

from covey.client.base.json_text import parse_json
from covey.client.chain.errors import ChainError, RpcRefused
from covey.client.chain.membership import visitor_account
from covey.client.devnet.miner import Miner
from covey.client.devnet.screening import INVALID_REQUEST, check_call
from covey.client.peers import http_host
from covey.client.peers.meeting_point import MeetingPoint
from covey.client.peers.meeting_wire import HAS_MEETING_POINT

MAX_BODY = 1 << 20
MAX_ANSWER = 1 << 24
MAX_BATCH = 50
MAX_CALLS_PER_SECOND = 1000
_SLOWEST_BYTES_PER_SECOND = 50_000
_SERVER_ERROR = -32000


class Gateway(http_host.GuardedServer):
    def __init__(self, miner: Miner, worker: ThreadPoolExecutor) -> None:
        super().__init__(self._handle)
        self._miner, self._worker = miner, worker
        self._meeting_point = MeetingPoint(partial(visitor_account, miner.ask))
        self._second = 0
        self._calls: dict[str | None, int] = {}

    async def _handle(self, request: web.BaseRequest) -> web.StreamResponse:
        if request.headers.get("Upgrade", "").lower() == "websocket":
            return await self.without_deadline(self._meeting_point.handle, request)
        self.allow(request.protocol, http_host.PATIENCE_SECONDS)
        # A web page can post to loopback, but not with this content type.
        if request.content_type != "application/json":
            raise web.HTTPUnsupportedMediaType
        self._charge(request.remote, 1)
        try:
            body = await request.clone(client_max_size=MAX_BODY).read()
        except (ConnectionError, RuntimeError):  # The last: it had hung up already.
            raise web.HTTPRequestTimeout from None
        self.allow(request.protocol, None)
        answer = ""
        try:
            answer = await self._answer_body(request.remote, body)
        except ChainError:
            raise web.HTTPServiceUnavailable from None
        finally:
            reading = len(answer) / _SLOWEST_BYTES_PER_SECOND
            self.allow(request.protocol, http_host.PATIENCE_SECONDS + reading)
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
        if method == HAS_MEETING_POINT:
            return True
        check_call(method, params)
        loop = asyncio.get_running_loop()
        # Polls are most of the traffic, and need not wait for the engine.
        if method == "eth_blockNumber":
            return self._miner.latest["number"]
        if method == "eth_getBlockByNumber" and params == ["latest", False]:
            return self._miner.head()
        return await loop.run_in_executor(self._worker, self._miner.ask, method, params)


def _failure(number: Any, code: int, message: str, data: Any = None) -> str:
    error = {"code": code, "message": message} | ({} if data is None else {"data": data})
    return json.dumps({"jsonrpc": "2.0", "id": number, "error": error})


@contextmanager
def serving(miner: Miner, host: str, port: int, tls: ssl.SSLContext | None) -> Iterator[int]:
    """Runs the gateway on a thread of its own, and yields its port."""
    worker = ThreadPoolExecutor(1, "engine")
    gateway = partial(Gateway, miner, worker)
    try:
        with http_host.serving_http("gateway", gateway, host, port, tls) as bound:
            yield bound
    finally:
        worker.shutdown(wait=False, cancel_futures=True)
