"""Cheating provers in the opening, and the order of the transcript."""

from unittest.mock import patch

import numpy as np
import pytest

from covey.prover import domains
from covey.prover.bn254.curve import GENERATOR, INFINITY, encode_point
from covey.prover.bn254.field import R, evaluate, random_scalar, to_ints, to_vector
from covey.prover.bn254.msm import combine, multiply
from covey.prover.kzg.commit import blind, commit
from covey.prover.proof import prover
from covey.prover.proof.transcript import decode_points, keccak
from tests.prover.networks import perceptron
from tests.prover.proof.challenges import column_share, pinned, recorded
from tests.prover.proof.cheats import Cheat
from tests.prover.proof.simulator import (
    POINT,
    cross_terms,
    offsets,
    random_statement,
    steps,
    uniform_messages,
)


@pytest.fixture
def cheat():
    return Cheat.random(perceptron(5, 3, 3))


def quotient(coefficients, root):
    return [evaluate(coefficients[at:], root) for at in range(1, len(coefficients))]


def open_plainly(transcript, srs, columns, blinder, pads, weights):
    """The opening of docs/proof-system.md, for a combined column of any length."""
    pad_values, cross_blinder = to_ints(pads.coefficients), random_scalar()
    polynomials = columns, pad_values, cross_terms(columns, pad_values, weights)
    transcript.send_points([blind(commit(srs, to_vector(polynomials[2])), cross_blinder)])
    z = transcript.challenge()
    roots = z, pow(z, -1, R)
    transcript.send_scalars([evaluate(found, root) for found in polynomials for root in roots][:5])
    gamma = transcript.challenge()
    transcript.send_scalars([evaluate([blinder, pads.blinder, cross_blinder], gamma)])
    padded = [found + [0] * (len(polynomials[2]) - len(found)) for found in polynomials]
    combined = [evaluate(column, gamma) for column in zip(*padded, strict=True)]
    transcript.send_points(commit(srs, to_vector(quotient(combined, root))) for root in roots)


def prove_with_longer_column(cheat, srs, tau, changes):
    """Register the first column plus `changes`, by power of tau, and open just that polynomial."""
    circuit, model = cheat.circuit, cheat.statement(srs).model
    (column,) = decode_points(model[4:68])
    difference = sum(amount * pow(tau, power, R) for power, amount in changes.items()) % R
    model = model[:4] + encode_point(combine([column, GENERATOR], [1, difference])) + model[68:]

    def prove_opening(transcript, srs, columns, pads, weights):
        share = column_share(circuit, challenges[-circuit.layout.address_bits :], 0)
        longer = to_ints(columns.coefficients)
        longer += [0] * (max(changes) + 1 - len(longer))
        for power, amount in changes.items():
            longer[power] += share * amount
        open_plainly(transcript, srs, longer, columns.blinder, pads, weights)

    with recorded() as challenges, patch.object(prover, "prove_opening", prove_opening):
        return cheat.prove(srs, model=model)


def test_rejects_weight_made_up_by_a_coefficient_past_the_column(verifiers, cheat, srs, tau):
    """The registered weight is one less than the proved one. Modulo X^n - 1 they would agree."""
    cell, length = cheat.address("1.weights", (0, 0, 0, 1)), 1 << cheat.circuit.column_power
    verifiers.reject(prove_with_longer_column(cheat, srs, tau, {cell: -1, length + cell: 1}))
    verifiers.accept(prove_with_longer_column(cheat, srs, tau, {length + cell: 1}))


def forge_for_mix(circuit, srs, mix=None):
    """Whoever knows `mix` makes both sides of the pairing check zero, for any statement."""
    statement = random_statement(circuit, srs.tau_g2, np.random.default_rng(0))
    unopened = uniform_messages(circuit, srs.tau_g2, statement)
    mix, (z, inverse) = mix or unopened.mix, unopened.roots
    second = multiply(combine(unopened.due, [1, mix]), pow(mix * (z - inverse), -1, R))
    return unopened.with_quotients(multiply(second, R - mix), second)


def test_rejects_quotients_chosen_after_the_last_challenge(verifiers, cheat, srs):
    with recorded() as challenges:
        forged = forge_for_mix(cheat.circuit, srs)
    verifiers.reject(forged)
    with pinned(challenges):
        verifiers.in_python(forged)


def test_rejects_quotients_for_a_mix_of_one(verifiers, cheat, srs):
    verifiers.reject(forge_for_mix(cheat.circuit, srs, mix=1))


def test_rejects_proof_of_zeros_and_points_at_infinity(verifiers, cheat, srs):
    proved = cheat.prove(srs)
    assert encode_point(INFINITY) == bytes(POINT)
    verifiers.reject(proved.with_bytes(0, bytes(len(proved.proof))))


def test_rejects_either_quotient_in_the_place_of_the_other(verifiers, cheat, srs):
    proved = cheat.prove(srs)
    first, second = offsets(cheat.circuit, POINT)[-2:]
    verifiers.reject(proved.with_bytes(first, proved.proof[second:]))
    verifiers.reject(proved.with_bytes(second, proved.proof[first:second]))


def test_each_challenge_hashes_the_statement_and_all_that_the_protocol_sends_before_it(
    verifiers, cheat, srs
):
    """The contract accepts the proof, so it draws the same challenges."""
    proved = cheat.prove(srs)
    with recorded() as drawn:
        verifiers.accept(proved)
    context, *parts, proof = proved.arguments
    state = keccak(keccak(domains.PROOF_TRANSCRIPT) + context + b"".join(map(keccak, parts)))
    expected = []
    for step in steps(cheat.circuit):
        state, proof = keccak(state + proof[: sum(step)]), proof[sum(step) :]
        expected.append(int.from_bytes(state) % R)
    assert (drawn, proof) == (expected, b"")
