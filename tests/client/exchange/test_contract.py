"""The typed face of the aggregator, on a chain as members see it. The verifier is a stand-in."""

from dataclasses import astuple, replace
from functools import partial

import networkx as nx
import pytest
from eth_account import Account

from covey.client.base.state import StateFolder
from covey.client.chain import manifest as manifests
from covey.client.chain.artifacts import Artifact, load_artifact
from covey.client.chain.connection import Chain
from covey.client.chain.errors import ChainError, RpcRefused
from covey.client.chain.manifest import ForeignCode
from covey.client.chain.membership import Membership
from covey.client.chain.transactions import Sender
from covey.client.devnet.chain import LocalChain
from covey.client.exchange.checking import ProofChecker
from covey.client.exchange.clock import Clock
from covey.client.exchange.contract import MAX_CIRCUIT_BYTES, ExchangeContract
from covey.client.exchange.records import ExchangePhase, PostedBatch
from covey.coalition.game.rules import Limits
from scripts.build_artifacts import TEST_ONLY, compile_contract
from tests.client.federations import skip_time
from tests.contracts.exchange.terms import TERMS, tallies

LONG = bytes(range(256)) * 500
POSTED = PostedBatch(b"batch", b"d" * 32, b"f" * 32)
PERFECT = tallies([0] * 4)
FALSE_PROOF = b"\xff"


class Crash(Exception):
    pass


@pytest.fixture(scope="module")
def local():
    with LocalChain("anvil") as local:
        yield local


@pytest.fixture(scope="module")
def stand_in():
    built = compile_contract(TEST_ONLY / "AcceptingVerifier.sol")
    return Artifact("AcceptingVerifier", built["abi"], built["bytecode"])


@pytest.fixture
def new_sender(local):
    def make(state=None):
        account = Account.create()
        local.fund(account.address)
        return Sender(Chain(local.url), account, state)

    return make


@pytest.fixture
def organizer(new_sender, tmp_path):
    with StateFolder(tmp_path / "state") as state:
        yield new_sender(state)


@pytest.fixture
def parties(new_sender):
    return [new_sender() for _ in range(3)]


@pytest.fixture
def contract(organizer, parties, stand_in):
    """In the first round's Commit phase."""
    contract = ExchangeContract.deploy(organizer, TERMS, b"circuit", b"manifest", verifier=stand_in)
    membership = Membership(organizer.chain, contract.address)
    membership.admit(organizer, [party.address for party in parties])
    for party in parties:
        membership.register(party, "localhost:1", b"f" * 32)
    contract.set_graph(organizer, nx.path_graph(3), Limits(2, 2))
    contract.open_round(organizer, 1)
    return contract


def sent_by(sender):
    return sender.chain.web3.eth.get_transaction_count(sender.address)


def crash_before(monkeypatch, sender, suffix):
    send = sender.send

    def send_or_crash(key, *arguments):
        if key.endswith(suffix):
            monkeypatch.undo()
            raise Crash
        return send(key, *arguments)

    monkeypatch.setattr(sender, "send", send_or_crash)


def test_a_deployment_goes_on_where_it_stopped(organizer, stand_in, monkeypatch):
    def deploy():
        return ExchangeContract.deploy(organizer, TERMS, b"circuit", LONG, verifier=stand_in)

    crash_before(monkeypatch, organizer, f"manifest/{manifests.CHUNK_BYTES}")
    with pytest.raises(Crash):
        deploy()
    assert deploy().manifest() == LONG
    assert deploy().circuit() == b"circuit"
    assert sent_by(organizer) == 3 + 1 + 2


def test_refuses_a_circuit_or_manifest_past_its_limit_before_sending(organizer):
    with pytest.raises(ChainError, match="too many layers"):
        ExchangeContract.deploy(organizer, TERMS, bytes(MAX_CIRCUIT_BYTES + 1), b"")
    with pytest.raises(ChainError, match="manifest has 16,777,217 bytes"):
        ExchangeContract.deploy(organizer, TERMS, b"circuit", bytes(2**24 + 1))
    assert sent_by(organizer) == 0


def test_refuses_a_manifest_that_is_unfinished_or_not_the_hashed_one(organizer):
    settings, anyone = TERMS.to_settings(bytes(32)), organizer.address
    fixed = manifests.manifest_arguments(b"honest")
    deployed = organizer.deploy("bare", "ExchangeAggregator", anyone, anyone, settings, *fixed)
    contract = ExchangeContract(organizer.chain, deployed.address)
    with pytest.raises(ChainError, match="not finished deploying"):
        contract.manifest()
    with pytest.raises(ChainError, match="other settings"):
        manifests.publish_manifest(organizer, contract.address, b"forged")
    organizer.send("forgery", deployed.functions.publishManifest(0, b"forged"))
    with pytest.raises(ChainError, match="does not match its hash"):
        contract.manifest()


def test_accepts_only_the_code_that_we_ship(new_sender, stand_in):
    def deploy(**replaced):
        return ExchangeContract.deploy(new_sender(), TERMS, b"circuit", b"manifest", **replaced)

    deploy().check_code()
    with pytest.raises(ForeignCode, match="not the Verifier"):
        deploy(verifier=stand_in).check_code()
    with pytest.raises(ForeignCode, match="not the Game"):
        deploy(game=stand_in).check_code()

    # Another first instruction of the constructor, which returns the same code all the same.
    ours = load_artifact("ExchangeAggregator")
    assert ours.bytecode.startswith("0x61")  # PUSH2 of where its free memory starts
    later = f"0x61{int(ours.bytecode[4:8], 16) + 256:04x}{ours.bytecode[8:]}"
    with pytest.raises(ForeignCode, match="not the ExchangeAggregator"):
        deploy(aggregator=replace(ours, bytecode=later)).check_code()


def test_the_probes_follow_from_every_partys_commitment(contract, parties):
    seeds = {contract.probe_seed(contract.round(1))}
    for party in parties:
        contract.commit(party, 1, b"model")
        seeds.add(contract.probe_seed(contract.round(1)))
    assert len(seeds) == 4


@pytest.fixture
def proving(contract, organizer, parties):
    for party in parties:
        contract.commit(party, 1, b"model")
    contract.post_batch(organizer, 1, POSTED)
    return contract


def post(contract, party, proof=b"proof"):
    contract.prove(party, 1, b"model", b"batch", PERFECT, proof)


@pytest.fixture
def proved(proving, organizer, parties):
    for party in parties:
        post(proving, party)
    proving.check_proofs(organizer, 1)
    return proving


def checks_sent(contract, checker, sender, seconds_left=None, later=0, lag=0):
    """The transactions that a process sends when it sees the chain, with its clock as given."""
    status, before = contract.status(), sent_by(sender)
    time = status.time + later if seconds_left is None else status.deadline - seconds_left
    checker.check_if_due(replace(status, time=time, lag=lag))
    return sent_by(sender) - before


def test_the_organizer_checks_all_proofs_and_plays_in_one_transaction(proving, organizer, parties):
    sent = partial(checks_sent, proving, ProofChecker(proving, organizer), organizer)
    for party in parties:
        assert sent() == 0
        post(proving, party)
    assert (sent(), proving.status().phase) == (1, ExchangePhase.EXCHANGE)


def test_false_and_late_proofs_cost_the_organizer_nothing(proving, organizer, parties, caplog):
    (liar, prompt, late), third = parties, TERMS.durations.prove // 3
    sent, own, false = (
        partial(checks_sent, proving, ProofChecker(proving, one), one)
        for one in (organizer, late, liar)
    )
    post(proving, liar, FALSE_PROOF)
    post(proving, prompt)
    assert (sent(third), sent(third - 1)) == (0, 1)
    assert f"the proof of {liar.address} is false" in caplog.text
    post(proving, late)
    assert (sent(1), false(1), own(1)) == (0, 0, 1)
    assert [*proving.round(1).outputs] == [prompt.address, late.address]


def test_without_the_organizer_each_party_pays_for_its_own_check_only(proving, parties):
    first, second, _ = (
        partial(checks_sent, proving, ProofChecker(proving, one), one) for one in parties
    )
    quarter = TERMS.durations.prove // 4
    for party in parties[:2]:
        post(proving, party)
    assert (first(later=600), first(quarter), first(quarter - 1)) == (0, 0, 1)
    post(proving, parties[2])
    assert (second(), second(later=60)) == (0, 1)
    assert proving.status().pending == [parties[2].address]


def test_checks_are_timed_by_the_latest_block_and_not_the_confirmed_one(
    proving, organizer, parties
):
    joint, own = (
        partial(checks_sent, proving, ProofChecker(proving, one), one, lag=700)
        for one in (organizer, parties[1])
    )
    third, quarter = (700 + TERMS.durations.prove // part for part in (3, 4))
    post(proving, parties[0])
    assert (joint(third), joint(third - 1)) == (0, 1)
    post(proving, parties[1])
    assert (own(quarter), own(quarter - 1)) == (0, 1)


def test_a_party_leaves_the_organizer_time_for_confirmations(proving, parties):
    own = partial(checks_sent, proving, ProofChecker(proving, parties[0]), parties[0], lag=100)
    for party in parties:
        post(proving, party)
    assert (own(), own(later=159), own(later=160)) == (0, 0, 1)


def test_many_proofs_are_checked_in_several_transactions(proving, organizer, parties, monkeypatch):
    monkeypatch.setattr("covey.client.exchange.contract._MOST_IN_A_CHECK", 2)
    for party in parties:
        post(proving, party)
    before = sent_by(organizer)
    assert proving.check_proofs(organizer, 1, and_play=True) == []
    assert (sent_by(organizer) - before, proving.status().phase) == (2, ExchangePhase.EXCHANGE)


def fit_only(monkeypatch, sender, most, on_refusal=lambda: None):
    send = sender.send

    def send_if_it_fits(key, function):
        if function.fn_name == "partition" and function.args[1] > most:
            on_refusal()
            raise RpcRefused("eth_estimateGas", {"message": "out of gas"})
        return send(key, function)

    monkeypatch.setattr(sender, "send", send_if_it_fits)


def test_a_game_that_overruns_a_transaction_goes_on_with_less(proved, organizer, monkeypatch):
    fit_only(monkeypatch, organizer, 0)
    proved.settle(organizer, 1)
    assert proved.status().phase == ExchangePhase.EXCHANGE


def test_a_game_that_cannot_go_on_is_waited_out(proved, organizer, local, monkeypatch, caplog):
    fit_only(monkeypatch, organizer, -1, lambda: skip_time(local, max(astuple(TERMS.durations))))
    Clock(proved, organizer).outlast(1)
    assert proved.round(1).voided_in == ExchangePhase.PARTITION
    assert "out of gas. Its deadline will void it" in caplog.text


def test_a_round_is_read_back_as_it_was_played(contract, organizer, parties, local):
    first, second, silent = parties
    outputs = {first.address: PERFECT + b"\0\1", second.address: tallies([14, 0, 1, 0]) + b"\0\2"}
    for party in parties:
        contract.commit(party, 1, b"model")
    for _ in range(2):
        contract.post_batch(organizer, 1, POSTED)
    contract.acknowledge(first, 1)
    for party in (first, second):
        contract.prove(party, 1, b"model", b"batch", outputs[party.address], party.address.encode())
    contract.check_proofs(organizer, 1)

    skip_time(local, TERMS.durations.prove + 10)
    overdue = contract.status()
    assert overdue.awaited == [silent.address]
    contract.advance(first, overdue)
    contract.advance(second, overdue)
    contract.settle(silent, 1, game_gas=0)
    contract.settle(organizer, 1)
    for party in (first, second):
        contract.report_merged(party, 1, 5)

    record = ExchangeContract(Chain(local.url), contract.address).round(1)
    assert record.members == [party.address for party in parties]
    assert list(record.roster.graph.edges) == [(0, 1), (1, 2)]
    assert record.roster.limits == Limits(2, 2)
    assert (record.batch, record.acknowledged) == (POSTED, [first.address])
    assert record.outputs == outputs
    assert contract.proof_in(record.proof_transactions[second.address]) == second.address.encode()
    assert record.scores == {first.address: 1_000_000, second.address: 500_000}
    assert record.coalitions[first.address] != record.coalitions[second.address]
    assert record.completed
    assert record.game_pauses > 0
    sent = [
        len(record.transactions[phase]) for phase in list(ExchangePhase)[: ExchangePhase.FINISHED]
    ]
    assert sent == [1, 3, 1, 5, record.game_pauses + 1, 2]
    assert contract.round(2).roster is None
    assert contract.round(3).phase_blocks == {}
