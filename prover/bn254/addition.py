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
_RUNS, _SLOPE, _WORK = 2, 3, 4
# Each group of eight additions has the x and y of its totals and of its terms, and the x's gap.
# These are NumPy's integers, since Numba compiles a callee anew for each of Python's.
NONE, TOTALS, TERMS, _RUN = (cast(int, np.intp(slot)) for slot in (0, 5, 7, 9))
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
        keep(scratch, slot + TERMS + 1, rise)
        multiply(scratch, slot + TERMS + 1, _RUNS, slot + TERMS + 1)
        multiply(scratch, _RUNS, _RUNS, slot + _RUN)

    scatter(scratch, first_rows, 0, (reduce(recall(scratch, _RUNS)), zero))
    _invert_lanes(scratch)
    # From here on the slot holds the inverse. Of the products' missing factors, all cancel but one.
    keep(scratch, _RUNS, lifted(gather(scratch, first_rows, 0)[0]))

    for group in range(groups - 1, -1, -1):
        slot = group * _SLOTS
        for lane in range(LANES):
            prefetch_point(points, batch.left[np.uintp(group * LANES + lane)])
        multiply(scratch, _SLOPE, _RUNS, slot + TERMS + 1)
        square(scratch, _WORK, _SLOPE)
        old_x = recall(scratch, slot + TOTALS)
        x = less_both(recall(scratch, _WORK), old_x, recall(scratch, slot + TERMS))
        keep(scratch, _WORK, lifted(gap(old_x, x)))
        keep(scratch, slot + TOTALS, x)
        multiply(scratch, _RUNS, _RUNS, slot + _RUN)
        multiply(scratch, _WORK, _SLOPE, _WORK)
        y = less_both(recall(scratch, _WORK), recall(scratch, slot + TOTALS + 1), zero)
        keep(scratch, slot + TOTALS + 1, y)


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
