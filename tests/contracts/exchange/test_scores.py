import numpy as np
import pytest

from covey.client.chain.errors import Reverted
from covey.client.exchange.records import ExchangePhase
from covey.coalition.game.solve import form_coalitions
from covey.coalition.score import score_predictions
from tests.contracts.exchange.driver import BATCH_COMMITMENT, LABELS, PROOF, model_of, outputs_of


def prove_outputs(federation, outputs):
    federation.run_to(ExchangePhase.PROVE)
    for party, claimed in zip(federation.parties, outputs, strict=True):
        federation.send("prove", 1, model_of(party), BATCH_COMMITMENT, claimed, PROOF, by=party)


def test_a_proof_is_of_the_committed_model_and_the_revealed_batch(federation):
    party, other, *_ = federation.parties
    federation.run_to(ExchangePhase.PROVE)
    honest = federation.arguments("prove", 1, party)
    for position, value, error in [
        (1, model_of(other), "WrongModel"),
        (2, b"another batch", "WrongBatch"),
        (3, LABELS[:-1], "WrongOutputs"),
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
    assert federation.client.proof(federation.client.round(1), party.address) == PROOF


@pytest.mark.parametrize(
    ("rule", "expected"),
    [("balanced", [1_000_000, 333_333, 0, 876_983]), ("count", [1_000_000, 875_000, 0, 937_500])],
)
def test_scores_of_a_worked_example(deploy, rule, expected):
    always_healthy, absent_class = bytes(32), bytes([3] * 32)
    two_slips = b"\1" + LABELS[1:28] + b"\0" + LABELS[29:]
    outputs = [LABELS, always_healthy, absent_class, two_slips]
    federation = deploy(score_rule=rule).prepare()
    prove_outputs(federation, outputs)
    federation.finish_phase()
    federation.send("score", 1, LABELS, federation.parties, outputs, by=federation.outsider)
    assert list(federation.client.round(1).scores.values()) == expected
    as_array = [np.frombuffer(data, np.uint8) for data in (LABELS, *outputs)]
    assert [score_predictions(one, as_array[0], rule) for one in as_array[1:]] == expected


def test_scoring_takes_only_the_revealed_labels_and_proven_outputs(federation):
    first, second, *_ = federation.parties
    federation.run_to(ExchangePhase.SCORE)
    outputs = outputs_of(first)
    assert federation.refusal("score", 1, LABELS[::-1], [first], [outputs]) == "WrongLabels"
    assert (
        federation.refusal("score", 1, LABELS, [first], [LABELS + outputs[32:]]) == "WrongOutputs"
    )
    assert federation.refusal("score", 1, LABELS, [first, second], [outputs]) == "LengthMismatch"


def test_scoring_one_party_again_does_not_end_the_phase(federation):
    party = federation.parties[0]
    federation.run_to(ExchangePhase.SCORE)
    sent = federation.send("score", 1, LABELS, [party] * 4, [outputs_of(party)] * 4)
    assert len(sent.events["Scored"]) == 1
    assert federation.position == (1, ExchangePhase.SCORE)


def test_mismatch_counts_differing_bits_in_each_row(federation):
    rows = ["0000 0000 0fff 0100 0000", "0000 0001 0000 0001 0300"]
    outputs = [LABELS + bytes.fromhex(row) for row in rows] * 2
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
