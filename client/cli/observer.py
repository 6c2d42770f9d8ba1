"""How the commands that anyone may run find a federation: by URL and address, or by a project."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from covey.client.base.keys import parse_address
from covey.client.chain.connection import Chain
from covey.client.cli.options import PATH
from covey.client.project.folder import CONFIG_NAME, Project


def federation_options(command: Callable[..., None]) -> Callable[..., None]:
    """Adds ADDRESS, --url and --project, and passes `chain` and `address`."""

    @click.argument("address", required=False)
    @click.option("--url", envvar="COVEY_URL", help="The JSON-RPC URL.")
    @click.option(
        "--project", "-C", "folder", type=PATH, default=".", help="Supplies what is not given."
    )
    @functools.wraps(command)
    def with_federation(address: str | None, url: str | None, folder: Path, **options: Any) -> None:
        address = None if address is None else parse_address(address)
        if address and url:
            chain = Chain(url)
        elif not (folder / CONFIG_NAME).exists():
            raise click.UsageError("give the contract's ADDRESS and --url, or a project's folder")
        else:
            project = Project.load(folder).overridden({"chain.url": url})
            chain, address = (project.chain(), address) if address else project.federation()
        command(chain=chain, address=address, **options)

    return with_federation
