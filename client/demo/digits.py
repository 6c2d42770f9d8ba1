"""The demo's images, dealt out: a test pool, a set held out for measuring, and training shares."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from covey.client.data.examples import DataError, RawData
from covey.client.data.samples import digits
from covey.client.data.sources import read_data
from covey.client.data.splits import split_indices

HELD_OUT = 1000


@dataclass(frozen=True)
class Deal:
    pool: RawData
    held_out: RawData
    shares: list[RawData]


def deal_digits(source: Path | None, parties: int, split: str, pool_size: int) -> Deal:
    """The same deal on every run. The pool takes at most half of what is not held out."""
    raw = digits() if source is None else read_data(source)
    if len(raw) < 2 * HELD_OUT:
        raise DataError(f"{raw.origin} has {len(raw)} examples; the demo needs {2 * HELD_OUT}")
    rng = np.random.default_rng(0)
    ends = [HELD_OUT, HELD_OUT + min(pool_size, (len(raw) - HELD_OUT) // 2)]
    held_out, pool, training = map(raw.take, np.split(rng.permutation(len(raw)), ends))
    shares = split_indices(training.required_labels(), parties, split, rng)
    return Deal(pool, held_out, [training.take(share) for share in shares])
