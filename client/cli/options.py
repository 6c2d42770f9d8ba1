"""Options and kinds of value that several commands share."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

PATH = click.Path(path_type=Path)
EXISTING = click.Path(exists=True, path_type=Path)
EXISTING_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
FILE = click.Path(dir_okay=False, path_type=Path)
FOLDER = click.Path(file_okay=False, path_type=Path)
# Named here, since `ENGINES` would import web3 into commands that have no use for it.
ENGINE = click.Choice(["anvil", "ganache"])

json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")


def label_options(command: Callable[..., None]) -> Callable[..., None]:
    """Adds --task, --label and --time, and passes None for each that is not given."""

    def as_setting(_context: object, _option: object, names: tuple[str, ...]) -> object:
        return names if len(names) > 1 else next(iter(names), None)

    time = click.option("--time", metavar="COLUMN", help="A survival task's column of times.")
    label = click.option(
        "--label",
        metavar="COLUMN",
        multiple=True,
        callback=as_setting,
        help="A table's label column, or with --time its event. Repeat it for several labels.",
    )
    task = click.option("--task", metavar="NAME", help="class, labels, number or survival.")
    return task(label(time(command)))


def project_options(command: Callable[..., None]) -> Callable[..., None]:
    """Adds --project, --key and --url, and passes the loaded `project`."""

    @click.option(
        "--project", "-C", "folder", type=PATH, default=".", help="The folder with covey.toml."
    )
    @click.option("--key", type=PATH, help="The keystore, in place of `key`.")
    @click.option("--url", envvar="COVEY_URL", help="The JSON-RPC URL, in place of `chain.url`.")
    @functools.wraps(command)
    def with_project(folder: Path, key: Path | None, url: str | None, **options: Any) -> None:
        # Late, so that the commands without a project do not wait for its settings to load.
        from covey.client.project.folder import Project

        project = Project.load(folder).overridden({"key": key, "chain.url": url})
        command(project=project, **options)

    return with_project
