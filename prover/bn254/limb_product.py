"""LLVM code for Montgomery's product of eight pairs of elements, limb by limb.

Products of limbs are summed in 64-bit columns, with no carries between: a column takes at most 20
halves of 52 bits with IFMA, and elsewhere 18 whole products of 58 bits.
"""

from llvmlite import ir
from numba.core import cgutils

from covey.prover.bn254.intrinsics import WORD
from covey.prover.bn254.limbs import (
    HAS_IFMA,
    LANES,
    LIMB_BITS,
    LIMB_MASK,
    LIMBS,
    VECTOR,
    Vectors,
    constant,
    masked,
    shifted,
    splat,
)

_COLUMN = ir.VectorType(WORD, LANES)
_EMPTY = splat(0, _COLUMN)
_ALL_LIMBS = ir.ArrayType(VECTOR, LIMBS)
# Clearing the low columns divides by this many bits more than 256, so the operands gain them first.
_SPARE_BITS = LIMBS * LIMB_BITS - 256


def product(builder: ir.IRBuilder, modulus: int, left: Vectors, right: Vectors) -> Vectors:
    """Operands and result are below 2m, for the modulus m, since (2m)^2 / 2^256 + m < 2m."""
    if HAS_IFMA:
        return _product_with_ifma(builder, modulus, left, right)
    result, factor = (
        cgutils.alloca_once_value(builder, cgutils.pack_array(builder, operand))
        for operand in (left, right)
    )
    builder.call(_portable_function(builder.module, modulus), [result, factor])
    limbs: Vectors = cgutils.unpack_tuple(builder, builder.load(result))
    return limbs


def _product_with_ifma(
    builder: ir.IRBuilder, modulus: int, left: Vectors, right: Vectors
) -> Vectors:
    if left is right:
        columns = _square(builder, shifted(builder, left, _SPARE_BITS // 2))
    else:
        columns = [_EMPTY] * (2 * LIMBS)
        for index, limb in enumerate(shifted(builder, right, _SPARE_BITS)):
            _add_row(builder, columns, index, limb, left)
    for index in range(LIMBS):
        _clear(builder, modulus, columns, index)
    return _upper_half(builder, columns)


def _square(builder: ir.IRBuilder, limbs: Vectors) -> list[ir.Value]:
    columns = [_EMPTY] * (2 * LIMBS)
    for index, limb in enumerate(limbs):
        _add_row(builder, columns, 2 * index + 1, limb, limbs[index + 1 :])
    columns = [builder.add(column, column) for column in columns]
    for index, limb in enumerate(limbs):
        _add_row(builder, columns, 2 * index, limb, [limb])
    return columns


def _portable_function(module: ir.Module, modulus: int) -> ir.Function:
    """Multiplies its first operand by its second. Inlined, it would outgrow the decoder's cache."""
    kind = ir.FunctionType(ir.VoidType(), [_ALL_LIMBS.as_pointer()] * 2)
    function = cgutils.get_or_insert_function(module, kind, f"covey_product_modulo_{modulus}")
    if function.is_declaration:
        function.linkage = "linkonce_odr"
        function.attributes.add("noinline")
        function.attributes.alignstack = 32  # so that no spilled vector straddles two cache lines
        builder = ir.IRBuilder(function.append_basic_block())
        left, right = (cgutils.unpack_tuple(builder, builder.load(at)) for at in function.args)
        result = _portable_product(builder, modulus, left, right)
        builder.store(cgutils.pack_array(builder, result), function.args[0])
        builder.ret_void()
    return function


def _portable_product(
    builder: ir.IRBuilder, modulus: int, left: Vectors, right: Vectors
) -> Vectors:
    """Each column is cleared as soon as it is complete, so that few are held at once."""
    columns, wide = [_EMPTY] * (2 * LIMBS), [builder.zext(limb, _COLUMN) for limb in left]
    for index, limb in enumerate(masked(builder, shifted(builder, right, _SPARE_BITS))):
        _add_row(builder, columns, index, builder.zext(limb, _COLUMN), wide)
        _clear(builder, modulus, columns, index)
    return _upper_half(builder, columns)


def _clear(builder: ir.IRBuilder, modulus: int, columns: list[ir.Value], index: int) -> None:
    """Add the multiple of the modulus that leaves only a carry in this column."""
    inverse = splat(-pow(modulus, -1, 2**LIMB_BITS) & LIMB_MASK, _COLUMN)
    factor = _low_product(builder, columns[index], inverse)
    _add_row(builder, columns, index, factor, constant(modulus, _COLUMN))
    _carry(builder, columns, index)


def _upper_half(builder: ir.IRBuilder, columns: list[ir.Value]) -> Vectors:
    for index in range(LIMBS, 2 * LIMBS - 1):
        _carry(builder, columns, index)
    return masked(builder, [builder.trunc(column, VECTOR) for column in columns[LIMBS:]])


def _carry(builder: ir.IRBuilder, columns: list[ir.Value], index: int) -> None:
    carry = builder.lshr(columns[index], splat(LIMB_BITS, _COLUMN))
    columns[index + 1] = builder.add(columns[index + 1], carry)


def _add_row(
    builder: ir.IRBuilder, columns: list[ir.Value], start: int, factor: ir.Value, limbs: Vectors
) -> None:
    for column, limb in enumerate(limbs, start):
        if HAS_IFMA:
            columns[column] = _multiply_add(builder, "l", columns[column], factor, limb)
            columns[column + 1] = _multiply_add(builder, "h", columns[column + 1], factor, limb)
        else:
            columns[column] = builder.add(columns[column], builder.mul(factor, limb))


def _low_product(builder: ir.IRBuilder, column: ir.Value, limb: ir.Value) -> ir.Value:
    if HAS_IFMA:
        return _multiply_add(builder, "l", _EMPTY, column, limb)
    # Factors of 32 bits tell LLVM that one instruction will do.
    whole = builder.mul(builder.and_(column, splat(2**32 - 1, _COLUMN)), limb)
    return builder.and_(whole, splat(LIMB_MASK, _COLUMN))


def _multiply_add(builder: ir.IRBuilder, half: str, *operands: ir.Value) -> ir.Value:
    """a + the low or high 52 bits of b * c. The instruction ignores stray bits in b and c."""
    name, kind = f"llvm.x86.avx512.vpmadd52{half}.uq.512", ir.FunctionType(_COLUMN, [_COLUMN] * 3)
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), operands)
