"""Account keys at rest, as the encrypted keystores (Web3 Secret Storage 3) that wallets read."""

import codecs
import json
from pathlib import Path
from typing import Any

from eth_account import Account
from eth_account.signers.local import LocalAccount
from eth_typing import ChecksumAddress
from eth_utils.address import is_checksum_formatted_address, is_hex_address, to_checksum_address
from pydantic import ValidationError

from covey.client.base.json_text import parse_json
from covey.client.base.keystore import Keystore
from covey.client.base.settings import explain
from covey.prover.errors import CoveyError
from covey.prover.files import write_private

PASSPHRASE_VARIABLE = "COVEY_PASSPHRASE"  # noqa: S105
_KEYSTORE_VERSION = 3
_MAX_KEYSTORE_BYTES = 1 << 16


class InvalidKey(CoveyError, ValueError):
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


def new_key(path: Path | str, passphrase: str) -> LocalAccount:
    """Make a key, and keep it in a new file under the passphrase."""
    account: LocalAccount = Account.create()
    save_key(Path(path), account, passphrase)
    return account


def save_key(path: Path, account: LocalAccount, passphrase: str) -> None:
    if not passphrase:
        raise InvalidKey("the passphrase is empty")
    _write_keystore(path, Account.encrypt(account.key, passphrase))


def throwaway_key(path: Path, passphrase: str) -> LocalAccount:
    """A new key that opens at once. It is not stretched, so the passphrase must be random."""
    account: LocalAccount = Account.create()
    _write_keystore(path, Account.encrypt(account.key, passphrase, kdf="pbkdf2", iterations=1))
    return account


def open_key(path: Path | str, passphrase: str) -> LocalAccount:
    keystore = read_keystore(Path(path))
    try:
        key = Account.decrypt(keystore.model_dump(), passphrase)
        account: LocalAccount = Account.from_key(key)
    except ValueError as error:
        cause = "wrong passphrase" if "MAC mismatch" in str(error) else "the keystore is damaged"
        raise InvalidKey(f"cannot open {path}: {cause}") from None
    # The MAC leaves out the IV, and a damaged IV gives another key.
    if keystore.address and keystore.address.lower()[-40:] != account.address.lower()[-40:]:
        raise InvalidKey(f"{path} is damaged: its key is not that of the address it names")
    return account


def key_address(path: Path) -> ChecksumAddress:
    """The address that a keystore names, which takes no passphrase."""
    address = read_keystore(path).address
    if not address:
        raise InvalidKey(f"{path} names no address; `covey key import` makes a copy that does")
    return parse_address(address)


def refuse_to_overwrite(path: Path) -> None:
    if path.exists():
        raise InvalidKey(f"{path} exists, and a key is never overwritten")


def _write_keystore(path: Path, keystore: dict[str, Any]) -> None:
    refuse_to_overwrite(path)
    # eth-keyfile drops the IV's leading zeros, and other wallets need all 16 bytes.
    parameters = keystore["crypto"]["cipherparams"]
    parameters["iv"] = parameters["iv"].zfill(32)
    write_private(path, json.dumps(keystore, indent=2).encode(), replace=False)


def read_keystore(path: Path) -> Keystore:
    try:
        with path.open("rb") as file:
            text = file.read(_MAX_KEYSTORE_BYTES + 1)
    except FileNotFoundError:
        raise InvalidKey(f"there is no key at {path}; make one with `covey key new`") from None
    if len(text) > _MAX_KEYSTORE_BYTES:
        raise InvalidKey(f"{path} is not a keystore: it has over {_MAX_KEYSTORE_BYTES:,} bytes")
    try:
        table = parse_json(text.removeprefix(codecs.BOM_UTF8))
    except ValueError:
        table = None
    if not isinstance(table, dict) or "version" not in table:
        raise InvalidKey(f"{path} is not an encrypted keystore in UTF-8; see `covey key import`")
    if table["version"] != _KEYSTORE_VERSION:
        raise InvalidKey(
            f"{path} is a keystore of version {table['version']!r:.20}; "
            f"Covey reads version {_KEYSTORE_VERSION}"
        )
    try:
        return Keystore.model_validate(table)
    except ValidationError as error:
        raise InvalidKey(explain(error, f"{path} is damaged or unsupported")) from None
