"""A table that a sumcheck folds, lowest variable first, while it is still bytes."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from covey.prover.bn254 import vectors
from covey.prover.bn254.byte_sums import Codes
from covey.prover.bn254.coded import add_coded, add_weighed_rows, is_wide
from covey.prover.bn254.field import Vector

_MOST_BITS_AT_ONCE = 8


class Part(NamedTuple):
    """The vector `weight * values[codes]`."""

    codes: Codes
    values: Vector
    weight: int = 1


class CodedTable:
    """A sum of coded vectors of one length, which is zero past the end."""

    def __init__(self, parts: Iterable[Part]) -> None:
        parts = list(parts)
        self.size = len(parts[0].codes)
        self.parts = [part for part in parts if part.weight and _has_cells(part.codes)]

    @property
    def is_wide(self) -> bool:
        return any(is_wide(part.codes) for part in self.parts)

    @property
    def is_plain(self) -> bool:
        """Whether all of its codes stand for themselves."""
        return all(part.values is vectors.BYTES for part in self.parts)

    def rows(self) -> Codes:
        """The parts' codes as a matrix."""
        rows = [part.codes for part in self.parts]
        return np.stack(rows) if len(rows) > 1 else rows[0][None]

    def bound(self, point: Sequence[int]) -> Vector:
        """Its scalars, with the lowest variables at this point."""
        pairs = [(1 - coordinate, coordinate) for coordinate in point]
        table = self._weighed(pairs[:_MOST_BITS_AT_ONCE])
        if higher := pairs[_MOST_BITS_AT_ONCE:]:
            length = min(1 << len(higher), len(table))
            table = vectors.resized(table, len(table), len(table) + -len(table) % length)
            table = vectors.contract(table, length, [vectors.tensor_product(higher, length)])
        return table

    def _weighed(self, pairs: list[tuple[int, int]]) -> Vector:
        width = 1 << len(pairs)
        total, weights = vectors.zeros(-(-self.size // width)), vectors.tensor_product(pairs, width)
        whole = self.size - self.size % width
        for codes, values, weight in self.parts:
            if width == 1:
                add_coded(total, codes, vectors.scaled(values, weight))
                continue
            own = vectors.scaled(weights, weight)
            for start, rows in (0, codes[:whole].reshape(-1, width)), (whole, codes[None, whole:]):
                if rows.size:
                    add_weighed_rows(total[start // width :], rows, values, own[: rows.shape[1]])
        return total


def _has_cells(codes: Codes) -> bool:
    return bool(codes[:4096].any() or codes.max())  # most show it at once
