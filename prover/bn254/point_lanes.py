"""Intrinsics on eight elements of Fq at once, and the moves between them and arrays of points.

`multiply` takes and gives values below 2P. All else needs them below P, as `reduce` leaves them.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core.cgutils import pack_array, unpack_tuple

from covey.prover.bn254 import limbs
from covey.prover.bn254.field import P
from covey.prover.bn254.intrinsics import POINTS, WORD, emitted
from covey.prover.bn254.lanes import IN_LANES, operation
from covey.prover.bn254.limbs import LANES, LIMBS, VECTOR, Vectors

_ROWS = types.Array(types.int32, 1, "C")

add = operation(limbs.total, P)
subtract = operation(limbs.difference, P)
multiply = operation(limbs.product, P)


@emitted(IN_LANES(IN_LANES))
def square(_context: Any, builder: ir.IRBuilder, value: ir.Value) -> ir.Value:
    operand = unpack_tuple(builder, value)
    return pack_array(builder, limbs.product(builder, P, operand, operand))


@emitted(IN_LANES(IN_LANES))
def reduce(_context: Any, builder: ir.IRBuilder, value: ir.Value) -> ir.Value:
    return pack_array(builder, limbs.reduced(builder, P, unpack_tuple(builder, value)))


def _row(context: Any, builder: ir.IRBuilder, points: ir.Value, index: ir.Value) -> ir.Value:
    data = context.make_array(POINTS)(context, builder, points).data
    return builder.gep(builder.bitcast(data, VECTOR.as_pointer()), [index])


def _listed_rows(
    context: Any, builder: ir.IRBuilder, points: ir.Value, rows: ir.Value, start: ir.Value
) -> list[ir.Value]:
    data = context.make_array(_ROWS)(context, builder, rows).data
    cells = (builder.gep(data, [builder.add(start, WORD(lane))]) for lane in range(LANES))
    return [_row(context, builder, points, builder.sext(builder.load(c), WORD)) for c in cells]


@emitted(types.UniTuple(IN_LANES, 2)(POINTS, _ROWS, types.intp))
def gather(
    context: Any, builder: ir.IRBuilder, points: ir.Value, rows: ir.Value, start: ir.Value
) -> ir.Value:
    """The x and y of points[rows[start : start + 8]]."""
    addresses = _listed_rows(context, builder, points, rows, start)
    words = limbs.load_rows(builder, addresses)
    x, y = (pack_array(builder, limbs.from_words(builder, half)) for half in (words[:4], words[4:]))
    return pack_array(builder, [x, y])


@emitted(types.none(POINTS, _ROWS, types.intp, types.UniTuple(IN_LANES, 2)))
def scatter(
    context: Any,
    builder: ir.IRBuilder,
    points: ir.Value,
    rows: ir.Value,
    start: ir.Value,
    coordinates: ir.Value,
) -> None:
    """The reverse of `gather`."""
    x, y = (
        limbs.to_words(builder, unpack_tuple(builder, c))
        for c in unpack_tuple(builder, coordinates)
    )
    addresses = _listed_rows(context, builder, points, rows, start)
    limbs.store_rows(builder, addresses, [*x, *y])


def _slot(context: Any, builder: ir.IRBuilder, scratch: ir.Value, slot: ir.Value) -> Vectors:
    first = _row(context, builder, scratch, builder.mul(slot, WORD(LIMBS)))
    return [builder.gep(first, [WORD(index)]) for index in range(LIMBS)]


@emitted(types.none(POINTS, types.intp, IN_LANES))
def keep(
    context: Any, builder: ir.IRBuilder, scratch: ir.Value, slot: ir.Value, value: ir.Value
) -> None:
    """Put a value aside as it is. A slot is five rows of `scratch`."""
    addresses = _slot(context, builder, scratch, slot)
    for address, limb in zip(addresses, unpack_tuple(builder, value), strict=True):
        builder.store(limb, address, align=8)


@emitted(IN_LANES(POINTS, types.intp))
def recall(context: Any, builder: ir.IRBuilder, scratch: ir.Value, slot: ir.Value) -> ir.Value:
    addresses = _slot(context, builder, scratch, slot)
    return pack_array(builder, [builder.load(address, align=8) for address in addresses])
