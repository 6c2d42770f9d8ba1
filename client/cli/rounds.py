"""`covey rounds`: add rounds to a federation that is running."""

import sys
from pathlib import Path

import click

from covey.client.cli.options import project_options
from covey.client.cli.passphrase import load_key, passphrase_option
from covey.client.federation.member import NotJoined
from covey.client.project.folder import Project
from covey.client.run.rounds import accept_rounds, extend_rounds


@click.group()
def command() -> None:
    """Add rounds. The organizer offers them, and they hold once every member has accepted."""


@command.command()
@click.argument("total", type=click.IntRange(1))
@project_options
@passphrase_option
def extend(project: Project, total: int, passphrase_file: Path | None) -> None:
    """Offer to play TOTAL rounds in all."""
    _show(extend_rounds(project, load_key(project.key_file, passphrase_file), total))


@command.command()
@project_options
@passphrase_option
@click.option("--yes", "agreed", is_flag=True, help="Accept the terms shown, without asking.")
def accept(project: Project, passphrase_file: Path | None, agreed: bool) -> None:
    """Accept the organizer's offer. The party may be running."""

    def ask(terms: str) -> bool:
        click.echo(terms, err=True)
        if not agreed and not sys.stdin.isatty():
            raise NotJoined("there is no terminal to ask on: give --yes to accept these terms")
        return agreed or click.confirm("Accept?", err=True)

    _show(accept_rounds(project, load_key(project.key_file, passphrase_file), consent=ask))


def _show(awaited: list[str]) -> None:
    for member in awaited:
        click.echo(f"{member} has yet to run `covey rounds accept`.")
    if not awaited:
        click.echo("The rounds are added.")
