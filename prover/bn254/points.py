"""Arrays of G1 points: shape (n, 2, 4), affine, in Montgomery form, with zeros for infinity.

No point of the curve has y = 0, so y alone tells infinity.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numpy.typing import NDArray

from covey.prover.bn254.curve import POINT_BYTES, Point
from covey.prover.bn254.field import (
    P,
    fq_add,
    fq_mul,
    fq_sub,
    is_reduced,
    is_zero,
    kernel,
    to_element,
    to_ints,
    to_vector,
)
from covey.prover.bn254.intrinsics import (
    ELEMENT,
    POINTS,
    emit_prefetch,
    emitted,
    join_words,
    split_words,
)
from covey.prover.bn254.montgomery import emit_difference

Points = NDArray[np.uint64]

_POINT = types.UniTuple(ELEMENT, 2)
_MINUS_THREE = to_element(-3, P)


def to_array(points: Iterable[Point]) -> Points:
    return to_vector((coordinate for point in points for coordinate in point), P).reshape(-1, 2, 4)


def to_points(array: Points) -> list[Point]:
    coordinates = to_ints(array, P)
    return list(zip(coordinates[::2], coordinates[1::2], strict=True))


def empty_points(count: int) -> Points:
    """An uninitialised array with each point in a cache line of its own."""
    raw = np.empty((count + 1) * POINT_BYTES, np.uint8)
    start = -raw.__array_interface__["data"][0] % POINT_BYTES
    return raw[start : start + count * POINT_BYTES].view(np.uint64).reshape(count, 2, 4)


def for_kernels(array: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """The array, copied if it is strided or read-only, since kernels take one layout."""
    return array if array.flags.carray else array.copy()


def _address(context: Any, builder: ir.IRBuilder, points: ir.Value, index: ir.Value) -> ir.Value:
    data = context.make_array(POINTS)(context, builder, points).data
    return builder.gep(builder.bitcast(data, context.get_value_type(_POINT).as_pointer()), [index])


@emitted(_POINT(POINTS, types.intp))
def load_point(context: Any, builder: ir.IRBuilder, points: ir.Value, index: ir.Value) -> ir.Value:
    return builder.load(_address(context, builder, points, index))


@emitted(types.none(POINTS, types.intp, _POINT))
def store_point(
    context: Any, builder: ir.IRBuilder, points: ir.Value, index: ir.Value, point: ir.Value
) -> None:
    builder.store(point, _address(context, builder, points, index))


@emitted(types.none(POINTS, types.intp))
def prefetch_point(context: Any, builder: ir.IRBuilder, points: ir.Value, index: ir.Value) -> None:
    emit_prefetch(builder, _address(context, builder, points, index))


@emitted(ELEMENT(types.boolean, ELEMENT))
def negate_if(_context: Any, builder: ir.IRBuilder, wanted: ir.Value, y: ir.Value) -> ir.Value:
    """y or -y without a branch, for signs that are as good as random."""
    value = join_words(builder, y)
    flipped = builder.and_(value, builder.sext(wanted, value.type))
    return split_words(builder, emit_difference(builder, P, builder.xor(value, flipped), flipped))


def first_invalid(points: Points) -> int | None:
    """The index of the first row that is not a finite point of the curve, in reduced words."""
    reduced = is_reduced(points, P)
    valid = reduced[:, 0] & reduced[:, 1]
    _clear_off_curve(for_kernels(points), valid)
    return None if valid.all() else int(valid.argmin())


@kernel
def _clear_off_curve(points: Points, valid: NDArray[np.bool_]) -> None:
    for index in range(len(points)):
        x, y = load_point(points, index)
        if not is_zero(fq_add(fq_sub(fq_mul(y, y), fq_mul(fq_mul(x, x), x)), _MINUS_THREE)):
            valid[index] = False
