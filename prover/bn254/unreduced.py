"""Intrinsics for sums of scalars times small integers, which are reduced once, at the end.

Such a sum has a 64-bit cell for each 32-bit limb of a scalar: the even limbs, then the odd ones.
The integers that it was made with must add up to less than 2^32.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core.cgutils import pack_array
from numba.extending import models, register_model
from numpy.typing import NDArray

from covey.prover.bn254.field import R
from covey.prover.bn254.intrinsics import (
    ELEMENT,
    WIDE,
    WORD,
    emit_prefetch,
    emitted,
    join_words,
    split_words,
)
from covey.prover.bn254.montgomery import emit_sum

Sum = Any  # an LLVM value, which exists inside kernels only
Sums = NDArray[np.uint64]

_LIMBS, _LIMB_BITS = 8, 32
_CELLS, _WORDS = ir.VectorType(WORD, _LIMBS), ir.VectorType(WORD, _LIMBS // 2)
_LIMB, _WHOLE = ir.IntType(_LIMB_BITS), ir.IntType(320)
_LOW_HALVES = _CELLS([(1 << _LIMB_BITS) - 1] * _LIMBS)
# A sum's top word, times this and over 2^92, is its quotient by the modulus or one less.
_TOP_WORD, _RECIPROCAL, _RECIPROCAL_BITS = 225, (1 << 317) // R, 92


class _SumType(types.Type):  # type: ignore[misc]
    """Numba's name for an unreduced sum."""


@register_model(_SumType)
class _SumModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _CELLS)


_SUM, _ROWS = _SumType("unreduced"), types.Array(types.uint64, 2, "C")


def empty_sums(count: int) -> Sums:
    """Memory for so many sums, each within one line of the cache."""
    words = np.empty((count + 1) * _LIMBS, np.uint64)
    return words[-words.ctypes.data // 8 % _LIMBS :][: count * _LIMBS].reshape(count, _LIMBS)


@emitted(_SUM())
def no_terms(_context: Any, _builder: ir.IRBuilder) -> ir.Value:
    return _CELLS(None)


@emitted(_SUM(_SUM, _ROWS, types.intp))
def plus_entry(
    context: Any, builder: ir.IRBuilder, total: ir.Value, vector: ir.Value, index: ir.Value
) -> ir.Value:
    return builder.add(total, _limbs(context, builder, vector, index))


@emitted(_SUM(_SUM, _ROWS, types.intp, types.uint32))
def plus_multiple(
    context: Any,
    builder: ir.IRBuilder,
    total: ir.Value,
    vector: ir.Value,
    index: ir.Value,
    factor: ir.Value,
) -> ir.Value:
    # Masked halves tell LLVM that one instruction will do for each product.
    halves = ir.VectorType(_LIMB, 2 * _LIMBS)
    first = builder.insert_element(halves(None), factor, WORD(0))
    factors = builder.bitcast(builder.shuffle_vector(first, first, halves(None)), _CELLS)
    limbs = _limbs(context, builder, vector, index)
    return builder.add(total, builder.mul(limbs, builder.and_(factors, _LOW_HALVES)))


@emitted(types.none(_ROWS, types.intp))
def prefetch(context: Any, builder: ir.IRBuilder, vector: ir.Value, index: ir.Value) -> None:
    """Start to bring an entry into the cache."""
    emit_prefetch(builder, _row(context, builder, vector, index, _WORDS))


@emitted(_SUM(_ROWS, types.intp))
def load_sum(context: Any, builder: ir.IRBuilder, sums: ir.Value, index: ir.Value) -> ir.Value:
    return builder.load(_row(context, builder, sums, index, _CELLS), align=8)


@emitted(types.none(_ROWS, types.intp, _SUM))
def store_sum(
    context: Any, builder: ir.IRBuilder, sums: ir.Value, index: ir.Value, total: ir.Value
) -> None:
    builder.store(total, _row(context, builder, sums, index, _CELLS), align=8)


@emitted(ELEMENT(_SUM))
def reduced(_context: Any, builder: ir.IRBuilder, total: ir.Value) -> ir.Value:
    cells = [builder.extract_element(total, WORD(place)) for place in range(_LIMBS)]
    even, odd = (
        builder.zext(join_words(builder, pack_array(builder, half)), _WHOLE)
        for half in (cells[: _LIMBS // 2], cells[_LIMBS // 2 :])
    )
    whole = builder.add(even, builder.shl(odd, _WHOLE(_LIMB_BITS)))
    top = builder.zext(builder.trunc(builder.lshr(whole, _WHOLE(_TOP_WORD)), WORD), WIDE)
    quotient = builder.lshr(builder.mul(top, WIDE(_RECIPROCAL)), WIDE(_RECIPROCAL_BITS))
    rest = builder.sub(builder.trunc(whole, WIDE), builder.mul(quotient, WIDE(R)))
    return split_words(builder, emit_sum(builder, R, rest, WIDE(0)))


def _limbs(context: Any, builder: ir.IRBuilder, vector: ir.Value, index: ir.Value) -> ir.Value:
    words = builder.load(_row(context, builder, vector, index, _WORDS), align=8)
    upper = builder.lshr(words, _WORDS([_LIMB_BITS] * _WORDS.count))
    both = builder.shuffle_vector(words, upper, ir.VectorType(_LIMB, _LIMBS)([*range(_LIMBS)]))
    return builder.and_(both, _LOW_HALVES)


def _row(
    context: Any, builder: ir.IRBuilder, rows: ir.Value, index: ir.Value, kind: ir.Type
) -> ir.Value:
    data = context.make_array(_ROWS)(context, builder, rows).data
    return builder.gep(builder.bitcast(data, kind.as_pointer()), [index])
