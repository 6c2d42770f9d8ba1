"""`covey chain`: a local chain that keeps its history and is safe to share."""

from pathlib import Path
from typing import Any

import click

from covey.client.base.keys import key_address
from covey.client.cli.options import ENGINE, EXISTING_FILE, FOLDER
from covey.client.project.folder import CONFIG_NAME, Project
from covey.client.run.hosting import local_chain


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
def command(folder: Path, state: Path | None, fund: tuple[str, ...], **serving: Any) -> None:
    """Run a local chain until stopped, and give the project's key ether on it.

    Whoever hosts the chain is trusted by every member. Other machines can only read it and send
    it signed transactions.
    """
    funded = [*_project_account(folder), *fund]
    with local_chain(state or folder / "chain", fund=funded, **serving) as local:
        click.echo(f"The chain is at {local.url}")
        local.run_forever()


def _project_account(folder: Path) -> list[str]:
    if not (folder / CONFIG_NAME).exists():
        return []
    key_file = Project.load(folder).key_file
    return [key_address(key_file)] if key_file.exists() else []
