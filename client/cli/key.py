"""`covey key`: an account's key, kept as an encrypted keystore."""

import re
import sys
from pathlib import Path

import click
from eth_account import Account
from eth_account.signers.local import LocalAccount
from py_ecc.secp256k1.secp256k1 import N as CURVE_ORDER

from covey.client.base import keys
from covey.client.cli.options import EXISTING_FILE, FILE, project_options
from covey.client.cli.passphrase import load_key, passphrase_option, read_passphrase
from covey.client.project.folder import Project

_file_argument = click.argument("file", type=FILE, default="key.json")


@click.group()
def command() -> None:
    """Make, import or replace an account's key. FILE is key.json unless given."""


@command.command()
@_file_argument
@passphrase_option
def new(file: Path, passphrase_file: Path | None) -> None:
    """Make a key in FILE and print its address."""
    keys.refuse_to_overwrite(file)
    passphrase = read_passphrase(passphrase_file, "Passphrase", confirm=True)
    click.echo(keys.new_key(file, passphrase).address)


@command.command("import")
@_file_argument
@click.option("--keystore", type=EXISTING_FILE, help="Copy this keystore, under its passphrase.")
@passphrase_option
def import_key(file: Path, keystore: Path | None, passphrase_file: Path | None) -> None:
    """Encrypt an existing key into FILE and print its address.

    The private key, in hex, is read from the terminal or from standard input.
    """
    keys.refuse_to_overwrite(file)
    if keystore is None:
        account = _read_private_key()
        passphrase = read_passphrase(passphrase_file, "Passphrase", confirm=True)
    else:
        passphrase = read_passphrase(passphrase_file, f"Passphrase for {keystore}")
        account = keys.open_key(keystore, passphrase)
    keys.save_key(file, account, passphrase)
    click.echo(account.address)


@command.command()
@_file_argument
def address(file: Path) -> None:
    """Print the address of the key in FILE."""
    click.echo(keys.key_address(file))


@command.command()
@click.argument("new_file", type=EXISTING_FILE)
@project_options
@passphrase_option
@click.option("--new-passphrase-file", type=EXISTING_FILE, help="The new key's, if it differs.")
def move(
    project: Project, new_file: Path, passphrase_file: Path | None, new_passphrase_file: Path | None
) -> None:
    """Retire this member's key for that in NEW_FILE. Stop the party first."""
    from covey.client.run.members import move_key

    key = load_key(project.key_file, passphrase_file)
    new_key = load_key(new_file, new_passphrase_file or passphrase_file)
    member = move_key(project, key, new_key)
    click.echo(
        f"{new_key.address} now speaks for the member {member}. Name {new_file} as `key` in "
        "covey.toml, and start the party again."
    )


def _read_private_key() -> LocalAccount:
    if sys.stdin.isatty():
        text = click.prompt("Private key", hide_input=True, err=True)
    else:
        text = sys.stdin.readline()
    digits = re.fullmatch(r"\s*(?:0x)?([0-9a-f]{64})\s*", text, re.IGNORECASE)
    if digits is None or not 0 < int(digits[1], 16) < CURVE_ORDER:
        raise keys.InvalidKey("that is not a private key, which is 64 hex digits")
    account: LocalAccount = Account.from_key(digits[1])
    return account
