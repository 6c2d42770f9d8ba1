"""LLVM code for Montgomery's product of eight pairs of elements, limb by limb.

Products of limbs are summed in 64-bit columns, with no carries between: a column takes at most 20
halves of 52 bits with IFMA, and elsewhere the worth of 27 whole products of 58 bits.
"""

from llvmlite import ir
from numba.core import cgutils

from covey.prover.bn254.intrinsics import WORD
from covey.prover.bn254.limbs import (
    ALL_LIMBS,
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
from covey.prover.jit import PROCESSOR

# AVX2 has the registers for the columns of four lanes, so a product is made in two parts.
_PARTS = 2 if "+avx2" in PROCESSOR and "+avx512f" not in PROCESSOR and not HAS_IFMA else 1
_COLUMN = ir.VectorType(WORD, LANES // _PARTS)
_EMPTY = splat(0, _COLUMN)
# Clearing the low columns divides by this many bits more than 256, so an operand gains them first.
SPARE_BITS = LIMBS * LIMB_BITS - 256


def product(builder: ir.IRBuilder, modulus: int, left: Vectors, right: Vectors) -> Vectors:
    """Operands and result are below 2m, for the modulus m, since (2m)^2 / 2^256 + m < 2m."""
    first, second = (
        cgutils.alloca_once_value(builder, cgutils.pack_array(builder, operand))
        for operand in (left, raised(builder, right))
    )
    store_product(builder, modulus, first, first, second)
    return _loaded(builder, first)


def raised(builder: ir.IRBuilder, limbs: Vectors, bits: int = SPARE_BITS) -> Vectors:
    """The value times 2^bits, not reduced."""
    return masked(builder, shifted(builder, limbs, bits))


def store_product(
    builder: ir.IRBuilder, modulus: int, result: ir.Value, *operands: ir.Value
) -> None:
    """Store the square of one operand, or the product of two over 2^SPARE_BITS.

    All are addresses, which saves copying limbs around a call.
    """
    if HAS_IFMA:
        limbs = _product_with_ifma(builder, modulus, *_factors(builder, operands))
        builder.store(cgutils.pack_array(builder, limbs), result)
    else:
        builder.call(
            _portable_function(builder.module, modulus, len(operands)), [result, *operands]
        )


def _factors(builder: ir.IRBuilder, addresses: Vectors) -> list[Vectors]:
    factors = [_loaded(builder, address) for address in addresses]
    return factors if len(factors) > 1 else [raised(builder, factors[0], SPARE_BITS // 2)]


def _loaded(builder: ir.IRBuilder, address: ir.Value) -> Vectors:
    limbs: Vectors = cgutils.unpack_tuple(builder, builder.load(address))
    return limbs


def _product_with_ifma(
    builder: ir.IRBuilder, modulus: int, right: Vectors, left: Vectors | None = None
) -> Vectors:
    if left is None:
        columns = _square(builder, right)
    else:
        columns = [_EMPTY] * (2 * LIMBS)
        for index, limb in enumerate(right):
            _add_row(builder, columns, index, limb, left)
    for index in range(LIMBS):
        _clear(builder, modulus, columns, index)
    return masked(builder, _upper_half(builder, columns))


def _square(builder: ir.IRBuilder, limbs: Vectors) -> list[ir.Value]:
    columns = [_EMPTY] * (2 * LIMBS)
    for index, limb in enumerate(limbs):
        _add_row(builder, columns, 2 * index + 1, limb, limbs[index + 1 :])
    columns = [builder.add(column, column) for column in columns]
    for index, limb in enumerate(limbs):
        _add_row(builder, columns, 2 * index, limb, [limb])
    return columns


def _portable_function(module: ir.Module, modulus: int, operands: int) -> ir.Function:
    """`store_product` as a function. Inlined, it would outgrow the decoder's cache."""
    kind = ir.FunctionType(ir.VoidType(), [ALL_LIMBS.as_pointer()] * (1 + operands))
    name = f"covey_product_of_{operands}_modulo_{modulus}"
    function = cgutils.get_or_insert_function(module, kind, name)
    if function.is_declaration:
        function.linkage = "linkonce_odr"
        function.attributes.add("noinline")
        function.attributes.alignstack = 32  # so that no spilled vector straddles two cache lines
        builder = ir.IRBuilder(function.append_basic_block())
        factors, parts = _factors(builder, function.args[1:]), []
        for part in range(_PARTS):
            wide = ([_part(builder, limb, part) for limb in found] for found in factors)
            parts.append(_portable_product(builder, modulus, *wide))
        result = masked(builder, [_joined(builder, limb) for limb in zip(*parts, strict=True)])
        builder.store(cgutils.pack_array(builder, result), function.args[0])
        builder.ret_void()
    return function


def _portable_product(
    builder: ir.IRBuilder, modulus: int, right: Vectors, left: Vectors | None = None
) -> Vectors:
    """Each column is cleared as soon as it is complete, so that few are held at once.

    Without `left` this is twice the square of `right`, which makes up for an odd spare bit.
    """
    columns = [_EMPTY] * (2 * LIMBS)
    for index, limb in enumerate(right):
        if left:
            _add_row(builder, columns, index, limb, left)
        else:
            twice, four_times = (builder.shl(limb, splat(bits, _COLUMN)) for bits in (1, 2))
            _add_row(builder, columns, 2 * index, twice, [limb])
            _add_row(builder, columns, 2 * index + 1, four_times, right[index + 1 :])
        (_clear_quickly if index < LIMBS - 2 else _clear)(builder, modulus, columns, index)
    return _upper_half(builder, columns)


def _part(builder: ir.IRBuilder, limb: ir.Value, part: int) -> ir.Value:
    """A limb in cells of 64 bits: all of its lanes, or the even ones, or the odd ones."""
    if _PARTS == 1:
        return builder.zext(limb, _COLUMN)
    pairs = builder.lshr(builder.bitcast(limb, _COLUMN), splat(32 * part, _COLUMN))
    return builder.and_(pairs, splat(2**32 - 1, _COLUMN))


def _joined(builder: ir.IRBuilder, parts: Vectors) -> ir.Value:
    """The reverse of `_part`."""
    if _PARTS == 1:
        return builder.trunc(parts[0], VECTOR)
    lanes = VECTOR([lane + (LANES - 1) * (lane % 2) for lane in range(LANES)])
    return builder.shuffle_vector(*(builder.bitcast(part, VECTOR) for part in parts), lanes)


def _clear(builder: ir.IRBuilder, modulus: int, columns: list[ir.Value], index: int) -> None:
    """Add the multiple of the modulus that leaves only a carry in this column."""
    factor = _low_product(builder, columns[index], splat(_minus_inverse(modulus), _COLUMN))
    _add_row(builder, columns, index, factor, constant(modulus, _COLUMN))
    _carry(builder, columns, index)


def _clear_quickly(
    builder: ir.IRBuilder, modulus: int, columns: list[ir.Value], index: int
) -> None:
    """The same with a multiple that ends in -1, so that the column is its own factor.

    That multiple is a limb longer. Two limbs below the last column, this adds under m / 2^28.
    """
    upper_limbs = constant((modulus * _minus_inverse(modulus) + 1) >> LIMB_BITS, _COLUMN)
    factor = builder.and_(columns[index], splat(LIMB_MASK, _COLUMN))
    _carry(builder, columns, index)
    _add_row(builder, columns, index + 1, factor, upper_limbs)


def _minus_inverse(modulus: int) -> int:
    return pow(-modulus, -1, 1 << LIMB_BITS)


def _upper_half(builder: ir.IRBuilder, columns: list[ir.Value]) -> Vectors:
    """The result's limbs, with stray bits above each."""
    for index in range(LIMBS, 2 * LIMBS - 1):
        _carry(builder, columns, index)
    return columns[LIMBS:]


def _carry(builder: ir.IRBuilder, columns: list[ir.Value], index: int) -> None:
    carry = builder.lshr(columns[index], splat(LIMB_BITS, _COLUMN))
    columns[index + 1] = _in_order(builder, builder.add(columns[index + 1], carry))


def _add_row(
    builder: ir.IRBuilder, columns: list[ir.Value], start: int, factor: ir.Value, limbs: Vectors
) -> None:
    for column, limb in enumerate(limbs, start):
        if HAS_IFMA:
            columns[column] = _multiply_add(builder, "l", columns[column], factor, limb)
            columns[column + 1] = _multiply_add(builder, "h", columns[column + 1], factor, limb)
        else:
            total = builder.add(columns[column], builder.mul(factor, limb))
            columns[column] = _in_order(builder, total)


def _in_order(builder: ir.IRBuilder, total: ir.Value) -> ir.Value:
    """Empty assembly keeps LLVM from regrouping a sum, which would spill AVX2's few registers."""
    if _PARTS == 1:
        return total
    return builder.asm(ir.FunctionType(_COLUMN, [_COLUMN]), "", "=x,0", [total], side_effect=False)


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
