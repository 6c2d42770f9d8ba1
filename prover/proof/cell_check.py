"""The second sumcheck: from one weighted sum over all cells to the memory's value at one point.

The weights are never written out. Each reading's are an outer product, so the rounds inside a row
run on one short pair of tables for each reading, and the rest on one scalar for each row.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, partial, reduce

import numpy as np

from covey.prover.bn254 import vectors
from covey.prover.bn254.coded import BYTES_A_PRODUCT, add_combined_rows, add_weighed_rows
from covey.prover.bn254.field import Vector, eq_pairs, to_ints, to_vector
from covey.prover.bn254.product_sum import ProductSum
from covey.prover.bn254.threads import map_by_work
from covey.prover.circuit.circuit import ROW, ROW_BITS, Axis, Constraints
from covey.prover.constraints.layout import round_up
from covey.prover.proof.claims import Challenges, count_weights, reading_claims
from covey.prover.proof.factors import axis_vector
from covey.prover.proof.memory import Memory, Piece
from covey.prover.proof.transcript import ProofWriter

_ONE = to_vector([1])


@dataclass(frozen=True, eq=False)
class _WeightedCells:
    """The cells from each address on weigh its scale times `outer(high, low)`.

    `low` is whole rows.
    """

    scales: dict[int, int]
    high: Vector
    low: Vector

    @property
    def work(self) -> int:
        return len(self.scales) * len(self.low) * (1 + len(self.high) // BYTES_A_PRODUCT)

    def combined(self, memory: Memory) -> Vector:
        """The cells with all of their weights but `low`."""
        total = vectors.zeros(len(self.low))
        for address, scale in self.scales.items():
            codes, values = memory.read(address, len(self.high) * len(self.low))
            found = vectors.zeros(len(self.low))
            add_combined_rows(found, codes.reshape(len(self.high), -1), values, self.high)
            vectors.add_scaled(total, found, scale)
        return total

    def add_row_weights(self, total: Vector, start: int, low: Vector) -> None:
        """Add the weights of the rows from `start` on, once `low` has one entry for each row."""
        for address, scale in self.scales.items():
            first, step = address // ROW - start, len(low)
            skipped, reached = max(-first // step, 0), max(-((first - len(total)) // step), 0)
            if len(high := self.high[skipped:reached]):
                vectors.add_outer(total, high, vectors.scaled(low, scale), first + skipped * step)


def prove_cells(
    transcript: ProofWriter,
    circuit: Constraints,
    memory: Memory,
    challenges: Challenges,
    pads: Iterator[int],
) -> int:
    """Send the rounds, record the point, and return the weights' value there."""

    def run_rounds(weights: Vector, cells: Vector, rounds: int) -> Vector:
        product_sum = ProductSum([weights, cells], [0, 1], [0, 0])
        for _ in range(rounds):
            challenge = challenges.cell_rounds.send(transcript, product_sum.polynomial(), pads)
            challenges.cell_point.append(challenge)
            product_sum.bind(challenge)
        return product_sum.values(0)

    blocks = list(_blocks(circuit, challenges))
    combined = map_by_work(lambda block: block.combined(memory), blocks, lambda block: block.work)
    lows = np.concatenate([block.low for block in blocks])
    lows = run_rounds(lows, np.concatenate(combined), ROW_BITS)
    ends = np.cumsum([len(block.low) // ROW for block in blocks])

    def add_weights(total: Vector, start: int) -> None:
        for block, low in zip(blocks, np.split(lows, ends[:-1]), strict=True):
            block.add_row_weights(total, start, low)

    rows = max(piece.end for piece in memory.pieces) // ROW
    weights, cells = vectors.summed(add_weights, rows), vectors.summed(lambda *_: None, rows)
    within_row = vectors.tensor_product(eq_pairs(challenges.cell_point), ROW)

    def add_cells(piece: Piece) -> None:
        own = cells[piece.address // ROW : piece.end // ROW]
        add_weighed_rows(own, piece.codes.reshape(-1, ROW), piece.values, within_row)

    pieces = [piece for piece in memory.pieces if len(piece.codes)]
    map_by_work(add_cells, pieces, lambda piece: len(piece.codes) // BYTES_A_PRODUCT)
    return to_ints(run_rounds(weights, cells, circuit.layout.address_bits - ROW_BITS)[0])[0]


def _blocks(circuit: Constraints, challenges: Challenges) -> Iterator[_WeightedCells]:
    """The weights of all cells. Readings that have the same axes share a block."""
    alike: dict[tuple[tuple[Axis, ...], int], Counter[int]] = defaultdict(Counter)
    for weight, reading in reading_claims(circuit, challenges):
        for address, by in reading.parts:
            alike[reading.axes, address % ROW][address - address % ROW] += weight * by
    vector_of = cache(partial(axis_vector, challenges=challenges))

    @cache
    def outer_products(axes: tuple[Axis, ...]) -> list[tuple[int, Vector, Vector]]:
        first, *rest = axes
        padded = [_padded(vector_of(axis), axis) for axis in rest]
        if first.is_direct and first.cells.start < ROW_BITS:
            return _cut_at_rows(first, padded, challenges)
        # The axes that lie wholly above a row go into `high`.
        above = sum(axis.cells.start >= ROW_BITS for axis in axes)
        found = [vector_of(first), *padded]
        return [(0, _outer(found[:above]), _outer(found[above:]))]

    for (axes, before), scales in alike.items():
        for offset, high, low in outer_products(axes):
            rows = vectors.zeros(round_up(before + len(low), ROW))
            rows[before : before + len(low)] = low
            yield _WeightedCells({at + offset: by for at, by in scales.items()}, high, rows)
    for table_sum in circuit.table_sums:
        weights = to_vector(count_weights(circuit, table_sum, challenges))
        yield _WeightedCells({table_sum.counts: 1}, _ONE, weights)


def _cut_at_rows(
    first: Axis, padded: list[Vector], challenges: Challenges
) -> list[tuple[int, Vector, Vector]]:
    """Offset, `high` and `low` of the whole rows and of the last, for an axis that spans rows."""
    pairs, bits = challenges.pairs(first.outer), ROW_BITS - first.cells.start
    whole, left = divmod(first.outer.size, 1 << bits)
    high = vectors.tensor_product(pairs[bits:], whole + bool(left))
    within = vectors.tensor_product(pairs[:bits], min(first.outer.size, 1 << bits))
    low = _outer([within, *padded])
    both = (0, high[:whole], low), (whole * ROW, high[whole:], low[: left << first.cells.start])
    return [found for found in both if len(found[1])]


def _padded(weights: Vector, axis: Axis) -> Vector:
    return vectors.resized(weights, len(weights), 1 << axis.cells.bits)


def _outer(axes: list[Vector]) -> Vector:
    return reduce(vectors.outer, axes) if axes else _ONE
