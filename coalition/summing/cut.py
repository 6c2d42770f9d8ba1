"""A zero-knowledge proof that committed strips, end to end, are a committed polynomial.

For strips of L coefficients and a random z, the polynomial less the sum of z^(iL) times strip i has
a root at z. The prover commits to the quotient plus a random constant, and shows as Schnorr does
that it knows that constant and the blinder. docs/hidden-sum.md has the argument.
"""

import hashlib
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from covey.coalition.summing.strips import failing, weighted_sum
from covey.prover import domains
from covey.prover.bn254 import vectors
from covey.prover.bn254.curve import GENERATOR, Point, encode_point, negate
from covey.prover.bn254.field import R, Vector, random_scalar, to_ints, to_vector
from covey.prover.bn254.msm import combine
from covey.prover.bn254.pairing import G2_GENERATOR, pairing_check
from covey.prover.kzg.commit import BLINDING_BASE, blind, commit
from covey.prover.kzg.srs import Srs


class CutClaim(NamedTuple):
    """Says that the strips, of `width` coefficients each, make up the whole."""

    subject: bytes
    whole: Point
    strips: Sequence[Point]
    width: int

    def challenge(self, *sent: Point) -> int:
        points = b"".join(map(encode_point, (self.whole, *self.strips, *sent)))
        return int.from_bytes(hashlib.sha512(domains.SUM_CUT + self.subject + points).digest()) % R

    def shifts(self, root: int) -> list[int]:
        return to_ints(vectors.powers_of(pow(root, self.width, R), len(self.strips)))


class CutProof(NamedTuple):
    quotient: Point
    announced: Point
    for_constant: int
    for_blinder: int


def prove_cut(
    srs: Srs, claim: CutClaim, whole: Vector, blinder: int, strips: Sequence[Vector]
) -> CutProof:
    root = claim.challenge()
    folded = weighted_sum(strips, claim.shifts(root))
    difference = vectors.resized(whole, len(whole), max(len(whole), 2)).copy()
    vectors.add_scaled(difference, folded[:-1], -1)
    blinder -= to_ints(folded[-1:])[0]

    constant, first, second = random_scalar(), random_scalar(), random_scalar()
    hidden = vectors.divide(difference, root)
    vectors.add_scaled(hidden, to_vector([1]), constant)
    quotient = commit(srs, hidden)
    announced = blind(commit(srs, to_vector([-first * root, first])), -second)
    challenge = claim.challenge(quotient, announced)
    responses = (first + challenge * constant) % R, (second + challenge * blinder) % R
    return CutProof(quotient, announced, *responses)


def false_cuts(tau_g2: bytes, proved: Mapping[int, tuple[CutClaim, CutProof]]) -> set[int]:
    """The dealers whose proof fails. If none does, it takes one check of two pairings."""
    sides = {dealer: _sides(*found) for dealer, found in proved.items()}

    def hold(dealers: Sequence[int]) -> bool:
        factors = [random_scalar() for _ in dealers]
        left, right = (combine([sides[at][side] for at in dealers], factors) for side in (0, 1))
        return pairing_check([(left, G2_GENERATOR), (negate(right), tau_g2)])

    return failing(list(sides), hold)


def _sides(claim: CutClaim, proof: CutProof) -> tuple[Point, Point]:
    """Two points, of which the first is tau times the second if the proof holds."""
    root, challenge = claim.challenge(), claim.challenge(proof.quotient, proof.announced)
    right = combine([GENERATOR, proof.quotient], [proof.for_constant, -challenge])
    on_strips = [challenge * shift for shift in claim.shifts(root)]
    left = combine(
        [proof.announced, right, BLINDING_BASE, claim.whole, *claim.strips],
        [1, root, proof.for_blinder, -challenge, *on_strips],
    )
    return left, right
