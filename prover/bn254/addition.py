"""Many independent additions of affine points, eight at a time, sharing one inversion.

An addition costs six field products this way, against eleven in Jacobian coordinates.
"""

from typing import NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from covey.prover.bn254.field import FQ_ONE, ZERO, fq_mul
from covey.prover.bn254.inversion import fq_invert
from covey.prover.bn254.lanes import broadcast, equal, select, zeros
from covey.prover.bn254.limbs import LANES
from covey.prover.bn254.point_lanes import (
    SLOT_ROWS,
    add,
    gap,
    gather,
    keep,
    less_both,
    lifted,
    multiply,
    recall,
    reduce,
    scatter,
    square,
    subtract,
)
from covey.prover.bn254.points import Points, empty_points, load_point, prefetch_point, store_point
from covey.prover.jit import subroutine

Rows = NDArray[np.int32]

PRODUCTS_PER_ADDITION = 6
# Enough additions to make the inversion cheap, and few enough to stay in the second-level cache.
BATCH = 1024

# The first two slots of the scratch are for the inversion. Then come three that all groups use.
_RUNS, _SQUARE, _WORK = 2, 3, 4
# Each group of eight additions has the x and y of its totals and of its terms, and the x's gap.
# These are NumPy's integers, since Numba compiles a callee anew for each of Python's.
NONE, TOTALS, TERMS, _RUN = (cast(int, np.intp(slot)) for slot in (0, 5, 7, 9))
_RISE = TERMS + 1  # takes the place of the terms' y, and becomes the slope
_SLOTS = 5


class Batch(NamedTuple):
    """The rows of up to BATCH pairs of points, and the memory in which they are added."""

    left: Rows
    right: Rows
    first_rows: Rows
    scratch: Points


def new_batch() -> Batch:
    return Batch(
        np.empty(BATCH, np.int32),
        np.empty(BATCH, np.int32),
        np.arange(LANES, dtype=np.int32),
        empty_points((TOTALS + _SLOTS * BATCH // LANES) * SLOT_ROWS),
    )


@subroutine
def add_pairs(points: Points, batch: Batch, count: int) -> None:
    """points[left[i]] += points[right[i]] for i < count. All are read before any is written."""
    if count == 0:
        return
    left, right, _, scratch = batch
    groups = (count + LANES - 1) // LANES
    for spare in range(count, groups * LANES):
        left[spare], right[spare] = left[count - 1], right[count - 1]
    for group in range(groups):
        take(points, left, scratch, group, TOTALS, NONE, NONE)
        take(points, right, scratch, group, TERMS, NONE, NONE)
    add_terms(batch, groups, points)
    give_totals(points, left, scratch, groups)


@subroutine
def take(
    points: Points, rows: Rows, scratch: Points, group: int, role: int, negated: int, absent: int
) -> None:
    """Make a group's rows its TOTALS or its TERMS. `negated` and `absent` have a bit a lane."""
    x, y = gather(points, rows, group * LANES)
    zero = broadcast(ZERO)
    if negated:
        y = select(negated, subtract(zero, y), y)
    if absent:
        x, y = select(absent, zero, x), select(absent, zero, y)
    keep(scratch, group * _SLOTS + role, x)
    keep(scratch, group * _SLOTS + role + 1, y)


@subroutine
def give_totals(points: Points, rows: Rows, scratch: Points, groups: int) -> None:
    for group in range(groups):
        totals = group * _SLOTS + TOTALS
        scatter(points, rows, group * LANES, (recall(scratch, totals), recall(scratch, totals + 1)))


@subroutine
def add_terms(batch: Batch, groups: int, points: Points) -> None:
    """Add the first groups' terms to their totals, in every case of the group law.

    Meanwhile the rows `batch.left` of `points` come into the cache, for whoever needs them next.
    """
    first_rows, scratch = batch.first_rows, batch.scratch
    zero, one = broadcast(ZERO), broadcast(FQ_ONE)
    keep(scratch, _RUNS, one)
    for slot in range(0, groups * _SLOTS, _SLOTS):
        x, y = recall(scratch, slot + TOTALS), recall(scratch, slot + TOTALS + 1)
        other_x, other_y = recall(scratch, slot + TERMS), recall(scratch, slot + TERMS + 1)
        run, rise = gap(other_x, x), gap(other_y, y)
        same_x, infinite = equal(other_x, x), zeros(y) | zeros(other_y)
        if same_x | infinite:
            tangent = same_x & equal(other_y, y) & ~infinite
            if tangent:
                square(scratch, _WORK, slot + TOTALS)
                xx = reduce(recall(scratch, _WORK))
                run = select(tangent, add(y, y), run)
                rise = select(tangent, add(add(xx, xx), xx), rise)
            # With an infinite or opposite point the answer is the sum of the coordinates, or
            # infinity. A slope of zero makes the second pass give (-x - other_x, -y).
            known, opposite = (same_x | infinite) & ~tangent, same_x & ~tangent & ~infinite
            run, rise = select(known, one, run), select(known, zero, rise)
            answer_x = select(opposite, zero, add(x, other_x))
            keep(scratch, slot + TERMS, select(known, subtract(zero, add(answer_x, x)), other_x))
            keep(scratch, slot + TOTALS + 1, select(known, subtract(zero, add(y, other_y)), y))
        keep(scratch, slot + _RUN, run)
        keep(scratch, slot + _RISE, rise)
        multiply(scratch, slot + _RISE, _RUNS, slot + _RISE)
        multiply(scratch, _RUNS, _RUNS, slot + _RUN)

    scatter(scratch, first_rows, 0, (reduce(recall(scratch, _RUNS)), zero))
    _invert_lanes(scratch)
    # From here on the slot holds the inverse. Of the products' missing factors, all cancel but one.
    keep(scratch, _RUNS, lifted(gather(scratch, first_rows, 0)[0]))
    _finish(batch, groups, points)


@subroutine
def _finish(batch: Batch, groups: int, points: Points) -> None:
    """Find each group's slope, then its x and then its y, from the last group back.

    A step waits long for the one before it, so three groups are under way, and take turns.
    """
    scratch, zero = batch.scratch, broadcast(ZERO)
    for group in range(groups - 1, -3, -1):
        for_slope, for_x, for_y = group * _SLOTS, (group + 1) * _SLOTS, (group + 2) * _SLOTS
        has_slope, has_x, has_y = group >= 0, 0 <= group + 1 < groups, group + 2 < groups
        if has_x:
            square(scratch, _SQUARE, for_x + _RISE)
        if has_y:
            multiply(scratch, _WORK, for_y + _RISE, for_y + _RUN)
        if has_slope:
            for lane in range(LANES):
                prefetch_point(points, batch.left[np.uintp(group * LANES + lane)])
            multiply(scratch, for_slope + _RISE, _RUNS, for_slope + _RISE)
        if has_x:
            old_x = recall(scratch, for_x + TOTALS)
            x = less_both(recall(scratch, _SQUARE), old_x, recall(scratch, for_x + TERMS))
            keep(scratch, for_x + _RUN, lifted(gap(old_x, x)))
            keep(scratch, for_x + TOTALS, x)
        if has_slope:
            multiply(scratch, _RUNS, _RUNS, for_slope + _RUN)
        if has_y:
            y = less_both(recall(scratch, _WORK), recall(scratch, for_y + TOTALS + 1), zero)
            keep(scratch, for_y + TOTALS + 1, y)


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
