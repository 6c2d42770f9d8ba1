"""JSON-RPC over HTTP that outlasts a dropped connection or a restarted node."""

from http import HTTPStatus
from threading import Event
from typing import Any
from urllib.parse import urlsplit

import requests
from web3.providers import JSONBaseProvider
from web3.types import RPCEndpoint, RPCResponse

from covey.client.base.json_text import parse_json
from covey.client.base.retry import retrying
from covey.client.chain.errors import ChainError, ChainUnreachable, ErrorNames, RpcRefused, Stopped
from covey.client.chain.refusals import will_pass

LOOPBACK = "127.0.0.1"
_CONNECT_SECONDS = 5
_ANSWER_SECONDS = 180  # Ganache answers only once it has run a proof, and those queued before it.
_PASSING_STATUSES = {HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS, *range(500, 1000)}
# How Besu and proxies refuse a query for logs that takes too long or gives too much.
_TOO_MUCH_STATUSES = {
    HTTPStatus.REQUEST_TIMEOUT,
    HTTPStatus.REQUEST_ENTITY_TOO_LARGE,
    HTTPStatus.GATEWAY_TIMEOUT,
}


class Rpc(JSONBaseProvider):
    """Sends requests to a node, and repeats each for `patience` seconds: they must allow that."""

    def __init__(self, url: str, patience: float) -> None:
        super().__init__()
        try:
            parts = urlsplit(url)
            requests.Request("POST", url).prepare()
            valid = parts.scheme in ("http", "https")
        except ValueError:
            valid = False
        if not valid:
            raise ChainError("the chain's URL must be http://HOST:PORT or https://HOST/...")
        self.errors = ErrorNames()
        self.patience = patience
        self.stop = Event()  # Once it is set, every request raises `Stopped`.
        # The rest of a hosted node's URL is often its password.
        self.host = parts.netloc.rpartition("@")[2]
        self._url = url
        self._session = requests.Session()
        self._session.headers["Content-Type"] = "application/json"
        # A proxy named in the environment cannot reach this machine's loopback.
        is_loopback = parts.hostname in (LOOPBACK, "localhost")
        self._session.trust_env = url.startswith("https") or not is_loopback

    def ask(self, method: str, *params: Any) -> Any:
        """Make a request, and give the result as the node sent it, without web3's conversions."""
        return self.make_request(RPCEndpoint(method), params)["result"]

    def relay(self, method: str, params: Any) -> Any:
        """Make a request like `ask`, but leave each refusal as the node's own, to pass on."""
        return self._request(RPCEndpoint(method), params, outlasts=False)["result"]

    def make_request(self, method: RPCEndpoint, params: Any) -> RPCResponse:
        try:
            return self._request(method, params, outlasts=True)
        except RpcRefused as refusal:
            raise self.errors.revert_in(refusal.error) or refusal from None

    def close(self) -> None:
        self._session.close()

    def _request(self, method: RPCEndpoint, params: Any, outlasts: bool) -> RPCResponse:
        """Ask until the node answers and, if the request `outlasts` them, past passing refusals."""
        body, can_shrink = self.encode_rpc_request(method, params), _can_shrink(method, params)

        def attempt() -> RPCResponse:
            response = self._post(body, can_shrink)
            if (given := response.get("error")) is None:
                return response
            error = given if isinstance(given, dict) else {"message": given}
            if outlasts and not can_shrink and will_pass(method, error):
                raise self._unreachable(f"{method}: {str(error.get('message'))[:200]}")
            raise RpcRefused(method, error)

        retry = retrying(ChainUnreachable, growth=2, longest_pause=2, patience=self.patience)
        return retry(attempt)

    def _post(self, body: bytes, can_shrink: bool) -> RPCResponse:
        if self.stop.is_set():
            raise Stopped("stopped")
        try:
            # A redirect could lead from an address that was vetted to one in plain HTTP.
            limits = _CONNECT_SECONDS, _ANSWER_SECONDS
            reply = self._session.post(self._url, body, timeout=limits, allow_redirects=False)
        except requests.RequestException as error:
            if can_shrink and isinstance(error, requests.ReadTimeout):
                return {"error": {"code": 0, "message": "no answer in time"}}
            raise self._unreachable(_cause_of(error)) from None
        if can_shrink and reply.status_code in _TOO_MUCH_STATUSES:
            return {"error": {"code": 0, "message": f"HTTP {reply.status_code}"}}
        if reply.status_code in _PASSING_STATUSES:
            raise self._unreachable(f"HTTP {reply.status_code}")
        try:
            response: RPCResponse = parse_json(reply.content)
        except ValueError:
            response = {}
        if not isinstance(response, dict) or not ("result" in response or response.get("error")):
            raise ChainError(f"{self.host} did not answer in JSON-RPC (HTTP {reply.status_code})")
        return response

    def _unreachable(self, cause: str) -> ChainUnreachable:
        return ChainUnreachable(f"cannot reach the chain at {self.host} ({cause})")


def _cause_of(error: requests.RequestException) -> str:
    """Why a request failed, without the error's own text, which holds the URL."""
    if "CERTIFICATE_VERIFY_FAILED" in str(error):
        return "its certificate is not trusted; name its authority in REQUESTS_CA_BUNDLE"
    return type(error).__name__


def _can_shrink(method: str, params: Any) -> bool:
    """Whether this asks for the logs of several blocks, so that fewer would remedy a fault."""
    query = params[0] if method == "eth_getLogs" and params else None
    return isinstance(query, dict) and query.get("fromBlock") != query.get("toBlock")
