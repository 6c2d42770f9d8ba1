"""Fiat-Shamir. A challenge hashes the whole statement and every byte of the proof before it."""

from collections.abc import Iterable

from Crypto.Hash import keccak as _keccak

from covey.prover import domains
from covey.prover.bn254.curve import (
    POINT_BYTES,
    SCALAR_BYTES,
    InvalidPoint,
    Point,
    decode_point,
    encode_point,
)
from covey.prover.bn254.field import R
from covey.prover.proof.statement import InvalidProof, Statement


def keccak(data: bytes) -> bytes:
    return _keccak.new(data=data, digest_bits=256).digest()


class Transcript:
    """The bytes of a proof, as far as they have been written or read."""

    def __init__(self, statement: Statement) -> None:
        parts = statement.circuit, statement.model, statement.batch, statement.outputs
        hashes = b"".join(map(keccak, parts))
        self._state = keccak(keccak(domains.PROOF_TRANSCRIPT) + statement.context + hashes)
        self._absorbed = 0
        self.messages = bytearray()

    def challenge(self) -> int:
        self._state = keccak(self._state + self.messages[self._absorbed :])
        self._absorbed = len(self.messages)
        return int.from_bytes(self._state) % R


class ProofWriter(Transcript):
    def send_scalars(self, scalars: Iterable[int]) -> None:
        self.messages += b"".join((scalar % R).to_bytes(SCALAR_BYTES) for scalar in scalars)

    def send_points(self, points: Iterable[Point]) -> None:
        self.messages += b"".join(map(encode_point, points))


class ProofReader(Transcript):
    def __init__(self, statement: Statement, proof: bytes) -> None:
        super().__init__(statement)
        self._proof = proof

    def read_scalars(self, count: int) -> list[int]:
        scalars = [int.from_bytes(self._read(SCALAR_BYTES)) for _ in range(count)]
        if any(scalar >= R for scalar in scalars):
            raise InvalidProof("a scalar of the proof is not below the modulus")
        return scalars

    def read_points(self, count: int) -> list[Point]:
        return decode_points(self._read(count * POINT_BYTES))

    def finish(self) -> None:
        if len(self.messages) != len(self._proof):
            raise InvalidProof("the proof has trailing bytes")

    def _read(self, length: int) -> bytes:
        message = self._proof[len(self.messages) : len(self.messages) + length]
        if len(message) != length:
            raise InvalidProof("the proof is cut short")
        self.messages += message
        return message


def decode_points(data: bytes) -> list[Point]:
    try:
        return [
            decode_point(data[at : at + POINT_BYTES]) for at in range(0, len(data), POINT_BYTES)
        ]
    except InvalidPoint as error:
        raise InvalidProof(f"a commitment is not a point: {error}") from error
