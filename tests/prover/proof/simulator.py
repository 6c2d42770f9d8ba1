"""The zero-knowledge simulator of docs/proof-system.md, and the opening in plain integers."""

from copy import deepcopy
from dataclasses import dataclass
from itertools import zip_longest
from operator import mul

from covey.prover.bn254.curve import GENERATOR, encode_point
from covey.prover.bn254.field import R, evaluate, product, random_scalar
from covey.prover.bn254.msm import combine, multiply
from covey.prover.circuit.encoding import encode_circuit
from covey.prover.constraints.relations import Section
from covey.prover.kzg.commit import BLINDING_BASE
from covey.prover.proof.claims import eq_pairs, expand
from covey.prover.proof.commitments import ModelCommitment
from covey.prover.proof.statement import Statement
from covey.prover.proof.transcript import ProofReader
from covey.prover.proof.verifier import reduce_to_opening
from tests.prover.proof.verifiers import Proved

POINT, SCALAR = 64, 32


def steps(circuit):
    """The sizes of the messages before each challenge, and of the last, as in the protocol."""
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
        [SCALAR] * (2 * circuit.strands + 3),
        [SCALAR, POINT],
        [POINT],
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
    """A proof of uniform messages. `combined` is F's commitment, without its blinder.

    `at_roots` has, for alpha and for 1/alpha, the values that F's strands are said to have.
    """

    proved: Proved
    combined: tuple
    roots: tuple
    at_roots: list
    transcript: ProofReader

    def remainder(self, x):
        """The polynomial of degree below 2b with those strands, at x."""
        y, (alpha, inverse) = pow(x, self.proved.circuit.strands, R), self.roots
        first, second = (evaluate(found, x) for found in self.at_roots)
        return (first * (y - inverse) - second * (y - alpha)) * pow(alpha - inverse, -1, R) % R

    def divisor(self, x):
        return product([pow(x, self.proved.circuit.strands, R) - root for root in self.roots])

    def quotient_at(self, x):
        """The point that makes `F = divisor * quotient + remainder` hold with these two at x."""
        rest = combine([self.combined, GENERATOR], [1, -self.remainder(x)])
        return multiply(rest, pow(self.divisor(x), -1, R))

    def z_after(self, quotient):
        transcript = deepcopy(self.transcript)
        transcript.messages += encode_point(quotient)
        return transcript.challenge()

    def with_quotients(self, *quotients):
        data = b"".join(map(encode_point, quotients))
        return self.proved.with_bytes(len(self.proved.proof) - len(data), data)


def uniform_messages(circuit, statement):
    proof = b"".join(
        encode_point(random_point()) if size == POINT else random_scalar().to_bytes(SCALAR)
        for step in steps(circuit)
        for size in step
    )
    transcript = ProofReader(statement, proof)
    columns, pads, weights, claim = reduce_to_opening(transcript, circuit, statement)

    (cross,) = transcript.read_points(1)
    alpha = transcript.challenge()
    roots = alpha, pow(alpha, -1, R)
    strands = [transcript.read_scalars(circuit.strands) for _ in roots]
    *at_pads, cross_alpha = transcript.read_scalars(3)
    gamma = transcript.challenge()
    (blinder,) = transcript.read_scalars(1)

    left = sum(map(weights.product_at, roots, strands, at_pads))
    crosses = cross_alpha, (left - 2 * claim - alpha * cross_alpha) * alpha
    at_roots = [[gamma**2 * value for value in found] for found in strands]
    for found, of_cross, of_pads in zip(at_roots, crosses, at_pads, strict=True):
        found[0] += of_cross + gamma * of_pads
    whole = combine([cross, pads, columns, BLINDING_BASE], [1, gamma, gamma**2, -blinder])
    return Unopened(Proved(circuit, statement, proof), whole, roots, at_roots, transcript)


def simulate(circuit, tau, statement):
    """A proof made from tau and the statement alone."""
    unopened = uniform_messages(circuit, statement)
    quotient = unopened.quotient_at(tau)
    z = unopened.z_after(quotient)
    rest = combine(
        [unopened.combined, quotient, GENERATOR], [1, -unopened.divisor(z), -unopened.remainder(z)]
    )
    return unopened.with_quotients(quotient, multiply(rest, pow(tau - z, -1, R)))


def times(left, right):
    """The product of two polynomials, through one product of integers."""
    width = 72  # bytes, enough for a sum of products of scalars

    def packed(polynomial):
        return int.from_bytes(b"".join((entry % R).to_bytes(width) for entry in polynomial))

    data = (packed(left) * packed(right)).to_bytes(width * (len(left) + len(right) - 1))
    return [int.from_bytes(data[at : at + width]) % R for at in range(0, len(data), width)]


def divided(coefficients, root, degree=1):
    quotient = coefficients[degree:]
    for at in reversed(range(len(quotient) - degree)):
        quotient[at] = (quotient[at] + root * quotient[at + degree]) % R
    return quotient


def cross_terms(columns, pads, weights):
    """S, for polynomials of any length."""
    across, along = (
        expand(eq_pairs(point), 1 << len(point))
        for point in (weights.across_strands, weights.along_strands)
    )
    starts = range(0, len(columns), weights.strands)
    fold = [sum(map(mul, across, columns[at : at + weights.strands])) for at in starts]
    cross = [0] * (max(len(fold), len(pads)) - 1)
    for vector, other in (fold, [weights.scale * at for at in along]), (pads, weights.pads):
        for power, coefficient in enumerate(times(vector, other[::-1]), 1 - len(other)):
            if power:
                cross[abs(power) - 1] += coefficient
    return [coefficient % R for coefficient in cross]


def spread(polynomial, strands):
    """The polynomial in X^strands."""
    return [entry * (not strand) for entry in polynomial for strand in range(strands)]


def combined(cross, pads, columns, strands, gamma):
    """F, the one polynomial that is opened."""
    parts = zip_longest(spread(cross, strands), spread(pads, strands), columns, fillvalue=0)
    return [evaluate(part, gamma) for part in parts]
