"""Posted proofs count only once a check has passed them, and a false one harms nobody else."""

import pytest
from eth_abi import encode
from eth_utils import keccak

from covey.client.exchange.contract import GAME_GAS
from covey.client.exchange.records import ExchangePhase, Stage
from tests.contracts.exchange.driver import TRUE_PAIRING, falsified, outputs_of


@pytest.fixture
def posted(federation):
    """All four have posted, and the last one's proof is false."""
    federation.run_to(ExchangePhase.PROVE)
    *honest, liar = federation.parties
    for party in honest:
        federation.step("prove", party)
    federation.send("prove", *falsified(federation.arguments("prove", 1, liar)), by=liar)
    return federation


def test_a_posted_proof_counts_for_nothing(posted):
    first, second, *_ = posted.parties
    record = posted.client.round(1)
    assert (record.outputs, record.proof_scores, len(record.unchecked)) == ({}, {}, 4)
    assert posted.status.pending == posted.parties
    pair = first, outputs_of(first), second, outputs_of(second)
    assert posted.refusal("mismatch", 1, *pair) == "SittingOut"
    posted.pass_deadline()
    assert posted.refusal("checkProofs", *posted.check_of([first])) == "DeadlinePassed"
    posted.time_out()
    assert posted.client.round(1).charged  # nor does it vouch for the batch


def test_a_false_proof_is_left_out_and_cannot_be_replaced(posted):
    *honest, liar = posted.parties
    for parties in posted.parties, [liar]:
        assert posted.refusal("checkProofs", *posted.check_of(parties)) == "InvalidProof"
    assert posted.refusal("prove", *posted.arguments("prove", 1, liar), by=liar) == "AlreadyActed"
    posted.send("checkProofs", *posted.check_of(honest, GAME_GAS), by=posted.outsider)
    assert (posted.position, posted.status.pending) == ((1, ExchangePhase.PROVE), [liar])
    posted.time_out()
    posted.run_to(ExchangePhase.EXCHANGE)
    record = posted.client.round(1)
    assert [*record.scores] == [*record.coalitions] == honest
    assert posted.refusal("reportMerged", 1, 0, by=liar) == "SittingOut"


def test_a_check_takes_nothing_but_what_was_posted(posted):
    first, second, _, liar = posted.parties
    _, batch, (pending,), pairing, _ = posted.check_of([first])
    _, _, (false,), false_pairing, _ = posted.check_of([liar])
    party, number, score, outputs = pending
    for proofs, pairings, error in [
        ([(second, number, score, outputs)], pairing, "NotPosted"),
        ([(party, number + 1, score, outputs)], pairing, "NotPosted"),
        ([(party, number, score + 1, outputs)], pairing, "NotPosted"),
        ([(party, number, score, bytes(26))], pairing, "NotPosted"),
        ([false], pairing, "NotPosted"),
        ([pending], pairing * 2, "NotPosted"),
        ([pending, false], pairing, "NotPosted"),
        ([pending, false], pairing + false_pairing, "InvalidProof"),
        ([], pairing, "NoProofs"),
    ]:
        assert posted.refusal("checkProofs", 1, batch, proofs, pairings, 0) == error
    assert posted.refusal("checkProofs", 1, b"another", [pending], pairing, 0) == "WrongBatch"


def test_a_commitment_cannot_pass_for_a_posted_proof(federation):
    cheat = federation.parties[0]
    perfect = cheat.address, 0, 1_000_000, bytes(26)
    kinds = ["(address,uint16,uint32,bytes26)", "bytes32"]
    federation.run_to(ExchangePhase.COMMIT)
    federation.send("commit", 1, encode(kinds, [perfect, keccak(TRUE_PAIRING)]), by=cheat)
    federation.run_to(ExchangePhase.PROVE)
    number, batch, _, pairing, budget = federation.check_of([cheat])
    arguments = number, batch, [perfect], pairing, budget
    assert federation.refusal("checkProofs", *arguments) == "NotPosted"


def test_a_check_that_goes_first_spoils_none_and_nothing_counts_twice(posted):
    first, second, *_ = posted.parties
    posted.send("checkProofs", *posted.check_of([first, first]), by=first)
    late = posted.send("checkProofs", *posted.check_of([first, second]))
    assert [event["party"] for event in late.events["Proved"]] == [second]
    assert [*posted.status.stages.values()] == [Stage.PROVED] * 2 + [Stage.PENDING] * 2
    posted.time_out()
    assert posted.client.round(1).charged


def test_in_the_last_quarter_a_proof_is_checked_at_once(federation, chain):
    early, *late, last = federation.parties
    federation.run_to(ExchangePhase.PROVE)
    chain.sleep(federation.terms.durations.prove * 3 // 4 - 120)
    federation.step("prove", early)
    federation.reach_last_quarter()
    for party in late:
        federation.step("prove", party)
    assert (federation.status.pending, [*federation.client.round(1).outputs]) == ([early], late)
    false = falsified(federation.arguments("prove", 1, last))
    assert federation.refusal("prove", *false, by=last) == "InvalidProof"
    federation.check_pending()
    federation.step("prove", last)
    assert federation.position == (1, ExchangePhase.PARTITION)


def test_the_check_that_ends_the_phase_can_play_the_game(federation):
    federation.run_to(ExchangePhase.PROVE)
    for party in federation.parties:
        federation.step("prove", party)
    federation.send("checkProofs", *federation.check_of(federation.parties, GAME_GAS))
    assert federation.position == (1, ExchangePhase.EXCHANGE)
    assert len(federation.client.round(1).coalitions) == 4
