"""`covey members`: who belongs to the project's federation."""

import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click

from covey.client.base.keys import parse_address
from covey.client.chain.errors import ChainError
from covey.client.chain.membership import Membership, hold_between_rounds
from covey.client.chain.transactions import Sender
from covey.client.cli.options import json_option, project_options
from covey.client.cli.passphrase import load_key, passphrase_option
from covey.client.project.folder import Project

logger = logging.getLogger(__name__)

_addresses_argument = click.argument("addresses", nargs=-1, required=True, metavar="ADDRESS...")


@click.group()
def command() -> None:
    """Admit, remove and list members. Only the organizer admits and removes, between rounds."""


@command.command()
@_addresses_argument
@project_options
@passphrase_option
def admit(project: Project, addresses: tuple[str, ...], passphrase_file: Path | None) -> None:
    """Admit accounts. On a local chain, also give them ether for gas."""
    accounts = [parse_address(address) for address in addresses]
    with _between_rounds(project, passphrase_file) as (membership, sender):
        membership.admit(sender, accounts)
    for account in accounts:
        click.echo(f"{account} is a member.")


@command.command()
@_addresses_argument
@project_options
@passphrase_option
def remove(project: Project, addresses: tuple[str, ...], passphrase_file: Path | None) -> None:
    """Remove members."""
    accounts = [parse_address(address) for address in addresses]
    with _between_rounds(project, passphrase_file) as (membership, sender):
        if strangers := sorted(set(accounts) - set(membership.members())):
            raise ChainError(f"{strangers[0]} is not a member; nobody was removed")
        for account in accounts:
            membership.remove(sender, account)
            click.echo(f"{account} is no longer a member.")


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
        for address, peer in Membership(*project.federation()).directory().items()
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


@contextmanager
def _between_rounds(
    project: Project, passphrase_file: Path | None
) -> Iterator[tuple[Membership, Sender]]:
    chain, address = project.federation()
    membership = Membership(chain, address)
    account = load_key(project.key_file, passphrase_file)
    membership.require_organizer(account.address)
    with hold_between_rounds(project.state_path(account.address)):
        if not membership.is_between_rounds():
            logger.info("Waiting for the round to end.")
            chain.wait_until(membership.is_between_rounds)
        # The organizer's process may hold the journal. The contract refuses a change made twice.
        yield membership, Sender(chain, account)
