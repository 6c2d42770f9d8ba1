"""Hosting what members share: a local chain, and a meeting point."""

import logging
import ssl
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path
from urllib.parse import urlsplit

from covey.client.base.keys import parse_address
from covey.client.base.settings import InvalidConfig
from covey.client.chain.connection import Chain
from covey.client.chain.errors import ChainError
from covey.client.chain.membership import Membership, visitor_account
from covey.client.devnet.chain import LocalChain
from covey.client.federation.member import Member
from covey.client.peers.endpoint import ANY_HOST, THIS_HOST, CannotListen, host_and_port
from covey.client.peers.http_host import server_tls
from covey.client.peers.meeting_authority import MeetingAuthority
from covey.client.peers.meeting_point import MeetingPoint, serving_meetings
from covey.client.run.observer import Observer

logger = logging.getLogger(__name__)


def local_chain(
    folder: Path | str,
    *,
    fund: Iterable[str] = (),
    engine: str = "anvil",
    listen: str = "127.0.0.1:0",
    tls_certificate: Path | None = None,
    tls_key: Path | None = None,
    trusted_network: bool = False,
) -> LocalChain:
    """A chain that runs for the length of a `with` block, and keeps its history in `folder`."""
    host, port = host_and_port(listen)
    tls = server_tls(tls_certificate, tls_key) if tls_certificate else None
    if host not in THIS_HOST and not (tls or trusted_network):
        raise ChainError(
            "over plain HTTP, anyone on the path could forge the chain's answers: give "
            "--tls-certificate, or --trusted-network if the network is protected, as a VPN is"
        )
    funded, kept = [*map(parse_address, fund)], Path(folder).absolute()
    if not funded and not kept.exists():
        raise ChainError("no account would have ether: run `covey key new` first, or give --fund")
    return LocalChain(engine, funded, folder=kept, host=host, port=port, tls=tls)


@contextmanager
def meeting_point(
    federation: Observer,
    *,
    listen: str = "127.0.0.1:0",
    tls_certificate: Path | None = None,
    tls_key: Path | None = None,
) -> Iterator[str]:
    """Run a federation's meeting point for the length of a `with` block, which gives its URL."""
    host, port = host_and_port(listen)
    tls = server_tls(tls_certificate, tls_key) if tls_certificate else None
    with _meetings(federation.chain, federation.address, host, port, tls) as port:
        yield f"{'https' if tls else 'http'}://{listen.rpartition(':')[0]}:{port}"


@contextmanager
def organizers_meeting_point(organizer: Member) -> Iterator[None]:
    """Run the meeting point at `meeting.url`, if that is the organizer's task."""
    settings, address = organizer.project.config.meeting, organizer.contract_address
    with ExitStack() as stack:
        if settings.url and settings.is_organizers:
            url = urlsplit(settings.url)
            name, is_https = url.hostname or "", url.scheme == "https"
            host = name if name in THIS_HOST else ANY_HOST[":" in name]
            port = url.port or (443 if is_https else 80)
            if settings.listen:
                host, port = host_and_port(settings.listen)
            has_tls = is_https and not settings.behind_proxy
            authority = MeetingAuthority(organizer.sender.account, address)
            tls = authority.tls_for(name) if has_tls else None
            try:
                stack.enter_context(_meetings(organizer.chain, address, host, port, tls))
            except CannotListen as error:
                raise InvalidConfig(
                    f"the meeting point {error}. Set meeting.listen, or meeting.run_by_organizer "
                    "= false if it runs elsewhere"
                ) from error
            logger.info("The meeting point listens on %s, port %d.", host, port)
        yield


def _meetings(
    chain: Chain, address: str, host: str, port: int, tls: ssl.SSLContext | None
) -> AbstractContextManager[int]:
    Membership(chain, address).organizer()  # A wrong address fails now, not at the first visit.

    def admits(contract: str, key: str) -> str | None:
        is_ours = contract == address.lower()
        return visitor_account(chain.rpc.relay, contract, key) if is_ours else None

    return serving_meetings(MeetingPoint(admits), host, port, tls)
