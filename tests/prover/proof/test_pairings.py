"""Several proofs' pairings, checked as one."""

from functools import partial

import pytest

from covey.client.chain.errors import Reverted
from covey.prover.bn254.curve import encode_point
from covey.prover.bn254.field import R
from tests.prover.networks import perceptron
from tests.prover.proof.cheats import Cheat
from tests.prover.proof.simulator import POINT, SCALAR, random_point

GENERATORS_SCALAR = slice(2 * POINT, 2 * POINT + SCALAR)


@pytest.fixture(scope="module")
def proofs(srs):
    """Proofs of one batch, which has several columns."""
    cheat = Cheat.random(perceptron(64, 2), 8)
    found = [cheat.prove(srs, context=bytes([number] * 32)) for number in range(3)]
    assert len(found[0].statement.batch) >= 2 * POINT
    return found


def pending(verifiers, proved, shared=0):
    return verifiers.contract.functions.pendingPairing(*proved.arguments, shared, 0).call()[0]


def hold(verifiers, pendings, shared=b""):
    check = verifiers.contract.functions.pairingsHold
    return check(verifiers.srs.tau_g2, shared, b"".join(pendings)).call()


@pytest.mark.parametrize("length", [0, POINT, 2 * POINT])
def test_one_false_proof_fails_the_joint_check_wherever_it_stands(verifiers, proofs, length):
    shared = proofs[0].statement.batch[:length]
    true = [pending(verifiers, proved, length) for proved in proofs]
    false = pending(verifiers, proofs[0].stating(context=bytes([9] * 32)), length)
    assert hold(verifiers, true, shared)
    assert hold(verifiers, true[:1], shared)
    assert not hold(verifiers, [false], shared)
    for place in range(len(true) + 1):
        assert not hold(verifiers, [*true[:place], false, *true[place:]], shared)


def test_no_hint_changes_a_pairing(verifiers, proofs):
    reduce = partial(verifiers.contract.functions.pendingPairing, *proofs[0].arguments, 0)
    pairing, right = reduce(0).call()
    for hint in right, right + 1, right + R:
        assert reduce(hint).call()[0] == pairing
    assert reduce(right).estimate_gas() < reduce(right + 1).estimate_gas()


def test_rejects_other_shared_columns_than_the_proofs(verifiers, proofs):
    true = [pending(verifiers, proved, POINT) for proved in proofs]
    assert not hold(verifiers, true, encode_point(random_point()))


def test_rejects_two_pairings_whose_errors_cancel(verifiers, proofs):
    def moved(proved, by):
        found = bytearray(pending(verifiers, proved))
        scalar = (int.from_bytes(found[GENERATORS_SCALAR]) + by) % R
        found[GENERATORS_SCALAR] = scalar.to_bytes(SCALAR)
        return found

    assert not hold(verifiers, [moved(proofs[0], 1), moved(proofs[1], -1)])


def test_rejects_lengths_that_are_not_whole_columns_or_pairings(verifiers, proofs):
    true = pending(verifiers, proofs[0])
    for pendings, shared in ([], b""), ([true, b"\0"], b""), ([true[1:]], b""), ([true], b"\0"):
        with pytest.raises(Reverted, match="WrongLength"):
            hold(verifiers, pendings, shared)
    for length in 1, len(proofs[0].statement.batch) + POINT:
        with pytest.raises(Reverted, match="WrongLength"):
            pending(verifiers, proofs[0], length)
