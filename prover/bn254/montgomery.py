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

Element = tuple[np.uint64, np.uint64, np.uint64, np.uint64]
Operation = Callable[[Element, Element], Element]
Emitter = Callable[[ir.IRBuilder, int, ir.Value, ir.Value], ir.Value]

_ELEMENT = types.UniTuple(types.uint64, 4)
_I64, _I256, _I320 = ir.IntType(64), ir.IntType(256), ir.IntType(320)


def emit_product(builder: ir.IRBuilder, modulus: int, left: ir.Value, right: ir.Value) -> ir.Value:
    """left * right / 2^256, one word of `right` at a time. The spare top bits absorb each carry."""
    wide, total = builder.zext(left, _I320), _I320(0)
    for index in range(4):
        total = builder.add(
            total, builder.mul(wide, builder.zext(_word(builder, right, index), _I320))
        )
        factor = builder.mul(builder.trunc(total, _I64), _I64(-pow(modulus, -1, 2**64) % 2**64))
        total = builder.add(total, builder.mul(_I320(modulus), builder.zext(factor, _I320)))
        total = builder.lshr(total, _I320(64))
    return _reduce_once(builder, modulus, builder.trunc(total, _I256))


def emit_sum(builder: ir.IRBuilder, modulus: int, left: ir.Value, right: ir.Value) -> ir.Value:
    return _reduce_once(builder, modulus, builder.add(left, right))


def emit_difference(
    builder: ir.IRBuilder, modulus: int, left: ir.Value, right: ir.Value
) -> ir.Value:
    difference = builder.sub(left, right)
    correction = builder.and_(builder.ashr(difference, _I256(255)), _I256(modulus))
    return builder.add(difference, correction)


def _reduce_once(builder: ir.IRBuilder, modulus: int, value: ir.Value) -> ir.Value:
    less = builder.sub(value, _I256(modulus))
    chosen = builder.select(builder.icmp_signed("<", less, _I256(0)), value, less)
    # Keeps LLVM from making a branch of it, which random operands would mispredict.
    chosen.set_metadata("unpredictable", builder.module.add_metadata([]))
    return chosen


def _word(builder: ir.IRBuilder, value: ir.Value, index: int) -> ir.Value:
    return builder.trunc(builder.lshr(value, _I256(64 * index)), _I64)


def _join(builder: ir.IRBuilder, words: ir.Value) -> ir.Value:
    total = _I256(0)
    for index in range(4):
        word = builder.zext(builder.extract_value(words, index), _I256)
        total = builder.or_(total, builder.shl(word, _I256(64 * index)))
    return total


def operation(emitter: Emitter, modulus: int) -> Operation:
    """An intrinsic of two elements."""

    def emit(context: Any, builder: ir.IRBuilder, _signature: Any, operands: Any) -> Any:
        result = emitter(builder, modulus, *(_join(builder, words) for words in operands))
        return context.make_tuple(builder, _ELEMENT, [_word(builder, result, i) for i in range(4)])

    def define(_context: Any, left: Any, right: Any) -> Any:
        return (_ELEMENT(left, right), emit) if left == right == _ELEMENT else None

    return cast(Operation, intrinsic(define))


def _is_table(array: Any) -> bool:
    return isinstance(array, types.Array) and array.ndim == 2 and array.dtype == types.uint64


def _row(context: Any, builder: ir.IRBuilder, signature: Any, operands: Any) -> list[ir.Value]:
    """The addresses of the four words of one row."""
    kind = signature.args[0]
    array = context.make_array(kind)(context, builder, operands[0])
    if kind.layout == "C":
        first = builder.mul(operands[1], _I64(4))
        return [builder.gep(array.data, [builder.add(first, _I64(i))]) for i in range(4)]
    return [
        cgutils.get_item_pointer(context, builder, kind, array, [operands[1], _I64(i)])
        for i in range(4)
    ]


def _define_load(_context: Any, array: Any, index: Any) -> Any:
    def emit(context: Any, builder: ir.IRBuilder, signature: Any, operands: Any) -> Any:
        words = [builder.load(word) for word in _row(context, builder, signature, operands)]
        return context.make_tuple(builder, _ELEMENT, words)

    return (_ELEMENT(array, types.intp), emit) if _is_table(array) else None


def _define_store(_context: Any, array: Any, index: Any, element: Any) -> Any:
    def emit(context: Any, builder: ir.IRBuilder, signature: Any, operands: Any) -> Any:
        for i, word in enumerate(_row(context, builder, signature, operands)):
            builder.store(builder.extract_value(operands[2], i), word)
        return context.get_dummy_value()

    fits = _is_table(array) and array.mutable and element == _ELEMENT
    return (types.none(array, types.intp, element), emit) if fits else None


def _define_is_zero(_context: Any, element: Any) -> Any:
    def emit(_target: Any, builder: ir.IRBuilder, _signature: Any, operands: Any) -> Any:
        return builder.icmp_unsigned("==", _join(builder, operands[0]), _I256(0))

    return (types.boolean(element), emit) if element == _ELEMENT else None


# Rows of an array of shape (n, 4). A negative index does not count from the end.
load = cast(Callable[[NDArray[np.uint64], int], Element], intrinsic(_define_load))
store = cast(Callable[[NDArray[np.uint64], int, Element], None], intrinsic(_define_store))
is_zero = cast(Callable[[Element], bool], intrinsic(_define_is_zero))
