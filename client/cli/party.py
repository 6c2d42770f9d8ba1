"""`covey party`: take part in a federation."""

import sys
from functools import partial
from pathlib import Path

import click

from covey.client.cli.options import PATH, project_options
from covey.client.cli.passphrase import load_key, passphrase_option
from covey.client.federation.member import NotJoined, open_member
from covey.client.project.folder import Project
from covey.client.run.protocols import commands_of


@click.command()
@project_options
@passphrase_option
@click.option("--data", type=PATH, help="The training data, in place of `party.data`.")
@click.option("--listen", metavar="HOST:PORT", help="In place of `party.listen`.")
@click.option("--endpoint", metavar="HOST:PORT", help="In place of `party.endpoint`.")
@click.option("--yes", "agreed", is_flag=True, help="Join on the terms shown, without asking.")
def command(
    project: Project,
    passphrase_file: Path | None,
    data: Path | None,
    listen: str | None,
    endpoint: str | None,
    agreed: bool,
) -> None:
    """Run a party until the federation ends. After a crash, run the same command again."""
    if data and project.config.party.labels:
        raise click.UsageError(
            "party.labels holds the labels of party.data, and would be paired with --data: "
            "set both in covey.toml, or remove party.labels"
        )
    overrides = {"party.data": data, "party.listen": listen, "party.endpoint": endpoint}
    with open_member(
        project.overridden(overrides), load_key(project.key_file, passphrase_file)
    ) as member:
        commands_of(member.manifest.protocol).run_party(member, partial(_ask, agreed))


def _ask(agreed: bool, terms: str) -> bool:
    click.echo(terms, err=True)
    if not agreed and not sys.stdin.isatty():
        raise NotJoined("there is no terminal to ask on: give --yes to join on these terms")
    return agreed or click.confirm("Join on these terms?", err=True)
