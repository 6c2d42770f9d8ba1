"""A zero-knowledge proof that the pieces' commitments hold the cells of the model's commitment.

For each pattern it is Schnorr's proof of one vector behind two commitments: a random combination
of the pattern's columns, and the same combination of their pieces, with a random weight a slot.
docs/transfer.md has the argument.
"""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from io import BytesIO

import numpy as np

from covey.coalition.transfer.oblivious import InvalidTransfer, split_evenly
from covey.coalition.transfer.pieces import Cut, Pattern
from covey.prover import domains
from covey.prover.bn254 import vectors
from covey.prover.bn254.curve import (
    POINT_BYTES,
    SCALAR_BYTES,
    InvalidPoint,
    Point,
    decode_point,
    encode_point,
)
from covey.prover.bn254.field import R, Vector, random_scalar, random_vector, to_ints, to_vector
from covey.prover.bn254.msm import combine, combine_arrays
from covey.prover.constraints.builder import Bytes, Integers
from covey.prover.kzg.commit import BLINDING_BASE, BYTES, blind, commit
from covey.prover.kzg.srs import Srs
from covey.prover.proof.commitments import ModelCommitment


@dataclass(frozen=True, eq=False, repr=False)
class Witness:
    cells: Bytes  # [columns, cells of a column]
    column_blinders: Sequence[int]
    piece_blinders: Sequence[int]


@dataclass(frozen=True, eq=False)
class PatternProof:
    column_mask: Point
    piece_mask: Point
    responses: Vector  # one for each position, then the columns' blinder, then the pieces'


@dataclass(frozen=True, eq=False)
class PieceProof:
    pieces: list[Point]
    patterns: list[PatternProof]

    def encode(self) -> bytes:
        """The proof's bytes: points as in EIP-196, and scalars times 2^256, little-endian."""
        parts = list(map(encode_point, self.pieces))
        for proof in self.patterns:
            parts += encode_point(proof.column_mask), encode_point(proof.piece_mask)
            parts.append(proof.responses.tobytes())
        return b"".join(parts)

    @staticmethod
    def decode(cut: Cut, data: bytes) -> "PieceProof":
        if len(data) != proof_size(cut):
            raise InvalidTransfer("the proof has the wrong length")
        stream = BytesIO(data)
        pieces, patterns = _read_points(stream, len(cut.addresses)), []
        for pattern in cut.patterns:
            column_mask, piece_mask = _read_points(stream, 2)
            responses = vectors.from_bytes(stream.read((len(pattern.positions) + 2) * SCALAR_BYTES))
            if responses is None:
                raise InvalidTransfer("a scalar of the proof is not below the modulus")
            patterns.append(PatternProof(column_mask, piece_mask, responses))
        return PieceProof(pieces, patterns)


def proof_size(cut: Cut) -> int:
    scalars = sum(len(pattern.positions) + 2 for pattern in cut.patterns)
    return (len(cut.addresses) + 2 * len(cut.patterns)) * POINT_BYTES + scalars * SCALAR_BYTES


def prove_pieces(
    srs: Srs,
    cut: Cut,
    context: bytes,
    model: ModelCommitment,
    pieces: list[Point],
    witness: Witness,
) -> PieceProof:
    statement = _statement(srs, context, model, pieces)
    return PieceProof(
        pieces, [_prove(srs, pattern, statement, witness) for pattern in cut.patterns]
    )


def _prove(srs: Srs, pattern: Pattern, statement: bytes, witness: Witness) -> PatternProof:
    weights = _slot_weights(statement, pattern)
    masks = random_vector(len(pattern.positions))
    column_blinder, piece_blinder = random_scalar(), random_scalar()
    column_mask = blind(combine_arrays(srs.powers[pattern.positions], masks), column_blinder)
    folded = vectors.zeros(pattern.places.max() + 1)
    vectors.scatter(folded, pattern.places, masks, to_vector(weights), pattern.slots)
    piece_mask = blind(commit(srs, folded), piece_blinder)

    challenges = _column_challenges(statement, pattern, column_mask, piece_mask)
    in_order = np.arange(len(masks))
    for column, pieces, challenge in zip(pattern.columns, pattern.pieces, challenges, strict=True):
        _add_multiple(masks, in_order, BYTES[witness.cells[column, pattern.positions]], challenge)
        column_blinder += challenge * witness.column_blinders[column]
        blinders = (witness.piece_blinders[piece] for piece in pieces)
        piece_blinder += challenge * sum(w * s for w, s in zip(weights, blinders, strict=True))
    responses = np.concatenate([masks, to_vector([column_blinder, piece_blinder])])
    return PatternProof(column_mask, piece_mask, responses)


def verify_pieces(
    srs: Srs, cut: Cut, context: bytes, model: ModelCommitment, proof: PieceProof
) -> None:
    """Check both equations of every pattern at once, each times a fresh random factor."""
    statement = _statement(srs, context, model, proof.pieces)
    length = max(int(pattern.positions.max()) for pattern in cut.patterns) + 1
    on_powers = vectors.zeros(length)
    terms: list[tuple[Point, int]] = []
    for pattern, part in zip(cut.patterns, proof.patterns, strict=True):
        weights = _slot_weights(statement, pattern)
        challenges = _column_challenges(statement, pattern, part.column_mask, part.piece_mask)
        responses, (column_blinder, piece_blinder) = (
            part.responses[:-2],
            to_ints(part.responses[-2:]),
        )

        factor = random_scalar()
        _add_multiple(on_powers, pattern.positions, responses, factor)
        terms += (part.column_mask, factor), (BLINDING_BASE, -factor * column_blinder)
        for column, challenge in zip(pattern.columns, challenges, strict=True):
            terms.append((model.columns[column], factor * challenge))

        factor = random_scalar()
        weights = [factor * weight % R for weight in weights]
        vectors.scatter(on_powers, pattern.places, responses, to_vector(weights), pattern.slots)
        terms += (part.piece_mask, factor), (BLINDING_BASE, -factor * piece_blinder)
        for pieces, challenge in zip(pattern.pieces, challenges, strict=True):
            terms += (
                (proof.pieces[p], challenge * w) for p, w in zip(pieces, weights, strict=True)
            )

    points, scalars = zip(*terms, strict=True)
    if commit(srs, on_powers) != combine(points, scalars):
        raise InvalidTransfer("its neurons are not those of its commitment on chain")


def _statement(srs: Srs, context: bytes, model: ModelCommitment, pieces: list[Point]) -> bytes:
    parts = srs.tau_g2, context, model.encode(), b"".join(map(encode_point, pieces))
    digests = b"".join(hashlib.sha256(part).digest() for part in parts)
    return domains.TRANSFER_PROOF + digests


def _slot_weights(statement: bytes, pattern: Pattern) -> list[int]:
    return _challenges(statement + pattern.columns[0].to_bytes(4), pattern.pieces.shape[1])


def _column_challenges(statement: bytes, pattern: Pattern, *masks: Point) -> list[int]:
    transcript = statement + pattern.columns[0].to_bytes(4) + b"".join(map(encode_point, masks))
    return _challenges(transcript, len(pattern.columns))


def _challenges(transcript: bytes, count: int) -> list[int]:
    stream = hashlib.shake_256(transcript).digest(2 * SCALAR_BYTES * count)
    return [int.from_bytes(wide) % R for wide in split_evenly(stream, 2 * SCALAR_BYTES)]


def _read_points(stream: BytesIO, count: int) -> list[Point]:
    try:
        return [decode_point(stream.read(POINT_BYTES)) for _ in range(count)]
    except InvalidPoint as error:
        raise InvalidTransfer(f"in the proof, {error}") from error


def _add_multiple(sums: Vector, targets: Integers, values: Vector, factor: int) -> None:
    vectors.scatter(sums, targets, values, to_vector([factor]), np.zeros_like(targets))
