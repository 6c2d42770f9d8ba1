"""The public face of a local chain: reading it, and sending it signed transactions.

The engines let any caller rewrite storage or act as any account. None of that passes here.
"""

import asyncio
import json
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
MAX_OPEN_REQUESTS = 128
_BODY_SECONDS = 30
_INVALID_REQUEST = -32600
_METHOD_NOT_FOUND = -32601
_SERVER_ERROR = -32000


class Gateway:
    """The limits on rate and on open requests hold for each calling host."""

    def __init__(self, miner: Miner, worker: ThreadPoolExecutor) -> None:
        self._miner, self._worker = miner, worker
        self._second = 0
        self._calls: dict[str | None, int] = {}
        self._open: list[str | None] = []
        self._keeping_time = False

    async def handle(self, request: web.Request) -> web.Response:
        # A web page can post to loopback, but not with this content type.
        if request.content_type != "application/json":
            raise web.HTTPUnsupportedMediaType
        self._charge(request.remote, 1)
        self._open.append(request.remote)
        try:
            body = await asyncio.wait_for(request.read(), _BODY_SECONDS)
            return web.json_response(await self._answer_body(request.remote, body))
        except TimeoutError:
            raise web.HTTPRequestTimeout from None
        except ChainError:
            raise web.HTTPServiceUnavailable from None
        finally:
            self._open.remove(request.remote)

    def _charge(self, host: str | None, calls: int) -> None:
        if self._second != int(time.monotonic()):
            self._second, self._calls = int(time.monotonic()), {}
        self._calls[host] = self._calls.get(host, 0) + calls
        if self._calls[host] > MAX_CALLS_PER_SECOND or self._open.count(host) >= MAX_OPEN_REQUESTS:
            raise web.HTTPTooManyRequests

    async def _answer_body(self, host: str | None, body: bytes) -> Any:
        try:
            calls = json.loads(body)
        except (ValueError, RecursionError):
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
    application = web.Application(client_max_size=MAX_BODY)
    application.router.add_post("/", Gateway(miner, worker).handle)
    runner = web.AppRunner(application, access_log=None, keepalive_timeout=60, shutdown_timeout=0.5)

    async def start() -> None:
        await runner.setup()
        await web.TCPSite(runner, host, port, ssl_context=tls).start()

    loop = asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_forever, name="gateway", daemon=True)
    thread.start()
    try:
        try:
            asyncio.run_coroutine_threadsafe(start(), loop).result()
        except OSError as error:
            raise CannotListen(host, port, error) from error
        yield runner.addresses[0][1]
    finally:
        asyncio.run_coroutine_threadsafe(runner.cleanup(), loop).result()
        worker.shutdown(wait=False, cancel_futures=True)
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()
