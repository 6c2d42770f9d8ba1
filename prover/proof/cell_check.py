"""The second sumcheck: from one weighted sum over all cells to the memory's value at one point.

The weights are never written out. Each reading's are an outer product, so the rounds inside a row
run on one short pair of tables for each reading, and the rest on one scalar for each row.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, partial, reduce
from itertools import product

import numpy as np

from covey.prover.bn254 import vectors
from covey.prover.bn254.field import Vector, to_ints, to_vector
from covey.prover.bn254.product_sum import ProductSum
from covey.prover.bn254.table import Table
from covey.prover.bn254.threads import map_parallel
from covey.prover.circuit.circuit import LINEAR_DEGREE, ROW, ROW_BITS, Axis, Constraints
from covey.prover.constraints.layout import round_up
from covey.prover.proof.claims import Challenges, count_weights, eq_pairs, reading_claims
from covey.prover.proof.factors import axis_vector
from covey.prover.proof.memory import Memory
from covey.prover.proof.transcript import ProofWriter

_SMALL_BLOCK = 1 << 16
_ONE = to_vector([1])


@dataclass(frozen=True, eq=False)
class _WeightedCells:
    """The cells from `address` on weigh `outer(high, low)`, where `low` is whole rows."""

    address: int
    high: Vector
    low: Vector

    def combined(self, memory: Memory) -> Vector:
        codes, values = memory.read(self.address, len(self.high) * len(self.low))
        return vectors.combine_rows(codes.reshape(len(self.high), -1), values, self.high)


def prove_cells(
    transcript: ProofWriter,
    circuit: Constraints,
    memory: Memory,
    challenges: Challenges,
    pads: Iterator[int],
) -> int:
    """Send the rounds, record the point, and return the weights' value there."""

    def run_rounds(weights: Vector, cells: Vector, rounds: int) -> Vector:
        product_sum = ProductSum([Table(weights), Table(cells)], [0, 1], [0, 0])
        for _ in range(rounds):
            challenge = transcript.send_round(product_sum.polynomial()[: LINEAR_DEGREE + 1], pads)
            challenges.cell_point.append(challenge)
            product_sum.bind(challenge)
        return product_sum.values(0)

    blocks = list(_blocks(circuit, challenges))
    lows = np.concatenate([block.low for block in blocks])
    lows = run_rounds(lows, np.concatenate(_combined(blocks, memory)), ROW_BITS)

    rows = max(piece.end for piece in memory.pieces) // ROW
    weights, cells, start = vectors.zeros(rows), vectors.zeros(rows), 0
    for block in blocks:
        stop = start + len(block.low) // ROW
        vectors.add_outer(weights[block.address // ROW :], block.high, lows[start:stop])
        start = stop
    within_row = vectors.tensor_product(eq_pairs(challenges.cell_point), ROW)
    for piece in memory.pieces:
        folded = vectors.weigh_rows(piece.codes.reshape(-1, ROW), piece.values, within_row)
        cells[piece.address // ROW : piece.end // ROW] = folded
    return to_ints(run_rounds(weights, cells, circuit.layout.address_bits - ROW_BITS)[0])[0]


def _combined(blocks: list[_WeightedCells], memory: Memory) -> list[Vector]:
    """Combine each block's rows. A large block is split over the cores, small ones shared out."""
    small = [block for block in blocks if len(block.high) * len(block.low) <= _SMALL_BLOCK]
    done = dict(zip(small, map_parallel(lambda block: block.combined(memory), small), strict=True))
    return [done[block] if block in done else block.combined(memory) for block in blocks]


def _blocks(circuit: Constraints, challenges: Challenges) -> Iterator[_WeightedCells]:
    vector_of = cache(partial(axis_vector, challenges=challenges))
    for weight, reading in reading_claims(circuit, challenges):
        first, *rest = reading.axes
        padded = [_padded(vector_of(axis), axis) for axis in rest]
        if first.is_direct and first.cells.start < ROW_BITS:
            outer_products = _cut_at_rows(first, padded, challenges)
        else:
            # The axes that lie wholly above a row go into `high`.
            above = sum(axis.cells.start >= ROW_BITS for axis in reading.axes)
            axes = [vector_of(first), *padded]
            outer_products = [(0, _outer(axes[:above]), _outer(axes[above:]))]
        for (offset, high, low), (address, by) in product(outer_products, reading.parts):
            before = address % ROW
            rows = vectors.zeros(round_up(before + len(low), ROW))
            rows[before : before + len(low)] = low
            yield _WeightedCells(address + offset - before, vectors.scaled(high, weight * by), rows)
    for table_sum in circuit.table_sums:
        weights = to_vector(count_weights(circuit, table_sum, challenges))
        yield _WeightedCells(table_sum.counts, _ONE, weights)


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
