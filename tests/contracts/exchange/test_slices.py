"""The order of a party's slices, and the circuit that they share."""

import pytest
from eth_utils import keccak

from covey.client.exchange.records import ExchangePhase
from covey.client.exchange.terms import SliceLayout
from tests.contracts.exchange.driver import (
    BATCH_COMMITMENT,
    CIRCUIT,
    MANIFEST,
    NO_HINT,
    PROOF,
    model_of,
    outputs_of,
)

SLICE_CIRCUIT, FIRST, SECOND = b"a slice's circuit", b"1" * 16, b"2" * 16


@pytest.fixture
def sliced(deploy, fn_isolation):
    return deploy(slices=SliceLayout(2, 4, 16, keccak(SLICE_CIRCUIT)))


def test_a_round_needs_both_circuits(sliced):
    sliced.send("storeCircuit", CIRCUIT)
    sliced.send("publishManifest", 0, MANIFEST)
    assert sliced.refusal("open", 1, False) == "CircuitMissing"
    sliced.send("storeCircuit", SLICE_CIRCUIT)
    assert sliced.refusal("storeCircuit", SLICE_CIRCUIT) == "CircuitAlreadyStored"
    assert (sliced.client.circuit(), sliced.client.slice_circuit()) == (CIRCUIT, SLICE_CIRCUIT)


def test_slices_come_in_order_and_count_for_their_round_alone(sliced):
    sliced.send("storeCircuit", SLICE_CIRCUIT)
    party = sliced.prepare().parties[0]
    model = model_of(party)
    first = model, BATCH_COMMITMENT, FIRST, PROOF, 0
    second = model, BATCH_COMMITMENT + FIRST, SECOND, PROOF, 1
    last = model, BATCH_COMMITMENT + FIRST + SECOND, outputs_of(party), PROOF, NO_HINT
    assert sliced.refusal("proveSlice", 1, *first, by=party) == "WrongPhase"
    sliced.run_to(ExchangePhase.PROVE)
    for name, arguments, error in [
        ("proveSlice", second, "SliceMissing"),
        ("proveSlice", (*first[:3], b"", 0), "EmptyProof"),
        ("proveSlice", (*first[:2], FIRST[1:], PROOF, 0), "WrongSlice"),
        ("proveSlice", (*first[:4], 2), "WrongSlice"),
        ("proveSlice", (model, b"another batch", *first[2:]), "WrongBatch"),
        ("prove", (model, BATCH_COMMITMENT, *last[2:]), "WrongBatch"),
        ("prove", last, "SliceMissing"),
    ]:
        assert sliced.refusal(name, 1, *arguments, by=party) == error
    sliced.send("proveSlice", 1, *first, by=party)
    sliced.send("proveSlice", 1, *second, by=party)
    assert sliced.refusal("prove", 1, *last, by=party) is None
    assert sliced.status.awaited == sliced.status.members

    # The check shares the columns between the shards and the carries.
    other = sliced.parties[1]
    for name, arguments in ("proveSlice", first), ("proveSlice", second), ("prove", last):
        sliced.send(name, 1, model_of(other), *arguments[1:], by=other)
    assert bytes(sliced.posted[other.address]["pairing"])[:32] == keccak(
        CIRCUIT + BATCH_COMMITMENT[8:]
    )
    sliced.check_pending()

    sliced.time_out()
    sliced.run_to(ExchangePhase.PROVE, 2)
    assert sliced.refusal("prove", 2, *last, by=party) == "SliceMissing"
