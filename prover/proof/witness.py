"""Fills the memory: the witness from a trace, and the lookups' counts and helpers."""

from dataclasses import replace

import numpy as np

from covey.prover.bn254.field import random_vector
from covey.prover.bn254.fractions import fractions_at, numerator
from covey.prover.bn254.threads import map_parallel
from covey.prover.bn254.vectors import count_codes, zeros
from covey.prover.circuit.circuit import ROW, SPARE_CELLS, Circuit
from covey.prover.circuit.lookups import LookupTensors, table_keys
from covey.prover.constraints.builder import Bytes, Private, TableLookup
from covey.prover.constraints.layout import round_up
from covey.prover.kzg.commit import EVERY_CODE
from covey.prover.network.inference import Trace
from covey.prover.network.weights import block
from covey.prover.proof.commitments import ModelOpening, batch_piece
from covey.prover.proof.memory import Memory, Piece

_CELLS_WORTH_THREADS = 1 << 20


def assign(circuit: Circuit, opening: ModelOpening, batch: Bytes, trace: Trace) -> Memory:
    """The weights and the witness, as the first piece, and the batch."""
    cells = np.zeros(circuit.layout.ranged, np.uint8)
    cells[: opening.cells.end] = opening.cells.codes

    def write(private: Private) -> None:
        values = private.recipe(trace[private.layer])
        for place, limb in enumerate(private.limbs):
            target = block(cells, circuit.layout.addresses[limb], limb)
            np.right_shift(values, 8 * place, out=target, casting="unsafe")

    if len(cells) < _CELLS_WORTH_THREADS:
        for private in circuit.privates:
            write(private)
    else:
        map_parallel(write, circuit.privates)
    ranged = Piece(0, cells, buckets=dict(opening.cells.buckets))
    return Memory(circuit.column_power, [ranged, batch_piece(circuit, batch)])


def count_pieces(circuit: Circuit, memory: Memory) -> list[Piece]:
    """How often each row of each table is looked up, in the form that `numerator` gives.

    The first row's key is 0, so the constant coefficient is zero, as the code 0 requires.
    """

    def piece(lookup: TableLookup) -> Piece:
        counts = count_codes(_looked_up(circuit, memory, lookup).codes)
        address = circuit.layout.addresses[LookupTensors.of(lookup).counts]
        return Piece(address, EVERY_CODE, numerator(counts, table_keys(lookup.table)))

    return [piece(lookup) for lookup in circuit.lookups]


def spare_piece(circuit: Circuit) -> Piece:
    """Random cells that no relation reads. They hide the two values that the opening reveals."""
    codes = np.zeros(ROW, np.uint8)
    codes[:SPARE_CELLS] = EVERY_CODE[1 : 1 + SPARE_CELLS]
    values = zeros(ROW)
    values[1 : 1 + SPARE_CELLS] = random_vector(SPARE_CELLS)
    return Piece(circuit.layout.spare, codes, values)


def helper_pieces(circuit: Circuit, memory: Memory, beta: int) -> list[Piece]:
    """`key / (beta + key)` for each cell that is looked up. Its source's byte fixes the key."""

    def piece(lookup: TableLookup) -> Piece:
        values = fractions_at(beta, table_keys(lookup.table))
        address = circuit.layout.addresses[LookupTensors.of(lookup).helper]
        return replace(_looked_up(circuit, memory, lookup), address=address, values=values)

    return [piece(lookup) for lookup in circuit.lookups]


def _looked_up(circuit: Circuit, memory: Memory, lookup: TableLookup) -> Piece:
    """The source's cells, in whole rows. The range check's are the first piece, buckets and all."""
    if lookup is circuit.lookups[0]:
        return memory.pieces[0]
    source = LookupTensors.of(lookup).source
    codes, _ = memory.read(circuit.layout.addresses[source], source.cells)
    return Piece(0, np.pad(codes, (0, round_up(len(codes), ROW) - len(codes))))
