"""One KZG opening of an inner product: `scale * <C, eq(point)> + <P, pad weights> = claim`.

C is the columns, combined, and P the pads. Every b-th coefficient of C makes a strand, and the
point's low bits fold the b strands into one polynomial h. For F either h or P, and L its weights,
the constant term of `F(Y) L(1/Y)` is the inner product. So the claim holds exactly if some S has

    sum of F(Y) L(1/Y) + F(1/Y) L(Y)  =  2 claim + Y S(Y) + S(1/Y) / Y.

That is checked at a random alpha. With Y = X^b, the values that it needs are the remainders of
S, P and C by `(Y - alpha) (Y - 1/alpha)`, and that division is checked at a random z.
Coefficients past the end of L have no weight.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from covey.prover.bn254 import vectors
from covey.prover.bn254.curve import GENERATOR, Point, negate
from covey.prover.bn254.field import R, Vector, evaluate, product, random_scalar, to_ints, to_vector
from covey.prover.bn254.msm import combine
from covey.prover.bn254.pairing import G2_GENERATOR, pairing_check
from covey.prover.bn254.threads import map_parallel, one_thread, share_out
from covey.prover.kzg.commit import BLINDING_BASE, blind, commit
from covey.prover.kzg.srs import Srs
from covey.prover.proof.claims import eq_pairs, expand
from covey.prover.proof.statement import InvalidProof
from covey.prover.proof.transcript import ProofReader, ProofWriter


@dataclass(frozen=True)
class OpeningWeights:
    scale: int
    point: list[int]
    pads: list[int]
    strands: int

    @property
    def across_strands(self) -> list[int]:
        return self.point[: self.strands.bit_length() - 1]

    @property
    def along_strands(self) -> list[int]:
        return self.point[self.strands.bit_length() - 1 :]

    def product_at(self, root: int, strands: Sequence[int], pads: int) -> int:
        """The sum of F(root) L(1/root), from the strands' and the pads' values at `root`."""
        shares, inverse = expand(eq_pairs(self.across_strands), self.strands), _inverse(root)
        fold = sum(share * value for share, value in zip(shares, strands, strict=True))
        bits = enumerate(self.along_strands)
        along = [1 + (pow(inverse, 1 << bit, R) - 1) * at for bit, at in bits]
        return (self.scale * fold * product(along) + pads * evaluate(self.pads, inverse)) % R


class OpeningClaim(NamedTuple):
    """What the sumchecks leave to be shown of two commitments."""

    columns: Point
    pads: Point
    weights: OpeningWeights
    total: int


@dataclass(frozen=True)
class Committed:
    coefficients: Vector
    blinder: int

    def commitment(self, srs: Srs, strands: int) -> Point:
        """The commitment to it as the first of so many strands."""
        return blind(commit(srs, self.coefficients, stride=strands), self.blinder)


def prove_opening(
    transcript: ProofWriter, srs: Srs, columns: Committed, pads: Committed, weights: OpeningWeights
) -> None:
    strands, fold = weights.strands, _fold(columns.coefficients, weights.across_strands)
    cross = Committed(_cross_terms(fold, pads.coefficients, weights), random_scalar())
    transcript.send_points([cross.commitment(srs, strands)])
    alpha = transcript.challenge()
    roots = alpha, _inverse(alpha)

    for values in map_parallel(lambda root: _strands_at(columns, strands, root), roots):
        transcript.send_scalars(values)
    transcript.send_scalars(vectors.value_at(pads.coefficients, root) for root in roots)
    transcript.send_scalars([vectors.value_at(cross.coefficients, alpha)])
    gamma = transcript.challenge()

    first_strand = vectors.zeros(max(len(fold), len(pads.coefficients)))
    first_strand[: len(cross.coefficients)] = cross.coefficients
    vectors.add_scaled(first_strand, pads.coefficients, gamma)
    combined = vectors.zeros(strands * len(first_strand))
    combined[::strands] = first_strand
    _add_scaled(combined, columns.coefficients, gamma**2)
    quotient = combined.copy()
    for root in roots:
        quotient = vectors.divide(quotient, root, strands)
    transcript.send_scalars([evaluate([cross.blinder, pads.blinder, columns.blinder], gamma)])
    transcript.send_points([commit(srs, quotient)])
    z = transcript.challenge()

    _add_scaled(combined, quotient, -product([pow(z, strands, R) - root for root in roots]))
    transcript.send_points([commit(srs, vectors.divide(combined, z))])


def _fold(coefficients: Vector, point: list[int]) -> Vector:
    for share in point:
        pairs, coefficients = coefficients, vectors.empty(len(coefficients) // 2)
        vectors.blend(pairs, pairs[1:], share, coefficients, 2)
    return coefficients


def _cross_terms(fold: Vector, pads: Vector, weights: OpeningWeights) -> Vector:
    """S: its coefficient d - 1 is that of Y^d plus that of Y^-d in the two products."""
    with_pads = vectors.zeros(2 * len(pads) - 1)
    for place, weight in enumerate(to_vector(reversed(weights.pads))):
        vectors.add_outer(with_pads[place:], weight[None], pads)

    with_fold = vectors.zeros(2 * len(fold) - 1)
    with_fold[len(fold) - 1 :] = fold
    for bit, share in enumerate(weights.along_strands):  # L(1/Y) is a product of binomials
        reached = with_fold[len(fold) - (2 << bit) :]
        with one_thread():  # in place, so in order
            vectors.blend(reached, reached[1 << bit :], share, reached)

    cross = vectors.zeros(max(len(fold), len(pads)) - 1)
    for terms, scale in (with_fold, weights.scale), (with_pads, 1):
        constant = len(terms) // 2
        vectors.add_mirrored(cross[:constant], terms, constant + 1, constant - 1, scale)
    return cross


def _strands_at(columns: Committed, strands: int, root: int) -> list[int]:
    length = len(columns.coefficients) // strands
    powers = vectors.powers_of(root, length)
    return to_ints(vectors.contract(columns.coefficients, length, [powers], strands))


def _add_scaled(total: Vector, vector: Vector, factor: int) -> None:
    def add_share(start: int, stop: int) -> None:
        vectors.add_scaled(total[start:stop], vector[start:stop], factor)

    share_out(add_share, len(vector), len(vector))


def verify_opening(transcript: ProofReader, tau_g2: bytes, claim: OpeningClaim) -> None:
    weights = claim.weights
    (cross,) = transcript.read_points(1)
    alpha = transcript.challenge()
    inverse = _inverse(alpha)
    strands_alpha = transcript.read_scalars(weights.strands)
    strands_inverse = transcript.read_scalars(weights.strands)
    pads_alpha, pads_inverse, cross_alpha = transcript.read_scalars(3)
    gamma = transcript.challenge()
    (blinder,) = transcript.read_scalars(1)
    (quotient,) = transcript.read_points(1)
    z = transcript.challenge()
    (last_quotient,) = transcript.read_points(1)
    transcript.finish()

    products = weights.product_at(alpha, strands_alpha, pads_alpha)
    products += weights.product_at(inverse, strands_inverse, pads_inverse)
    cross_inverse = (products - 2 * claim.total - alpha * cross_alpha) * alpha
    at_alpha = evaluate([cross_alpha, pads_alpha, evaluate(strands_alpha, z)], gamma)
    at_inverse = evaluate([cross_inverse, pads_inverse, evaluate(strands_inverse, z)], gamma)
    y = pow(z, weights.strands, R)
    remainder = at_alpha + (y - alpha) * (at_alpha - at_inverse) * _inverse(alpha - inverse)

    terms = [
        (cross, 1),
        (claim.pads, gamma),
        (claim.columns, gamma * gamma),
        (BLINDING_BASE, -blinder),
        (GENERATOR, -remainder),
        (quotient, (alpha - y) * (y - inverse)),
        (last_quotient, z),
    ]
    check_pairing(terms, last_quotient, tau_g2)


def check_pairing(terms: Sequence[tuple[Point, int]], right: Point, tau_g2: bytes) -> None:
    """Raise unless these multiples of points add up to tau times `right`."""
    left = combine([point for point, _ in terms], [scalar for _, scalar in terms])
    if not pairing_check([(left, G2_GENERATOR), (negate(right), tau_g2)]):
        raise InvalidProof(
            "the proof does not show that this model gives these outputs on this batch"
        )


def _inverse(value: int) -> int:
    """1 / value. Zero gives zero, which takes a challenge of 0, 1 or -1; the contract reverts."""
    return pow(value, R - 2, R)
