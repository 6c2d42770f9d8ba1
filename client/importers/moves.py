"""The layers that take some of a node's outputs, or put them in another order."""

from itertools import permutations
from math import prod

import numpy as np

from covey.client.importers.folding import Cells
from covey.prover.layers.base import InvalidNetwork, Shape
from covey.prover.layers.reshape import Reshape
from covey.prover.layers.selection import Slice, Transpose
from covey.prover.network.encoding import as_planes


def reshaping(source: Shape, target: Shape) -> list[Reshape]:
    path = Reshape.path(source, target) if source != target else []
    try:
        Reshape(sources=(0,), shape=target).output_shape(source)
    except InvalidNetwork:
        return [Reshape(sources=(0,), shape=shape) for shape in path]
    return [Reshape(sources=(0,), shape=target)] if path else []


def cutting(source: Shape, cells: Cells) -> list[Reshape | Slice] | None:
    """The layers that keep these cells, which ascend. None unless they are evenly spaced."""
    for shape in source, (prod(source), 1, 1), _in_periods(source, cells):
        axes = [np.unique(places) for places in np.unravel_index(cells, shape)]
        if prod(map(len, axes)) == len(cells) and not any(np.diff(at, 2).any() for at in axes):
            start = as_planes([at[0] for at in axes])
            stride = as_planes([at[1] - at[0] if len(at) > 1 else 1 for at in axes])
            lengths = as_planes([len(at) for at in axes])
            layer = Slice(sources=(0,), start=start, shape=lengths, stride=stride)
            return [*reshaping(source, shape), layer]
    return None


def moving(source: Shape, cells: Cells) -> list[Reshape | Transpose] | None:
    """The layers that give the source's outputs as `cells`. None if one transposition cannot."""
    flat, target = cells.ravel(), as_planes(cells.shape)
    for shape in source, _stored_shape(flat):
        outputs = np.arange(flat.size).reshape(shape)
        found: list[list[Reshape | Transpose]] = [
            [
                *reshaping(source, shape),
                Transpose(sources=(0,), axes=as_planes(axes)),
                *reshaping(as_planes(outputs.transpose(axes).shape), target),
            ]
            for axes in permutations(range(3))
            if np.array_equal(outputs.transpose(axes).ravel(), flat)
        ]
        if found:
            return min(found, key=len)
    return None


def _in_periods(source: Shape, cells: Cells) -> Shape:
    """A shape with one row for each run of adjacent cells, as a shuffle of channels leaves them."""
    starts = cells[np.flatnonzero(np.diff(cells) > 1)[:1] + 1]
    period = int(starts[0] - cells[0]) if len(starts) else 1
    return source if prod(source) % period else (prod(source) // period, 1, period)


def _stored_shape(cells: Cells) -> Shape:
    """The shape of which the cells may be a transposition, judging by their evenly spaced runs."""
    size, lengths = cells.size, dict[int, int]()
    while cells.size > 1 and len(lengths) < 3:
        gaps = np.diff(cells)
        length = int((gaps != gaps[0]).argmax()) + 1 if (gaps != gaps[0]).any() else cells.size
        lengths[int(gaps[0])], cells = length, cells[::length]
    shape = [lengths[gap] for gap in sorted(lengths, reverse=True)]
    return as_planes(shape if prod(shape) == size else [size])
