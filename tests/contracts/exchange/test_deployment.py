from dataclasses import fields, replace

import pytest
from brownie import ExchangeAggregator
from eth_utils import keccak

from covey.client.chain.errors import Reverted
from covey.client.exchange.terms import Durations, SliceLayout, TallyLayout
from tests.contracts.exchange.driver import CIRCUIT, MANIFEST
from tests.contracts.exchange.terms import TERMS

BAD_TERMS = [
    ("shares", {"tallies": TallyLayout(0, 5, 10)}),
    ("width", {"tallies": TallyLayout(1, 0, 10)}),
    ("width", {"tallies": TallyLayout(1, 30, 60)}),
    ("length", {"tallies": TallyLayout(2, 5, 19)}),
    ("slices", {"slices": SliceLayout(count=2, shard_bytes=64)}),
    ("minimumScore", {"minimum_score": 1_000_001}),
    ("share", {"share": 1_000_001}),
    ("mismatchBits", {"mismatch_bits": 0}),
    ("mismatchBits", {"mismatch_bits": 13}),
    *(
        ("durations", {"durations": replace(TERMS.durations, **{field.name: 0})})
        for field in fields(Durations)
    ),
]


@pytest.mark.parametrize(("name", "changes"), BAD_TERMS)
def test_refuses_terms_by_name(prepared, name, changes):
    settings = replace(TERMS, **changes).to_settings(keccak(CIRCUIT))
    address = prepared.address
    creation = ExchangeAggregator.deploy.encode_input(address, address, settings, bytes(32), 0)
    with pytest.raises(Reverted) as refusal:
        prepared.client.chain.rpc.ask(
            "eth_call", {"data": "0x" + creation.removeprefix("0x")}, "latest"
        )
    assert (refusal.value.name, refusal.value.arguments) == ("InvalidSetting", (name,))


def test_a_stranger_reads_everything_from_the_address(federation):
    client = federation.client
    assert client.terms() == TERMS
    assert client.circuit() == CIRCUIT
    assert client.manifest() == MANIFEST
    assert client.organizer == federation.organizer
    assert client.deployment_block == federation.contract.tx.block_number


def test_no_round_opens_before_the_deployment_is_complete(deploy):
    fresh = deploy()
    opening = fresh.arguments("open", 1)
    fresh.send("publishManifest", 0, MANIFEST[:4])
    assert fresh.refusal("open", *opening) == "ManifestIncomplete"
    assert fresh.refusal("publishManifest", 4, MANIFEST[4:], by=fresh.outsider) == "NotOrganizer"
    assert fresh.refusal("publishManifest", 0, MANIFEST[:4]) == "WrongOffset"
    assert fresh.refusal("publishManifest", 5, MANIFEST[5:]) == "WrongOffset"
    assert fresh.refusal("publishManifest", 4, b"") == "InvalidChunk"
    fresh.send("publishManifest", 4, MANIFEST[4:])
    assert fresh.refusal("publishManifest", len(MANIFEST), b"more") == "InvalidChunk"
    assert fresh.client.manifest() == MANIFEST

    assert fresh.refusal("open", *opening) == "CircuitMissing"
    assert fresh.refusal("storeCircuit", b"another circuit") == "WrongCircuit"
    fresh.send("storeCircuit", CIRCUIT)
    assert fresh.refusal("storeCircuit", CIRCUIT) == "CircuitAlreadyStored"

    assert fresh.refusal("open", *opening) == "GraphOutdated"
    assert fresh.refusal("setGraph", fresh.graph()) == "WrongPartyCount"
    fresh.send("admit", fresh.parties)
    fresh.send("setGraph", fresh.graph())
    assert fresh.refusal("open", *opening) is None


@pytest.mark.parametrize("size", [24_555, 24_556])
def test_a_circuit_may_be_longer_than_one_contract(deploy, size):
    circuit = bytes(index * 7 % 251 for index in range(size))
    fresh = deploy(circuit=circuit)
    fresh.send("storeCircuit", circuit)
    assert fresh.client.circuit() == circuit


def test_too_little_gas_cannot_leave_a_hole_in_the_circuit(deploy):
    """A creation that runs out of gas leaves its caller a 64th, which is enough to go on."""
    circuit = bytes(24_555)
    fresh = deploy(circuit=circuit)
    data = fresh.contract.storeCircuit.encode_input(circuit)
    call = {"to": fresh.address, "data": data, "gas": hex(4_900_000)}
    with pytest.raises(Reverted, match="CodeNotStored"):
        fresh.client.chain.rpc.ask("eth_call", call, "latest")
