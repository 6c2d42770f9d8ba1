"""Checks that a set-up is the powers of one tau, and that this tau is not plainly known.

No check can show that nobody knows tau. Only its history can: see `ceremony`.
"""

import numpy as np

from covey.prover.bn254.curve import GENERATOR, INFINITY, InvalidPoint, Point, negate
from covey.prover.bn254.g2 import decode_g2
from covey.prover.bn254.msm import combine, combine_arrays, multiply
from covey.prover.bn254.pairing import G2_GENERATOR, pairing_check
from covey.prover.bn254.points import Points, first_invalid, to_array, to_points
from covey.prover.bn254.scaling import shifted
from covey.prover.bn254.vectors import powers_of
from covey.prover.kzg.srs import InvalidSetup, Srs, random_secret

# The search for a small tau takes 2^_STEP_BITS steps from each end, and so reaches 2^32.
_STEP_BITS = 16


def check_powers(srs: Srs) -> None:
    """Raise `InvalidSetup` unless every power is right, but for a chance of size / 2^253."""
    if srs.size < 2:
        raise InvalidSetup("it has fewer than two powers of tau")
    generator, tau = to_points(srs.powers[:2])
    if tau == INFINITY:
        raise InvalidSetup("its tau is 0, so anyone could forge proofs")
    if (index := first_invalid(srs.powers)) is not None:
        raise InvalidSetup(f"power {index} of tau is not a point of the curve")
    if generator != GENERATOR:
        raise InvalidSetup("power 0 of tau is not the curve's generator")
    try:
        decode_g2(srs.tau_g2)
    except InvalidPoint as error:
        raise InvalidSetup(f"its tau in G2 is invalid: {error}") from None
    if not _is_geometric(srs):
        raise InvalidSetup("its points are not the successive powers of its tau")
    if tau == GENERATOR:
        raise InvalidSetup("its tau is 1: nobody has contributed, so anyone could forge proofs")
    if _has_repeats(srs.powers):
        raise InvalidSetup(
            "its tau is a root of unity of small order, so anyone could forge proofs"
        )
    if _is_small_multiple(tau):
        raise InvalidSetup("its tau is a small integer, so anyone could forge proofs")


def _is_geometric(srs: Srs) -> bool:
    """Whether each power is tau times the one before it, by one random combination.

    The sum of rho^i P[i] without its first term is rho tau times the sum without its last.
    """
    rho = random_secret()
    weights = powers_of(rho, srs.size)
    head = combine_arrays(srs.powers[:-1], weights[:-1])
    last = combine_arrays(srs.powers[-1:], weights[-1:])
    tail = combine([head, last, GENERATOR], [1, 1, -1])
    return pairing_check([(multiply(head, rho), srs.tau_g2), (negate(tail), G2_GENERATOR)])


def _has_repeats(powers: Points) -> bool:
    """Whether the powers repeat, up to sign: they then come back to the generator's x."""
    return bool((powers[1:, 0] == powers[0, 0]).all(axis=1).any())


def _is_small_multiple(point: Point) -> bool:
    """Whether point = k * GENERATOR for some |k| < 2^32, by baby steps and giant steps.

    Equal x is equality up to sign, so each giant step covers twice the baby steps.
    """
    stride = multiply(GENERATOR, 2 << _STEP_BITS)
    start = combine([point, GENERATOR], [1, -(1 << 2 * _STEP_BITS)])
    babies = _progression(INFINITY, GENERATOR, (1 << _STEP_BITS) + 1)[:, 0]
    giants = _progression(start, stride, (1 << _STEP_BITS) + 1)[:, 0]
    suspects = np.intersect1d(babies[:, 0], giants[:, 0], return_indices=True)[1:]
    return bool((babies[suspects[0]] == giants[suspects[1]]).all(axis=1).any())


def _progression(start: Point, stride: Point, count: int) -> Points:
    """start + i * stride for i < count."""
    terms = to_array([start])
    while len(terms) < count:
        terms = np.concatenate([terms, shifted(terms[: count - len(terms)], stride)])
        stride = multiply(stride, 2)
    return terms
