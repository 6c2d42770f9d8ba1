"""State folders of format version 1 keep opening. If this fails, fix the code, never the files."""

import json
import shutil
from contextlib import ExitStack
from dataclasses import astuple
from types import SimpleNamespace

import pytest
from eth_account import Account

from covey.client.base.state import StateFolder
from covey.client.chain.journal import Journal
from covey.client.chain.transactions import Sender
from covey.client.exchange.batches import Batches
from covey.client.exchange.checkpoint import (
    Checkpoint,
    SavePoint,
    stored_opening,
    weights_after,
    weights_name,
)
from covey.client.exchange.plan import ProofTerms
from covey.client.federation.member import Member
from covey.client.project.manifest import Manifest
from covey.client.relay import contract as relay
from covey.client.relay.draw import public_key
from covey.client.relay.hold_out import hold_out_key, hold_out_rows
from covey.client.relay.notes import Notes
from covey.client.relay.store import ModelStore
from covey.client.training.learner import Learner
from covey.client.training.privacy import PrivateTraining
from covey.client.training.privacy_settings import PrivacySettings
from covey.client.training.settings import TrainingSettings
from covey.client.training.weights import dump_weights, load_weights
from covey.coalition.merge.settings import MergeSettings
from covey.prover.kzg.srs_file import load_srs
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
    genesis = SimpleNamespace(hash=bytes.fromhex(state.facts["genesis"]))
    chain = SimpleNamespace(chain_id=state.facts["chain_id"], block=lambda _: genesis, on_reorg=[])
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


def test_an_exchange_organizer_finds_its_batches(stored):
    state = stored("exchange", "organizer")
    batches = Batches(state, size=33)
    assert [batches.was_sent(number) for number in (1, 2, 3)] == [True, True, False]
    for number, published in enumerate(state.facts["batches"], start=1):
        assert [part.hex() for part in astuple(batches.get(number))] == published
    assert [len(part) for part in astuple(batches.get(3))] == [32, 32, 33, 33 * 4]
    check_journal(state)
    assert state.unread == set()


def restored_opening(state, manifest, proof, srs):
    facts, module, privacy = state.facts, build_model((4,), 2), check_party(state)
    assert privacy.spent == pytest.approx(facts["epsilon"], rel=0.01)
    for number in 1, 2:
        for step in SavePoint:
            load_weights(build_model((4,), 2), state.read(weights_name(number, step)))
    settings = TrainingSettings(), MergeSettings()
    learner = Learner(module, manifest.data.encoding(), EXAMPLES, *settings, privacy=privacy)
    checkpoint = Checkpoint(state, learner)
    assert (checkpoint.has(2, SavePoint.MERGED), checkpoint.has(3, SavePoint.COMMITTED)) == (
        True,
        False,
    )
    assert checkpoint.taken == facts["merged"][state.address]
    assert dump_weights(module) == weights_after(state.path, 2).read_bytes()
    assert state.read("checkpoint").endswith(learner.snapshot())
    opening = stored_opening(state, proof, srs)
    assert opening.commitment.encode().hex() == facts["commitments"][state.address]
    return opening


def test_exchange_parties_find_their_models(stored):
    for role in "party-1", "party-2":
        state = stored("exchange", role)
        manifest = Manifest.decode(state.facts["manifest"].encode())
        proof = ProofTerms.model_validate(manifest.terms)
        restored_opening(state, manifest, proof, load_srs(VERSION_1 / "setup.srs"))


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
    assert hold_out_rows(EXAMPLES, 0.5, hold_out_key(state))[1].tolist() == facts["held_out"]
    for number, attempt, model in facts["proposals"]:
        assert notes.candidate(number, attempt) == (bytes.fromhex(model), list(range(attempt)))
    for number, attempt, proposal, vote, salt in facts["votes"]:
        step = relay.Moment(number, attempt, relay.RelayPhase.REVEAL)
        assert notes.vote(step, bytes.fromhex(proposal)) == (vote, bytes.fromhex(salt))
    assert state.unread == set()
