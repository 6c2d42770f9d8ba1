"""How to get to a meeting point: its URL, the proxy on the way, and whose certificates count.

This outer TLS only keeps outsiders from seeing who calls whom. No message's safety rests on it.
"""

import ssl
from dataclasses import dataclass, field
from http import HTTPStatus
from pathlib import Path
from urllib.parse import urlsplit

import aiohttp
import requests
from requests.utils import select_proxy

from covey.client.base.settings import InvalidConfig
from covey.client.peers.endpoint import THIS_HOST
from covey.client.peers.errors import PeerError, PeerRefused


@dataclass(frozen=True)
class MeetingPlace:
    """A meeting point's URL. The organizer's `authority`, in PEM, is trusted for it alone."""

    url: str = field(repr=False)
    authority: str | None = None
    _proxy: str | None = field(init=False, repr=False)
    _tls: ssl.SSLContext | bool = field(init=False, repr=False)

    def __post_init__(self) -> None:
        # The chain's requests and these obey the same variables, in the same way.
        with requests.Session() as session:
            found = session.merge_environment_settings(self.url, {}, None, True, None)
        parts = urlsplit(self.url)
        proxy = None if parts.hostname in THIS_HOST else select_proxy(self.url, found["proxies"])
        if proxy and "://" not in proxy:
            proxy = f"http://{proxy}"
        object.__setattr__(self, "_proxy", proxy)
        tls = self._trusting(found["verify"]) if parts.scheme == "https" else True
        object.__setattr__(self, "_tls", tls)

    def __str__(self) -> str:
        """Name the place without the rest of either URL, which may hold a password."""
        by_proxy = f" (through the proxy {_host_of(self._proxy)})" if self._proxy else ""
        return f"the meeting point at {_host_of(self.url)}{by_proxy}"

    def session(self) -> aiohttp.ClientSession:
        async def refuse_redirect(*_: object) -> None:
            raise PeerRefused("it redirects to another URL, which members do not follow")

        tracing = aiohttp.TraceConfig()
        tracing.on_request_redirect.append(refuse_redirect)
        return aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, ssl=self._tls),
            proxy=self._proxy,
            trace_configs=[tracing],
        )

    def _trusting(self, bundle: str | bool | None) -> ssl.SSLContext:
        path = Path(bundle if isinstance(bundle, str) else requests.certs.where())  # type: ignore[attr-defined]
        try:
            if path.is_dir():
                context = ssl.create_default_context(capath=path)
            else:
                context = ssl.create_default_context(cafile=path)
            if self.authority:
                context.load_verify_locations(cadata=self.authority)
        except (OSError, TypeError) as error:
            raise InvalidConfig(
                f"cannot read the certificates in {path} or in federation.json: {error}"
            ) from None
        return context


def cause_of(error: Exception) -> str:
    """Why a connection failed, in words that hold no URL and none of the other end's text."""
    match error:
        case PeerError():
            return str(error)
        case aiohttp.ClientHttpProxyError(status=HTTPStatus.PROXY_AUTHENTICATION_REQUIRED):
            return "the proxy wants a user and password in HTTPS_PROXY"
        case aiohttp.ClientHttpProxyError():
            return f"the proxy answered with HTTP {error.status}"
        case aiohttp.ClientProxyConnectionError():
            return "the proxy does not answer"
        case aiohttp.ClientConnectorCertificateError():
            return "its certificate is not trusted; name its authority in REQUESTS_CA_BUNDLE"
        case aiohttp.WSServerHandshakeError():
            return f"HTTP {error.status} came in place of a WebSocket"
        case TimeoutError():
            return "timed out"
        case OSError(strerror=str(text)):
            return text
    return type(error).__name__


def _host_of(url: str) -> str:
    return urlsplit(url).netloc.rpartition("@")[2]
