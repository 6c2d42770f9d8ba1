import numpy as np
import pytest

from covey.client.version_1.batch_opening import _challenge, check_batch
from covey.prover.bn254 import vectors
from covey.prover.bn254.curve import encode_point
from covey.prover.circuit.compile import compile_circuit
from covey.prover.kzg.commit import commit
from covey.prover.network.outputs import SignatureRule
from covey.prover.proof.commitments import commit_batch
from covey.prover.proof.statement import InvalidProof
from tests.prover.networks import perceptron, random_batch


@pytest.fixture(scope="module")
def circuit():
    return compile_circuit(perceptron(70, 2), 33, 10, SignatureRule())


@pytest.fixture
def batch(circuit):
    return random_batch(circuit.architecture, 33, np.random.default_rng(0))


def open_and_check(srs, circuit, batch, commitment):
    _, combined, root = _challenge(circuit, batch, commitment)
    opening = encode_point(commit(srs, vectors.divide(combined, root)))
    check_batch(circuit, srs.tau_g2, batch, commitment, opening)


@pytest.mark.parametrize("cell", [0, 1000, -1])
def test_opens_only_to_the_committed_batch(srs, circuit, batch, cell):
    commitment = commit_batch(srs, circuit, batch)
    open_and_check(srs, circuit, batch, commitment)
    batch.flat[cell] ^= 1
    with pytest.raises(InvalidProof, match="does not open"):
        open_and_check(srs, circuit, batch, commitment)


def test_rejects_columns_in_another_order_or_number(srs, circuit, batch):
    commitment = commit_batch(srs, circuit, batch)
    with pytest.raises(InvalidProof, match="does not open"):
        open_and_check(srs, circuit, batch, commitment[64:] + commitment[:64])
    with pytest.raises(InvalidProof, match="wrong length"):
        open_and_check(srs, circuit, batch, commitment[64:])


def test_a_batch_of_zeros_opens_to_nothing_else(srs, circuit, batch):
    commitment = commit_batch(srs, circuit, 0 * batch)
    open_and_check(srs, circuit, 0 * batch, commitment)
    with pytest.raises(InvalidProof):
        check_batch(circuit, srs.tau_g2, batch, commitment, bytes(64))
