"""State folders of format version 1 keep opening. If this fails, fix the code, never the files."""

import json
import shutil
from contextlib import ExitStack
from types import SimpleNamespace

import pytest
from eth_account import Account

from covey.client.base.state import StateFolder
from covey.client.chain.journal import Journal
from covey.client.chain.transactions import Sender
from covey.client.federation.member import Member
from covey.client.project.relay_settings import RelaySettings
from covey.client.relay import contract as relay
from covey.client.relay.draw import public_key
from covey.client.relay.hold_out import hold_out_key, split_rows
from covey.client.relay.notes import Notes
from covey.client.relay.store import ModelStore
from covey.client.training.privacy import PrivateTraining
from covey.client.training.privacy_settings import PrivacySettings
from covey.client.training.weights import load_weights
from covey.client.version_1.federation import Version1Manifest
from covey.prover.kzg.srs_file import load_srs
from covey.prover.network.architecture import Architecture
from covey.prover.proof.stored_model import decode_opening
from tests.stored.files import EXAMPLES, PRIVACY, VERSION_1
from tests.stored.network import build_model


class Stored(StateFolder):
    """A copy of one member's folder, which notes the files that nobody has read."""

    def __init__(self, protocol, role, scratch):
        source = VERSION_1 / "state" / protocol / role
        self.facts = json.loads((source.parent / "facts.json").read_text())
        self.address = self.facts["accounts"][role]
        self.unread = {
            str(path.relative_to(source)) for path in source.rglob("*") if path.is_file()
        }
        super().__init__(shutil.copytree(source, scratch / role))

    def read(self, name):
        self.unread.discard(name)
        return super().read(name)


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def stored(stack, tmp_path):
    return lambda protocol, role: stack.enter_context(Stored(protocol, role, tmp_path))


def check_journal(state):
    genesis = {"hash": f"0x{state.facts['genesis']}"}
    chain_id = state.facts["chain_id"]
    chain = SimpleNamespace(chain_id=chain_id, past_block=lambda _: genesis, on_reorg=[])
    Sender(chain, SimpleNamespace(address=state.address), state)
    assert not any(name.startswith("transactions/") for name in state.unread)
    (folder,) = state.names("transactions")
    (entry,) = Journal(state, f"transactions/{folder}").from_nonce(0)
    assert Account.recover_transaction(entry.raw) == state.address
    assert entry.fields["data"][2:] in entry.raw


def check_party(state):
    """What a party of either protocol keeps. Gives its privacy account."""
    check_journal(state)
    Member(None, None, None, None, None, state).ask_consent([], consent=False)
    return PrivateTraining(PrivacySettings(**PRIVACY), 1, state)


def test_an_exchange_partys_privacy_account_and_weights_open(stored):
    for role in "party-1", "party-2":
        state = stored("exchange", role)
        assert check_party(state).spent == pytest.approx(state.facts["epsilon"], rel=0.01)
        for name in [name for name in state.unread if name.endswith(".safetensors")]:
            load_weights(build_model((4,), 2), state.read(name))
        manifest = Version1Manifest.decode(state.facts["manifest"].encode())
        architecture = Architecture.from_json(json.dumps(manifest.terms["architecture"]))
        power, srs = manifest.terms["column_power"], load_srs(VERSION_1 / "setup.srs")
        opening = decode_opening(state.read("opening"), architecture, power, srs)
        assert opening.commitment.encode().hex() == state.facts["commitments"][state.address]


def test_a_relay_organizer_finds_its_transactions(stored):
    state = stored("relay", "organizer")
    check_journal(state)
    assert state.unread == set()


def test_a_relay_member_finds_its_model_secrets_proposals_and_votes(stored):
    state = stored("relay", "party-1")
    facts, notes = state.facts, Notes(state)
    assert check_party(state).spent == pytest.approx(facts["epsilon"], rel=0.01)
    store = ModelStore(state, None, SimpleNamespace(route=lambda *_: None), dict, 0)
    load_weights(build_model((4,), 2), store.get(bytes.fromhex(facts["model"])))
    assert public_key(notes.draw_secret()).hex() == facts["draw_key"]
    rows = split_rows(EXAMPLES, RelaySettings(held_out=0.5), hold_out_key(state), private=True)
    assert rows.voting.tolist() == facts["held_out"]
    for number, attempt, model in facts["proposals"]:
        assert notes.candidate(number, attempt) == (bytes.fromhex(model), list(range(attempt)))
    for number, attempt, proposal, vote, salt in facts["votes"]:
        step = relay.Moment(number, attempt, relay.RelayPhase.REVEAL)
        assert notes.vote(step, bytes.fromhex(proposal)) == (vote, bytes.fromhex(salt))
    assert state.unread == set()
