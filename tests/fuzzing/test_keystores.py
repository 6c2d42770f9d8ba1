"""A changed keystore gives its own key or a quick refusal, and never another key."""

import json

import pytest
from eth_account import Account

from covey.client.base.keys import key_address, open_key
from tests.fuzzing.harness import assert_refused, fuzz
from tests.fuzzing.mutations import either, of_bytes, of_json

ACCOUNT = Account.from_key(b"\1" * 32)


@pytest.fixture(autouse=True)
def fixed_salt_and_iv(monkeypatch):
    monkeypatch.setattr("Crypto.Random.get_random_bytes", lambda size: b"\7" * size)


def keystore(kdf):
    return Account.encrypt(ACCOUNT.key, "word", kdf=kdf, iterations=2) | {"id": "1"}


def read(path):
    opened = open_key(path, "word")
    if not json.loads(path.read_bytes()).get("address"):
        return  # The format's MAC leaves the IV out, so only the address shows damage to that.
    assert opened == ACCOUNT
    assert key_address(path) == ACCOUNT.address


@pytest.mark.parametrize("kdf", ["scrypt", "pbkdf2"])
def test_keystores(through_file, kdf):
    good = json.dumps(keystore(kdf)).encode()
    fuzz(through_file("key.json", read), good, either(of_bytes, of_json), 150)


@pytest.mark.parametrize(
    ("kdf", "part", "change", "cause"),
    [
        ("scrypt", "kdfparams", {"n": 1 << 24}, "over the limit"),
        ("scrypt", "kdfparams", {"N": 1 << 24}, "over the limit"),
        ("scrypt", "kdfparams", {"p": 1 << 19}, "kdfparams.p"),
        ("pbkdf2", "kdfparams", {"c": 1 << 30}, "kdfparams.c"),
        ("pbkdf2", "kdfparams", {"dklen": 1 << 30}, "kdfparams.dklen"),
        ("pbkdf2", "kdfparams", {"dklen": 16}, "kdfparams.dklen"),
        ("pbkdf2", "kdfparams", {"prf": "sha256"}, "hmac-sha256"),
        ("pbkdf2", "cipherparams", {"iv": "08" * 16}, "not that of the address"),
        ("pbkdf2", None, {"cipher": "aes-128-cbc"}, "aes-128-ctr"),
        ("pbkdf2", None, {"kdf": "\x1b[2J"}, "scrypt or pbkdf2"),
        ("pbkdf2", None, {"mac": "00" * 40_000}, "over 65,536 bytes"),
    ],
    ids=range(11),
)
def test_absurd_parameters(through_file, kdf, part, change, cause):
    changed = keystore(kdf)
    changed["crypto"].get(part, changed["crypto"]).update(change)
    assert_refused(through_file("key.json", read), json.dumps(changed).encode(), cause)
