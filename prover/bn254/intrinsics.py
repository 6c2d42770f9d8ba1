"""What all intrinsics share: their types, and a way to declare one from its emitter."""

import inspect
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

# C-ordered and writable, so that no kernel is compiled twice. A point is one 64-byte row.
POINTS = types.Array(types.uint64, 3, "C")
ELEMENT = types.UniTuple(types.uint64, 4)
WORD, WIDE = ir.IntType(64), ir.IntType(256)


def emitted(signature: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Turn `emit(context, builder, *operands)` into an intrinsic with this Numba signature."""

    def declare(emit: Callable[..., Any]) -> Callable[..., Any]:
        def generate(context: Any, builder: Any, _signature: Any, operands: Any) -> Any:
            result = emit(context, builder, *operands)
            return context.get_dummy_value() if result is None else result

        def define(*_types: Any) -> Any:
            return signature, generate

        # Numba reads the operands' names from the definition, after its leading context.
        context, _builder, *operands = inspect.signature(emit).parameters.values()
        define.__dict__.update(
            __signature__=inspect.Signature([context, *operands]), __wrapped__=emit
        )
        define.__name__ = emit.__name__
        declared: Callable[..., Any] = intrinsic(define)
        return declared

    return declare


def join_words(builder: ir.IRBuilder, element: ir.Value) -> ir.Value:
    """An element as one 256-bit integer."""
    total = WIDE(0)
    for index, word in enumerate(cgutils.unpack_tuple(builder, element)):
        total = builder.or_(total, builder.shl(builder.zext(word, WIDE), WIDE(64 * index)))
    return total


def split_words(builder: ir.IRBuilder, value: ir.Value) -> ir.Value:
    words = [builder.trunc(builder.lshr(value, WIDE(64 * index)), WORD) for index in range(4)]
    return cgutils.pack_array(builder, words)


def emit_prefetch(builder: ir.IRBuilder, address: ir.Value) -> None:
    """Start to bring what lies at this address into the cache."""
    byte, flag = ir.IntType(8).as_pointer(), ir.IntType(32)
    kind = ir.FunctionType(ir.VoidType(), [byte, flag, flag, flag])
    function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
    to_read, soon, as_data = flag(0), flag(2), flag(1)
    builder.call(function, [builder.bitcast(address, byte), to_read, soon, as_data])
