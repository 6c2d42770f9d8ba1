"""How the commands that anyone may run find a federation: by URL and address, or by a project."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from covey.client.cli.options import PATH
from covey.client.project.folder import CONFIG_NAME, Project
from covey.client.run.observer import watch


def federation_options(command: Callable[..., None]) -> Callable[..., None]:
    """Adds ADDRESS, --url and --project, and passes the `observer`."""

    @click.argument("address", required=False)
    @click.option("--url", envvar="COVEY_URL", help="The JSON-RPC URL.")
    @click.option(
        "--project", "-C", "folder", type=PATH, default=".", help="Supplies what is not given."
    )
    @functools.wraps(command)
    def with_federation(address: str | None, url: str | None, folder: Path, **options: Any) -> None:
        is_named = address and url
        if not is_named and not (folder / CONFIG_NAME).exists():
            raise click.UsageError("give the contract's ADDRESS and --url, or a project's folder")
        project = None if is_named else Project.load(folder)
        command(observer=watch(project, address=address, url=url), **options)

    return with_federation
