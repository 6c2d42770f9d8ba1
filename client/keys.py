"""Account keys at rest, as the encrypted keystores (Web3 Secret Storage 3) that wallets read."""

import json
import os
import sys
from pathlib import Path
from typing import Any

import click
from eth_account import Account
from eth_account.signers.local import LocalAccount
from eth_typing import ChecksumAddress
from eth_utils.address import is_checksum_formatted_address, is_hex_address, to_checksum_address

from covey.prover.errors import CoveyError
from covey.prover.files import write_private

PASSPHRASE_VARIABLE = "COVEY_PASSPHRASE"  # noqa: S105
_KEYSTORE_VERSION = 3


class InvalidKey(CoveyError):
    """A key, passphrase or address that cannot be used."""


def parse_address(text: str) -> ChecksumAddress:
    text = text.strip()
    if not is_hex_address(text):
        # The text is not repeated: it may be a private key, pasted by mistake.
        raise InvalidKey(f"an address is 0x and 40 hex digits; got {len(text)} characters")
    address = to_checksum_address(text)
    if is_checksum_formatted_address(text) and text[-40:] != address[-40:]:
        raise InvalidKey(f"the address {text} fails its checksum; look for a typing mistake")
    return address


def read_passphrase(passphrase_file: Path | None, prompt: str, *, confirm: bool = False) -> str:
    """From the file's first line, else from the environment, else from the terminal."""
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


def save_key(path: Path, account: LocalAccount, passphrase: str) -> None:
    if not passphrase:
        raise InvalidKey("the passphrase is empty")
    _write_keystore(path, Account.encrypt(account.key, passphrase))


def throwaway_key(path: Path, passphrase: str) -> LocalAccount:
    """A new key that opens at once. It is not stretched, so the passphrase must be random."""
    account: LocalAccount = Account.create()
    _write_keystore(path, Account.encrypt(account.key, passphrase, kdf="pbkdf2", iterations=1))
    return account


def load_key(path: Path, passphrase_file: Path | None = None) -> LocalAccount:
    _read_keystore(path)  # A missing key is named before its passphrase is asked for.
    return open_key(path, read_passphrase(passphrase_file, f"Passphrase for {path}"))


def open_key(path: Path, passphrase: str) -> LocalAccount:
    keystore = _read_keystore(path)
    try:
        account: LocalAccount = Account.from_key(Account.decrypt(keystore, passphrase))
    except (ValueError, KeyError, TypeError) as error:
        cause = "wrong passphrase" if "MAC mismatch" in str(error) else "the keystore is damaged"
        raise InvalidKey(f"cannot open {path}: {cause}") from None
    return account


def key_address(path: Path) -> ChecksumAddress:
    """The address that a keystore names, which takes no passphrase."""
    keystore = _read_keystore(path)
    if "address" not in keystore:
        raise InvalidKey(f"{path} names no address; `covey key import` makes a copy that does")
    return parse_address(str(keystore["address"]))


def refuse_to_overwrite(path: Path) -> None:
    if path.exists():
        raise InvalidKey(f"{path} exists, and a key is never overwritten")


def _write_keystore(path: Path, keystore: object) -> None:
    refuse_to_overwrite(path)
    write_private(path, json.dumps(keystore, indent=2).encode(), replace=False)


def _read_keystore(path: Path) -> dict[str, Any]:
    try:
        keystore = json.loads(path.read_bytes())
    except FileNotFoundError:
        raise InvalidKey(f"there is no key at {path}; make one with `covey key new`") from None
    except ValueError:
        keystore = None
    if not isinstance(keystore, dict) or "version" not in keystore:
        raise InvalidKey(f"{path} is not an encrypted keystore; see `covey key import`")
    if keystore["version"] != _KEYSTORE_VERSION:
        raise InvalidKey(
            f"{path} is a keystore of version {keystore['version']}; "
            f"Covey reads version {_KEYSTORE_VERSION}"
        )
    return keystore
