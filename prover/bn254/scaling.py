"""Operations on each point of an array, as a set-up needs: no sum over the array is taken."""

import numpy as np

from covey.prover.bn254.addition import BATCH, Batch, add_pairs, new_batch
from covey.prover.bn254.curve import Point
from covey.prover.bn254.digits import Digits, signed_digits, to_plain, window_count
from covey.prover.bn254.field import ZERO, Vector, kernel
from covey.prover.bn254.points import (
    Points,
    empty_points,
    for_kernels,
    load_point,
    negate_if,
    store_point,
    to_array,
)
from covey.prover.bn254.threads import in_parallel

WINDOW_BITS = 4
_TOP = 1 << (WINDOW_BITS - 1)
# The memory holds blocks of one row for each point: multiples 0 to _TOP, and then these two.
_TERM, _TOTAL = _TOP + 1, _TOP + 2


def scale_each(points: Points, scalars: Vector) -> Points:
    """scalars[i] * points[i] for each i, on all cores."""
    if points.shape[1:] != (2, 4) or scalars.shape != (len(points), 4):
        raise ValueError(f"points of shape {points.shape} and scalars of shape {scalars.shape}")
    result = empty_points(len(points))

    def scale_slice(start: int, stop: int) -> None:
        batch, memory = new_batch(), empty_points((_TOTAL + 1) * BATCH)
        for first in range(start, stop, BATCH):
            part = slice(first, min(first + BATCH, stop))
            plain, count = to_plain(scalars[part]), part.stop - first
            digits = signed_digits(plain, WINDOW_BITS, 0, window_count(WINDOW_BITS))
            _double_and_add(for_kernels(points[part]), digits, memory, batch)
            result[part] = memory[_TOTAL * count : (_TOTAL + 1) * count]

    in_parallel(scale_slice, len(points), BATCH // 4)
    return result


def shifted(points: Points, step: Point) -> Points:
    """points[i] + step for each i."""
    memory = np.concatenate([points, to_array([step])])
    _add_last(memory, new_batch())
    return memory[:-1]


@kernel
def _add_last(memory: Points, batch: Batch) -> None:
    last = len(memory) - 1
    for first in range(0, last, BATCH):
        count = min(BATCH, last - first)
        for row in range(count):
            batch.left[row], batch.right[row] = first + row, last
        add_pairs(memory, batch, count)


@kernel
def _double_and_add(points: Points, digits: Digits, memory: Points, batch: Batch) -> None:
    count, left, right = len(points), batch.left, batch.right
    for row in range(count):
        store_point(memory, row, (ZERO, ZERO))
        store_point(memory, _TOTAL * count + row, (ZERO, ZERO))
    for multiple in range(1, _TOP + 1):
        for row in range(count):
            left[row], right[row] = multiple * count + row, (multiple - 1) * count + row
            store_point(memory, left[row], load_point(points, row))
        add_pairs(memory, batch, count)
    for window in range(len(digits) - 1, -1, -1):
        for row in range(count):
            left[row] = right[row] = _TOTAL * count + row
        for _ in range(WINDOW_BITS):
            add_pairs(memory, batch, count)
        for row in range(count):
            digit, right[row] = digits[window, row], _TERM * count + row
            x, y = load_point(memory, abs(digit) * count + row)
            store_point(memory, right[row], (x, negate_if(digit < 0, y)))
        add_pairs(memory, batch, count)
