"""Fills the memory: the witness from a trace, and the lookups' counts and helpers."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from covey.prover.bn254.coded import count_codes
from covey.prover.bn254.field import random_vector
from covey.prover.bn254.fractions import fractions_at, numerator, quotients
from covey.prover.bn254.threads import map_parallel
from covey.prover.bn254.vectors import zeros
from covey.prover.circuit.circuit import ROW, Circuit, Constraints
from covey.prover.circuit.lookups import LookupTensors, permutation_helper, table_keys
from covey.prover.constraints.builder import Bytes, Private, TableLookup
from covey.prover.constraints.layout import round_up
from covey.prover.constraints.relations import Section, Tensor
from covey.prover.constraints.worksheet import Reader
from covey.prover.kzg.commit import EVERY_CODE
from covey.prover.network.inference import Trace
from covey.prover.network.weights import block
from covey.prover.proof.commitments import ModelOpening
from covey.prover.proof.memory import Memory, Piece

_CELLS_WORTH_THREADS = 1 << 20


def assign(circuit: Circuit, opening: ModelOpening, batch: Piece, trace: Trace) -> Memory:
    """The range-checked cells as the first piece, then the batch, and any unchecked weights."""
    layout, weights = circuit.layout, _weights(circuit, opening)
    cells = np.zeros(layout.ranged - layout.first_ranged, np.uint8)

    def write(private: Private) -> None:
        values = private.recipe(trace[private.layer])
        for place, limb in enumerate(private.limbs):
            target = block(cells, layout.addresses[limb] - layout.first_ranged, limb)
            np.right_shift(values, 8 * place, out=target, casting="unsafe")

    if len(cells) < _CELLS_WORTH_THREADS:
        for private in circuit.privates:
            write(private)
    else:
        map_parallel(write, sorted(circuit.privates, key=lambda private: -private.limbs[0].cells))
    if layout.first_ranged:
        return Memory(circuit.column_power, [Piece(layout.first_ranged, cells), batch, weights])
    cells[: weights.end] = weights.codes
    return Memory(circuit.column_power, [Piece(0, cells, buckets=dict(weights.buckets)), batch])


def _weights(circuit: Circuit, opening: ModelOpening) -> Piece:
    """The model's cells in the circuit's columns, which may be longer or shorter than its own."""
    if opening.column_power == circuit.column_power:
        return opening.cells
    count, length = circuit.layout.sections[Section.WEIGHTS].count, 1 << circuit.column_power
    columns = opening.cells.codes.reshape(count, -1)[:, :length]
    return Piece(0, np.pad(columns, ((0, 0), (0, length - columns.shape[1]))).ravel())


def derive(circuit: Constraints, memory: Memory, multipliers: list[int]) -> None:
    """Write the tensors of the witness that follow from other cells, in their order."""
    read = reader(circuit, memory, multipliers)
    for derived in circuit.derived:
        values = derived.compute(read)
        for place, limb in enumerate(derived.limbs):
            read.cells(limb)[:] = values >> 8 * place & 255


def reader(circuit: Constraints, memory: Memory, multipliers: list[int]) -> Reader:
    def cells(tensor: Tensor) -> Bytes:
        return block(memory.read(circuit.layout.addresses[tensor], tensor.cells)[0], 0, tensor)

    return Reader(cells, multipliers)


def count_pieces(circuit: Constraints, memory: Memory) -> list[Piece]:
    """How often each row of each table is looked up, in the form that `numerator` gives.

    The first row's key is 0, so the constant coefficient is zero, as the code 0 requires.
    """

    def piece(lookup: TableLookup) -> Piece:
        counts = count_codes(_looked_up(circuit, memory, lookup).codes)
        address = circuit.layout.addresses[LookupTensors.of(lookup).counts]
        return Piece(address, EVERY_CODE, numerator(counts, table_keys(lookup.table)))

    return [piece(lookup) for lookup in circuit.lookups]


def spare_piece(circuit: Constraints) -> Piece:
    """Random cells that no relation reads. They hide the strands' values in the opening."""
    count, codes, values = circuit.spare_cells, np.zeros(ROW, np.uint8), zeros(ROW)
    codes[:count], values[1 : 1 + count] = EVERY_CODE[1 : 1 + count], random_vector(count)
    return Piece(circuit.layout.spare, codes, values)


def helper_pieces(circuit: Constraints, memory: Memory, beta: int) -> list[Piece]:
    """`key / (beta + key)` for each cell that is looked up. Its source's byte fixes the key."""

    def piece(lookup: TableLookup) -> Piece:
        values = fractions_at(beta, table_keys(lookup.table))
        address = circuit.layout.addresses[LookupTensors.of(lookup).helper]
        return replace(_looked_up(circuit, memory, lookup), address=address, values=values)

    return [piece(lookup) for lookup in circuit.lookups]


def permutation_pieces(circuit: Constraints, memory: Memory, beta: int) -> list[Piece]:
    """`1 / (beta + right) - 1 / (beta + left)` for each cell of a sorted copy."""
    read, pieces = reader(circuit, memory, []), []
    for permutation in circuit.permutations:
        left, right = read.value(permutation.left).ravel(), read.value(permutation.right).ravel()
        values = quotients([0, *(left - right)], [1, *((left + beta) * (right + beta))])
        helper = permutation_helper(permutation)
        codes: NDArray[Any] = np.zeros(round_up(helper.cells, ROW), np.uint32)
        block(codes, 0, helper)[:] = np.arange(1, len(values)).reshape(helper.shape)
        pieces.append(Piece(circuit.layout.addresses[helper], codes, values))
    return pieces


def _looked_up(circuit: Constraints, memory: Memory, lookup: TableLookup) -> Piece:
    """The source's cells, in whole rows. A range check's are a whole piece, buckets and all."""
    source = LookupTensors.of(lookup).source
    address = circuit.layout.addresses[source]
    piece, (codes, _) = memory.piece_at(address), memory.read(address, source.cells)
    if len(codes) == len(piece.codes):
        return piece
    return Piece(0, np.pad(codes, (0, round_up(len(codes), ROW) - len(codes))))
