"""A table that a sumcheck folds, lowest variable first. It holds scalars, or bytes for them."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from covey.prover.bn254.field import Vector, kernel, to_vector
from covey.prover.bn254.lanes import Lanes
from covey.prover.bn254.limbs import LANES
from covey.prover.bn254.scalar_lanes import load_lanes, look_up, plus, store_lanes
from covey.prover.bn254.threads import in_parallel
from covey.prover.bn254.vectors import CODE_COUNT, GRAIN, Codes, blend, empty, is_wide, outer
from covey.prover.jit import subroutine

# A coded table is written out once an entry is this many cells, which is 4 bytes a cell.
_WIDEST_ENTRY = 8
# A long one stays coded for some more rounds, down to half a byte a cell.
_LONGEST_WRITTEN, _WIDEST_LONG_ENTRY = 1 << 22, 64
_SHORTEST_CODED = 1 << 14
_NO_CODES = np.empty((0, 0), np.uint8)


class Table(NamedTuple):
    """Entries that are zero past the end. Without codes, they are the values themselves.

    With codes, the table is a sum of coded vectors, one a row, and folds without a product for
    each cell and without memory. Once j variables are bound, an entry is a sum over `width` = 2^j
    cells of each row, and each of those cells has its own 256 values.
    """

    values: Vector
    codes: Codes = _NO_CODES
    width: int = 1

    @classmethod
    def coded(cls, parts: Sequence[tuple[Codes, Vector]]) -> "Table":
        codes, values = zip(*parts, strict=True)
        if is_wide(codes[0]):  # such a vector is never one part of several
            ((places, scalars),) = parts
            return cls(scalars[places])
        return cls(
            np.concatenate(values), np.stack(codes) if len(codes) > 1 else codes[0][None]
        )._settled()

    @property
    def size(self) -> int:
        return -(-self.codes.shape[1] // self.width) if len(self.codes) else len(self.values)

    def bind(self, challenge: int) -> "Table":
        if len(self.codes):
            values = outer(to_vector([1 - challenge, challenge]), self.values)
            return Table(values, self.codes, 2 * self.width)._settled()
        half = empty((self.size + 1) // 2)
        blend(self.values, self.values[1:], challenge, half, step=2)
        return Table(half)

    def _settled(self) -> "Table":
        """Itself, or its scalars where those are now the cheaper form."""
        widest = _WIDEST_LONG_ENTRY if self.size > _LONGEST_WRITTEN else _WIDEST_ENTRY
        if self.width < widest and self.size >= _SHORTEST_CODED:
            return self
        scalars = empty(self.size)
        in_parallel(partial(_write_out, self, scalars), self.size, 2 * GRAIN // self.width)
        return Table(scalars)


@subroutine
def entries(table: Table, start: int, step: int) -> Lanes:
    values, codes, width = table
    if len(codes) == 0:
        return load_lanes(values, start, step)
    total = look_up(values, codes[0], start * width, step * width)
    for number in range(1, width * len(codes)):
        place, row = divmod(number, len(codes))
        own = values[number * CODE_COUNT :]
        total = plus(total, look_up(own, codes[row], start * width + place, step * width))
    return total


@kernel
def _write_out(table: Table, scalars: Vector, start: int, stop: int) -> None:
    for at in range(start, stop, LANES):
        store_lanes(scalars[:stop], at, 1, entries(table, at, 1))
