"""The public face of a local chain: reading it, and sending it signed transactions.

The engines let any caller rewrite storage or act as any account. None of that passes here.
"""

import asyncio
import ssl
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

from aiohttp import web

from covey.client.chain.errors import ChainError, RpcRefused
from covey.client.chain.local.miner import Miner
from covey.client.json_text import parse_json
from covey.client.peers.endpoint import CannotListen

# method: the most parameters it may have, which leaves no room for state overrides
METHODS = {
    "eth_blockNumber": 0,
    "eth_call": 2,
    "eth_chainId": 0,
    "eth_estimateGas": 2,
    "eth_feeHistory": 3,
    "eth_gasPrice": 0,
    "eth_getBalance": 2,
    "eth_getBlockByHash": 2,
    "eth_getBlockByNumber": 2,
    "eth_getCode": 2,
    "eth_getLogs": 1,
    "eth_getStorageAt": 3,
    "eth_getTransactionByHash": 1,
    "eth_getTransactionCount": 2,
    "eth_getTransactionReceipt": 1,
    "eth_maxPriorityFeePerGas": 0,
    "eth_sendRawTransaction": 1,
    "net_version": 0,
    "web3_clientVersion": 0,
}
MAX_BODY = 1 << 20
MAX_BATCH = 50
MAX_CALLS_PER_SECOND = 1000
MAX_CONNECTIONS = 768
MAX_CONNECTIONS_PER_HOST = 256
_PATIENCE_SECONDS = 30
_INVALID_REQUEST = -32600
_METHOD_NOT_FOUND = -32601
_SERVER_ERROR = -32000


class Gateway(web.Server):
    def __init__(self, miner: Miner, worker: ThreadPoolExecutor) -> None:
        super().__init__(self._handle, access_log=None, keepalive_timeout=_PATIENCE_SECONDS)
        self._miner, self._worker = miner, worker
        self._second = 0
        self._calls: dict[str | None, int] = {}
        self._hosts: dict[web.RequestHandler, str] = {}
        self._silence: dict[web.RequestHandler, asyncio.TimerHandle] = {}
        self._keeping_time = False

    def connection_made(self, handler: web.RequestHandler, transport: asyncio.Transport) -> None:
        super().connection_made(handler, transport)
        host = self._hosts[handler] = transport.get_extra_info("peername", ("",))[0]
        hosts = list(self._hosts.values())
        crowded = len(hosts) > MAX_CONNECTIONS or hosts.count(host) > MAX_CONNECTIONS_PER_HOST
        self._silence[handler] = asyncio.get_running_loop().call_later(
            0 if crowded else _PATIENCE_SECONDS, transport.abort
        )

    def connection_lost(
        self, handler: web.RequestHandler, exc: BaseException | None = None
    ) -> None:
        super().connection_lost(handler, exc)
        del self._hosts[handler]
        self._silence.pop(handler).cancel()

    async def _handle(self, request: web.BaseRequest) -> web.Response:
        if timer := self._silence.get(request.protocol):
            timer.cancel()
        # A web page can post to loopback, but not with this content type.
        if request.content_type != "application/json":
            raise web.HTTPUnsupportedMediaType
        self._charge(request.remote, 1)
        try:
            reading = request.clone(client_max_size=MAX_BODY).read()
            body = await asyncio.wait_for(reading, _PATIENCE_SECONDS)
        except (TimeoutError, ConnectionError, RuntimeError):  # The last: it had hung up already.
            raise web.HTTPRequestTimeout from None
        try:
            return web.json_response(await self._answer_body(request.remote, body))
        except ChainError:
            raise web.HTTPServiceUnavailable from None

    def _charge(self, host: str | None, calls: int) -> None:
        if self._second != int(time.monotonic()):
            self._second, self._calls = int(time.monotonic()), {}
        self._calls[host] = self._calls.get(host, 0) + calls
        if self._calls[host] > MAX_CALLS_PER_SECOND:
            raise web.HTTPTooManyRequests

    async def _answer_body(self, host: str | None, body: bytes) -> Any:
        try:
            calls = parse_json(body)
        except ValueError:
            return _failure(None, _INVALID_REQUEST, "the body is not JSON")
        if not isinstance(calls, list):
            return await self._answer(calls)
        if not 0 < len(calls) <= MAX_BATCH:
            return _failure(None, _INVALID_REQUEST, f"a batch holds 1 to {MAX_BATCH} calls")
        self._charge(host, len(calls) - 1)
        return [await self._answer(call) for call in calls]

    async def _answer(self, call: Any) -> dict[str, Any]:
        if not isinstance(call, dict) or not isinstance(call.get("method"), str):
            return _failure(None, _INVALID_REQUEST, "not a JSON-RPC call")
        number, method, params = call.get("id"), call["method"], call.get("params") or []
        if method not in METHODS:
            return _failure(number, _METHOD_NOT_FOUND, "this chain does not offer that method")
        if not isinstance(params, list) or len(params) > METHODS[method]:
            return _failure(number, _INVALID_REQUEST, f"too many parameters for {method}")
        try:
            return {"jsonrpc": "2.0", "id": number, "result": await self._run(method, params)}
        except RpcRefused as refusal:
            error = refusal.error
            code = error.get("code", _SERVER_ERROR)
            return _failure(number, code, str(error.get("message")), error.get("data"))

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


def _failure(number: Any, code: int, message: str, data: Any = None) -> dict[str, Any]:
    error = {"code": code, "message": message} | ({} if data is None else {"data": data})
    return {"jsonrpc": "2.0", "id": number, "error": error}


@contextmanager
def serving(miner: Miner, host: str, port: int, tls: ssl.SSLContext | None) -> Iterator[int]:
    """Runs the gateway on a thread of its own, and yields its port."""
    worker = ThreadPoolExecutor(1, "engine")

    async def prepare() -> web.ServerRunner:
        runner = web.ServerRunner(Gateway(miner, worker), shutdown_timeout=0.5)
        await runner.setup()
        return runner

    loop = asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_forever, name="gateway", daemon=True)
    thread.start()
    runner = asyncio.run_coroutine_threadsafe(prepare(), loop).result()
    try:
        try:
            site = web.TCPSite(runner, host, port, ssl_context=tls)
            asyncio.run_coroutine_threadsafe(site.start(), loop).result()
        except OSError as error:
            raise CannotListen(host, port, error) from error
        yield runner.addresses[0][1]
    finally:
        asyncio.run_coroutine_threadsafe(runner.cleanup(), loop).result()
        worker.shutdown(wait=False, cancel_futures=True)
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()
