"""`covey chain`: a local chain that keeps its history and is safe to share."""

import ssl
from pathlib import Path

import click

from covey.client.base.keys import key_address, parse_address
from covey.client.chain.errors import ChainError
from covey.client.cli.options import ENGINE, EXISTING_FILE, FOLDER
from covey.client.devnet.chain import LocalChain
from covey.client.peers.endpoint import host_and_port
from covey.client.project.config import THIS_HOST
from covey.client.project.folder import CONFIG_NAME, Project


@click.command(context_settings={"show_default": True})
@click.option("--project", "-C", "folder", type=FOLDER, default=".", help="The project's folder.")
@click.option("--engine", type=ENGINE, default="anvil")
@click.option("--listen", default="127.0.0.1:8545", metavar="HOST:PORT")
@click.option("--state", type=FOLDER, help="Where the chain is kept.  [default: PROJECT/chain]")
@click.option("--fund", multiple=True, metavar="ADDRESS", help="Give this account ether too.")
@click.option(
    "--tls-certificate", type=EXISTING_FILE, help="Serve HTTPS with this PEM certificate."
)
@click.option("--tls-key", type=EXISTING_FILE, help="The certificate's key, if its file lacks it.")
@click.option("--trusted-network", is_flag=True, help="Allow plain HTTP beyond this machine.")
def command(
    folder: Path,
    engine: str,
    listen: str,
    state: Path | None,
    fund: tuple[str, ...],
    tls_certificate: Path | None,
    tls_key: Path | None,
    trusted_network: bool,
) -> None:
    """Run a local chain until stopped, and give the project's key ether on it.

    Whoever hosts the chain is trusted by every member. Other machines can only read it and send
    it signed transactions.
    """
    host, port = host_and_port(listen)
    tls = _tls_context(tls_certificate, tls_key) if tls_certificate else None
    if host not in THIS_HOST and not (tls or trusted_network):
        raise ChainError(
            "over plain HTTP, anyone on the path could forge the chain's answers: give "
            "--tls-certificate, or --trusted-network if the network is protected, as a VPN is"
        )
    funded = [*_project_account(folder), *map(parse_address, fund)]
    kept = state or folder / "chain"
    if not funded and not kept.exists():
        raise ChainError("no account would have ether: run `covey key new` first, or give --fund")
    with LocalChain(engine, funded, folder=kept, host=host, port=port, tls=tls) as local:
        click.echo(f"The chain is at {local.url}")
        local.run_forever()


def _project_account(folder: Path) -> list[str]:
    if not (folder / CONFIG_NAME).exists():
        return []
    key_file = Project.load(folder).key_file
    return [key_address(key_file)] if key_file.exists() else []


def _tls_context(certificate: Path, key: Path | None) -> ssl.SSLContext:
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        context.load_cert_chain(certificate, key)
    except ssl.SSLError as error:
        raise ChainError(f"{certificate} is not a PEM certificate with a matching key") from error
    return context
