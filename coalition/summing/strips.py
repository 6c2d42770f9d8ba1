"""The vectors that members deal and add, and their checks against commitments.

A strip is a polynomial's coefficients followed by the blinder of its commitment. So a weighted sum
of strips opens the same weighted sum of their commitments, with nothing to wrap around.
"""

import hashlib
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, TypeVar

import numpy as np
from nacl.utils import randombytes_deterministic

from covey.prover import domains
from covey.prover.bn254 import vectors
from covey.prover.bn254.curve import SCALAR_BYTES, Point
from covey.prover.bn254.field import R, Vector, product, random_scalar, to_ints, to_vector
from covey.prover.bn254.msm import combine
from covey.prover.kzg.commit import blind, commit
from covey.prover.kzg.srs import Srs

Name = TypeVar("Name")

_DRAWN_BITS = R.bit_length() - 1


class StripClaim(NamedTuple):
    """Says that a strip opens the sum of the points, each times its weight."""

    strip: Vector
    points: Sequence[Point]
    weights: Sequence[int] = (1,)


def commit_strip(srs: Srs, strip: Vector) -> Point:
    return blind(commit(srs, strip[:-1]), to_ints(strip[-1:])[0])


def decode_strip(data: bytes, length: int) -> Vector | None:
    """The reverse of `tobytes`, or None for bytes that are no strip of this length."""
    return vectors.from_bytes(data) if len(data) == length * SCALAR_BYTES else None


def weighted_sum(strips: Sequence[Vector], weights: Sequence[int]) -> Vector:
    def add_all(total: Vector, start: int) -> None:
        for strip, weight in zip(strips, to_vector(weights), strict=True):
            vectors.add_outer(total, weight[None], strip[start : start + len(total)])

    return vectors.summed(add_all, len(strips[0]))


def expand_mask(subject: bytes, agreed: bytes, length: int) -> Vector:
    """A strip that looks uniform to whoever lacks the agreed point: ChaCha20, 506 bits a scalar."""
    seed = hashlib.sha256(domains.SUM_MASK + subject + agreed).digest()
    stream = bytearray(randombytes_deterministic(2 * length * SCALAR_BYTES, seed))
    halves = np.frombuffer(stream, np.uint64).reshape(2, length, 4)
    halves[..., 3] >>= np.uint64(256 - _DRAWN_BITS)
    vectors.add_scaled(halves[0], halves[1], 1 << _DRAWN_BITS)
    mask: Vector = halves[0].copy()
    return mask


def interpolation(known: Sequence[int], wanted: Sequence[int]) -> list[list[int]]:
    """For each wanted place, Lagrange's weights on a polynomial's values at the known places."""
    scales = [pow(product([x - other for other in known if other != x]), -1, R) for x in known]

    def weights(at: int) -> list[int]:
        if at in known:
            return [int(x == at) for x in known]
        whole = product([at - x for x in known])
        return [whole * by * pow(at - x, -1, R) % R for x, by in zip(known, scales, strict=True)]

    return list(map(weights, wanted))


def false_claims(srs: Srs, claims: Mapping[Name, StripClaim]) -> set[Name]:
    """The claims that do not hold. If all do, it takes one commitment."""

    def hold(names: Sequence[Name]) -> bool:
        factors = [random_scalar() for _ in names]
        weights = Counter[Point]()
        for name, factor in zip(names, factors, strict=True):
            for point, weight in zip(claims[name].points, claims[name].weights, strict=True):
                weights[point] += factor * weight
        strip = weighted_sum([claims[name].strip for name in names], factors)
        return commit_strip(srs, strip) == combine(list(weights), list(weights.values()))

    return failing(list(claims), hold)


def failing(names: Sequence[Name], hold: Callable[[Sequence[Name]], bool]) -> set[Name]:
    """The names that fail a check which takes many at once, found by halving."""
    if not names or hold(names):
        return set()
    half = len(names) // 2
    return failing(names[:half], hold) | failing(names[half:], hold) if half else set(names)
