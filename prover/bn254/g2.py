"""Points of G2, the subgroup of order R on the twist y^2 = x^3 + 3 / (9 + i) over Fq2."""

from functools import lru_cache

from covey.prover.bn254.curve import InvalidPoint, decode_coordinates
from covey.prover.bn254.field import R
from covey.prover.bn254.tower import (
    FQ2_ZERO,
    SIXTH_POWER_OF_W,
    Fq2,
    fq2_div,
    fq2_mul,
    fq2_scale,
    fq2_sub,
    repeat,
)

G2Point = tuple[Fq2, Fq2]

G2_INFINITY: G2Point = (FQ2_ZERO, FQ2_ZERO)
G2_BYTES = 128
_TWIST_CONSTANT = fq2_div((3, 0), SIXTH_POWER_OF_W)


def encode_g2(point: G2Point) -> bytes:
    """A point's bytes, as in EIP-197: x then y, each with its imaginary part first."""
    return b"".join(imaginary.to_bytes(32) + real.to_bytes(32) for real, imaginary in point)


@lru_cache(maxsize=64)
def decode_g2(data: bytes) -> G2Point:
    """The reverse of `encode_g2`. The subgroup check is slow, and the same few points recur."""
    x1, x0, y1, y0 = decode_coordinates(data, 4)
    point = x, y = (x0, x1), (y0, y1)
    if point == G2_INFINITY:
        return point
    if fq2_sub(fq2_mul(y, y), fq2_mul(fq2_mul(x, x), x)) != _TWIST_CONSTANT:
        raise InvalidPoint("a point of G2 is not on the twisted curve")
    if repeat(add_g2, point, R) != G2_INFINITY:
        raise InvalidPoint("a point of the twisted curve is not in the subgroup G2")
    return point


def multiply_g2(point: bytes, scalar: int) -> bytes:
    scalar %= R
    return encode_g2(repeat(add_g2, decode_g2(point), scalar) if scalar else G2_INFINITY)


def negate_g2(point: G2Point) -> G2Point:
    return point[0], fq2_scale(point[1], -1)


def add_g2(a: G2Point, b: G2Point) -> G2Point:
    if G2_INFINITY in (a, b):
        return b if a == G2_INFINITY else a
    return G2_INFINITY if a == negate_g2(b) else slope_and_sum(a, b)[1]


def slope_and_sum(a: G2Point, b: G2Point) -> tuple[Fq2, G2Point]:
    """The slope of the line through two finite points that are not opposite, and their sum."""
    (x, y), (other_x, other_y) = a, b
    if a == b:
        slope = fq2_div(fq2_scale(fq2_mul(x, x), 3), fq2_scale(y, 2))
    else:
        slope = fq2_div(fq2_sub(other_y, y), fq2_sub(other_x, x))
    new_x = fq2_sub(fq2_sub(fq2_mul(slope, slope), x), other_x)
    return slope, (new_x, fq2_sub(fq2_mul(slope, fq2_sub(x, new_x)), y))
