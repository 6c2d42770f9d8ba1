"""Sums of points by bucket, and of buckets by weight: the two halves of Pippenger's method.

The points are sorted by bucket, and each bucket is cut into chains of limited length. A batch adds
up many chains side by side, so it is full however unevenly the digits fall.
"""

from math import isqrt
from typing import NamedTuple

import numpy as np

from covey.prover.bn254.addition import (
    BATCH,
    NONE,
    TERMS,
    TOTALS,
    Batch,
    Rows,
    add_pairs,
    add_terms,
    give_totals,
    new_batch,
    take,
)
from covey.prover.bn254.digits import Digits
from covey.prover.bn254.field import kernel
from covey.prover.bn254.limbs import LANES
from covey.prover.bn254.points import Points, empty_points, for_kernels
from covey.prover.jit import subroutine


class _Chains(NamedTuple):
    """Longest first: where each starts among the entries, its length, and the row of its sum."""

    starts: Rows
    lengths: Rows
    rows: Rows


def sum_by_digit(points: Points, digits: Digits, top: int) -> Points:
    """For each row of `digits`, a table whose bucket b sums the points with digit b or -b.

    The buckets go from 0 to `top`. A negative digit negates its point, and bucket 0 stays empty.
    """
    if digits.shape[1] != len(points):
        raise ValueError(f"digits of shape {digits.shape} do not fit {len(points)} points")
    if not -top <= digits.min(initial=0) <= digits.max(initial=0) <= top:
        raise ValueError(f"a digit is past the last bucket, {top}")
    sizes, ends = np.zeros((2, len(digits), top + 1), np.int32)
    entries, points, batch = np.empty(digits.size, np.int32), for_kernels(points), new_batch()
    if not (count := _sort(digits, sizes, ends, entries)):
        return np.zeros((sizes.size, 2, 4), np.uint64)
    while True:
        # Longer chains take more inversions, and shorter ones leave more sums to add up again.
        longest = isqrt(count) // 8 + 2
        most = count // longest + sizes.size
        chains, sums = _Chains(*np.empty((3, most + LANES), np.int32)), empty_points(most)
        count = _cut(sizes.ravel(), np.zeros(longest + 1, np.int32), chains)
        _sum_chains(points, entries, chains, count, sums, batch)
        if count == sizes.size:
            return sums[:count]
        points, entries = sums, np.arange(0, 2 * count, 2, dtype=np.int32)


def bit_sums(sums: Points, top: int) -> Points:
    """For each table and each bit j, the sum of the buckets whose number has bit j set.

    `top` must be a power of two. `sums` is used up.
    """
    _fold(sums, top, new_batch())
    powers = 1 << np.arange(top.bit_length())
    return sums.reshape(-1, top + 1, 2, 4)[:, powers].reshape(-1, 2, 4)


@kernel
def _sort(digits: Digits, sizes: Rows, ends: Rows, entries: Rows) -> int:
    """List the points bucket by bucket, each as twice its row plus its sign, and count them.

    Unsigned indices save Numba's test for negative ones.
    """
    count = 0
    for table in range(len(digits)):
        row, size, end = digits[table], sizes[table], ends[table]
        for digit in row:
            if digit:
                size[np.uintp(abs(digit))] += 1
        for bucket in range(len(size)):
            end[bucket] = count
            count += size[bucket]
        for place, digit in enumerate(row):
            if digit:
                own = np.uintp(abs(digit))
                entries[np.uintp(end[own])] = 2 * place + (digit < 0)
                end[own] += 1
    return count


@kernel
def _cut(sizes: Rows, ranks: Rows, chains: _Chains) -> int:
    """Cut each bucket into one chain or more, make their number its size, and count them all."""
    (starts, lengths, rows), longest = chains, len(ranks) - 1
    for size in sizes:
        rest = size
        while rest > longest:
            ranks[longest] += 1
            rest -= longest
        ranks[rest] += 1
    count = start = row = 0
    for length in range(longest, -1, -1):
        ranks[length], count = count, count + ranks[length]
    for bucket in range(len(sizes)):
        stop, first = start + sizes[bucket], row
        while start < stop or row == first:
            length = min(longest, stop - start)
            rank = ranks[length]
            starts[rank], lengths[rank], rows[rank], ranks[length] = start, length, row, rank + 1
            start, row = start + length, row + 1
        sizes[bucket] = row - first
    for spare in range(count, count + LANES):
        starts[spare], lengths[spare] = starts[count - 1], lengths[count - 1]
        rows[spare] = rows[count - 1]
    return count


@kernel
def _sum_chains(
    points: Points, entries: Rows, chains: _Chains, count: int, sums: Points, batch: Batch
) -> None:
    """Each batch of chains adds its next links, as far down the batch as the chains have any."""
    for first in range(0, count, BATCH):
        starts, lengths = chains.starts[first:], chains.lengths[first:]
        groups = unfinished = (min(BATCH, count - first) + LANES - 1) // LANES
        _find_links(entries, starts, lengths, NONE, groups, batch)
        for link in range(max(lengths[0], 1)):
            while link and lengths[(unfinished - 1) * LANES] <= link:
                unfinished -= 1
            for group in range(unfinished):
                negated, absent = batch.right[group] & 255, batch.right[group] >> LANES
                role = TERMS if link else TOTALS
                take(points, batch.left, batch.scratch, group, role, negated, absent)
            _find_links(entries, starts, lengths, link + 1, unfinished, batch)
            if link:
                add_terms(batch, unfinished, points)
        give_totals(sums, chains.rows[first:], batch.scratch, groups)


@subroutine
def _find_links(
    entries: Rows, starts: Rows, lengths: Rows, link: int, groups: int, batch: Batch
) -> None:
    """Write each chain's row to `left`, and each group's negated and absent lanes to `right`."""
    for group in range(groups):
        flags = 0
        for lane in range(LANES):
            chain = np.uintp(group * LANES + lane)
            ended = lengths[chain] <= link
            entry = entries[np.uintp(0 if ended else starts[chain] + link)]
            batch.left[chain] = entry >> 1
            flags |= (entry & 1 | ended << LANES) << lane
        batch.right[group] = flags


@kernel
def _fold(sums: Points, top: int, batch: Batch) -> None:
    """Leave in bucket 2^j of each table the sum of those with bit j set, in two additions a bucket.

    Each step folds the first block of a table in half. The upper half stays behind as a block of
    its own, which later steps fold down to one point.
    """
    left, right = batch.left, batch.right
    half = top // 2
    while half:
        pairs = NONE
        for table in range(0, len(sums), top + 1):
            block = 0
            while block < top:
                for row in range(table + block, table + block + half):
                    left[pairs], right[pairs] = row, row + half
                    pairs += 1
                    if pairs == BATCH:
                        add_pairs(sums, batch, pairs)
                        pairs = NONE
                block = 2 * max(block, half)
        add_pairs(sums, batch, pairs)
        half //= 2
