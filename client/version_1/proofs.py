"""Verifies a proof of version 1. Its rounds are sent in x, and its opening has one strand.

The identity of `covey.prover.proof.opening` is checked at z, with a quotient for z and one for 1/z.
"""

from dataclasses import replace

from covey.prover.bn254.curve import GENERATOR
from covey.prover.bn254.field import R, evaluate
from covey.prover.bn254.msm import combine
from covey.prover.circuit.circuit import Circuit
from covey.prover.kzg.commit import BLINDING_BASE
from covey.prover.proof.opening import check_pairing
from covey.prover.proof.rounds import Rounds
from covey.prover.proof.statement import Statement
from covey.prover.proof.transcript import ProofReader
from covey.prover.proof.verifier import reduce_to_opening, require_circuit


class _PlainRounds(Rounds):
    """A challenge is the coordinate, and a round sends every coefficient but the linear one."""

    def read(self, transcript: ProofReader, claim: int, count: int) -> tuple[int, list[int]]:
        for _ in range(count):
            constant, *higher = transcript.read_scalars(self.degree)
            self.challenges.append(x := transcript.challenge())
            claim = evaluate([constant, claim - 2 * constant - sum(higher), *higher], x)
        return claim, list(self.challenges)

    def _weights(self, challenge: int) -> tuple[int, list[int]]:
        higher = [challenge**power - challenge for power in range(2, self.degree + 1)]
        return challenge, [1 - 2 * challenge, *higher]


def verify_version_1(circuit: Circuit, tau_g2: bytes, statement: Statement, proof: bytes) -> None:
    """Return if the proof shows the statement under this circuit and set-up, or raise."""
    require_circuit(circuit, tau_g2, statement)
    transcript = ProofReader(statement, proof)
    claim = reduce_to_opening(transcript, circuit, statement, _PlainRounds)
    weights = replace(claim.weights, strands=1)

    (cross,) = transcript.read_points(1)
    z = transcript.challenge()
    inverse = pow(z, R - 2, R)
    columns_z, columns_inverse, pads_z, pads_inverse, cross_z = transcript.read_scalars(5)
    gamma = transcript.challenge()
    (blinder,) = transcript.read_scalars(1)
    quotient_z, quotient_inverse = transcript.read_points(2)
    mix = transcript.challenge()
    transcript.finish()

    products = weights.product_at(z, [columns_z], pads_z)
    products += weights.product_at(inverse, [columns_inverse], pads_inverse)
    cross_inverse = (products - 2 * claim.total - z * cross_z) * z
    at_z = evaluate([columns_z, pads_z, cross_z], gamma)
    at_inverse = evaluate([columns_inverse, pads_inverse, cross_inverse], gamma)

    both = 1 + mix
    terms = [
        (claim.columns, both),
        (claim.pads, both * gamma),
        (cross, both * gamma * gamma),
        (BLINDING_BASE, -both * blinder),
        (GENERATOR, -at_z - mix * at_inverse),
        (quotient_z, z),
        (quotient_inverse, mix * inverse),
    ]
    check_pairing(terms, combine([quotient_z, quotient_inverse], [1, mix]), tau_g2)
