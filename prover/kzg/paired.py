"""Bucket sums of two columns in one pass, with a bucket for each pair of their codes.

A place where both have a code then takes one addition, not two. That pays in long, full columns.
"""

from collections.abc import Sequence

import numpy as np

from covey.prover.bn254.buckets import sum_by_digit
from covey.prover.bn254.byte_sums import CODE_COUNT, Codes
from covey.prover.bn254.threads import available_cores, map_parallel
from covey.prover.kzg.commit import Buckets, bucket_sums
from covey.prover.kzg.srs import Srs

_PAIRS = CODE_COUNT**2
# Each bucket costs a further addition, and so many of them do not stay in the cache.
FEWEST_SHARED = 2 * _PAIRS


def column_buckets(srs: Srs, columns: Sequence[Codes]) -> list[Buckets]:
    """What `bucket_sums` gives for each of these columns, which have one length."""
    counts = map_parallel(np.count_nonzero, columns)
    order = sorted(range(len(columns)), key=lambda number: -counts[number])
    size = 2 if len(columns) >= 2 * available_cores() else 1  # else some cores would have no job

    def job(numbers: list[int]) -> list[Buckets]:
        own = [columns[number] for number in numbers]
        if len(own) == 2 and np.count_nonzero(np.minimum(*own)) >= FEWEST_SHARED:
            return _paired(srs, *own)
        return [bucket_sums(srs, codes) for codes in own]

    groups = map_parallel(job, [order[at : at + size] for at in range(0, len(order), size)])
    found = dict(zip(order, (buckets for group in groups for buckets in group), strict=True))
    return [found[number] for number in range(len(columns))]


def _paired(srs: Srs, first: Codes, second: Codes) -> list[Buckets]:
    pairs = first.astype(np.uint16) * np.uint16(CODE_COUNT) + second
    sums = sum_by_digit(srs.span(0, len(pairs)), pairs[None], _PAIRS - 1)
    occurs = np.zeros(_PAIRS, np.bool_)
    occurs[pairs] = True
    codes = np.array(np.divmod(np.arange(_PAIRS) * occurs, CODE_COUNT), np.int16)
    return np.split(sum_by_digit(sums, codes, CODE_COUNT - 1), 2)
