"""One KZG opening of an inner product: `scale * <F, eq(point)> + <P, pad weights> = claim`.

F is the columns, combined, and P the pads. For L the weights of either, the constant term of
`F(X) L(1/X)` is the inner product, so the claim holds exactly if some polynomial S has

    sum of F(X) L(1/X) + F(1/X) L(X)  =  2 claim + X S(X) + S(1/X) / X.

That is checked at a random z. Coefficients past the end of L have no weight.
"""

from dataclasses import dataclass
from typing import NamedTuple

from covey.prover.bn254 import vectors
from covey.prover.bn254.curve import GENERATOR, Point, negate
from covey.prover.bn254.field import R, Vector, evaluate, product, random_scalar, to_vector
from covey.prover.bn254.msm import combine
from covey.prover.bn254.pairing import G2_GENERATOR, pairing_check
from covey.prover.bn254.threads import in_parallel, map_parallel, one_thread
from covey.prover.kzg.commit import BLINDING_BASE, blind, commit
from covey.prover.kzg.srs import Srs
from covey.prover.proof.statement import InvalidProof
from covey.prover.proof.transcript import ProofReader, ProofWriter

_MOST_SHARES = 4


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


class _Laurent(NamedTuple):
    """`scale` times a polynomial in X and 1/X, whose constant term is entry `constant`."""

    coefficients: Vector
    constant: int
    scale: int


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
    values = map_parallel(lambda job: vectors.value_at(*job), jobs)
    transcript.send_scalars(values[:-1])  # the identity gives the last
    gamma = transcript.challenge()

    def add_all(total: Vector, start: int) -> None:
        for power, found in enumerate(polynomials):
            vectors.add_scaled(total, found.coefficients[start:][: len(total)], gamma**power)

    combined = vectors.summed(add_all, max(len(found.coefficients) for found in polynomials))
    transcript.send_scalars([evaluate([found.blinder for found in polynomials], gamma)])
    transcript.send_points(
        map_parallel(lambda root: commit(srs, vectors.quotient(combined, root)), roots)
    )


def _cross_terms(columns: Vector, pads: Vector, weights: OpeningWeights) -> Vector:
    """S: its coefficient d - 1 is that of X^d plus that of X^-d in the two products."""
    with_pads = vectors.zeros(2 * len(pads) - 1)
    for place, weight in enumerate(to_vector(reversed(weights.pads))):
        vectors.add_outer(with_pads[place:], weight[None], pads)
    products = [*_times_weights(columns, weights), _Laurent(with_pads, len(pads) - 1, 1)]

    def add_both_sides(total: Vector, start: int) -> None:
        for found, constant, scale in products:
            up, down = constant + 1 + start, constant - 1 - start
            vectors.add_mirrored(total[: len(found)], found, up, down, scale)

    return vectors.summed(add_both_sides, max(len(columns), len(pads)) - 1)


def _times_weights(columns: Vector, weights: OpeningWeights) -> list[_Laurent]:
    """F(X) L(1/X), as a sum with one term for each share of F. L(1/X) is a product of binomials."""
    length = len(columns)

    def multiply(start: int, stop: int) -> _Laurent:
        found = vectors.zeros(length + stop - start)
        found[length:] = columns[start:stop]
        for bit, share in enumerate(weights.point):
            reached = found[length - (2 << bit) + 1 :]
            with one_thread():  # in place, so in order
                vectors.blend(reached, reached[1 << bit :], share, reached)
        return _Laurent(found, length - start, weights.scale)

    # Each term is longer than F, so many would cost memory and save little.
    return in_parallel(multiply, length, max(length // _MOST_SHARES, vectors.GRAIN // 8))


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
