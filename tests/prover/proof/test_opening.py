"""Cheating provers in the opening, and the order of the transcript."""

from dataclasses import dataclass
from unittest.mock import patch

import numpy as np
import pytest

from covey.prover import domains
from covey.prover.bn254.curve import GENERATOR, INFINITY, encode_point
from covey.prover.bn254.field import R, evaluate, random_scalar, to_ints, to_vector
from covey.prover.bn254.msm import combine
from covey.prover.kzg.commit import blind, commit
from covey.prover.proof import prover
from covey.prover.proof.claims import eq_pairs, expand
from covey.prover.proof.transcript import decode_points, keccak
from tests.prover.networks import perceptron, random_batch, random_model
from tests.prover.proof.challenges import column_share, foreseen, recorded
from tests.prover.proof.cheats import Cheat
from tests.prover.proof.simulator import (
    POINT,
    SCALAR,
    combined,
    cross_terms,
    divided,
    offsets,
    random_statement,
    spread,
    steps,
    uniform_messages,
)

GUESS = 5  # of a challenge
ALPHA, GAMMA, Z = -4, -3, -2  # the steps after which they are drawn


def cheat_of(column_power):
    rng, architecture = np.random.default_rng(0), perceptron(5, 3, 3)
    model, batch = random_model(architecture, rng), random_batch(architecture, 2, rng)
    return Cheat(model, batch, column_power=column_power)


@pytest.fixture
def cheat():
    """Its opening has two strands."""
    return cheat_of(12)


@pytest.mark.parametrize(("power", "strands"), [(11, 1), (12, 2), (14, 4)])
def test_accepts_true_proof_with_any_number_of_strands(verifiers, srs_of_size, power, strands):
    proved = cheat_of(power).prove(srs_of_size(2**15))
    assert (proved.circuit.strands, proved.circuit.proof_length) == (strands, len(proved.proof))
    verifiers.accept(proved)


@dataclass
class Opener:
    """The opening of docs/proof-system.md, for a combined column of any length.

    The claim is `excess` more than the inner product. One who `guesses` a challenge lies so that
    the pairing check would pass if that challenge were `GUESS`.
    """

    guesses: int | None = None
    excess: int = 0

    def challenge(self, transcript, step):
        drawn = transcript.challenge()
        return GUESS if step == self.guesses else drawn

    def open(self, transcript, srs, columns, blinder, pads, weights):
        strands, pad_values = weights.strands, to_ints(pads.coefficients)
        cross, cross_blinder = cross_terms(columns, pad_values, weights), random_scalar()
        if self.guesses == ALPHA:
            cross[0] -= 2 * self.excess * pow(GUESS + pow(GUESS, -1, R), -1, R)
        unblinded = commit(srs, to_vector(spread(cross, strands)))
        transcript.send_points([blind(unblinded, cross_blinder)])
        alpha = self.challenge(transcript, ALPHA)
        roots = alpha, pow(alpha, -1, R)

        values = [evaluate(columns[at::strands], root) for root in roots for at in range(strands)]
        values += [*(evaluate(pad_values, root) for root in roots), evaluate(cross, alpha)]
        transcript.send_scalars(self.lie(values, alpha, weights))
        gamma = self.challenge(transcript, GAMMA)

        whole = combined(cross, pad_values, columns, strands, gamma)
        quotient = divided(divided(whole, roots[0], strands), roots[1], strands)
        transcript.send_scalars([evaluate([cross_blinder, pads.blinder, blinder], gamma)])
        transcript.send_points([commit(srs, to_vector(quotient))])
        z = self.challenge(transcript, Z)

        for at, entry in enumerate(quotient):
            whole[at] -= (z**strands - roots[0]) * (z**strands - roots[1]) * entry
        transcript.send_points([commit(srs, to_vector(divided(whole, z)))])

    def lie(self, values, alpha, weights):
        """Two false values, which make the verifier derive the true S(1/alpha)."""
        if self.guesses == GAMMA:  # P(alpha) against S(alpha)
            effect = weights.product_at(alpha, [0, 0], 1) + alpha * GUESS
            errors = [0, 0, 0, 0, 1, 0, -GUESS]
        elif self.guesses == Z:  # one strand against the other
            effect = weights.product_at(alpha, [-GUESS, 1], 0)
            errors = [-GUESS, 1, 0, 0, 0, 0, 0]
        else:
            return values
        size = 2 * self.excess * pow(effect, -1, R)
        return [value + size * error for value, error in zip(values, errors, strict=True)]


def prove_with_other_column(cheat, srs, tau, changes, guesses=None):
    """Register the first column plus `changes`, by power of tau, and open just that polynomial."""
    circuit, model = cheat.circuit, cheat.statement(srs).model
    (column,) = decode_points(model[4:68])
    difference = sum(amount * pow(tau, power, R) for power, amount in changes.items()) % R
    model = model[:4] + encode_point(combine([column, GENERATOR], [1, difference])) + model[68:]

    def prove_opening(transcript, srs, columns, pads, weights):
        share = column_share(circuit, challenges[-circuit.layout.address_bits :], 0)
        other, opener = to_ints(columns.coefficients), Opener(guesses)
        rows = dict(enumerate(expand(eq_pairs(weights.point), len(other))))
        other += [0] * (max(changes) + 1 - len(other))
        for power, amount in changes.items():
            other[power] += share * amount
            opener.excess -= share * amount * weights.scale * rows.get(power, 0)
        opener.open(transcript, srs, other, columns.blinder, pads, weights)

    with recorded() as challenges, patch.object(prover, "prove_opening", prove_opening):
        return cheat.prove(srs, model=model)


def test_rejects_weight_made_up_by_a_coefficient_past_the_column(
    verifiers, cheat, srs_of_size, tau
):
    """The registered weight is one less than the proved one. Modulo X^n - 1 they would agree."""
    srs = srs_of_size(2**15)
    cell, length = cheat.address("1.weights", (0, 0, 0, 1)), 1 << cheat.circuit.column_power
    verifiers.reject(prove_with_other_column(cheat, srs, tau, {cell: -1, length + cell: 1}))
    verifiers.accept(prove_with_other_column(cheat, srs, tau, {length + cell: 1}))


@pytest.mark.parametrize("step", [ALPHA, GAMMA, Z], ids=["of_alpha", "of_gamma", "of_z"])
def test_rejects_false_inner_product_that_fits_a_guess(verifiers, cheat, srs, tau, step):
    cell = cheat.address("1.weights", (0, 0, 0, 1))
    forged = prove_with_other_column(cheat, srs, tau, {cell: -1}, step)
    verifiers.reject(forged)
    with foreseen(len(steps(cheat.circuit)) + step, GUESS):
        verifiers.in_python(forged)


def test_rejects_quotient_chosen_after_the_last_challenge(verifiers, cheat, srs):
    """Whoever knows z makes both sides of the pairing check zero, for any statement."""
    statement = random_statement(cheat.circuit, srs.tau_g2, np.random.default_rng(0))
    unopened = uniform_messages(cheat.circuit, statement)
    z = unopened.z_after(GENERATOR)
    forged = unopened.with_quotients(unopened.quotient_at(z), INFINITY)
    verifiers.reject(forged)
    with foreseen(len(steps(cheat.circuit)) + Z, z):
        verifiers.in_python(forged)


def test_rejects_any_of_the_last_scalars_off_by_one(verifiers, cheat, srs):
    proved = cheat.prove(srs)
    for at in offsets(proved.circuit, SCALAR)[-2 * proved.circuit.strands - 6 :]:
        scalar = (int.from_bytes(proved.proof[at : at + SCALAR]) + 1) % R
        verifiers.reject(proved.with_bytes(at, scalar.to_bytes(SCALAR)))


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
    for step in steps(cheat.circuit)[:-1]:
        state, proof = keccak(state + proof[: sum(step)]), proof[sum(step) :]
        expected.append(int.from_bytes(state) % R)
    assert (drawn, len(proof)) == (expected, POINT)
