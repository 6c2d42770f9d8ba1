"""The optimal ate pairing's product check, with the verdicts of Ethereum's precompile (EIP-197).

A verifier makes one such check, so it runs on Python integers and needs no compilation.
"""

from collections.abc import Iterator, Sequence
from functools import reduce

from covey.prover.bn254.curve import INFINITY, SEED, Point
from covey.prover.bn254.g2 import (
    G2_INFINITY,
    G2Point,
    decode_g2,
    encode_g2,
    negate_g2,
    slope_and_sum,
)
from covey.prover.bn254.tower import (
    FQ2_ZERO,
    FQ12_ONE,
    Fq12,
    fq2_mul,
    fq2_scale,
    fq2_sub,
    fq12_invert,
    fq12_mul,
    frobenius,
    frobenius_coefficient,
    repeat,
)

G2_GENERATOR = encode_g2(
    (
        (
            10857046999023057135944570762232829481370756359578518086990519993285655852781,
            11559732032986387107991004021392285783925812861821192530917403151452391805634,
        ),
        (
            8495653923123431417604973247489272438418190587263600148770280649306958101930,
            4082367875863433681332203403145435568316851327593401208105741076214120093531,
        ),
    )
)

_LOOP_BITS = f"{6 * SEED + 2:b}"[1:]


def pairing_check(pairs: Sequence[tuple[Point, bytes]]) -> bool:
    """Whether the pairings multiply to one. Bytes that are not in G2 raise `InvalidPoint`."""
    decoded = [(point, decode_g2(bytes(other))) for point, other in pairs]
    lines = [_lines(p, q) for p, q in decoded if p != INFINITY and q != G2_INFINITY]
    value = FQ12_ONE
    for step in zip(*lines, strict=True):
        doubling, _ = step[0]
        if doubling:
            value = fq12_mul(value, value)
        for _, line in step:
            value = fq12_mul(line, value)
    return _final_power(value) == FQ12_ONE


def _lines(at: Point, point: G2Point) -> Iterator[tuple[bool, Fq12]]:
    """The lines of Miller's loop, evaluated at a point of G1, and whether each is a tangent."""
    steps: list[G2Point | None] = []
    for bit in _LOOP_BITS:
        steps += [None, point] if bit == "1" else [None]
    steps += [_twisted_frobenius(point), negate_g2(_twisted_frobenius(_twisted_frobenius(point)))]
    total = point
    for addend in steps:
        x, y = total
        slope, total = slope_and_sum(total, addend or total)
        # The twist's (x, y) is (x w^2, y w^3) on the curve over Fq12.
        linear, cubic = fq2_scale(slope, -at[0]), fq2_sub(fq2_mul(slope, x), y)
        yield addend is None, ((at[1], 0), linear, FQ2_ZERO, cubic, FQ2_ZERO, FQ2_ZERO)


def _twisted_frobenius(point: G2Point) -> G2Point:
    return frobenius_coefficient(point[0], 2), frobenius_coefficient(point[1], 3)


def _final_power(value: Fq12) -> Fq12:
    """value^((P^12 - 1) / R), as the factors P^6 - 1, P^2 + 1 and (P^4 - P^2 + 1) / R.

    The last is P^3 + (6u^2 + 1) P^2 + (1 - 12u - 18u^2 - 36u^3) P - (2 + 18u + 30u^2 + 36u^3).
    """
    value = fq12_mul(frobenius(value, 6), fq12_invert(value))
    powers_of_u = [fq12_mul(frobenius(value, 2), value)]
    for _ in range(3):
        powers_of_u.append(repeat(fq12_mul, powers_of_u[-1], SEED))
    result = FQ12_ONE
    for coefficients in ((1,), (1, 0, 6), (1, -12, -18, -36), (-2, -18, -30, -36)):
        # After the first factor, the power P^6 inverts.
        terms = (
            repeat(fq12_mul, frobenius(base, 6) if times < 0 else base, abs(times))
            for base, times in zip(powers_of_u, coefficients, strict=False)
            if times
        )
        result = reduce(fq12_mul, terms, frobenius(result))
    return result
