"""The verifier on Brownie's chain. The cheating provers of tests/prover/ meet it on anvil."""

import pytest

from covey.client.chain.connection import Chain
from covey.client.chain.errors import Reverted
from covey.prover.bn254.curve import encode_point
from covey.prover.bn254.field import P, R
from covey.prover.network.outputs import SignatureRule
from tests.prover.networks import every_layer, perceptron
from tests.prover.proof.cheats import Cheat
from tests.prover.proof.simulator import SCALAR, offsets


@pytest.fixture(scope="module")
def verify(module_isolation, accounts, web3, Verifier):
    """Calls past Brownie, which would fetch a whole trace to explain each revert."""
    chain = Chain(web3.provider.endpoint_uri)
    contract = chain.contract("Verifier", Verifier.deploy({"from": accounts[0]}).address)
    return lambda proved: chain.call(contract.functions.verify(*proved.arguments))


@pytest.fixture
def cheat():
    return Cheat.random(perceptron(2, 2, 2), 2, SignatureRule(2, min_inputs=1))


def test_accepts_true_proof_of_every_layer(verify, srs):
    verify(Cheat.random(every_layer(), 1).prove(srs))


def test_rejects_wrong_class(verify, cheat, srs):
    cheat.outputs.predictions[0] ^= 1
    with pytest.raises(Reverted, match="InvalidProof"):
        verify(cheat.prove(srs))


def test_rejects_scalar_at_the_modulus(verify, cheat, srs):
    at = offsets(cheat.circuit, SCALAR)[0]
    with pytest.raises(Reverted, match="ScalarOutOfRange"):
        verify(cheat.prove(srs).with_bytes(at, R.to_bytes(SCALAR)))


@pytest.mark.parametrize("point", [(1, 3), (1 + P, 2)], ids=["off the curve", "not reduced"])
def test_precompile_refuses_what_is_no_point(verify, cheat, srs, point):
    with pytest.raises(Reverted, match=r"PrecompileFailed\(7\)"):
        verify(cheat.prove(srs).with_bytes(0, encode_point(point)))
