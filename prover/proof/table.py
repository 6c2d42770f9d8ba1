"""The two forms of a table that a sumcheck folds, lowest variable first: scalars, or bytes."""

from dataclasses import dataclass

import numpy as np

from covey.prover.bn254.field import (
    Element,
    Vector,
    fr_add,
    fr_mul,
    fr_sub,
    is_zero,
    kernel,
    load,
    store,
    to_element,
    to_vector,
)
from covey.prover.bn254.threads import in_parallel
from covey.prover.circuit.builder import Bytes
from covey.prover.circuit.layout import round_up
from covey.prover.circuit.relations import BYTE_VALUES
from covey.prover.proof.vectors import GRAIN, outer, resized, zeros

# A coded table is written out once an entry is this many cells, which is 4 bytes a cell.
_WIDEST_ENTRY = 8
_SHORTEST_CODED = 1 << 14


class ScalarTable:
    """Scalars that are zero past the end."""

    def __init__(self, entries: Vector) -> None:
        self._entries = resized(entries, round_up(len(entries), 2))
        self.pairs = len(self._entries) // 2

    def read(self, start: int, stop: int) -> Vector:
        """The entries of the pairs from `start` to `stop`."""
        return self._entries[2 * start : 2 * stop]

    def bind(self, challenge: int) -> "ScalarTable":
        half, element = zeros(round_up(self.pairs, 2)), to_element(challenge)

        def fold(start: int, stop: int) -> None:
            _fold(self.read(start, stop), element, half[start:stop])

        in_parallel(fold, self.pairs, GRAIN)
        return ScalarTable(half)


@dataclass(frozen=True)
class CodedTable:
    """A sum of coded vectors, which folds without a product for each cell and without memory.

    With j variables bound, an entry is a sum over 2^j cells, and each has its own 256 values.
    """

    parts: list[tuple[Bytes, Vector]]

    @property
    def _width(self) -> int:
        return len(self.parts[0][1]) // BYTE_VALUES

    @property
    def pairs(self) -> int:
        return -(-len(self.parts[0][0]) // (2 * self._width))

    def read(self, start: int, stop: int) -> Vector:
        entries = zeros(2 * (stop - start))
        self._add_into(entries, start, stop)
        return entries

    def bind(self, challenge: int) -> "Table":
        shares = to_vector([1 - challenge, challenge])
        return CodedTable(
            [(codes, outer(shares, values)) for codes, values in self.parts]
        ).settled()

    def settled(self) -> "Table":
        """Itself, or its scalars where those are now the cheaper form."""
        if self._width < _WIDEST_ENTRY and 2 * self.pairs >= _SHORTEST_CODED:
            return self
        entries = zeros(2 * self.pairs)

        def write(start: int, stop: int) -> None:
            self._add_into(entries[2 * start :], start, stop)

        in_parallel(write, self.pairs, GRAIN // self._width)
        return ScalarTable(entries)

    def _add_into(self, entries: Vector, start: int, stop: int) -> None:
        for codes, values in self.parts:
            _add_cells(entries, codes[2 * start * self._width : 2 * stop * self._width], values)


Table = ScalarTable | CodedTable


@kernel
def _fold(entries: Vector, challenge: Element, half: Vector) -> None:
    for pair in range(len(half)):
        low = load(entries, 2 * pair)
        slope = fr_sub(load(entries, 2 * pair + 1), low)
        store(half, pair, low if is_zero(slope) else fr_add(low, fr_mul(challenge, slope)))


@kernel
def _add_cells(entries: Vector, codes: Bytes, values: Vector) -> None:
    width = len(values) // BYTE_VALUES
    for entry in range((len(codes) + width - 1) // width):
        first, total = entry * width, load(entries, entry)
        for place in range(min(width, len(codes) - first)):
            code = codes[np.uintp(first + place)]
            total = fr_add(total, load(values, place * BYTE_VALUES + code))
        store(entries, entry, total)
