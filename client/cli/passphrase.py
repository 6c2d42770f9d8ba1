"""Getting a key's passphrase from a file, the environment or the terminal."""

import os
import sys
from pathlib import Path

import click
from eth_account.signers.local import LocalAccount

from covey.client.base.keys import PASSPHRASE_VARIABLE, InvalidKey, open_key, read_keystore
from covey.client.cli.options import EXISTING_FILE

passphrase_option = click.option(
    "--passphrase-file",
    type=EXISTING_FILE,
    help=f"Read the key's passphrase from here. [default: ${PASSPHRASE_VARIABLE}, else ask]",
)


def read_passphrase(passphrase_file: Path | None, prompt: str, *, confirm: bool = False) -> str:
    """Get a passphrase from the file's first line, else the environment, else the terminal."""
    if passphrase_file is not None:
        try:
            return passphrase_file.read_text(encoding="utf-8-sig").partition("\n")[0]
        except UnicodeDecodeError:
            raise InvalidKey(f"{passphrase_file} is not UTF-8 text") from None
    if PASSPHRASE_VARIABLE in os.environ:
        return os.environ[PASSPHRASE_VARIABLE]
    if not sys.stdin.isatty():
        raise InvalidKey(
            f"no terminal to ask for a passphrase: set {PASSPHRASE_VARIABLE} "
            "or give --passphrase-file"
        )
    return str(click.prompt(prompt, hide_input=True, confirmation_prompt=confirm, err=True))


def load_key(path: Path, passphrase_file: Path | None = None) -> LocalAccount:
    read_keystore(path)  # A missing key is named before its passphrase is asked for.
    return open_key(path, read_passphrase(passphrase_file, f"Passphrase for {path}"))
