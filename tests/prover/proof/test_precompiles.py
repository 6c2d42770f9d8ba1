"""The contract accepts nothing when a precompile fails, is starved of gas or is missing."""

from dataclasses import replace

import pytest

from covey.client.chain.artifacts import load_artifact
from covey.client.chain.errors import ChainError, Reverted
from covey.prover.bn254.curve import encode_point
from covey.prover.bn254.field import R
from tests.prover.networks import perceptron
from tests.prover.proof.cheats import Cheat

FAILING = 9  # BLAKE2 refuses any input that is not 213 bytes
EMPTY = 0x63


@pytest.fixture(scope="module")
def cheat():
    return Cheat.random(perceptron(2, 2))


def verify_calling(verifiers, proved, precompile, instead):
    """Verify with a copy of the contract that calls another address for one precompile."""
    artifact = load_artifact("Verifier")
    call, other = (f"60{address:02x}5afa" for address in (precompile, instead))
    assert call in artifact.bytecode  # PUSH1 address, GAS, STATICCALL
    changed = replace(artifact, bytecode=artifact.bytecode.replace(call, other))
    verifiers.sender.deploy(call + other, changed).functions.verify(*proved.arguments).call()


@pytest.mark.parametrize("number", [5, 6, 7, 8])
def test_rejects_true_proof_when_a_precompile_fails(verifiers, cheat, srs, number):
    with pytest.raises(Reverted, match=rf"PrecompileFailed\({number}\)"):
        verify_calling(verifiers, cheat.prove(srs), number, FAILING)


def test_rejects_true_proof_on_a_chain_without_the_pairing(verifiers, cheat, srs):
    with pytest.raises(Reverted, match="InvalidProof"):
        verify_calling(verifiers, cheat.prove(srs), 8, EMPTY)


def test_rejects_true_proof_on_a_chain_without_the_inversion(verifiers, cheat, srs):
    with pytest.raises(Reverted, match=r"PrecompileFailed\(5\)"):
        verify_calling(verifiers, cheat.prove(srs), 5, EMPTY)


def test_no_hint_changes_a_verdict(verifiers, cheat, srs):
    proved, verify = cheat.prove(srs), verifiers.contract.functions.verifyWithHint
    right = verify(*proved.arguments, 0).call()
    for hint in right, right + 1, right + R:
        assert verify(*proved.arguments, hint).call() % R == right
        with pytest.raises(Reverted, match="InvalidProof"):
            verify(*proved.stating(context=bytes(32)).arguments, hint).call()


def test_names_the_precompile_that_refuses_a_point(verifiers, cheat, srs):
    proved = cheat.prove(srs)
    with pytest.raises(Reverted, match=r"PrecompileFailed\(7\)"):
        verifiers.on_chain(proved.with_bytes(0, encode_point((1, 3))))
    circuit = bytearray(proved.statement.circuit)
    circuit[127] ^= 1  # tau in G2 leaves its curve
    with pytest.raises(Reverted, match=r"PrecompileFailed\(8\)"):
        verifiers.on_chain(cheat.prove(srs, circuit=bytes(circuit)))


def test_rejects_false_proof_whatever_gas_its_precompiles_are_left(verifiers, cheat, srs):
    """A call that runs out of gas fails, leaves its output unwritten and its caller a 64th."""
    proved, refusals = cheat.prove(srs), []
    enough = verifiers.gas(proved)
    for gas in range(enough + 10_000, enough - 160_000, -5_000):
        with pytest.raises(ChainError) as refusal:
            verifiers.on_chain(proved.stating(context=bytes(32)), gas)
        refusals.append(str(refusal.value))
    assert "InvalidProof" in refusals[0]
    assert any("PrecompileFailed(8)" in message for message in refusals)
