"""Hiding KZG commitments: the sum of coefficient * power of tau, plus blinder * BLINDING_BASE.

A column of bytes, and any function of it, is committed through 256 buckets in one addition a cell.
"""

import numpy as np
from numpy.typing import NDArray

from covey.prover.bn254.buckets import BucketTables
from covey.prover.bn254.curve import Point
from covey.prover.bn254.field import Vector, to_vector
from covey.prover.bn254.msm import combine, combine_arrays
from covey.prover.bn254.points import Points
from covey.prover.kzg.srs import Srs

# hash_to_curve(b"", domains.BLINDING_BASE), as a test checks: nobody knows its logarithm.
BLINDING_BASE: Point = (
    862958240735808408406734785149393057422156398869001641098725728223116867040,
    16036604260462629299246542781096242483569676828164084096314492482579814557171,
)

# 256 points, of which the first is infinity.
Buckets = Points

# Every byte, as a scalar.
BYTES = to_vector(range(256))


def commit(srs: Srs, coefficients: Vector, offset: int = 0) -> Point:
    """The sum of coefficients[i] * tau^(offset + i), not yet blinded, on all cores."""
    return combine_arrays(srs.span(offset, len(coefficients)), coefficients)


def bucket_sums(srs: Srs, codes: NDArray[np.uint8], offset: int = 0) -> Buckets:
    """For each code but 0, the sum of tau^(offset + i) where codes[i] is that code. One thread."""
    if codes.dtype != np.uint8 or codes.ndim != 1:
        raise ValueError(f"codes must be one row of bytes, not {codes.dtype}{list(codes.shape)}")
    digits = codes.astype(np.int16).reshape(1, len(codes))
    return BucketTables(1, 255).sums(srs.span(offset, len(codes)), digits)


def commit_bytes(buckets: Buckets) -> Point:
    """The commitment to the codes themselves."""
    return combine_arrays(buckets, BYTES)


def commit_coded(buckets: Buckets, values: Vector) -> Point:
    """The commitment to the column that holds values[code] for each code, and zero for code 0."""
    return combine_arrays(buckets, values)


def blind(point: Point, blinder: int) -> Point:
    return combine([point, BLINDING_BASE], [1, blinder])
