"""Hiding KZG commitments: the sum of coefficient * power of tau, plus blinder * BLINDING_BASE.

A column of bytes, and any function of it, is committed through 256 buckets in one addition a cell.
"""

from collections.abc import Sequence
from functools import cache

import numpy as np
from numpy.typing import NDArray

from covey.prover.bn254.buckets import sum_by_digit
from covey.prover.bn254.curve import SCALAR_BYTES, Point
from covey.prover.bn254.field import R, Vector
from covey.prover.bn254.msm import combine_arrays, multiply
from covey.prover.bn254.points import Points, for_kernels, to_array
from covey.prover.bn254.threads import in_parallel
from covey.prover.bn254.vectors import BYTES as BYTES  # noqa: PLC0414
from covey.prover.kzg.srs import Srs

# hash_to_curve(b"", domains.BLINDING_BASE), as a test checks: nobody knows its logarithm.
BLINDING_BASE: Point = (
    862958240735808408406734785149393057422156398869001641098725728223116867040,
    16036604260462629299246542781096242483569676828164084096314492482579814557171,
)

# 256 points, of which the first is infinity.
Buckets = Points

EVERY_CODE = np.arange(256, dtype=np.uint8)

_GRAIN = 1 << 14


def commit(srs: Srs, coefficients: Vector, offset: int = 0, stride: int = 1) -> Point:
    """The sum of coefficients[i] * tau^(offset + stride * i), not yet blinded, on all cores."""
    powers = srs.span(offset, stride * len(coefficients))
    return combine_arrays(for_kernels(powers[::stride]), coefficients)


def bucket_sums(srs: Srs, codes: NDArray[np.uint8], offset: int = 0) -> Buckets:
    """For each code but 0, the sum of tau^(offset + i) where codes[i] is that code."""
    if codes.dtype != np.uint8 or codes.ndim != 1:
        raise ValueError(f"codes must be one row of bytes, not {codes.dtype}{list(codes.shape)}")
    powers = srs.span(offset, len(codes))
    shares = in_parallel(
        lambda start, stop: _sums(powers[start:stop], codes[start:stop]), len(codes), _GRAIN
    )
    if len(shares) == 1:
        return shares[0]
    return _sums(np.concatenate(shares), np.tile(EVERY_CODE, len(shares)))


def _sums(points: Points, codes: NDArray[np.uint8]) -> Buckets:
    return sum_by_digit(points, codes.astype(np.int16)[None], 255)


def commit_coded(parts: Sequence[tuple[Buckets, Vector]], blinder: int) -> Point:
    """The commitment to a column whose parts hold values[code] for each code, and zero for 0."""
    digits = BYTES[list((blinder % R).to_bytes(SCALAR_BYTES, "little"))]
    buckets, values = zip(*parts, (blinding_bases(), digits), strict=True)
    points, scalars = np.concatenate(buckets), np.concatenate(values)
    finite = points[:, 1].any(axis=1)  # many columns use few codes, or none
    return combine_arrays(points[finite], scalars[finite])


def blind(point: Point, blinder: int) -> Point:
    return commit_coded([(to_array([point]), BYTES[1:2])], blinder)


@cache
def blinding_bases() -> Points:
    """A base for each byte of a blinder, lowest first. So bytes and a blinder take one window."""
    bases = [BLINDING_BASE]
    while len(bases) < SCALAR_BYTES:
        bases.append(multiply(bases[-1], 256))
    return to_array(bases)
