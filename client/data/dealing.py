"""Cutting one data set into parts at random, some set aside and some dealt, and joining parts."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from covey.client.data.examples import Content, RawData
from covey.client.data.layout import channels_first, in_shape
from covey.client.data.names import category_key
from covey.client.data.splits import split_indices


def set_aside(raw: RawData, sizes: Sequence[int], rng: np.random.Generator) -> list[RawData]:
    """A random part of each of these sizes, and then the rest."""
    return [raw.take(rows) for rows in np.split(rng.permutation(len(raw)), np.cumsum(sizes))]


def deal(raw: RawData, parties: int, split: str, rng: np.random.Generator) -> list[RawData]:
    """Each party's share, under a split such as `iid` or `dirichlet:0.3`."""
    return [raw.take(rows) for rows in split_indices(raw.strata(), parties, split, rng)]


def joined(parts: Sequence[RawData]) -> RawData:
    """Parts with the same columns of the same kinds, or with examples of one shape, as one."""
    shape = channels_first(parts[0].values).shape[1:]
    values = np.concatenate([in_shape(part.values, shape, part.origin) for part in parts])
    contents = list(parts[0].contents)
    for place, content in enumerate(contents):
        owns = [part.contents[place].categories if part.contents else () for part in parts]
        names = {category_key(name): name for own in owns[::-1] for name in own}
        if names:
            numbers = {key: number for number, key in enumerate(sorted(names))}
            contents[place] = Content(content.kind, tuple(names[key] for key in numbers))
            pieces = np.split(values[:, place], np.cumsum([len(part) for part in parts[:-1]]))
            for own, cells in zip(owns, pieces, strict=True):
                renumbered = np.array([*(numbers[category_key(name)] for name in own), np.nan])
                cells[:] = renumbered[np.nan_to_num(cells, nan=-1).astype(np.intp)]
    return replace(
        parts[0],
        values=values,
        labels=np.concatenate([part.required_labels() for part in parts]),
        origin=" and ".join(part.origin for part in parts),
        contents=tuple(contents),
    )
