"""What a party refuses before it sends anything, and what it does without its state."""

from dataclasses import replace

import numpy as np
import pytest

from covey.client.base.settings import InvalidConfig
from covey.client.base.state import StateFolder
from covey.client.chain.manifest import ForeignCode
from covey.client.chain.membership import Membership
from covey.client.chain.transactions import Sender
from covey.client.exchange.batches import BlindedBatch
from covey.client.exchange.contract import ExchangeContract
from covey.client.exchange.delivery import COURIER, deliver
from covey.client.exchange.disclosure import disclosure
from covey.client.exchange.graph import members_graph
from covey.client.exchange.party import run_party
from covey.client.exchange.plan import Plan
from covey.client.exchange.records import ExchangePhase, PostedBatch
from covey.client.exchange.terms import TallyLayout
from covey.client.federation.member import Member, NotJoined
from covey.client.peers.identity import Identity
from covey.client.peers.store import digest_of
from covey.client.project.scaffold import template
from covey.client.run.processes import MemberFailed
from covey.client.training.privacy_settings import ACCOUNT
from covey.prover.kzg.srs_file import save_srs
from tests.client.federations import table_federation


@pytest.fixture(scope="module")
def local(tmp_path_factory):
    with table_federation(tmp_path_factory.mktemp("checks"), parties=1) as local:
        yield local


@pytest.fixture(scope="module")
def contract(local):
    return ExchangeContract(local.chain, local.address)


@pytest.fixture
def join(local, tmp_path):
    def join(settings=None, address=local.address, agreed=False):
        project = local.project.overridden(settings or {})
        with StateFolder(tmp_path / "state") as state:
            sender = Sender(local.chain, local.accounts[0], state)
            run_party(Member(project, local.chain, address, local.manifest, sender, state), agreed)

    before = local.chain.web3.eth.get_transaction_count(local.parties[0])
    yield join
    assert local.chain.web3.eth.get_transaction_count(local.parties[0]) == before


def redeployed(local, contract, terms=None, circuit=None, **code):
    sender = Sender(local.chain, local.organizer)
    parts = (terms or contract.terms(), circuit or contract.circuit(), contract.manifest())
    return ExchangeContract.deploy(sender, *parts, **code).address


def test_shows_what_it_gives_away_and_waits_for_consent(join):
    with pytest.raises(NotJoined, match="of the 98 neurons"):
        join()
    shown = []
    with pytest.raises(NotJoined, match="nothing was sent"):
        join(agreed=lambda terms: shown.append(terms) or "no")
    assert "get 49 of the 98 neurons that you train (50% of their weights)" in shown[0]
    assert "at most 3 test batches of 40 inputs in all, void rounds included" in shown[0]
    assert "Any member can leak one" in shown[0]


def test_says_how_much_a_coalition_can_pool(local, contract):
    plan = Plan.read(contract)
    plan = replace(plan, terms=replace(plan.terms, share=100_000))
    text = " ".join(disclosure(plan, local.project, parties=4))
    assert "whole model from 10 peers on" in text
    assert "up to 35 of the 98 neurons that you train (39% of their weights)" in text


def test_refuses_to_register_an_endpoint_that_no_peer_can_call(join):
    with pytest.raises(InvalidConfig, match=r"party\.endpoint"):
        join({"party.listen": "0.0.0.0:7400"}, agreed=True)


def test_warns_of_a_strangers_setup_and_of_bits_that_give_neurons_away(local, contract):
    plan = Plan.read(contract)
    usual = " ".join(disclosure(plan, local.project, 2))
    assert "no contribution that you made" in usual
    assert "their direction" not in usual
    rule = replace(plan.rule, min_inputs=0)
    leaky = replace(plan, circuit=replace(plan.circuit, signature_rule=rule))
    assert "their direction" in " ".join(disclosure(leaky, local.project, 2))


def test_does_not_drop_a_privacy_budget_in_silence(join, tmp_path):
    with StateFolder(tmp_path / "state") as state:
        state.write_json(ACCOUNT, [])
    with pytest.raises(InvalidConfig, match=r"has trained under \[privacy\]"):
        join(agreed=True)


def test_refuses_another_setup(join, srs, tmp_path):
    save_srs(srs, tmp_path / "other.srs")
    with pytest.raises(InvalidConfig, match="not the set-up that the contract verifies against"):
        join({"exchange.setup": tmp_path / "other.srs"})


def test_refuses_other_initial_weights(join, local, tmp_path):
    weights = (local.project.folder / "initial.safetensors").read_bytes()
    (tmp_path / "other").write_bytes(weights[:-4] + bytes(4))
    with pytest.raises(InvalidConfig, match="not the initial model whose hash is on chain"):
        join({"model.initial_weights": tmp_path / "other"})


def test_refuses_another_architecture_with_the_same_weights(join, tmp_path):
    (tmp_path / "other.py").write_text(template("model.py").replace("ReLU", "Tanh"))
    with pytest.raises(InvalidConfig, match="is not the model that was deployed"):
        join({"model.code": tmp_path / "other.py"})


def test_refuses_a_model_that_freezes_other_layers(join, tmp_path):
    freezing = """
plain = build_model


def build_model(shape, classes):
    module = plain(shape, classes)
    next(module.parameters()).requires_grad_(False)
    return module
"""
    (tmp_path / "other.py").write_text(template("model.py") + freezing)
    with pytest.raises(InvalidConfig, match=r"freezes layers \[1\], but .* fixed layers \[\]"):
        join({"model.code": tmp_path / "other.py"})


def test_refuses_a_verifier_that_is_not_ours(join, local, contract):
    with pytest.raises(ForeignCode, match="Verifier"):
        join(address=redeployed(local, contract, verifier="Game"))


def test_refuses_a_circuit_that_is_not_the_architectures(join, local, contract):
    circuit = contract.circuit()
    with pytest.raises(InvalidConfig, match="circuit is not that of"):
        join(address=redeployed(local, contract, circuit=circuit[:-1] + bytes([circuit[-1] ^ 1])))


def test_refuses_settings_that_contradict_the_manifest(join, local, contract):
    terms = replace(contract.terms(), tallies=TallyLayout(2, 5, 30))
    with pytest.raises(InvalidConfig, match="disagree on the tallies"):
        join(address=redeployed(local, contract, terms=terms))


@pytest.fixture(scope="module")
def registered_elsewhere(local):
    sender = Sender(local.chain, local.accounts[0])
    Membership(local.chain, local.address).register(sender, "127.0.0.1:0", b"1" * 32)


def test_does_not_spend_a_privacy_budget_again_from_a_new_folder(registered_elsewhere, join):
    with pytest.raises(InvalidConfig, match="joined from another state folder"):
        join({"privacy": {"epsilon": 8, "delta": 1e-5}}, agreed=True)


def test_a_party_without_its_checkpoint_stops_or_only_acknowledges(local, contract, tmp_path):
    plan, organizer = Plan.read(contract), Sender(local.chain, local.organizer)
    contract.set_graph(
        organizer, *members_graph(local.project.config.exchange.graph, local.parties)
    )
    contract.open_round(organizer, 1)
    party = local.party_processes[0]
    party.start()
    local.wait(lambda: contract.status().phase == ExchangePhase.CHALLENGE)
    party.kill()
    (local.state_path(0) / "checkpoint").unlink()
    party.start()
    with pytest.raises(MemberFailed, match=r"took part in round 1, .* has no checkpoint"):
        local.wait(lambda: None)
    party.arguments = [*party.arguments, "--accept-loss"]
    party.start()
    local.wait(lambda: "Going on from the initial model" in party.log.read_text())

    inputs = np.zeros((plan.circuit.batch_size, *plan.architecture.input.shape), np.uint8)
    batch = BlindedBatch.of(plan, inputs, np.arange(len(inputs)) % 2)
    data = batch.commit(
        plan, plan.load_setup(local.project), contract.probe_seed(contract.round(1))
    )
    with StateFolder(tmp_path / "organizer") as state:
        courier, content = Identity.load(state, COURIER), batch.encode()
    posted = PostedBatch(data.commitment, digest_of(content), courier.fingerprint)
    contract.post_batch(organizer, 1, posted)
    deliver(courier, contract.membership, local.parties, content, lambda: not party.is_running())
    assert local.wait(lambda: contract.round(1).acknowledged or None) == local.parties
