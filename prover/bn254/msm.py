"""Multi-scalar multiplication in G1 by Pippenger's method. Its time depends on the scalars."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from covey.prover.bn254.buckets import bit_sums, sum_by_digit
from covey.prover.bn254.curve import INFINITY, Point
from covey.prover.bn254.digits import (
    MAX_WINDOW_BITS,
    bit_length,
    signed_digits,
    to_plain,
)
from covey.prover.bn254.endomorphism import HALF_BITS, halved
from covey.prover.bn254.field import Vector, to_vector
from covey.prover.bn254.horner import sum_of_doublings
from covey.prover.bn254.limbs import HAS_IFMA
from covey.prover.bn254.points import Points, for_kernels, to_array
from covey.prover.bn254.threads import in_parallel

# Small windows are summed together, up to this many buckets, so that batches of additions fill.
_BUCKETS_AT_ONCE = 4096
# Fewer additions than this are not worth waking a thread for.
_ADDITIONS_PER_THREAD = 20_000
_ADDITIONS_A_BUCKET = 1.5  # what weighing it costs, as measured
_MOST_HALVED = 1 << 12 if HAS_IFMA else 1 << 17  # cheaper additions repay a smaller copy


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
    if _is_worth_halving(len(points), scalar_bits):
        (points, plain), scalar_bits = halved(points, plain), HALF_BITS
    count, widths = len(points), _best_widths(len(points), scalar_bits)

    def sum_share(start: int, stop: int) -> Point:
        """Of all windows' digits, end to end: so any number of cores get equal shares."""
        terms = np.zeros((sum(widths), 2, 4), np.uint64)
        while start < stop:
            window, first = divmod(start, count)
            last, width = min(count, first + stop - start), widths[window]
            first_bit, top = sum(widths[:window]), 1 << (width - 1)
            alike = min(widths[window:].count(width), (stop - start) // count)
            rows = 1 if first else max(1, min(alike, _BUCKETS_AT_ONCE // top))
            digits = signed_digits(for_kernels(plain[:, first:last]), width, first_bit, rows)
            sums = sum_by_digit(points[first:last], digits, top)
            terms[first_bit:][: rows * width] = bit_sums(sums, top)
            start += digits.size
        return sum_of_doublings(terms)

    shares = in_parallel(sum_share, len(widths) * count, _ADDITIONS_PER_THREAD)
    return shares[0] if len(shares) == 1 else combine(shares, [1] * len(shares))


def addition_count(count: int, scalar_bits: int) -> int:
    """How many additions a sum takes: in each window, one a point and about one a bucket."""
    if _is_worth_halving(count, scalar_bits):
        count, scalar_bits = 2 * count, HALF_BITS
    return sum(count + (1 << (width - 1)) for width in _best_widths(count, scalar_bits))


def _is_worth_halving(count: int, scalar_bits: int) -> bool:
    """It halves the windows, and so their buckets. For many points, the copy costs more."""
    return scalar_bits >= 2 * HALF_BITS and count <= _MOST_HALVED


@lru_cache(1024)
def _best_widths(count: int, scalar_bits: int) -> tuple[int, ...]:
    """The windows' bits. The top one needs a spare bit for its digit's sign."""
    bits = scalar_bits + 1

    def widths(wide: int) -> tuple[int, ...]:
        windows = -(-bits // wide)
        # The windows of few points stay alike, so that they are summed together.
        narrow = min(windows * wide - bits, windows) if count >= _BUCKETS_AT_ONCE else 0
        return (wide - 1,) * narrow + (wide,) * (windows - narrow)

    def cost(widths: tuple[int, ...]) -> float:
        return sum(count + _ADDITIONS_A_BUCKET * (1 << width - 1) for width in widths)

    return min(map(widths, range(1, MAX_WINDOW_BITS + 1)), key=cost)
