import pytest

from covey.client.exchange.records import ExchangePhase
from tests.contracts.exchange.driver import BATCH, BATCH_COMMITMENT, LABELS, SALT


def test_the_batch_comes_in_order_and_whole(federation):
    federation.run_to(ExchangePhase.CHALLENGE)
    federation.send("publishBatch", 1, 0, BATCH[:50])
    assert federation.refusal("revealBatch", 1, BATCH_COMMITMENT, SALT, b"") == "BatchIncomplete"
    assert federation.refusal("publishBatch", 1, 0, BATCH[:50]) == "WrongOffset"
    assert federation.refusal("publishBatch", 1, 51, BATCH[51:]) == "WrongOffset"
    assert federation.refusal("publishBatch", 1, 50, b"") == "InvalidChunk"
    assert federation.refusal("publishBatch", 1, 50, BATCH[49:]) == "InvalidChunk"
    federation.send("publishBatch", 1, 50, BATCH[50:])
    assert federation.client.batch(1) == federation.client.round(1).batch == BATCH


def test_a_chunk_fits_a_transaction(deploy):
    federation = deploy(input_size=4000).prepare()
    federation.run_to(ExchangePhase.CHALLENGE)
    assert federation.refusal("publishBatch", 1, 0, bytes(120_001)) == "InvalidChunk"


def test_only_the_sealed_batch_and_labels_are_revealed(federation):
    other_salt = b"t" * 32
    federation.run_to(ExchangePhase.CHALLENGE)
    federation.step("publishBatch")
    assert federation.refusal("revealBatch", 1, b"another", SALT, b"") == "SealMismatch"
    assert federation.refusal("revealBatch", 1, BATCH_COMMITMENT, other_salt, b"") == "SealMismatch"
    federation.step("revealBatch")
    federation.run_to(ExchangePhase.REVEAL)
    assert federation.refusal("revealLabels", 1, LABELS[::-1], SALT) == "SealMismatch"
    assert federation.refusal("revealLabels", 1, LABELS, other_salt) == "SealMismatch"


@pytest.mark.parametrize("meant_for", ["round", "purpose"])
def test_a_seal_serves_one_round_and_one_purpose(federation, meant_for):
    client = federation.client
    seal = {
        "round": client.batch_seal(2, BATCH_COMMITMENT, SALT),
        "purpose": client.label_seal(1, BATCH_COMMITMENT, SALT),
    }[meant_for]
    federation.send("open", 1, seal, seal, False)
    federation.finish_phase()
    federation.step("publishBatch")
    assert federation.refusal("revealBatch", 1, BATCH_COMMITMENT, SALT, b"") == "SealMismatch"


@pytest.mark.parametrize("labels", [LABELS[1:], LABELS + b"\0", LABELS[1:] + b"\4"], ids=len)
def test_labels_that_cannot_be_scored_are_refused_although_sealed(federation, labels):
    federation.step("open", labels=labels)
    federation.run_to(ExchangePhase.REVEAL)
    assert federation.refusal("revealLabels", 1, labels, SALT) == "InvalidLabels"
