"""Intrinsics on eight elements of Fq at once, and the moves between them and arrays of points.

`multiply` takes and gives values below 2P, as `gap` gives them. All else needs them below P, as
`reduce` and `less_both` leave them.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core.cgutils import alloca_once_value, pack_array, unpack_tuple

from covey.prover.bn254 import limbs
from covey.prover.bn254.field import P
from covey.prover.bn254.intrinsics import POINTS, WORD, emitted
from covey.prover.bn254.lanes import IN_LANES, operation
from covey.prover.bn254.limb_product import raised, store_product
from covey.prover.bn254.limbs import ALL_LIMBS, CELL, ELEMENT_CELLS, LANES, LIMBS
from covey.prover.bn254.transpose import load_rows, store_rows

_ROWS = types.Array(types.int32, 1, "C")
_POINT = ir.VectorType(CELL, 2 * ELEMENT_CELLS)
# The rows of an array of points that hold one value's limbs.
SLOT_ROWS: int = -(-LIMBS * LANES // _POINT.count)

add = operation(limbs.total, P)
subtract = operation(limbs.difference, P)
gap = operation(limbs.gap, P)


@emitted(IN_LANES(IN_LANES, IN_LANES, IN_LANES))
def less_both(
    _context: Any, builder: ir.IRBuilder, whole: ir.Value, first: ir.Value, second: ir.Value
) -> ir.Value:
    """A product less two values, reduced."""
    value = unpack_tuple(builder, whole)
    for other in first, second:
        value = list(map(builder.sub, value, unpack_tuple(builder, other)))
    value = limbs.nearly_reduced(builder, P, value)
    result = alloca_once_value(builder, pack_array(builder, value))
    doubtful = builder.icmp_signed(">=", value[-1], limbs.constant(P)[-1])
    flags = builder.bitcast(doubtful, ir.IntType(LANES))
    with builder.if_then(builder.icmp_unsigned("!=", flags, flags.type(0)), likely=False):
        builder.store(pack_array(builder, limbs.reduced(builder, P, value)), result)
    return builder.load(result)


@emitted(IN_LANES(IN_LANES))
def reduce(_context: Any, builder: ir.IRBuilder, value: ir.Value) -> ir.Value:
    return pack_array(builder, limbs.reduced(builder, P, unpack_tuple(builder, value)))


@emitted(IN_LANES(IN_LANES))
def lifted(_context: Any, builder: ir.IRBuilder, value: ir.Value) -> ir.Value:
    return pack_array(builder, raised(builder, unpack_tuple(builder, value)))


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


def _slot(context: Any, builder: ir.IRBuilder, scratch: ir.Value, slot: ir.Value) -> ir.Value:
    """The scratch must come from `empty_points`, which aligns it."""
    row = _row(context, builder, scratch, builder.mul(slot, WORD(SLOT_ROWS)))
    return builder.bitcast(row, ALL_LIMBS.as_pointer())


@emitted(types.none(POINTS, types.intp, IN_LANES))
def keep(
    context: Any, builder: ir.IRBuilder, scratch: ir.Value, slot: ir.Value, value: ir.Value
) -> None:
    """Put a value aside as it is."""
    builder.store(value, _slot(context, builder, scratch, slot))


@emitted(IN_LANES(POINTS, types.intp))
def recall(context: Any, builder: ir.IRBuilder, scratch: ir.Value, slot: ir.Value) -> ir.Value:
    return builder.load(_slot(context, builder, scratch, slot))


@emitted(types.none(POINTS, types.intp, types.intp, types.intp))
def multiply(
    context: Any,
    builder: ir.IRBuilder,
    scratch: ir.Value,
    result: ir.Value,
    left: ir.Value,
    right: ir.Value,
) -> None:
    """Keep the product of two slots in a third, which may be one of them.

    It is too small by a fixed power of two, unless one of the two is `lifted`.
    """
    slots = (_slot(context, builder, scratch, slot) for slot in (result, left, right))
    store_product(builder, P, *slots)


@emitted(types.none(POINTS, types.intp, types.intp))
def square(
    context: Any, builder: ir.IRBuilder, scratch: ir.Value, result: ir.Value, value: ir.Value
) -> None:
    store_product(builder, P, *(_slot(context, builder, scratch, slot) for slot in (result, value)))
