"""A table that a sumcheck folds, lowest variable first, while it is still bytes."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from covey.prover.bn254 import vectors
from covey.prover.bn254.byte_sums import Codes
from covey.prover.bn254.coded import BYTES_A_PRODUCT, add_coded, add_weighed_rows, is_wide
from covey.prover.bn254.field import Pair, R, Vector, eq_pairs
from covey.prover.bn254.threads import share_out

_MOST_BITS_AT_ONCE = 8
PAGE_BITS = 14
_PAGES_AT_ONCE = 64  # their cells and sums stay in the cache


class CodedVector(NamedTuple):
    """The vector `weight * values[codes]`."""

    codes: Codes
    values: Vector
    weight: int = 1


class CodedTable:
    """A sum of coded vectors of one length, which is zero past the end."""

    def __init__(self, parts: Iterable[CodedVector]) -> None:
        parts = list(parts)
        self.size = len(parts[0].codes)
        live = [part for part in parts if part.weight and _has_cells(part.codes)]
        self.parts, self.is_zero = live or parts[:1], not live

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
        pairs = eq_pairs(point)
        table = vectors.zeros(-(-self.size >> min(len(pairs), _MOST_BITS_AT_ONCE)))
        for part in self.parts:
            _add_bound(table, part, pairs[:_MOST_BITS_AT_ONCE])
        if higher := pairs[_MOST_BITS_AT_ONCE:]:
            length = min(1 << len(higher), len(table))
            table = vectors.resized(table, len(table), len(table) + -len(table) % length)
            table = vectors.contract(table, length, [vectors.tensor_product(higher, length)])
        return table


class LivePages:
    """The pages of 2^PAGE_BITS cells in which some of a product's tables is not zero.

    Padding and unused limbs fill whole pages. Tables are written out without them, and a page's
    entry of `weights` is `ratio` to the number of its first cell.
    """

    def __init__(self, tables: Sequence[CodedTable], ratio: int) -> None:
        self._whole = tables[0].size >> PAGE_BITS
        is_live = np.arange(self._whole + 1) == self._whole  # the cells left over make a page
        for table in tables:
            for part in table.parts:
                is_live[:-1] |= self._whole_pages(part).max(axis=1) > 0
        self._numbers = np.flatnonzero(is_live)
        self.weights = vectors.powers_of(pow(ratio, 1 << PAGE_BITS, R), len(is_live))[is_live]

    def bound(self, table: CodedTable, point: Sequence[int]) -> Vector:
        """What `table.bound` gives, for these pages end to end."""
        length, pairs = 1 << PAGE_BITS - len(point), eq_pairs(point)
        scalars, whole = vectors.empty(len(self._numbers) * length), self._numbers[:-1]

        def job(start: int, stop: int) -> None:
            for first in range(start, stop, _PAGES_AT_ONCE):
                numbers = whole[first : min(first + _PAGES_AT_ONCE, stop)]
                own = scalars[first * length :][: len(numbers) * length]
                own.fill(0)
                for part in table.parts:
                    codes = self._whole_pages(part)[numbers].ravel()
                    _add_bound(own, part._replace(codes=codes), pairs)

        share_out(job, len(whole), (len(whole) << PAGE_BITS) // BYTES_A_PRODUCT)
        scalars[-length:] = 0
        for part in table.parts:
            left_over = part.codes[self._whole << PAGE_BITS :]
            _add_bound(scalars[-length:], part._replace(codes=left_over), pairs)
        return scalars

    def filled_in(self, table: Vector) -> Vector:
        """A table of these pages, with zeros where the others belong."""
        pages = table.reshape(len(self._numbers), -1, 4)
        whole = vectors.zeros((self._whole + 1) * pages.shape[1])
        whole.reshape(-1, *pages.shape[1:])[self._numbers] = pages
        return whole

    def _whole_pages(self, part: CodedVector) -> Codes:
        return part.codes[: self._whole << PAGE_BITS].reshape(self._whole, 1 << PAGE_BITS)


def _add_bound(total: Vector, part: CodedVector, pairs: list[Pair]) -> None:
    """Add the part's scalars, with their lowest variables summed by these weights."""
    (codes, values, weight), width = part, 1 << len(pairs)
    if not pairs:
        add_coded(total, codes, vectors.scaled(values, weight))
        return
    weights = vectors.scaled(vectors.tensor_product(pairs, width), weight)
    whole = len(codes) - len(codes) % width
    for start, rows in (0, codes[:whole].reshape(-1, width)), (whole, codes[None, whole:]):
        if rows.size:
            add_weighed_rows(total[start // width :], rows, values, weights[: rows.shape[1]])


def _has_cells(codes: Codes) -> bool:
    return bool(codes[:4096].any() or codes.max())  # most show it at once
