"""Commits to an update of the hidden sum, proves its bounds, and packs it for adding."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from covey.prover.bn254 import vectors
from covey.prover.bn254.curve import POINT_BYTES, Point, decode_point, encode_point
from covey.prover.bn254.field import R, Vector, random_scalar, to_vector
from covey.prover.circuit.blocks import HEAVIEST
from covey.prover.circuit.circuit import ROW
from covey.prover.circuit.encoding import encode_circuit
from covey.prover.circuit.update import (
    SLOTS,
    VALUE_OFFSET,
    WEIGHT_BYTES,
    Blocks,
    UpdateCircuit,
    compile_update,
)
from covey.prover.constraints.builder import Bytes
from covey.prover.constraints.layout import round_up
from covey.prover.constraints.relations import BYTE_VALUES, Section
from covey.prover.errors import CoveyError
from covey.prover.kzg.srs import Srs
from covey.prover.proof.memory import Memory, Piece
from covey.prover.proof.prover import prove_memory
from covey.prover.proof.statement import Statement
from covey.prover.proof.verifier import verify

Update = NDArray[np.int8]

_SQUARES = to_vector(code * (code - BYTE_VALUES) for code in range(BYTE_VALUES))
_MONTGOMERY_SCALE = 1 << 256


class InvalidUpdate(CoveyError):
    """An update that does not have the agreed shape, or is not within its bounds."""


@dataclass(frozen=True, eq=False)
class ProvedUpdate:
    """A commitment with its proof. `packed` and `blinder` are secret, and open its last point."""

    commitment: bytes
    proof: bytes
    packed: Vector = field(repr=False)
    blinder: int = field(repr=False)


def update_setup_size(blocks: Blocks) -> int:
    """How many powers of tau a hidden sum of such updates needs."""
    return compile_update(blocks).srs_size


def update_circuit_bytes(tau_g2: bytes, blocks: Blocks) -> bytes:
    return encode_circuit(compile_update(blocks), tau_g2)


def packed_commitment(commitment: bytes) -> Point:
    """The point of a commitment that stands for the packed update."""
    return decode_point(commitment[-POINT_BYTES:])


def prove_update(
    srs: Srs, blocks: Blocks, context: bytes, weight: int, update: Update
) -> ProvedUpdate:
    """Commit with fresh blinders, and prove the bounds for a member of this weight."""
    circuit = compile_update(blocks)
    srs.require(circuit.srs_size)
    memory = _assign(circuit, _witness_cells(circuit, weight, update))
    columns = circuit.layout.sections[Section.WEIGHTS]
    blinders = [random_scalar() for _ in columns.numbers]
    commitment = b"".join(map(encode_point, memory.commit(srs, columns, blinders)))
    packed = memory.piece_at(circuit.packed_address).values[1:]
    statement = update_statement(srs.tau_g2, blocks, context, weight, commitment)
    proof = prove_memory(srs, circuit, statement, memory, tuple(blinders))
    return ProvedUpdate(commitment, proof, packed, blinders[-1])


def verify_update(
    tau_g2: bytes, blocks: Blocks, context: bytes, weight: int, commitment: bytes, proof: bytes
) -> None:
    """Return if the committed update is within the bounds for this weight, or raise."""
    statement = update_statement(tau_g2, blocks, context, weight, commitment)
    verify(compile_update(blocks), tau_g2, statement, proof)


def update_statement(
    tau_g2: bytes, blocks: Blocks, context: bytes, weight: int, commitment: bytes
) -> Statement:
    outputs = (weight**2).to_bytes(WEIGHT_BYTES)
    return Statement(context, update_circuit_bytes(tau_g2, blocks), commitment, b"", outputs)


def unpack_sum(circuit: UpdateCircuit, packed: Vector, addends: int) -> NDArray[np.int32]:
    """The sum of `addends` updates, from the sum of their packed forms."""
    digits = vectors.scaled(packed, pow(_MONTGOMERY_SCALE, -1, R)).view(np.uint16)
    runs = (digits[at.start : at.start + at.length, : at.slots].T.ravel() for at in circuit.packs)
    cells: NDArray[np.int32] = np.concatenate(list(runs), dtype=np.int32)
    return cells[circuit.value_cells] - addends * VALUE_OFFSET


def _witness_cells(circuit: UpdateCircuit, weight: int, update: Update) -> Bytes:
    """The bytes of the update, and then of each column's slack."""
    if not 1 <= weight <= HEAVIEST:
        raise InvalidUpdate(f"a weight is from 1 to {HEAVIEST}, not {weight}")
    if update.dtype != np.int8 or update.shape != circuit.value_cells.shape:
        raise InvalidUpdate(
            f"an update is {len(circuit.value_cells):,} values of type int8, "
            f"not {update.dtype}{list(update.shape)}"
        )
    start = circuit.witness_address
    cells = np.zeros(circuit.layout.ranged - start, np.uint8)
    cells[circuit.value_cells] = update.view(np.uint8) ^ VALUE_OFFSET
    for group in circuit.groups:
        values = cells[circuit.column_cells(group)].astype(np.int32) - VALUE_OFFSET
        slack = _slack(group.block.limit(weight), (values * values).sum(axis=1, dtype=np.int64))
        for place, limb in enumerate(group.slack):
            cells[circuit.layout.addresses[limb] - start :][: limb.cells] = slack >> 8 * place & 255
    return cells


def _slack(limit: int, squared_lengths: NDArray[np.int64]) -> NDArray[np.int64]:
    if squared_lengths.max() > limit:
        raise InvalidUpdate("a column of the update is longer than its bound")
    return limit - squared_lengths


def _assign(circuit: UpdateCircuit, cells: Bytes) -> Memory:
    witness = Piece(circuit.witness_address, cells)
    covered = round_up(circuit.packs[-1].cells.stop, ROW)
    squares = Piece(0, cells[:covered], _SQUARES, witness.buckets)
    return Memory(circuit.column_power, [witness, squares, _packed_piece(circuit, cells)])


def _packed_piece(circuit: UpdateCircuit, cells: Bytes) -> Piece:
    """The packed update. Its values start with the zero that the code 0 stands for."""
    length = circuit.packed_length
    digits = np.zeros((1 + length, SLOTS + 1), np.uint16)
    for pack in circuit.packs:
        rows = digits[1 + pack.start :][: pack.length]
        rows[:, : pack.slots] = cells[pack.cells].reshape(pack.slots, -1).T
    codes = np.zeros(round_up(length, ROW), np.uint32)
    codes[:length] = np.arange(1, 1 + length)
    values = vectors.scaled(digits.view(np.uint64), _MONTGOMERY_SCALE)
    return Piece(circuit.packed_address, codes, values)  # type: ignore[arg-type]
