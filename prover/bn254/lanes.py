"""Eight field elements as one value of a kernel, and the intrinsics that both fields share."""

from collections.abc import Callable
from functools import reduce as fold
from itertools import product
from typing import Any

from llvmlite import ir
from numba import types
from numba.core.cgutils import pack_array, unpack_tuple
from numba.extending import models, register_model

from covey.prover.bn254 import limbs
from covey.prover.bn254.intrinsics import ELEMENT, WORD, emitted
from covey.prover.bn254.limbs import CELL, CELL_BITS, LANES, LIMBS, VECTOR, Vectors


class _VectorType(types.Type):  # type: ignore[misc]
    """Numba's name for one LLVM vector of eight cells."""


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, VECTOR)


Lanes = Any  # an LLVM value, which exists inside kernels only
Emitter = Callable[[ir.IRBuilder, int, Vectors, Vectors], Vectors]

IN_LANES = types.UniTuple(_VectorType("vector"), LIMBS)
_MASK = types.uint8


def operation(emitter: Emitter, modulus: int) -> Callable[[Lanes, Lanes], Lanes]:
    """An intrinsic of two values."""

    @emitted(IN_LANES(IN_LANES, IN_LANES))
    def operate(_context: Any, builder: ir.IRBuilder, left: ir.Value, right: ir.Value) -> ir.Value:
        operands = unpack_tuple(builder, left), unpack_tuple(builder, right)
        return pack_array(builder, emitter(builder, modulus, *operands))

    return operate


@emitted(IN_LANES(ELEMENT))
def broadcast(_context: Any, builder: ir.IRBuilder, element: ir.Value) -> ir.Value:
    cells = []
    for word, shift in product(unpack_tuple(builder, element), range(0, WORD.width, CELL_BITS)):
        cell, vector = builder.trunc(builder.lshr(word, WORD(shift)), CELL), limbs.splat(0)
        for lane in range(LANES):
            vector = builder.insert_element(vector, cell, WORD(lane))
        cells.append(vector)
    return pack_array(builder, limbs.from_cells(builder, cells))


@emitted(_MASK(IN_LANES))
def zeros(_context: Any, builder: ir.IRBuilder, value: ir.Value) -> ir.Value:
    """One bit for each lane that holds zero."""
    return _zero_lanes(builder, value)


@emitted(_MASK(IN_LANES, IN_LANES))
def equal(_context: Any, builder: ir.IRBuilder, left: ir.Value, right: ir.Value) -> ir.Value:
    """One bit for each lane in which the two are the same."""
    changes = map(builder.xor, unpack_tuple(builder, left), unpack_tuple(builder, right))
    return _zero_lanes(builder, pack_array(builder, list(changes)))


@emitted(types.boolean(IN_LANES))
def all_zero(_context: Any, builder: ir.IRBuilder, value: ir.Value) -> ir.Value:
    return builder.icmp_signed("==", _zero_lanes(builder, value), ir.IntType(LANES)(-1))


def _zero_lanes(builder: ir.IRBuilder, value: ir.Value) -> ir.Value:
    bits = fold(builder.or_, unpack_tuple(builder, value))
    return builder.bitcast(builder.icmp_unsigned("==", bits, limbs.splat(0)), ir.IntType(LANES))


@emitted(IN_LANES(_MASK, IN_LANES, IN_LANES))
def select(
    _context: Any, builder: ir.IRBuilder, mask: ir.Value, chosen: ir.Value, other: ir.Value
) -> ir.Value:
    flags = builder.bitcast(mask, ir.VectorType(ir.IntType(1), LANES))
    pairs = zip(unpack_tuple(builder, chosen), unpack_tuple(builder, other), strict=True)
    return pack_array(builder, [builder.select(flags, *pair) for pair in pairs])
