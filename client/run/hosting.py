"""Hosting a local chain that is safe to share."""

import ssl
from collections.abc import Iterable
from pathlib import Path

from covey.client.base.keys import parse_address
from covey.client.chain.errors import ChainError
from covey.client.devnet.chain import LocalChain
from covey.client.peers.endpoint import host_and_port
from covey.client.project.config import THIS_HOST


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
    tls = _tls_context(tls_certificate, tls_key) if tls_certificate else None
    if host not in THIS_HOST and not (tls or trusted_network):
        raise ChainError(
            "over plain HTTP, anyone on the path could forge the chain's answers: give "
            "--tls-certificate, or --trusted-network if the network is protected, as a VPN is"
        )
    funded, kept = [*map(parse_address, fund)], Path(folder).absolute()
    if not funded and not kept.exists():
        raise ChainError("no account would have ether: run `covey key new` first, or give --fund")
    return LocalChain(engine, funded, folder=kept, host=host, port=port, tls=tls)


def _tls_context(certificate: Path, key: Path | None) -> ssl.SSLContext:
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        context.load_cert_chain(certificate, key)
    except ssl.SSLError as error:
        raise ChainError(f"{certificate} is not a PEM certificate with a matching key") from error
    return context
