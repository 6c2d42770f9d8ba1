"""A whole federation with the real prover and verifier, and proofs that are meant for elsewhere."""

import copy

import brownie
import numpy as np
import pytest
from eth_account import Account

from covey.client.chain.artifacts import Artifact
from covey.client.chain.connection import Chain
from covey.client.chain.journal import Journal
from covey.client.chain.transactions import Sender
from covey.client.exchange.records import ExchangePhase
from covey.coalition.score import MILLION
from covey.prover.network.inference import logits_of, signature_of
from tests.contracts.exchange.proving import ProvingFederation
from tests.contracts.exchange.terms import TERMS
from tests.prover.networks import perceptron


@pytest.fixture(scope="module")
def at_proofs(module_isolation, accounts, srs_of_size):
    """In the first round's Prove phase. The last party has copied the first one's commitment."""
    chain = Chain(brownie.web3.provider.endpoint_uri)
    organizer, *parties = (Sender(chain, Account.create()) for _ in range(5))
    for sender in (organizer, *parties):
        accounts[0].transfer(sender.address, "10 ether")
    names = {"verifier": "Verifier", "game": "Game", "aggregator": "ExchangeAggregator"}
    built = {role: getattr(brownie, name) for role, name in names.items()}
    artifacts = {role: Artifact(names[role], one.abi, one.bytecode) for role, one in built.items()}
    federation = ProvingFederation(
        organizer, parties, perceptron(6, 5, 4, 3), 32, srs_of_size, **artifacts
    )
    federation.openings[parties[-1]] = federation.openings[parties[0]]
    federation.run_to_proofs(1)
    return federation


@pytest.fixture
def proving(at_proofs, fn_isolation):
    """With senders that remember nothing of a test that the chain has undone."""
    for sender in (at_proofs.organizer, *at_proofs.parties):
        sender._journal = Journal(None, "")
    return at_proofs


def holds(federation, party, arguments):
    """Post a proof, and say whether a check takes it."""
    federation.send_proof(party, arguments)
    return not federation.contract.check_proofs(federation.organizer, 1, [party.address])


def other_context(federation, difference):
    party, other, *_ = (party.address for party in federation.parties)
    contract = copy.copy(federation.contract)
    if difference == "contract":
        contract.address = other
    elif difference == "chain":
        contract.chain = copy.copy(contract.chain)
        contract.chain.chain_id += 1
    return contract.context(1 + (difference == "round"), other if difference == "party" else party)


@pytest.mark.parametrize("difference", ["party", "round", "contract", "chain"])
def test_rejects_a_proof_made_for_another(proving, difference):
    party = proving.parties[0]
    arguments = proving.proof_arguments(1, party, other_context(proving, difference))
    assert not holds(proving, party, arguments)


def test_rejects_a_copied_commitment_with_its_owners_proof(proving):
    owner, *_, copier = proving.parties
    arguments = proving.proof_arguments(1, owner)
    assert holds(proving, owner, arguments)
    assert not holds(proving, copier, arguments)


def test_rejects_a_claim_of_no_misses(proving):
    party = proving.parties[0]
    *inputs, outputs, proof = proving.proof_arguments(1, party)
    claimed = bytes(half := proving.card.length // 2) + outputs[half:]
    assert not holds(proving, party, (*inputs, claimed, proof))


def test_a_federation_runs_to_its_end_without_the_party_that_cannot_prove(proving):
    contract, (*honest, copier) = proving.contract, proving.parties
    models = {party.address: proving.openings[party].model for party in honest}
    tallies = {
        party: proving.card.count(logits_of(model, proving.batch), proving.labels)
        for party, model in models.items()
    }
    scores = {party: found["balanced_accuracy"].score(MILLION) for party, found in tallies.items()}
    signatures = {
        party: signature_of(model, proving.probes, proving.rule) for party, model in models.items()
    }

    for number in (1, 2):
        if number > 1:
            proving.run_to_proofs(number)
        proving.send_proof(copier, proving.proof_arguments(number, honest[0]))
        for party in honest:
            proving.send_proof(party, proving.proof_arguments(number, party))
        assert contract.check_proofs(proving.organizer, number) == [copier.address]
        brownie.chain.sleep(TERMS.durations.prove + 60)
        brownie.chain.mine()
        contract.advance(copier, contract.status())
        contract.settle(proving.organizer, number)
        assert contract.round(number).scores == scores
        for party in contract.status().awaited:
            contract.report_merged(honest[list(scores).index(party)], number, 0)

    record, (first, second, _) = contract.round(1), scores
    assert contract.status().phase == ExchangePhase.FINISHED
    assert record.coalitions.keys() == record.merged.keys() == scores.keys()
    differing = (signatures[first] != signatures[second]).any(axis=1)
    assert contract.mismatch(record, first, second) == np.flatnonzero(differing).tolist() != []
