"""Several proofs' pairings, checked as one."""

import pytest

from covey.client.chain.errors import Reverted
from covey.prover.bn254.curve import GENERATOR, decode_coordinates
from covey.prover.bn254.field import R
from covey.prover.bn254.msm import combine
from tests.prover.networks import perceptron
from tests.prover.proof.cheats import Cheat


@pytest.fixture(scope="module")
def proofs(srs):
    return [Cheat.random(perceptron(2, width)).prove(srs) for width in (2, 3, 4)]


def pending(verifiers, proved):
    return verifiers.contract.functions.pendingPairing(*proved.arguments).call()


def hold(verifiers, pairings):
    tau_g2 = decode_coordinates(verifiers.srs.tau_g2, 4)
    return verifiers.contract.functions.pairingsHold(tau_g2, pairings).call()


def test_one_false_proof_fails_the_joint_check_wherever_it_stands(verifiers, proofs):
    true = [pending(verifiers, proved) for proved in proofs]
    false = pending(verifiers, proofs[0].stating(context=bytes([1] * 32)))
    assert hold(verifiers, true)
    assert hold(verifiers, true[:1])
    assert not hold(verifiers, [false])
    for place in range(len(true) + 1):
        assert not hold(verifiers, [*true[:place], false, *true[place:]])


def test_rejects_two_pairings_whose_errors_cancel(verifiers, proofs):
    def moved(pairing, by):
        return *combine([pairing[:2], GENERATOR], [1, by]), *pairing[2:]

    first, second = (pending(verifiers, proved) for proved in proofs[:2])
    assert not hold(verifiers, [moved(first, 1), moved(second, R - 1)])


def test_an_empty_list_is_no_verdict(verifiers):
    with pytest.raises(Reverted):
        hold(verifiers, [])
