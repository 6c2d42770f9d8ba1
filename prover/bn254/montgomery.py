"""Arithmetic modulo a 254-bit prime on four 64-bit words, emitted as LLVM wide integers.

These are Numba intrinsics: they exist inside kernels only. Operands and results are fully reduced.
"""

from collections.abc import Callable
from typing import Any, cast

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from covey.prover.bn254.intrinsics import ELEMENT, WIDE, WORD, emitted, join_words, split_words

Element = tuple[np.uint64, np.uint64, np.uint64, np.uint64]
Operation = Callable[[Element, Element], Element]
Emitter = Callable[[ir.IRBuilder, int, ir.Value, ir.Value], ir.Value]

_TWO_WORDS, _FIVE_WORDS = ir.IntType(128), ir.IntType(320)


def emit_product(builder: ir.IRBuilder, modulus: int, left: ir.Value, right: ir.Value) -> ir.Value:
    """left * right / 2^256, one word of `right` at a time. The spare top bits absorb each carry."""
    total = _FIVE_WORDS(0)
    for word in cgutils.unpack_tuple(builder, split_words(builder, right)):
        total = _add_multiple(builder, total, left, word)
        factor = builder.mul(builder.trunc(total, WORD), WORD(-pow(modulus, -1, 2**64) % 2**64))
        total = builder.lshr(_add_multiple(builder, total, WIDE(modulus), factor), _FIVE_WORDS(64))
    return _reduce_once(builder, modulus, builder.trunc(total, WIDE))


def _add_multiple(
    builder: ir.IRBuilder, total: ir.Value, value: ir.Value, factor: ir.Value
) -> ir.Value:
    """total + value * factor. The even words' products do not overlap, nor do the odd words'."""
    halves = [_FIVE_WORDS(0), _FIVE_WORDS(0)]
    for index, word in enumerate(cgutils.unpack_tuple(builder, split_words(builder, value))):
        product = builder.mul(builder.zext(word, _TWO_WORDS), builder.zext(factor, _TWO_WORDS))
        placed = builder.shl(builder.zext(product, _FIVE_WORDS), _FIVE_WORDS(64 * index))
        halves[index % 2] = builder.or_(halves[index % 2], placed)
    return builder.add(builder.add(total, halves[0]), halves[1])


def emit_sum(builder: ir.IRBuilder, modulus: int, left: ir.Value, right: ir.Value) -> ir.Value:
    return _reduce_once(builder, modulus, builder.add(left, right))


def emit_difference(
    builder: ir.IRBuilder, modulus: int, left: ir.Value, right: ir.Value
) -> ir.Value:
    difference = builder.sub(left, right)
    correction = builder.and_(builder.ashr(difference, WIDE(255)), WIDE(modulus))
    return builder.add(difference, correction)


def _reduce_once(builder: ir.IRBuilder, modulus: int, value: ir.Value) -> ir.Value:
    less = builder.sub(value, WIDE(modulus))
    chosen = builder.select(builder.icmp_signed("<", less, WIDE(0)), value, less)
    # Keeps LLVM from making a branch of it, which random operands would mispredict.
    chosen.set_metadata("unpredictable", builder.module.add_metadata([]))
    return chosen


def operation(emitter: Emitter, modulus: int) -> Operation:
    """An intrinsic of two elements."""

    @emitted(ELEMENT(ELEMENT, ELEMENT))
    def operate(_context: Any, builder: ir.IRBuilder, left: ir.Value, right: ir.Value) -> ir.Value:
        operands = join_words(builder, left), join_words(builder, right)
        return split_words(builder, emitter(builder, modulus, *operands))

    return operate


@emitted(types.boolean(ELEMENT))
def _is_zero(_context: Any, builder: ir.IRBuilder, element: ir.Value) -> ir.Value:
    return builder.icmp_unsigned("==", join_words(builder, element), WIDE(0))


def _is_table(array: Any) -> bool:
    return isinstance(array, types.Array) and array.ndim == 2 and array.dtype == types.uint64


def _row(context: Any, builder: ir.IRBuilder, signature: Any, operands: Any) -> list[ir.Value]:
    """The addresses of the four words of one row."""
    kind = signature.args[0]
    array = context.make_array(kind)(context, builder, operands[0])
    if kind.layout == "C":
        first = builder.mul(operands[1], WORD(4))
        return [builder.gep(array.data, [builder.add(first, WORD(i))]) for i in range(4)]
    return [
        cgutils.get_item_pointer(context, builder, kind, array, [operands[1], WORD(i)])
        for i in range(4)
    ]


def _load(_context: Any, array: Any, _index: Any) -> Any:
    def emit(context: Any, builder: ir.IRBuilder, signature: Any, operands: Any) -> Any:
        words = [builder.load(word) for word in _row(context, builder, signature, operands)]
        return cgutils.pack_array(builder, words)

    return (ELEMENT(array, types.intp), emit) if _is_table(array) else None


def _store(_context: Any, array: Any, _index: Any, element: Any) -> Any:
    def emit(context: Any, builder: ir.IRBuilder, signature: Any, operands: Any) -> Any:
        for i, word in enumerate(_row(context, builder, signature, operands)):
            builder.store(builder.extract_value(operands[2], i), word)
        return context.get_dummy_value()

    fits = _is_table(array) and array.mutable and element == ELEMENT
    return (types.none(array, types.intp, element), emit) if fits else None


is_zero: Callable[[Element], bool] = _is_zero
# Rows of an array of shape (n, 4). A negative index does not count from the end.
load = cast(Callable[[NDArray[np.uint64], int], Element], intrinsic(_load))
store = cast(Callable[[NDArray[np.uint64], int, Element], None], intrinsic(_store))
