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
from covey.prover.bn254.limb_product import product
from covey.prover.bn254.limbs import CELL, ELEMENT_CELLS, LANES, LIMBS, VECTOR, Vectors
from covey.prover.bn254.transpose import load_rows, store_rows

_ROWS = types.Array(types.int32, 1, "C")
_POINT = ir.VectorType(CELL, 2 * ELEMENT_CELLS)
# The rows of an array of points that hold one value's limbs.
SLOT_ROWS: int = -(-LIMBS * LANES // _POINT.count)

add = operation(limbs.total, P)
subtract = operation(limbs.difference, P)
multiply = operation(product, P)


@emitted(IN_LANES(IN_LANES))
def square(_context: Any, builder: ir.IRBuilder, value: ir.Value) -> ir.Value:
    operand = unpack_tuple(builder, value)
    return pack_array(builder, product(builder, P, operand, operand))


@emitted(IN_LANES(IN_LANES))
def reduce(_context: Any, builder: ir.IRBuilder, value: ir.Value) -> ir.Value:
    return pack_array(builder, limbs.reduced(builder, P, unpack_tuple(builder, value)))


def _row(context: Any, builder: ir.IRBuilder, points: ir.Value, index: ir.Value) -> ir.Value:
    data = context.make_array(POINTS)(context, builder, points).data
    return builder.gep(builder.bitcast(data, _POINT.as_pointer()), [index])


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
    cells = load_rows(builder, addresses)
    halves = cells[:ELEMENT_CELLS], cells[ELEMENT_CELLS:]
    x, y = (pack_array(builder, limbs.from_cells(builder, half)) for half in halves)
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
        limbs.to_cells(builder, unpack_tuple(builder, c))
        for c in unpack_tuple(builder, coordinates)
    )
    addresses = _listed_rows(context, builder, points, rows, start)
    store_rows(builder, addresses, [*x, *y])


def _slot(context: Any, builder: ir.IRBuilder, scratch: ir.Value, slot: ir.Value) -> Vectors:
    row = _row(context, builder, scratch, builder.mul(slot, WORD(SLOT_ROWS)))
    first = builder.bitcast(row, VECTOR.as_pointer())
    return [builder.gep(first, [WORD(index)]) for index in range(LIMBS)]


@emitted(types.none(POINTS, types.intp, IN_LANES))
def keep(
    context: Any, builder: ir.IRBuilder, scratch: ir.Value, slot: ir.Value, value: ir.Value
) -> None:
    """Put a value aside as it is."""
    addresses = _slot(context, builder, scratch, slot)
    for address, limb in zip(addresses, unpack_tuple(builder, value), strict=True):
        builder.store(limb, address, align=8)


@emitted(IN_LANES(POINTS, types.intp))
def recall(context: Any, builder: ir.IRBuilder, scratch: ir.Value, slot: ir.Value) -> ir.Value:
    addresses = _slot(context, builder, scratch, slot)
    return pack_array(builder, [builder.load(address, align=8) for address in addresses])
