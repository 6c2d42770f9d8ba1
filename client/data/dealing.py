"""Cutting one data set into parts at random: some set aside, and a share for each party."""

from collections.abc import Sequence

import numpy as np

from covey.client.data.examples import RawData
from covey.client.data.splits import split_indices


def set_aside(raw: RawData, sizes: Sequence[int], rng: np.random.Generator) -> list[RawData]:
    """A random part of each of these sizes, and then the rest."""
    return [raw.take(rows) for rows in np.split(rng.permutation(len(raw)), np.cumsum(sizes))]


def deal(raw: RawData, parties: int, split: str, rng: np.random.Generator) -> list[RawData]:
    """Each party's share, under a split such as `iid` or `dirichlet:0.3`."""
    return [raw.take(rows) for rows in split_indices(raw.strata(), parties, split, rng)]
