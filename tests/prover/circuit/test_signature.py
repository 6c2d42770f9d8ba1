"""Cheating provers that claim another activation signature than the network gives."""

import numpy as np
import pytest

from covey.prover.layers.input import Input
from covey.prover.layers.linear import Linear
from covey.prover.layers.window import Window
from covey.prover.network.architecture import Architecture
from covey.prover.network.outputs import MAX_PROBES, SignatureRule
from tests.prover.networks import perceptron
from tests.prover.proof.cheats import RANGE, Cheat, batch_of, model_of

HIDDEN, LOGITS = 1, 2


def probed(*inputs, probes=3):
    """The hidden neurons give x - 10 and 10 - x after a ReLU; the logits are those, less 1."""
    model = model_of(perceptron(1, 2, 2), {1: ([[1], [-1]], [-10, 10]), 2: (np.eye(2), -1)})
    return Cheat(model, batch_of(*inputs), SignatureRule(probes, min_inputs=1))


@pytest.fixture
def cheat():
    cheat = probed([12], [10], [9], [200])
    assert cheat.outputs.signature.tolist() == [[1, 0, 0], [0, 0, 1], [1, 0, 0], [0, 0, 0]]
    return cheat


def claim_bit(cheat, node, neuron, probe, bit):
    cheat.outputs.signature[2 * (node - 1) + neuron, probe] = bit
    cheat.put(f"{node}.signature bit", (neuron, probe), bit)


@pytest.mark.parametrize(("node", "row", "probe"), [(HIDDEN, 0, 0), (LOGITS, 3, 2)])
def test_rejects_wrong_signature_bit_over_a_true_witness(verifiers, cheat, node, row, probe):
    cheat.outputs.signature[row, probe] ^= True
    verifiers.stop(cheat, f"{node}.signature is published")


def test_rejects_wrong_bit_for_the_last_of_the_most_probes(verifiers):
    cheat = probed(*[[12]] * MAX_PROBES, probes=MAX_PROBES)
    cheat.outputs.signature[0, -1] = False
    verifiers.stop(cheat, "1.signature is published")


def test_rejects_bits_in_another_order(verifiers, cheat):
    cheat.outputs.signature[0] = [0, 0, 1]
    verifiers.stop(cheat, "1.signature is published")


@pytest.mark.parametrize("node", [HIDDEN, LOGITS])
def test_rejects_wrong_signature_bit_in_the_witness_too(verifiers, cheat, node):
    claim_bit(cheat, node, 0, 0, 0)
    verifiers.stop(cheat, f"{node}.signature sign")


@pytest.mark.parametrize(("node", "neuron", "probe"), [(HIDDEN, 0, 1), (LOGITS, 1, 2)])
@pytest.mark.parametrize("margin", [0, -1])
def test_rejects_other_sign_for_exactly_zero(verifiers, cheat, node, neuron, probe, margin):
    claim_bit(cheat, node, neuron, probe, 1)
    cheat.put(f"{node}.signature margin", (neuron, probe), margin)
    verifiers.stop(cheat, RANGE if margin else f"{node}.signature sign")


@pytest.mark.parametrize("separator", [0, 1, 60])
def test_rejects_sign_that_is_no_bit(verifiers, separator):
    """A 2 at probe 0 reads as a 1 at probe 1. It would fit a separator as small as this one."""
    cheat = probed([10 + 2 + 4 * separator], [10], probes=2)
    cheat.outputs.signature[0] = [0, 1]
    cheat.put("1.signature bit", (0, 0), 2)
    cheat.put("1.signature margin", (0, 0), 0)
    verifiers.stop(cheat, "1.signature sign")


@pytest.mark.parametrize("in_the_padding", [0, 1])
def test_rejects_published_bit_past_the_last_probe(verifiers, cheat, srs, in_the_padding):
    cheat.put("1.signature bit", (0, 3), in_the_padding)
    outputs = bytearray(cheat.outputs.encode())
    outputs[len(cheat.batch)] |= 0b1000
    verifiers.reject(cheat.prove(srs, outputs=bytes(outputs)))
    verifiers.accept(cheat.prove(srs, ["1.signature is published"], outputs=bytes(outputs)))


def test_rejects_bit_of_a_filter_taken_away_from_its_centre(verifiers):
    layers = (
        Linear(sources=(0,), neurons=1, window=Window((1, 1)), relu=True),
        Linear(sources=(1,), neurons=2),
    )
    model = model_of(Architecture(Input(shape=(1, 3, 4)), layers), {1: (1, 0), 2: (1, 0)})
    batch = np.ones((1, 1, 3, 4), np.uint8)
    batch[0, 0, 1, 2] = 0
    cheat = Cheat(model, batch, SignatureRule(1, min_inputs=1))
    claim_bit(cheat, 1, 0, 0, 1)
    verifiers.stop(cheat, "1.signature sign")
