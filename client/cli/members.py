"""`covey members`: who belongs to the project's federation."""

import json
from pathlib import Path

import click

from covey.client.cli.options import json_option, project_options
from covey.client.cli.passphrase import load_key, passphrase_option
from covey.client.project.folder import Project
from covey.client.run import members
from covey.client.run.observer import watch

_addresses_argument = click.argument("addresses", nargs=-1, required=True, metavar="ADDRESS...")


@click.group()
def command() -> None:
    """Change and list the members. The organizer admits and removes; each pauses or leaves."""


@command.command()
@_addresses_argument
@project_options
@passphrase_option
def admit(project: Project, addresses: tuple[str, ...], passphrase_file: Path | None) -> None:
    """Admit accounts. On a local chain, also give them ether for gas."""
    for account in members.admit(project, load_key(project.key_file, passphrase_file), *addresses):
        click.echo(f"{account} is a member.")


@command.command()
@_addresses_argument
@project_options
@passphrase_option
def remove(project: Project, addresses: tuple[str, ...], passphrase_file: Path | None) -> None:
    """Remove members."""
    for account in members.remove(project, load_key(project.key_file, passphrase_file), *addresses):
        click.echo(f"{account} is no longer a member.")


@command.command()
@project_options
@passphrase_option
def pause(project: Project, passphrase_file: Path | None) -> None:
    """Stop being awaited, from the next round on."""
    members.pause(project, load_key(project.key_file, passphrase_file))
    click.echo("Paused from the next round on. Let the party finish any round that is open.")


@command.command()
@project_options
@passphrase_option
def resume(project: Project, passphrase_file: Path | None) -> None:
    """End a pause, from the next round on."""
    members.resume(project, load_key(project.key_file, passphrase_file))
    click.echo("Awaited again from the next round on, so the party must be running.")


@command.command()
@project_options
@passphrase_option
def leave(project: Project, passphrase_file: Path | None) -> None:
    """Leave the federation. Only the organizer can admit this member again."""
    members.leave(project, load_key(project.key_file, passphrase_file))
    click.echo("Leaving. The party finishes any round that is open, and then ends.")


@command.command("list")
@project_options
@json_option
def list_members(project: Project, as_json: bool) -> None:
    """Show each member, its endpoint and its certificate's SHA-256."""
    rows = [
        {
            "address": address,
            "endpoint": peer.endpoint if peer else None,
            "fingerprint": peer.fingerprint.hex() if peer else None,
        }
        for address, peer in watch(project).members().items()
    ]
    if as_json:
        click.echo(json.dumps({"members": rows}))
        return
    for row in rows:
        # A member chooses its endpoint's text, so it is shown escaped.
        registration = f"{row['endpoint']!r}  {row['fingerprint']}"
        click.echo(f"{row['address']}  {registration if row['endpoint'] else 'not registered yet'}")
    if not rows:
        click.echo("There are no members yet.")
