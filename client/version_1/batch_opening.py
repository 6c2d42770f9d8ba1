"""Checks that a version-1 exchange's commitment is that of its public batch, given tau in G2.

The evidence is one KZG opening of a random combination of the batch's columns, at a random point.
"""

import numpy as np

from covey.prover import domains
from covey.prover.bn254 import vectors
from covey.prover.bn254.coded import add_combined_rows
from covey.prover.bn254.curve import GENERATOR, POINT_BYTES, negate
from covey.prover.bn254.field import R, Vector, to_ints
from covey.prover.bn254.msm import combine
from covey.prover.bn254.pairing import G2_GENERATOR, pairing_check
from covey.prover.bn254.vectors import powers_of
from covey.prover.circuit.circuit import Circuit
from covey.prover.constraints.builder import Bytes
from covey.prover.constraints.relations import Section
from covey.prover.kzg.commit import BYTES
from covey.prover.proof.commitments import batch_piece
from covey.prover.proof.memory import Memory
from covey.prover.proof.statement import InvalidProof
from covey.prover.proof.transcript import decode_points, keccak


def check_batch(
    circuit: Circuit, tau_g2: bytes, batch: Bytes, commitment: bytes, opening: bytes
) -> None:
    """Raise `InvalidProof` unless `opening` shows `commitment` to be that of `batch`."""
    weights, combined, root = _challenge(circuit, batch, commitment)
    if len(commitment) != len(weights) * POINT_BYTES or len(opening) != POINT_BYTES:
        raise InvalidProof("the batch's commitment or its opening has the wrong length")
    *columns, quotient = decode_points(commitment + opening)
    value = vectors.value_at(combined, root)
    left = combine([*columns, GENERATOR, quotient], [*to_ints(weights), -value, root])
    if not pairing_check([(left, G2_GENERATOR), (negate(quotient), tau_g2)]):
        raise InvalidProof("the commitment does not open to the published inputs")


def _challenge(circuit: Circuit, batch: Bytes, commitment: bytes) -> tuple[Vector, Vector, int]:
    """The columns' weights, the combined column, and the point at which it is opened."""
    columns = circuit.layout.sections[Section.BATCH]
    memory = Memory(circuit.column_power, [batch_piece(circuit, batch)])
    cells = np.zeros((columns.count, 1 << circuit.column_power), np.uint8)
    for row, column in zip(cells, columns.numbers, strict=True):
        for segment in memory.segments(column):
            row[segment.offset : segment.offset + len(segment.codes)] = segment.codes
    seed = keccak(domains.BATCH_OPENING + keccak(cells.tobytes()) + keccak(commitment))
    weights = powers_of(int.from_bytes(seed) % R, columns.count)
    combined = vectors.zeros(cells.shape[1])
    add_combined_rows(combined, cells, BYTES, weights)
    return weights, combined, int.from_bytes(keccak(seed)) % R
