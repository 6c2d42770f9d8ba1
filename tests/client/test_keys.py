import json
import stat

import pytest
from click.testing import CliRunner
from eth_account import Account

from covey.client.base import keys
from covey.client.cli.main import main
from covey.client.cli.passphrase import load_key

ACCOUNT = Account.from_key(b"\x01" * 32)


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv(keys.PASSPHRASE_VARIABLE, "correct horse")


def covey_key(*arguments, stdin=None):
    return CliRunner().invoke(main, ["key", *arguments], input=stdin)


def test_a_new_key_is_a_private_standard_keystore_and_is_never_overwritten(tmp_path):
    address = covey_key("new").stdout.strip()
    path = tmp_path / "key.json"
    keystore = json.loads(path.read_text())
    assert keystore["crypto"]["kdfparams"]["n"] >= 1 << 18
    assert Account.from_key(Account.decrypt(keystore, "correct horse")).address == address
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert "never overwritten" in covey_key("new").stderr
    assert covey_key("address").stdout.strip() == address


def test_import_from_standard_input_and_from_a_keystore(tmp_path):
    assert covey_key("import", stdin=f" {ACCOUNT.key.hex()}\r\n").output == f"{ACCOUNT.address}\n"
    other = keys.throwaway_key(tmp_path / "wallet.json", "correct horse")
    assert other.address in covey_key("import", "copy.json", "--keystore", "wallet.json").stdout


@pytest.mark.parametrize("text", ["", "ab" * 31, "zz" * 32, "ff" * 32, "00" * 32])
def test_a_bad_private_key_is_refused_without_being_shown(tmp_path, text):
    result = covey_key("import", stdin=text)
    assert result.output == "Error: that is not a private key, which is 64 hex digits\n"
    assert not (tmp_path / "key.json").exists()


def test_a_passphrase_file_wins_over_the_environment_however_it_was_saved(tmp_path):
    account = keys.throwaway_key(tmp_path / "key.json", "pass word")
    (tmp_path / "passphrase").write_bytes(b"\xef\xbb\xbfpass word\r\n")
    assert load_key(tmp_path / "key.json", tmp_path / "passphrase") == account
    with pytest.raises(keys.InvalidKey, match="wrong passphrase"):
        load_key(tmp_path / "key.json")


def test_no_passphrase_and_an_empty_one_are_refused(monkeypatch):
    monkeypatch.setenv(keys.PASSPHRASE_VARIABLE, "")
    assert "empty" in covey_key("new").stderr
    monkeypatch.delenv(keys.PASSPHRASE_VARIABLE)
    assert "--passphrase-file" in covey_key("new").stderr


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("ab" * 32, "not an encrypted"),
        ('{"version": 1}', "version 1"),
        ('{"version": 3}', "damaged"),
    ],
)
def test_a_file_that_is_no_keystore_is_named(tmp_path, content, cause):
    (tmp_path / "key.json").write_text(content)
    with pytest.raises(keys.InvalidKey, match=cause):
        load_key(tmp_path / "key.json")


def test_addresses_are_read_in_either_case_but_a_bad_checksum_is_refused():
    assert keys.parse_address(f" {ACCOUNT.address.lower()} ") == ACCOUNT.address
    with pytest.raises(keys.InvalidKey, match="checksum"):
        keys.parse_address("0x" + ACCOUNT.address[2:].swapcase())
    with pytest.raises(keys.InvalidKey, match="got 64 characters"):
        keys.parse_address(ACCOUNT.key.hex())


def test_another_wallets_spelling_opens(tmp_path):
    keystore = Account.encrypt(ACCOUNT.key, "correct horse", kdf="scrypt", iterations=2)
    keystore |= {"Crypto": keystore.pop("crypto"), "address": ACCOUNT.address, "x-ethers": {}}
    (tmp_path / "key.json").write_text(json.dumps(keystore), "utf-8-sig")
    assert load_key(tmp_path / "key.json") == ACCOUNT


def test_an_iv_keeps_its_leading_zeros(tmp_path, monkeypatch):
    monkeypatch.setattr("Crypto.Random.get_random_bytes", (1).to_bytes)
    account = keys.throwaway_key(tmp_path / "key.json", "correct horse")
    assert f'"iv": "{1:032x}"' in (tmp_path / "key.json").read_text()
    assert load_key(tmp_path / "key.json") == account
