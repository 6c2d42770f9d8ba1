"""Hashing to G1 as in RFC 9380, suite BN254G1_XMD:SHA-256_SVDW_RO_. For public inputs only."""

from hashlib import sha256

from covey.prover.bn254.curve import Point
from covey.prover.bn254.field import P
from covey.prover.bn254.msm import combine

_FIELD_BYTES = 48


def expand_message(message: bytes, domain: bytes, length: int) -> bytes:
    """expand_message_xmd with SHA-256 (section 5.3.1)."""
    if len(domain) > 255:
        domain = sha256(b"H2C-OVERSIZE-DST-" + domain).digest()
    suffix = domain + bytes([len(domain)])
    seed = sha256(bytes(64) + message + length.to_bytes(2) + b"\0" + suffix).digest()
    output, block = b"", bytes(32)
    for counter in range(1, -(-length // 32) + 1):
        mixed = bytes(a ^ b for a, b in zip(seed, block, strict=True))
        block = sha256(mixed + bytes([counter]) + suffix).digest()
        output += block
    return output[:length]


def hash_to_field(message: bytes, domain: bytes, count: int) -> list[int]:
    data = expand_message(message, domain, count * _FIELD_BYTES)
    starts = range(0, len(data), _FIELD_BYTES)
    return [int.from_bytes(data[start : start + _FIELD_BYTES]) % P for start in starts]


def _root(square: int, parity: int) -> int:
    """A square root if there is one, since P = 3 mod 4."""
    root = pow(square, (P + 1) // 4, P)
    return root if root % 2 == parity else -root % P


def map_to_curve(u: int) -> Point:
    """The Shallue-van de Woestijne map (section 6.6.1) with Z = 1, where x^3 + 3 is 4."""
    plus, minus = (1 + 4 * u * u) % P, (1 - 4 * u * u) % P
    inverse = pow(plus * minus, -1, P) if plus * minus else 0
    centre, spread = -pow(2, -1, P), u * minus * inverse * _root(-12, 0)
    last = 1 - 16 * pow(3, -1, P) * (plus * plus * inverse) ** 2
    for x in (centre - spread, centre + spread):
        y = _root(x**3 + 3, u % 2)
        if (y * y - x**3 - 3) % P == 0:
            return x % P, y
    return last % P, _root(last**3 + 3, u % 2)


def hash_to_curve(message: bytes, domain: bytes) -> Point:
    """A point whose discrete logarithm nobody knows."""
    return combine([map_to_curve(u) for u in hash_to_field(message, domain, 2)], [1, 1])
