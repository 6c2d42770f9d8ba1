"""Multi-scalar multiplication in G1 by Pippenger's method. Its time depends on the scalars."""

from collections.abc import Sequence

import numpy as np

from covey.prover.bn254.buckets import bit_sums, sum_by_digit
from covey.prover.bn254.curve import INFINITY, Point
from covey.prover.bn254.digits import (
    MAX_WINDOW_BITS,
    bit_length,
    signed_digits,
    to_plain,
    window_count,
)
from covey.prover.bn254.field import Vector, to_vector
from covey.prover.bn254.horner import sum_of_doublings
from covey.prover.bn254.points import Points, for_kernels, to_array
from covey.prover.bn254.threads import in_parallel

# Small windows are summed together, up to this many buckets, so that batches of additions fill.
_BUCKETS_AT_ONCE = 4096
# Fewer additions than this are not worth waking a thread for.
_ADDITIONS_PER_THREAD = 20_000


def combine(points: Sequence[Point], scalars: Sequence[int]) -> Point:
    """The sum of scalars[i] * points[i]."""
    return combine_arrays(to_array(points), to_vector(scalars))


def multiply(point: Point, scalar: int) -> Point:
    return combine([point], [scalar])


def combine_arrays(points: Points, scalars: Vector) -> Point:
    """The sum of scalars[i] * points[i], on all cores."""
    if points.shape[1:] != (2, 4) or scalars.shape != (len(points), 4):
        raise ValueError(f"points of shape {points.shape} and scalars of shape {scalars.shape}")
    plain = to_plain(scalars)
    scalar_bits = bit_length(plain)
    if scalar_bits == 0:
        return INFINITY
    count, window_bits = len(points), best_window(len(points), scalar_bits)
    windows, top = window_count(window_bits, scalar_bits), 1 << (window_bits - 1)

    def sum_share(start: int, stop: int) -> Point:
        """Of all windows' digits, end to end: so any number of cores get equal shares."""
        terms = np.zeros((windows, window_bits, 2, 4), np.uint64)
        while start < stop:
            window, first = divmod(start, count)
            last = min(count, first + stop - start)
            rows = 1 if first else max(1, min(_BUCKETS_AT_ONCE // top, (stop - start) // count))
            words = for_kernels(plain[:, first:last])
            digits = signed_digits(words, window_bits, window, window + rows)
            sums = bit_sums(sum_by_digit(points[first:last], digits, top), top)
            terms[window : window + rows] = sums.reshape(rows, -1, 2, 4)
            start += digits.size
        return sum_of_doublings(terms.reshape(-1, 2, 4))

    shares = in_parallel(sum_share, windows * count, _ADDITIONS_PER_THREAD)
    return shares[0] if len(shares) == 1 else combine(shares, [1] * len(shares))


def addition_count(count: int, scalar_bits: int, window_bits: int) -> int:
    """How many additions a sum takes: in each window, one a point and about one a bucket."""
    return window_count(window_bits, scalar_bits) * (count + (1 << (window_bits - 1)))


def best_window(count: int, scalar_bits: int) -> int:
    widths = range(1, min(count.bit_length(), MAX_WINDOW_BITS) + 1)
    return min(widths, key=lambda window_bits: addition_count(count, scalar_bits, window_bits))
