import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from covey.client.cli.main import main


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("platformdirs.user_cache_path", lambda name: tmp_path / "cache" / name)


def setup(*arguments):
    return CliRunner().invoke(main, ["setup", *map(str, arguments)])


def facts(*arguments):
    result = setup(*arguments, "--json")
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def test_members_find_their_contributions_in_the_final_file():
    first = facts("new", "--power", 4, "-o", "a.srs")["receipt"]
    second = facts("contribute", "a.srs", "-o", "b.srs")["receipt"]
    final = facts("verify", "b.srs", "--receipt", first, "--receipt", "0x" + second.upper())
    assert (final["valid"], final["size"], final["receipts"]) == (True, 16, [first, second])
    assert second in setup("verify", "b.srs").stdout


def test_a_member_who_was_skipped_finds_out():
    facts("new", "--power", 4, "-o", "a.srs")
    skipped = facts("contribute", "a.srs", "-o", "b.srs")["receipt"]
    facts("contribute", "a.srs", "-o", "c.srs")
    result = setup("verify", "c.srs", "--receipt", skipped)
    assert result.exit_code == 1
    assert "does not hold the contribution" in result.stderr


def test_says_whom_a_set_up_makes_this_user_trust(tmp_path, monkeypatch):
    facts("new", "--power", 2, "-o", "a.srs")
    facts("contribute", "a.srs", "-o", "b.srs")
    monkeypatch.setattr("platformdirs.user_cache_path", lambda name: tmp_path / "other" / name)
    assert "could forge" in setup("verify", "b.srs").stdout
    facts("contribute", "b.srs", "-o", "c.srs")
    assert "a contribution of yours" in setup("verify", "c.srs").stdout
    assert "could forge" in setup("verify", "b.srs").stdout


def test_a_set_up_is_replaced_only_on_request():
    facts("new", "--power", 2, "-o", "a.srs")
    before = Path("a.srs").read_bytes()
    assert "--force" in setup("new", "--power", 2, "-o", "a.srs").stderr
    assert Path("a.srs").read_bytes() == before
    assert len(facts("contribute", "a.srs", "-o", "a.srs", "--force")["receipts"]) == 2


def test_nobody_contributes_to_a_wrong_file():
    facts("new", "--power", 3, "-o", "a.srs")
    data = Path("a.srs").read_bytes()
    Path("a.srs").write_bytes(data[:-64] + data[-128:-64])
    assert setup("contribute", "a.srs", "-o", "b.srs").exit_code == 1
    assert not Path("b.srs").exists()


def test_an_imported_file_takes_contributions(shared_data):
    ptau = shared_data / "ptau" / "powersOfTau28_hez_final_08.ptau"
    assert facts("import", ptau, "-o", "a.srs")["size"] == 511
    assert facts("import", ptau, "--power", 6, "-o", "small.srs")["size"] == 64
    facts("contribute", "a.srs", "-o", "b.srs")
    assert facts("verify", "b.srs")["imported"]
