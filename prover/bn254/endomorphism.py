"""Halves the length of scalars, at twice their number (Gallant, Lambert and Vanstone).

The map (x, y) -> (beta x, y) multiplies a point by a cube root of 1, lambda, and every scalar is
`first + lambda * second` for two numbers below 2^126 in size.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from covey.prover.bn254.curve import SEED
from covey.prover.bn254.digits import PlainScalars
from covey.prover.bn254.field import P, R, fq_mul, kernel, to_element
from covey.prover.bn254.intrinsics import ELEMENT, WIDE, emitted, join_words, split_words
from covey.prover.bn254.points import (
    Points,
    empty_points,
    for_kernels,
    load_point,
    negate_if,
    store_point,
)
from covey.prover.bn254.threads import share_out

HALF_BITS = 126

_BETA = to_element(18 * SEED**3 + 18 * SEED**2 + 9 * SEED + 1, P)
# Two short pairs (a, b) with a + lambda * b = 0. Their determinant is R.
_PAIRS = (2 * SEED + 1, -6 * SEED**2 - 2 * SEED), (6 * SEED**2 + 4 * SEED + 1, 2 * SEED + 1)
_PRODUCTS_A_POINT = 3
_DOUBLE, _FRACTION_BITS = ir.IntType(512), 320
_HALF = types.Tuple((ELEMENT, types.boolean))


def halved(points: Points, plain: PlainScalars) -> tuple[Points, PlainScalars]:
    """Twice as many points and scalars with the same sum of products."""
    count, points = len(points), for_kernels(points)
    both, halves = empty_points(2 * count), np.empty((2, 2 * count), np.uint64)
    share_out(
        lambda start, stop: _halve(points, plain, both, halves, start, stop),
        count,
        _PRODUCTS_A_POINT * count,
    )
    return both, halves


@emitted(types.UniTuple(_HALF, 2)(ELEMENT))
def _split(context: Any, builder: ir.IRBuilder, element: ir.Value) -> ir.Value:
    """The size and the sign of both halves: (scalar, 0) less the nearest sum of the pairs."""
    scalar = join_words(builder, element)
    halves = [scalar, WIDE(0)]
    for pair, share in zip(_PAIRS, (_PAIRS[1][1], -_PAIRS[0][1]), strict=True):
        exact = builder.mul(builder.zext(scalar, _DOUBLE), _DOUBLE((share << _FRACTION_BITS) // R))
        rounded = builder.add(exact, _DOUBLE(1 << _FRACTION_BITS - 1))
        count = builder.trunc(builder.lshr(rounded, _DOUBLE(_FRACTION_BITS)), WIDE)
        steps = (builder.mul(count, WIDE(entry)) for entry in pair)
        halves = list(map(builder.sub, halves, steps))

    def size_and_sign(half: ir.Value) -> ir.Value:
        sign = builder.ashr(half, WIDE(255))
        size = split_words(builder, builder.sub(builder.xor(half, sign), sign))
        return context.make_tuple(builder, _HALF, [size, builder.trunc(sign, ir.IntType(1))])

    return context.make_tuple(builder, types.UniTuple(_HALF, 2), list(map(size_and_sign, halves)))


@kernel
def _halve(
    points: Points, plain: PlainScalars, both: Points, halves: PlainScalars, start: int, stop: int
) -> None:
    for index in range(start, stop):
        x, y = load_point(points, index)
        scalar = plain[0, index], plain[1, index], plain[2, index], plain[3, index]
        for place, (size, negative) in enumerate(_split(scalar), 2 * index):
            store_point(both, place, (fq_mul(x, _BETA) if place & 1 else x, negate_if(negative, y)))
            halves[0, place], halves[1, place] = size[0], size[1]
