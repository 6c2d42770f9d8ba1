"""Intrinsics on eight elements of Fq at once, and the moves between them and arrays of points.

`multiply` takes and gives values below 2P. All else needs them below P, as `reduce` leaves them.
"""

from functools import reduce as fold
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import models, register_model

from covey.prover.bn254 import limbs
from covey.prover.bn254.intrinsics import ELEMENT, POINTS, WORD, emitted
from covey.prover.bn254.limbs import LANES, LIMBS, VECTOR, Vectors


class _VectorType(types.Type):  # type: ignore[misc]
    """Numba's name for one LLVM vector of eight words."""


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, VECTOR)


_LANES = types.UniTuple(_VectorType("vector"), LIMBS)
_MASK = types.uint8
_ROWS = types.Array(types.int32, 1, "C")
_INDEX = types.intp
_pack, _unpack = cgutils.pack_array, cgutils.unpack_tuple


@emitted(_LANES(_LANES, _LANES))
def multiply(context: Any, builder: ir.IRBuilder, left: ir.Value, right: ir.Value) -> ir.Value:
    return _product(context, builder, _unpack(builder, left), _unpack(builder, right))


@emitted(_LANES(_LANES))
def square(context: Any, builder: ir.IRBuilder, value: ir.Value) -> ir.Value:
    operand = _unpack(builder, value)
    return _product(context, builder, operand, operand)


def _product(context: Any, builder: ir.IRBuilder, left: Vectors, right: Vectors) -> ir.Value:
    _triple, _processor, features = context.codegen().magic_tuple()
    emit = limbs.product_with_ifma if "+avx512ifma" in features else limbs.product_by_lane
    return _pack(builder, emit(builder, left, right))


@emitted(_LANES(_LANES))
def reduce(_context: Any, builder: ir.IRBuilder, value: ir.Value) -> ir.Value:
    return _pack(builder, limbs.reduced(builder, _unpack(builder, value)))


@emitted(_LANES(_LANES, _LANES))
def add(_context: Any, builder: ir.IRBuilder, left: ir.Value, right: ir.Value) -> ir.Value:
    return _pack(builder, limbs.total(builder, _unpack(builder, left), _unpack(builder, right)))


@emitted(_LANES(_LANES, _LANES))
def subtract(_context: Any, builder: ir.IRBuilder, left: ir.Value, right: ir.Value) -> ir.Value:
    operands = _unpack(builder, left), _unpack(builder, right)
    return _pack(builder, limbs.difference(builder, *operands))


@emitted(_LANES(ELEMENT))
def broadcast(_context: Any, builder: ir.IRBuilder, element: ir.Value) -> ir.Value:
    words = [limbs.splat(0)] * 4
    for index, word in enumerate(_unpack(builder, element)):
        for lane in range(LANES):
            words[index] = builder.insert_element(words[index], word, WORD(lane))
    return _pack(builder, limbs.from_words(builder, words))


@emitted(_MASK(_LANES))
def zeros(_context: Any, builder: ir.IRBuilder, value: ir.Value) -> ir.Value:
    """One bit for each lane that holds zero."""
    empty = builder.icmp_unsigned("==", fold(builder.or_, _unpack(builder, value)), limbs.splat(0))
    return builder.bitcast(empty, ir.IntType(LANES))


@emitted(_LANES(_MASK, _LANES, _LANES))
def select(
    _context: Any, builder: ir.IRBuilder, mask: ir.Value, chosen: ir.Value, other: ir.Value
) -> ir.Value:
    flags = builder.bitcast(mask, ir.VectorType(ir.IntType(1), LANES))
    pairs = zip(_unpack(builder, chosen), _unpack(builder, other), strict=True)
    return _pack(builder, [builder.select(flags, *pair) for pair in pairs])


def _row(context: Any, builder: ir.IRBuilder, points: ir.Value, index: ir.Value) -> ir.Value:
    data = context.make_array(POINTS)(context, builder, points).data
    return builder.gep(builder.bitcast(data, VECTOR.as_pointer()), [index])


def _listed_rows(
    context: Any, builder: ir.IRBuilder, points: ir.Value, rows: ir.Value, start: ir.Value
) -> list[ir.Value]:
    data = context.make_array(_ROWS)(context, builder, rows).data
    cells = (builder.gep(data, [builder.add(start, WORD(lane))]) for lane in range(LANES))
    return [_row(context, builder, points, builder.sext(builder.load(c), WORD)) for c in cells]


@emitted(types.UniTuple(_LANES, 2)(POINTS, _ROWS, _INDEX))
def gather(
    context: Any, builder: ir.IRBuilder, points: ir.Value, rows: ir.Value, start: ir.Value
) -> ir.Value:
    """The x and y of points[rows[start : start + 8]]."""
    addresses = _listed_rows(context, builder, points, rows, start)
    words = limbs.transpose(builder, [builder.load(address, align=8) for address in addresses])
    x, y = (_pack(builder, limbs.from_words(builder, half)) for half in (words[:4], words[4:]))
    return _pack(builder, [x, y])


@emitted(types.none(POINTS, _ROWS, _INDEX, types.UniTuple(_LANES, 2)))
def scatter(
    context: Any,
    builder: ir.IRBuilder,
    points: ir.Value,
    rows: ir.Value,
    start: ir.Value,
    coordinates: ir.Value,
) -> None:
    """The reverse of `gather`."""
    x, y = (limbs.to_words(builder, _unpack(builder, c)) for c in _unpack(builder, coordinates))
    addresses = _listed_rows(context, builder, points, rows, start)
    for address, point in zip(addresses, limbs.transpose(builder, [*x, *y]), strict=True):
        builder.store(point, address, align=8)


def _slot(context: Any, builder: ir.IRBuilder, scratch: ir.Value, slot: ir.Value) -> Vectors:
    first = _row(context, builder, scratch, builder.mul(slot, WORD(LIMBS)))
    return [builder.gep(first, [WORD(index)]) for index in range(LIMBS)]


@emitted(types.none(POINTS, _INDEX, _LANES))
def keep(
    context: Any, builder: ir.IRBuilder, scratch: ir.Value, slot: ir.Value, value: ir.Value
) -> None:
    """Put a value aside as it is. A slot is five rows of `scratch`."""
    addresses = _slot(context, builder, scratch, slot)
    for address, limb in zip(addresses, _unpack(builder, value), strict=True):
        builder.store(limb, address, align=8)


@emitted(_LANES(POINTS, _INDEX))
def recall(context: Any, builder: ir.IRBuilder, scratch: ir.Value, slot: ir.Value) -> ir.Value:
    addresses = _slot(context, builder, scratch, slot)
    return _pack(builder, [builder.load(address, align=8) for address in addresses])
