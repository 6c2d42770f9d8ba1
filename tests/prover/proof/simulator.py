"""The zero-knowledge simulator of docs/proof-system.md, and the opening in plain integers."""

from dataclasses import dataclass
from unittest.mock import patch

import numpy as np

from covey.prover.bn254.curve import GENERATOR, encode_point
from covey.prover.bn254.field import R, evaluate, random_scalar
from covey.prover.bn254.msm import combine, multiply
from covey.prover.circuit.encoding import encode_circuit
from covey.prover.constraints.relations import Section
from covey.prover.kzg.commit import BLINDING_BASE
from covey.prover.proof import verifier
from covey.prover.proof.claims import eq_pairs, expand
from covey.prover.proof.commitments import ModelCommitment
from covey.prover.proof.statement import Statement
from tests.prover.proof.verifiers import Proved

POINT, SCALAR = 64, 32


def steps(circuit):
    """The sizes of the messages before each challenge, as the protocol's table gives them."""
    sections = circuit.layout.sections
    return [
        [POINT] * (sections[Section.WITNESS].count + 1),
        [POINT] * sections[Section.HELPERS].count,
        [],
        [SCALAR] * 5,
        *[[SCALAR] * 4] * circuit.variables,
        [SCALAR] * len(circuit.factors),
        *[[SCALAR] * 2] * circuit.layout.address_bits,
        [POINT],
        [SCALAR] * 5,
        [SCALAR, POINT, POINT],
    ]


def offsets(circuit, size):
    """Where each of a proof's points, or each of its scalars, starts."""
    sizes = [found for step in steps(circuit) for found in step]
    return [sum(sizes[:at]) for at, found in enumerate(sizes) if found == size]


def random_point():
    return multiply(GENERATOR, random_scalar())


def random_statement(circuit, tau_g2, rng):
    """Nobody can open its commitments, and no network gives its outputs."""
    architecture, sections = circuit.architecture, circuit.layout.sections
    model = ModelCommitment(
        {node: (12345,) * count for node, count in architecture.multiplier_counts.items()},
        (0.1,) * len(architecture.shapes),
        tuple(random_point() for _ in sections[Section.WEIGHTS].numbers),
    )
    batch = b"".join(encode_point(random_point()) for _ in sections[Section.BATCH].numbers)
    encoded, outputs = encode_circuit(circuit, tau_g2), rng.bytes(circuit.outputs_length)
    return Statement(rng.bytes(32), encoded, model.stated(circuit.scorecard), batch, outputs)


@dataclass
class Unopened:
    """A proof of uniform messages. At each root, (tau - root) times its quotient must be `due`."""

    proved: Proved
    roots: tuple
    due: list
    mix: int

    def with_quotients(self, *quotients):
        data = b"".join(map(encode_point, quotients))
        return self.proved.with_bytes(len(self.proved.proof) - len(data), data)


def uniform_messages(circuit, tau_g2, statement):
    proof = b"".join(
        encode_point(random_point()) if size == POINT else random_scalar().to_bytes(SCALAR)
        for step in steps(circuit)
        for size in step
    )
    with patch.object(verifier, "verify_opening") as opening:
        verifier.verify(circuit, tau_g2, statement, proof)
    transcript, _, columns, pads, weights, claim = opening.call_args.args

    (cross,) = transcript.read_points(1)
    z = transcript.challenge()
    y = pow(z, -1, R)
    c_z, c_y, p_z, p_y, s_z = transcript.read_scalars(5)
    gamma = transcript.challenge()
    (blinder,) = transcript.read_scalars(1)
    transcript.read_points(2)

    left = c_z * weights.columns_at(y) + c_y * weights.columns_at(z)
    left += p_z * evaluate(weights.pads, y) + p_y * evaluate(weights.pads, z)
    s_y = (left - 2 * claim - z * s_z) * z
    due = [
        combine(
            [columns, pads, cross, BLINDING_BASE, GENERATOR],
            [1, gamma, gamma**2 % R, -blinder % R, -evaluate(values, gamma) % R],
        )
        for values in ([c_z, p_z, s_z], [c_y, p_y, s_y])
    ]
    return Unopened(Proved(circuit, statement, proof), (z, y), due, transcript.challenge())


def simulate(circuit, tau, tau_g2, statement):
    """A proof made from tau and the statement alone."""
    unopened = uniform_messages(circuit, tau_g2, statement)
    pairs = zip(unopened.due, unopened.roots, strict=True)
    return unopened.with_quotients(*(multiply(due, pow(tau - root, -1, R)) for due, root in pairs))


def cross_terms(columns, pads, weights):
    """S, by schoolbook products, for polynomials of any length."""
    rows = expand(eq_pairs(weights.point), 1 << len(weights.point))
    cross = [0] * max(len(columns), len(pads))
    for vector, other in (columns, [weights.scale * at % R for at in rows]), (pads, weights.pads):
        laurent = np.convolve(np.array(vector, object), np.array(other[::-1], object))
        for power, coefficient in enumerate(laurent, 1 - len(other)):
            if power:
                cross[abs(power) - 1] += coefficient
    return [coefficient % R for coefficient in cross]
