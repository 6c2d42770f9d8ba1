"""Sums of points by bucket, and of buckets by weight: the two halves of Pippenger's method."""

from typing import cast

import numpy as np

from covey.prover.bn254.addition import BATCH, Batch, Rows, add_pairs, new_batch
from covey.prover.bn254.digits import Digits
from covey.prover.bn254.field import ZERO, kernel
from covey.prover.bn254.points import (
    Points,
    empty_points,
    for_kernels,
    load_point,
    negate_if,
    store_point,
)
from covey.prover.jit import subroutine

_NOBODY = -1
# For a literal 0, Numba would compile a second copy of each callee that a counter is passed to.
_START = cast(int, np.intp(0))


class BucketTables:
    """Memory for up to `tables` tables of buckets 0 to `top`, which one thread uses many times."""

    def __init__(self, tables: int, top: int) -> None:
        buckets = tables * (top + 1)
        self._top = top
        self._batch = new_batch()
        self._sums = empty_points(buckets)
        # One point may wait in each bucket, and a full batch holds two for each pair.
        self._pool = empty_points(buckets + 2 * BATCH)
        self._free = np.empty(len(self._pool), np.int32)
        self._waiting = np.empty(buckets, np.int32)
        self._owners = np.empty(BATCH, np.int32)

    def sums(self, points: Points, digits: Digits) -> Points:
        """For each row of `digits`, a table whose bucket b sums the points with digit b or -b.

        A negative digit negates its point, and bucket 0 stays empty. The next call overwrites it.
        """
        buckets = len(digits) * (self._top + 1)
        if not 0 < buckets <= len(self._sums) or digits.shape[1] != len(points):
            raise ValueError(f"digits of shape {digits.shape} do not fit the tables or the points")
        if not -self._top <= digits.min(initial=0) <= digits.max(initial=0) <= self._top:
            raise ValueError(f"a digit is past the last bucket, {self._top}")
        sums = self._sums[:buckets]
        _pair_off(
            for_kernels(points),
            digits,
            sums,
            self._pool,
            self._free,
            self._waiting[:buckets],
            self._owners,
            self._batch,
        )
        return sums

    def bit_sums(self, sums: Points) -> Points:
        """For each table and each bit j, the sum of the buckets whose number has bit j set.

        `top` must be a power of two. `sums` is used up.
        """
        _fold(sums, self._top, self._batch)
        powers = 1 << np.arange(self._top.bit_length())
        return sums.reshape(-1, self._top + 1, 2, 4)[:, powers].reshape(-1, 2, 4)


@kernel
def _pair_off(
    points: Points,
    digits: Digits,
    sums: Points,
    pool: Points,
    free: Rows,
    waiting: Rows,
    owners: Rows,
    batch: Batch,
) -> None:
    """A point waits in its bucket until a second comes; their sum then comes back as a new point.

    So batches are full however unevenly the digits fall, and nothing is sorted.
    """
    left, right = batch.left, batch.right
    for bucket in range(len(waiting)):
        waiting[bucket] = _NOBODY
    for slot in range(len(free)):
        free[slot] = slot
    tables, width = len(digits), len(sums) // len(digits)
    used = pairs = table = index = _START
    while table < tables or pairs:
        while table < tables and pairs < BATCH:
            stop = min(len(points), index + BATCH - pairs)
            for position in range(index, stop):
                digit = digits[table, np.uintp(position)]
                if digit:
                    x, y = load_point(points, position)
                    slot = free[np.uintp(used)]
                    used += 1
                    store_point(pool, slot, (x, negate_if(digit < 0, y)))
                    bucket = table * width + abs(digit)
                    pairs = _offer(waiting, left, right, owners, pairs, bucket, slot)
            index = stop
            if index == len(points):
                table, index = table + 1, 0
        add_pairs(pool, batch, pairs)
        added, pairs = pairs, _START
        for pair in range(added):
            used -= 1
            free[np.uintp(used)] = right[pair]
            pairs = _offer(waiting, left, right, owners, pairs, owners[pair], left[pair])
    for bucket in range(len(waiting)):
        slot = waiting[bucket]
        store_point(sums, bucket, (ZERO, ZERO) if slot == _NOBODY else load_point(pool, slot))


@subroutine
def _offer(
    waiting: Rows, left: Rows, right: Rows, owners: Rows, pairs: int, bucket: int, slot: int
) -> int:
    """Queue `slot` with the point that waits in `bucket`, or let it wait. Gives the queue's length.

    Either is as likely as the other, so there is no branch; unsigned indices save Numba's own.
    """
    other, end = waiting[np.uintp(bucket)], np.uintp(pairs)
    left[end], right[end], owners[end] = other, slot, bucket
    alone = other >> 31
    waiting[np.uintp(bucket)] = slot | ~alone
    return pairs + 1 + int(alone)


@kernel
def _fold(sums: Points, top: int, batch: Batch) -> None:
    """Leave in bucket 2^j of each table the sum of those with bit j set, in two additions a bucket.

    Each step folds the first block of a table in half. The upper half stays behind as a block of
    its own, which later steps fold down to one point.
    """
    left, right = batch.left, batch.right
    half = top // 2
    while half:
        pairs = _START
        for table in range(0, len(sums), top + 1):
            block = 0
            while block < top:
                for row in range(table + block, table + block + half):
                    left[pairs], right[pairs] = row, row + half
                    pairs += 1
                    if pairs == BATCH:
                        add_pairs(sums, batch, pairs)
                        pairs = _START
                block = 2 * max(block, half)
        add_pairs(sums, batch, pairs)
        half //= 2
