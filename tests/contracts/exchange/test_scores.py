import random

import pytest

from covey.client.chain.errors import Reverted
from covey.client.exchange.records import ExchangePhase
from covey.client.exchange.terms import TallyLayout
from covey.coalition.game.solve import form_coalitions
from covey.coalition.score import MILLION
from covey.prover.tallies.counting import Tally
from tests.contracts.exchange.driver import BATCH_COMMITMENT, NO_HINT, PROOF, model_of
from tests.contracts.exchange.terms import tallies


def prove_outputs(federation, outputs):
    federation.run_to(ExchangePhase.PROVE)
    for party, claimed in zip(federation.parties, outputs, strict=True):
        arguments = model_of(party), BATCH_COMMITMENT, claimed, PROOF, NO_HINT
        federation.send("prove", 1, *arguments, by=party)
    federation.check_pending()


def test_a_proof_is_of_the_committed_model_and_the_committed_batch(federation):
    party, other, *_ = federation.parties
    federation.run_to(ExchangePhase.PROVE)
    honest = federation.arguments("prove", 1, party)
    for position, value, error in [
        (1, model_of(other), "WrongModel"),
        (2, b"another batch", "WrongBatch"),
        (3, tallies([0] * 4)[:-1], "WrongOutputs"),
        (4, b"", "EmptyProof"),
    ]:
        changed = (*honest[:position], value, *honest[position + 1 :])
        assert federation.refusal("prove", *changed, by=party) == error


def test_a_proof_cannot_come_through_code_that_would_hide_it_from_an_audit(federation, Forwarder):
    federation.run_to(ExchangePhase.PROVE)
    call = federation.contract.prove.encode_input(*federation.arguments("prove", 1))
    creation = "0x" + Forwarder.deploy.encode_input(federation.address, call).removeprefix("0x")
    from_code = {"from": federation.contract.game(), "to": federation.address, "data": call}
    for transaction in (from_code, {"data": creation}):
        with pytest.raises(Reverted, match="IndirectCall"):
            federation.client.chain.rpc.ask("eth_call", transaction, "latest")


def test_a_proof_is_read_back_although_its_padding_is_dirty(federation):
    party = federation.parties[0]
    federation.run_to(ExchangePhase.PROVE)
    call = federation.contract.prove.encode_input(*federation.arguments("prove", 1))
    party.transfer(federation.address, data=call[:-2] + "ff")
    posted = federation.client.round(1).unchecked[party.address]
    assert federation.client.proof_in(posted.transaction) == PROOF


def test_scores_of_a_worked_example(federation):
    always_healthy, two_slips = tallies([0, 3, 1, 0]), tallies([1, 1, 0, 0])
    worse_than_the_mean, undefined = tallies([500, 0, 0, 9]), tallies([0] * 4, [0] * 4)
    prove_outputs(federation, [always_healthy, two_slips, worse_than_the_mean, undefined])
    assert list(federation.client.round(1).scores.values()) == [333_333, 876_983, 666_666, 0]


@pytest.mark.parametrize(("shares", "width"), [(1, 26), (300, 5), (3, 29)])
def test_the_score_is_its_python_twins(deploy, shares, width):
    rng, most = random.Random(width), 256**width - 1
    totals = [[rng.choice([0, most, rng.randrange(most)]) for _ in range(shares)] for _ in range(3)]
    claims = [Tally([rng.randint(0, total) for total in row], row) for row in totals]
    claims.append(Tally([1] * shares, [most] * shares))
    federation = deploy(tallies=TallyLayout(shares, width, 2 * shares * width)).prepare()
    outputs = [b"".join(n.to_bytes(width) for n in one.misses + one.totals) for one in claims]
    prove_outputs(federation, outputs)
    scores = list(federation.client.round(1).scores.values())
    assert scores == [claim.score(MILLION) for claim in claims]


def test_mismatch_counts_differing_bits_in_each_row(federation):
    rows = ["0000 0000 0fff 0100 0000", "0000 0001 0000 0001 0300"]
    outputs = [tallies([0] * 4) + bytes.fromhex(row) for row in rows] * 2
    first, second, twin, _ = (party.address for party in federation.parties)
    prove_outputs(federation, outputs)
    record = federation.client.round(1)
    assert federation.client.mismatch(record, first, second) == [2, 3, 4]
    assert federation.client.mismatch(record, first, twin) == []
    assert (
        federation.refusal("mismatch", 1, first, outputs[1], second, outputs[1]) == "WrongOutputs"
    )
    assert (
        federation.refusal("mismatch", 1, first, outputs[0], second, outputs[0]) == "WrongOutputs"
    )
    assert federation.refusal("mismatch", 2, first, outputs[0], second, outputs[1]) == "SittingOut"


def partition_in_python(federation, record):
    members = record.members
    scores, previous = (
        {members.index(party): value for party, value in values.items()}
        for values in (record.scores, record.previous)
    )
    seed = federation.client.game_seed(record.number)
    found = form_coalitions(record.roster.graph, scores, record.roster.limits, seed, previous)
    return {members[party]: coalition for party, coalition in found.items()}


def test_the_game_resumes_and_each_round_starts_from_the_last_partition(federation):
    federation.run_to(ExchangePhase.PARTITION)
    while federation.status.phase == ExchangePhase.PARTITION:
        federation.send("partition", 1, 0, by=federation.outsider)
    first = federation.client.round(1)
    assert first.game_pauses >= 3
    assert first.previous == {}
    assert first.coalitions == partition_in_python(federation, first)

    federation.run_to(ExchangePhase.OPEN, 2)
    last = federation.parties[-1].address
    leaver = next(one for one, group in first.coalitions.items() if group != first.coalitions[last])
    federation.send("remove", leaver)
    federation.send("admit", [federation.outsider])
    federation.send("register", b"p" * 32, "host:1", by=federation.outsider)
    federation.send("setGraph", federation.graph())
    federation.run_to(ExchangePhase.EXCHANGE, 2)
    second = federation.client.round(2)
    assert second.previous == {
        one: group for one, group in first.coalitions.items() if one != leaver
    }
    assert second.coalitions == partition_in_python(federation, second)
    assert federation.client.round(1).members == federation.parties


def test_a_game_that_stalls_voids_its_round_and_is_not_resumed(federation, chain):
    federation.run_to(ExchangePhase.PARTITION)
    first_deadline = federation.status.deadline
    chain.sleep(30)
    federation.send("partition", 1, 0, by=federation.outsider)
    assert federation.status.deadline >= first_deadline + 30
    federation.time_out()
    assert federation.position == (2, ExchangePhase.OPEN)

    federation.send("remove", federation.parties[-1].address)
    federation.send("setGraph", federation.graph())
    federation.run_to(ExchangePhase.EXCHANGE, 2)
    record = federation.client.round(2)
    assert record.coalitions == partition_in_python(federation, record)


def test_a_fresh_start_ignores_the_last_partition(federation):
    federation.send("setGraph", federation.graph(fresh_start=True))
    federation.run_to(ExchangePhase.EXCHANGE, 2)
    record = federation.client.round(2)
    assert record.roster.limits.fresh_start
    assert record.previous == {}
    assert record.coalitions == partition_in_python(federation, record)
