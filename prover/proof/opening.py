"""One KZG opening of an inner product: `scale * <F, eq(point)> + <P, pad weights> = claim`.

F is the columns, combined, and P the pads. For L the weights of either, the constant term of
`F(X) L(1/X)` is the inner product, so the claim holds exactly if some polynomial S has

    sum of F(X) L(1/X) + F(1/X) L(X)  =  2 claim + X S(X) + S(1/X) / X.

That is checked at a random z. Coefficients past the end of L have no weight.
"""

from dataclasses import dataclass

from covey.prover.bn254.curve import GENERATOR, Point, negate
from covey.prover.bn254.field import (
    Element,
    R,
    Vector,
    fr_add,
    fr_mul,
    kernel,
    load,
    random_scalar,
    store,
    to_element,
    to_vector,
)
from covey.prover.bn254.msm import combine
from covey.prover.bn254.pairing import G2_GENERATOR, pairing_check
from covey.prover.bn254.threads import in_parallel, map_parallel
from covey.prover.kzg.commit import BLINDING_BASE, blind, commit
from covey.prover.kzg.srs import Srs
from covey.prover.proof import vectors
from covey.prover.proof.claims import product
from covey.prover.proof.statement import InvalidProof
from covey.prover.proof.sumcheck import evaluate
from covey.prover.proof.transcript import ProofReader, ProofWriter


@dataclass(frozen=True)
class OpeningWeights:
    scale: int
    point: list[int]
    pads: list[int]

    def columns_at(self, z: int) -> int:
        """The columns' weights, read as the coefficients of a polynomial."""
        factors = [1 + (pow(z, 1 << bit, R) - 1) * at for bit, at in enumerate(self.point)]
        return self.scale * product(factors) % R


@dataclass(frozen=True)
class Committed:
    coefficients: Vector
    blinder: int

    def commitment(self, srs: Srs) -> Point:
        return blind(commit(srs, self.coefficients), self.blinder)


def prove_opening(
    transcript: ProofWriter, srs: Srs, columns: Committed, pads: Committed, weights: OpeningWeights
) -> None:
    cross = Committed(
        _cross_terms(columns.coefficients, pads.coefficients, weights), random_scalar()
    )
    transcript.send_points([cross.commitment(srs)])
    z = transcript.challenge()
    roots = z, pow(z, -1, R)

    polynomials = columns, pads, cross
    jobs = [(found.coefficients, root) for found in polynomials for root in roots]
    quotients, values = zip(*map_parallel(lambda job: vectors.divide(*job), jobs), strict=True)
    transcript.send_scalars(values[:-1])  # the identity gives the last
    gamma = transcript.challenge()

    def quotient(side: int) -> Vector:
        total = vectors.zeros(max(map(len, quotients)))
        for power, found in enumerate(quotients[side::2]):
            vectors.add_scaled(total, found, pow(gamma, power, R))
        return total

    transcript.send_scalars([evaluate([found.blinder for found in polynomials], gamma)])
    transcript.send_points([commit(srs, found) for found in map_parallel(quotient, range(2))])


def _cross_terms(columns: Vector, pads: Vector, weights: OpeningWeights) -> Vector:
    """S: its coefficient d - 1 is that of X^d plus that of X^-d in the two products."""
    length = len(columns)
    # L(1/X) is a product of binomials. Entry length + d holds the coefficient of X^d.
    current, following = vectors.zeros(2 * length), vectors.zeros(2 * length)
    current[length:] = columns
    for bit, share in enumerate(weights.point):
        step, low = 1 << bit, length - (2 << bit) + 1
        vectors.blend(current[low:-step], current[low + step :], share, following[low:-step])
        following[-step:] = vectors.scaled(current[-step:], 1 - share)
        current, following = following, current
    cross = vectors.zeros(max(length, len(pads)) - 1)
    _add_both_sides(cross, current[1:], weights.scale)

    with_pads = vectors.zeros(2 * len(pads) - 1)
    for place, weight in enumerate(to_vector(reversed(weights.pads))):
        vectors.add_outer(with_pads[place:], weight[None], pads)
    _add_both_sides(cross, with_pads, 1)
    return cross


def _add_both_sides(cross: Vector, centred: Vector, scale: int) -> None:
    middle = len(centred) // 2
    factor = to_element(scale)

    def add(start: int, stop: int) -> None:
        _add_mirrored(cross[start:stop], centred, middle + 1 + start, factor)

    in_parallel(add, middle, vectors.GRAIN)


@kernel
def _add_mirrored(total: Vector, centred: Vector, first: int, factor: Element) -> None:
    for at in range(len(total)):
        both = fr_add(load(centred, first + at), load(centred, len(centred) - 1 - first - at))
        store(total, at, fr_add(load(total, at), fr_mul(both, factor)))


def verify_opening(
    transcript: ProofReader,
    tau_g2: bytes,
    columns: Point,
    pads: Point,
    weights: OpeningWeights,
    claim: int,
) -> None:
    (cross,) = transcript.read_points(1)
    z = transcript.challenge()
    z_inverse = pow(z, R - 2, R)
    columns_z, columns_inverse, pads_z, pads_inverse, cross_z = transcript.read_scalars(5)
    gamma = transcript.challenge()
    (blinder,) = transcript.read_scalars(1)
    quotient_z, quotient_inverse = transcript.read_points(2)
    mix = transcript.challenge()
    transcript.finish()

    products = (
        columns_z * weights.columns_at(z_inverse)
        + columns_inverse * weights.columns_at(z)
        + pads_z * evaluate(weights.pads, z_inverse)
        + pads_inverse * evaluate(weights.pads, z)
    )
    cross_inverse = (products - 2 * claim - z * cross_z) * z
    value_z = evaluate([columns_z, pads_z, cross_z], gamma)
    value_inverse = evaluate([columns_inverse, pads_inverse, cross_inverse], gamma)

    both = 1 + mix
    terms = [
        (columns, both),
        (pads, both * gamma),
        (cross, both * gamma * gamma),
        (BLINDING_BASE, -both * blinder),
        (GENERATOR, -value_z - mix * value_inverse),
        (quotient_z, z),
        (quotient_inverse, mix * z_inverse),
    ]
    left = combine([point for point, _ in terms], [scalar % R for _, scalar in terms])
    right = combine([quotient_z, quotient_inverse], [1, mix])
    if not pairing_check([(left, G2_GENERATOR), (negate(right), tau_g2)]):
        raise InvalidProof(
            "the proof does not show that this model gives these outputs on this batch"
        )
