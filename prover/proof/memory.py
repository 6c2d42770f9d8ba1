"""The prover's table of cells, and its commitments column by column."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from covey.prover.bn254 import vectors
from covey.prover.bn254.coded import add_coded, add_combined_rows, is_wide
from covey.prover.bn254.curve import Point
from covey.prover.bn254.field import Vector, to_vector
from covey.prover.bn254.threads import map_parallel
from covey.prover.circuit.circuit import Columns
from covey.prover.constraints.builder import Bytes
from covey.prover.kzg.commit import BYTES, Buckets, bucket_sums, commit_coded
from covey.prover.kzg.paired import FEWEST_SHARED, column_buckets
from covey.prover.kzg.srs import Srs

# glibc hands freed blocks back to the system, and fetching them again took a tenth of a proof.
# Once a block this large has been freed, it keeps those that are smaller. No page is touched.
np.empty(30 << 20, np.uint8)

_MANY_COLUMNS = 4


@dataclass(frozen=True, eq=False)
class Piece:
    """Whole rows of cells from `address` on, where the code c stands for `values[c]`.

    `buckets` keeps each column's sums of bases by code. A helper piece has its source's codes,
    so it shares them, and its commitment costs 256 points a column.
    """

    address: int
    codes: Bytes
    values: Vector = field(default_factory=lambda: BYTES)
    buckets: dict[tuple[int, int, int], Buckets] = field(default_factory=dict)

    @property
    def end(self) -> int:
        return self.address + len(self.codes)


@dataclass(frozen=True)
class Segment:
    """The part of a piece, from its cell `start`, that lies in one column from `offset` on."""

    piece: Piece
    start: int
    offset: int
    codes: Bytes

    @property
    def key(self) -> tuple[int, int, int]:
        """Under which its piece keeps its buckets."""
        return self.start, self.offset, len(self.codes)

    def terms(self, srs: Srs) -> tuple[Buckets, Vector]:
        """The points and the scalars whose products add up to its commitment."""
        if is_wide(self.codes):
            return srs.span(self.offset, len(self.codes)), self.piece.values[self.codes]
        known, key = self.piece.buckets, self.key
        if key not in known:
            known[key] = bucket_sums(srs, self.codes, self.offset)
        return known[key], self.piece.values


@dataclass
class Memory:
    """Pieces that do not overlap. Every other cell is zero."""

    column_power: int
    pieces: list[Piece]

    def piece_at(self, address: int) -> Piece:
        return next(piece for piece in self.pieces if piece.address <= address < piece.end)

    def read(self, address: int, cells: int) -> tuple[Bytes, Vector]:
        """The codes of some cells of one piece, and what they stand for."""
        piece = self.piece_at(address)
        start = address - piece.address
        return piece.codes[start : start + cells], piece.values

    def segments(self, column: int) -> Iterator[Segment]:
        first, last = column << self.column_power, (column + 1) << self.column_power
        for piece in self.pieces:
            low, high = max(first, piece.address), min(last, piece.end)
            if low < high:
                codes = piece.codes[low - piece.address : high - piece.address]
                yield Segment(piece, low - piece.address, low - first, codes)

    def combined(self, shares: dict[int, int]) -> Vector:
        """The sum of the columns with these numbers, each times its share."""
        power, left = self.column_power, dict(shares)
        matrices = []  # of whole columns, which are far cheaper to combine together
        for piece in self.pieces:
            first, count = piece.address >> power, len(piece.codes) >> power
            if piece.address == first << power and count >= _MANY_COLUMNS:
                weights = to_vector(left.pop(number) for number in range(first, first + count))
                columns = piece.codes[: count << power].reshape(count, -1)
                matrices.append((columns, piece.values, weights))
        segments = [
            (segment, vectors.scaled(segment.piece.values, share))
            for number, share in left.items()
            for segment in self.segments(number)
        ]

        def add_segments(total: Vector, start: int) -> None:
            for segment, values in segments:
                low, high = max(start, segment.offset), max(start + len(total), segment.offset)
                codes = segment.codes[low - segment.offset : high - segment.offset]
                add_coded(total[low - start :], codes, values)

        total = vectors.summed(add_segments, 1 << power)
        for matrix in matrices:
            add_combined_rows(total, *matrix)
        return total

    def commit(self, srs: Srs, columns: Columns, blinders: list[int]) -> list[Point]:
        def commit_column(job: tuple[int, int]) -> Point:
            column, blinder = job
            return commit_coded([found.terms(srs) for found in self.segments(column)], blinder)

        if (length := 1 << self.column_power) > FEWEST_SHARED:
            whole = [
                found
                for number in columns.numbers
                for found in self.segments(number)
                if found.codes.nbytes == len(found.codes) == length
                and found.key not in found.piece.buckets
            ]
            sums = column_buckets(srs, [found.codes for found in whole])
            for found, buckets in zip(whole, sums, strict=True):
                found.piece.buckets[found.key] = buckets
        return map_parallel(commit_column, zip(columns.numbers, blinders, strict=True))
