"""Points of G1, the curve y^2 = x^3 + 3 over Fq, as pairs of integers and as Ethereum's bytes."""

from covey.prover.bn254.field import P
from covey.prover.errors import CoveyError

Point = tuple[int, int]

SEED = 4965661367192848881  # both fields' sizes are polynomials in this
INFINITY: Point = (0, 0)
GENERATOR: Point = (1, 2)
POINT_BYTES = 64
SCALAR_BYTES = 32


class InvalidPoint(CoveyError):
    """Bytes that are not the one encoding of a point of the group."""


def negate(point: Point) -> Point:
    return point[0], -point[1] % P


def encode_point(point: Point) -> bytes:
    """A point's bytes, as in EIP-196: x then y, big-endian."""
    return point[0].to_bytes(32) + point[1].to_bytes(32)


def decode_point(data: bytes) -> Point:
    """The reverse of `encode_point`. G1 is the whole curve, so it needs no subgroup check."""
    x, y = decode_coordinates(data, 2)
    if (x, y) != INFINITY and (y * y - x**3 - 3) % P:
        raise InvalidPoint("a point is not on the curve")
    return x, y


def decode_coordinates(data: bytes, count: int) -> list[int]:
    if len(data) != 32 * count:
        raise InvalidPoint(f"a point takes {32 * count} bytes, not {len(data)}")
    coordinates = [int.from_bytes(data[start : start + 32]) for start in range(0, len(data), 32)]
    if max(coordinates) >= P:
        raise InvalidPoint("a point's coordinate is not below the field's modulus")
    return coordinates
