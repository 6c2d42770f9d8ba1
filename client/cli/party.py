"""`covey party`: take part in a federation."""

import sys
from collections.abc import Callable
from functools import partial, wraps
from pathlib import Path
from typing import Any

import click

from covey.client.cli.options import FOLDER, PATH, label_options, project_options
from covey.client.cli.passphrase import load_key, passphrase_option
from covey.client.federation.member import NotJoined
from covey.client.project.folder import Project
from covey.client.run.members import run_party
from covey.client.run.party_data import with_data


def party_options(command: Callable[..., None]) -> Callable[..., None]:
    """Adds the options that replace a party's settings, and applies them to the `project`."""

    @click.option("--data", type=PATH, help="The training data, in place of `party.data`.")
    @label_options
    @click.option("--listen", metavar="HOST:PORT", help="In place of `party.listen`.")
    @click.option("--endpoint", metavar="HOST:PORT", help="In place of `party.endpoint`.")
    @wraps(command)
    def with_settings(project: Project, data: Path | None, **options: Any) -> None:
        keys = ("data.task", "data.label", "data.time", "party.listen", "party.endpoint")
        settings = {key: options.pop(key.partition(".")[2]) for key in keys}
        command(project=with_data(project, data).overridden(settings), **options)

    return with_settings


@click.command()
@project_options
@passphrase_option
@party_options
@click.option(
    "--accept-loss", is_flag=True, help="Go on although the state folder has lost rounds."
)
@click.option("--export", "out", type=FOLDER, help="At the end, export the model into this folder.")
@click.option("--yes", "agreed", is_flag=True, help="Join on the terms shown, without asking.")
def command(
    project: Project,
    passphrase_file: Path | None,
    accept_loss: bool,
    out: Path | None,
    agreed: bool,
) -> None:
    """Run a party until the federation ends. After a crash, run the same command again."""
    project = project.overridden({"party.accept_loss": accept_loss or None})
    key = load_key(project.key_file, passphrase_file)
    run_party(project, key, consent=partial(_ask, agreed))
    if out:
        # Late, so that a party does not hold the libraries for ONNX while it runs.
        from covey.client.cli.export import echo_exported
        from covey.client.run.export import export

        echo_exported(export(project, out))


def _ask(agreed: bool, terms: str) -> bool:
    click.echo(terms, err=True)
    if not agreed and not sys.stdin.isatty():
        raise NotJoined("there is no terminal to ask on: give --yes to join on these terms")
    return agreed or click.confirm("Join on these terms?", err=True)
