"""Tickets for the committee draw: BLS signatures on BN254, as contracts/relay/Draw.sol checks."""

from collections.abc import Mapping, Sequence

from eth_utils.crypto import keccak

from covey.prover import domains
from covey.prover.bn254.curve import INFINITY, InvalidPoint, decode_point, encode_point, negate
from covey.prover.bn254.g2 import multiply_g2
from covey.prover.bn254.hash_to_curve import hash_to_curve
from covey.prover.bn254.msm import multiply
from covey.prover.bn254.pairing import G2_GENERATOR, pairing_check

_TICKET_BYTES = 12


def public_key(secret: int) -> bytes:
    return multiply_g2(G2_GENERATOR, secret)


def sign(secret: int, message: bytes) -> bytes:
    return encode_point(multiply(hash_to_curve(message, domains.RELAY_DRAW), secret))


def is_signature(key: bytes, message: bytes, signature: bytes) -> bool:
    hashed = hash_to_curve(message, domains.RELAY_DRAW)
    try:
        point = decode_point(signature)
        return point != INFINITY and pairing_check([(negate(point), G2_GENERATOR), (hashed, key)])
    except InvalidPoint:
        return False


def committee_of(signatures: Mapping[str, bytes], size: int) -> set[str]:
    """The holders of the lowest tickets."""

    def ticket(member: str) -> tuple[bytes, int]:
        return keccak(signatures[member])[:_TICKET_BYTES], int(member, 16)

    return set(sorted(signatures, key=ticket)[:size])


def to_words(point: bytes) -> list[int]:
    return [int.from_bytes(point[start : start + 32]) for start in range(0, len(point), 32)]


def from_words(words: Sequence[int]) -> bytes:
    return b"".join(word.to_bytes(32) for word in words)
