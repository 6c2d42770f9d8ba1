"""Many independent additions of affine points, eight at a time, sharing one inversion.

An addition costs six field products this way, against eleven in Jacobian coordinates.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from covey.prover.bn254.field import FQ_ONE, ZERO, fq_mul
from covey.prover.bn254.inversion import fq_invert
from covey.prover.bn254.lanes import broadcast, select, zeros
from covey.prover.bn254.limbs import LANES
from covey.prover.bn254.point_lanes import (
    SLOT_ROWS,
    add,
    gather,
    keep,
    multiply,
    recall,
    reduce,
    scatter,
    square,
    subtract,
)
from covey.prover.bn254.points import Points, empty_points, load_point, store_point
from covey.prover.jit import subroutine

Rows = NDArray[np.int32]

PRODUCTS_PER_ADDITION = 6
# Enough additions to make the inversion cheap, and few enough to stay in the second-level cache.
BATCH = 1024

# What the first pass keeps of each eight pairs for the second, after the slots for the inversion.
_X, _Y, _X_SUM, _RUN, _SCALED_RISE = range(2, 7)
_KEPT = 5


class Batch(NamedTuple):
    """The rows of up to BATCH pairs of points, and the memory for adding them."""

    left: Rows
    right: Rows
    first_rows: Rows
    scratch: Points


def new_batch() -> Batch:
    return Batch(
        np.empty(BATCH, np.int32),
        np.empty(BATCH, np.int32),
        np.arange(LANES, dtype=np.int32),
        empty_points((_X + _KEPT * BATCH // LANES) * SLOT_ROWS),
    )


@subroutine
def add_pairs(points: Points, batch: Batch, count: int) -> None:
    """points[left[i]] += points[right[i]] for i < count, in every case of the group law.

    All points are read before any is written.
    """
    if count == 0:
        return
    left, right, first_rows, scratch = batch
    groups = (count + LANES - 1) // LANES
    for spare in range(count, groups * LANES):
        left[spare], right[spare] = left[count - 1], right[count - 1]

    zero, one = broadcast(ZERO), broadcast(FQ_ONE)
    runs = one
    for group in range(groups):
        x, y = gather(points, left, group * LANES)
        other_x, other_y = gather(points, right, group * LANES)
        run, rise, x_sum = subtract(other_x, x), subtract(other_y, y), add(x, other_x)
        same_x, infinite = zeros(run), zeros(y) | zeros(other_y)
        if same_x | infinite:
            tangent = same_x & zeros(rise) & ~infinite
            if tangent:
                xx = reduce(square(x))
                run = select(tangent, add(y, y), run)
                rise = select(tangent, add(add(xx, xx), xx), rise)
            # With an infinite or opposite point the answer is the sum of the coordinates, or
            # infinity. A slope of zero makes the second pass give (-x_sum, -y), so store that.
            known, opposite = (same_x | infinite) & ~tangent, same_x & ~tangent & ~infinite
            run, rise = select(known, one, run), select(known, zero, rise)
            x_sum = select(opposite, zero, select(known, subtract(zero, x_sum), x_sum))
            y = select(known, subtract(zero, add(y, other_y)), y)
        slot = group * _KEPT
        keep(scratch, slot + _X, x)
        keep(scratch, slot + _Y, y)
        keep(scratch, slot + _X_SUM, x_sum)
        keep(scratch, slot + _RUN, run)
        keep(scratch, slot + _SCALED_RISE, multiply(runs, rise))
        runs = multiply(runs, run)

    scatter(scratch, first_rows, 0, (reduce(runs), zero))
    _invert_lanes(scratch)
    inverse, _ = gather(scratch, first_rows, 0)

    for group in range(groups - 1, -1, -1):
        slot = group * _KEPT
        slope = multiply(inverse, recall(scratch, slot + _SCALED_RISE))
        inverse = multiply(inverse, recall(scratch, slot + _RUN))
        x = subtract(reduce(square(slope)), recall(scratch, slot + _X_SUM))
        drop = reduce(multiply(slope, subtract(recall(scratch, slot + _X), x)))
        scatter(points, left, group * LANES, (x, subtract(drop, recall(scratch, slot + _Y))))


@subroutine
def _invert_lanes(rows: Points) -> None:
    """Invert the x of the first eight rows with one inversion, using their y as memory."""
    product = FQ_ONE
    for lane in range(LANES):
        value, _ = load_point(rows, lane)
        store_point(rows, lane, (value, product))
        product = fq_mul(product, value)
    inverse = fq_invert(product)
    for lane in range(LANES - 1, -1, -1):
        value, before = load_point(rows, lane)
        store_point(rows, lane, (fq_mul(inverse, before), ZERO))
        inverse = fq_mul(inverse, value)
