"""A damaged file in a state folder stops its process with the file's name. None is believed."""

import pytest

from covey.client.base.state import StateError, StateFolder
from covey.client.chain.journal import Entry, Journal
from covey.client.devnet.ledger import KeptBlock, Ledger
from covey.client.peers.identity import Identity
from covey.client.relay.hold_out import hold_out_key
from tests.fuzzing.harness import fuzz
from tests.fuzzing.mutations import either, of_bytes, of_json

ADDRESS = "0x" + "ab" * 20


def journal(state):
    found = Journal(state, "transactions")
    if not found.from_nonce(0):
        found.save(Entry("commit", {"nonce": 3, "data": "0x12"}, 7, ["0x34"], "0x56"))


def identity(state):
    Identity.load(state, ADDRESS)


@pytest.mark.parametrize("use", [journal, identity, hold_out_key])
def test_kept_files(use, through_file, tmp_path):
    with StateFolder(tmp_path) as state:
        before = set(tmp_path.iterdir())
        use(state)
        (path,) = (path for path in set(tmp_path.rglob("*")) - before if path.is_file())
        read = through_file(path, lambda _: use(state))
        fuzz(read, path.read_bytes(), of_bytes, 100, may_read=False, refusals=StateError)


def test_the_format_marker(through_file, tmp_path):
    read = through_file("covey-state.json", lambda _: StateFolder(tmp_path).close())
    fuzz(read, b'{"version": 1}', either(of_bytes, of_json), 100)


def test_a_local_chains_ledger(through_file, tmp_path):
    with StateFolder(tmp_path) as state:
        ledger = Ledger(state)
        ledger.append(KeptBlock("0x12", 7, "0x34"))
        read = through_file("blocks.jsonl", lambda _: list(ledger.read()))
        fuzz(read, (tmp_path / "blocks.jsonl").read_bytes(), of_bytes, 100)
