"""LLVM code for eight field elements side by side, as five vectors of 52-bit limbs.

Montgomery form is the same as in memory (times 2^256). Only the product depends on the processor:
AVX-512 IFMA multiplies all lanes at once, and elsewhere they take turns in the scalar product.
"""

from collections.abc import Sequence

from llvmlite import ir
from numba.core import cgutils
from numba.core.registry import cpu_target

from covey.prover.bn254.intrinsics import WIDE, WORD, join_words, split_words
from covey.prover.bn254.montgomery import emit_product

LANES = 8
LIMBS = 5
LIMB_BITS = 52
_LIMB_MASK = 2**LIMB_BITS - 1

VECTOR = ir.VectorType(WORD, LANES)

Vectors = Sequence[ir.Value]


def splat(value: int) -> ir.Constant:
    return ir.Constant(VECTOR, [value] * LANES)


def constant(value: int) -> Vectors:
    return [splat(value >> LIMB_BITS * index & _LIMB_MASK) for index in range(LIMBS)]


def from_words(builder: ir.IRBuilder, words: Vectors) -> Vectors:
    return _masked(builder, _regroup(builder, words, 64, LIMB_BITS, LIMBS))


def to_words(builder: ir.IRBuilder, limbs: Vectors) -> Vectors:
    return _regroup(builder, limbs, LIMB_BITS, 64, 4)


def _regroup(
    builder: ir.IRBuilder, parts: Vectors, width: int, new_width: int, count: int, shift: int = 0
) -> Vectors:
    """Cut value << shift into `count` parts of `new_width` bits, with stray bits above each."""
    result = []
    for target in range(count):
        total = splat(0)
        for source, part in enumerate(parts):
            distance = source * width + shift - target * new_width
            if 0 <= distance < new_width:
                total = builder.or_(total, builder.shl(part, splat(distance)))
            elif -width < distance < 0:
                total = builder.or_(total, builder.lshr(part, splat(-distance)))
        result.append(total)
    return result


def load_rows(builder: ir.IRBuilder, addresses: Vectors) -> Vectors:
    """One row of 4 or 8 words for each lane becomes one vector for each of those words."""
    rows = [builder.load(address, align=8) for address in addresses]
    if rows[0].type.count < LANES:
        pairs = zip(rows[:4], rows[4:], strict=True)
        rows = [_shuffled(builder, low, high, range(LANES)) for low, high in pairs]
    return _transposed(builder, rows)


def store_rows(builder: ir.IRBuilder, addresses: Vectors, words: Vectors) -> None:
    """The reverse of `load_rows`."""
    rows, width = _transposed(builder, words), len(words)
    for lane, address in enumerate(addresses):
        row, first = rows[lane % width], lane // width * width
        builder.store(_shuffled(builder, row, row, range(first, first + width)), address, align=8)


def _transposed(builder: ir.IRBuilder, rows: Vectors) -> Vectors:
    """The vectors are square matrices side by side, and each is transposed."""
    result = list(rows)
    for step in (1 << bit for bit in range(len(rows).bit_length() - 1)):
        low = [lane - step + LANES if lane & step else lane for lane in range(LANES)]
        high = [lane + step for lane in low]
        for row in range(len(rows)):
            if not row & step:
                pair = result[row], result[row + step]
                result[row] = _shuffled(builder, *pair, low)
                result[row + step] = _shuffled(builder, *pair, high)
    return result


def _shuffled(
    builder: ir.IRBuilder, low: ir.Value, high: ir.Value, lanes: Sequence[int]
) -> ir.Value:
    return builder.shuffle_vector(low, high, ir.VectorType(ir.IntType(32), len(lanes))(list(lanes)))


def _masked(builder: ir.IRBuilder, limbs: Vectors) -> Vectors:
    return [builder.and_(limb, splat(_LIMB_MASK)) for limb in limbs]


def _carried(builder: ir.IRBuilder, limbs: Vectors) -> Vectors:
    """Pass signed carries upwards. The top limb keeps the sign, and the others their stray bits."""
    result = [limbs[0]]
    for limb in limbs[1:]:
        result.append(builder.add(limb, builder.ashr(result[-1], splat(LIMB_BITS))))
    return result


def _first_non_negative(builder: ir.IRBuilder, first: Vectors, second: Vectors) -> Vectors:
    negative = builder.icmp_signed("<", _carried(builder, first)[-1], splat(0))
    chosen = [builder.select(negative, b, a) for a, b in zip(first, second, strict=True)]
    return _masked(builder, _carried(builder, chosen))


def reduced(builder: ir.IRBuilder, modulus: int, value: Vectors) -> Vectors:
    """From below twice the modulus to below it."""
    return _first_non_negative(builder, list(map(builder.sub, value, constant(modulus))), value)


def total(builder: ir.IRBuilder, modulus: int, left: Vectors, right: Vectors) -> Vectors:
    return reduced(builder, modulus, list(map(builder.add, left, right)))


def difference(builder: ir.IRBuilder, modulus: int, left: Vectors, right: Vectors) -> Vectors:
    plain = list(map(builder.sub, left, right))
    return _first_non_negative(builder, plain, list(map(builder.add, plain, constant(modulus))))


def product(builder: ir.IRBuilder, modulus: int, left: Vectors, right: Vectors) -> Vectors:
    """Operands and result are below 2m, for the modulus m, since (2m)^2 / 2^256 + m < 2m."""
    _triple, _processor, features = cpu_target.target_context.codegen().magic_tuple()
    emit = _product_with_ifma if "+avx512ifma" in features else _product_by_lane
    return emit(builder, modulus, left, right)


def _product_with_ifma(
    builder: ir.IRBuilder, modulus: int, left: Vectors, right: Vectors
) -> Vectors:
    # Five rounds divide by 2^260, so the operands gain four bits first: two each, for a square.
    if left is right:
        columns = _square(builder, _regroup(builder, left, LIMB_BITS, LIMB_BITS, LIMBS, 2))
    else:
        columns = [splat(0)] * (2 * LIMBS)
        for index, limb in enumerate(_regroup(builder, right, LIMB_BITS, LIMB_BITS, LIMBS, 4)):
            _add_row(builder, columns, index, limb, left)
    inverse = splat(-pow(modulus, -1, 2**LIMB_BITS) & _LIMB_MASK)
    for index in range(LIMBS):
        factor = _multiply_add(builder, "l", splat(0), columns[index], inverse)
        _add_row(builder, columns, index, factor, constant(modulus))
        carry = builder.lshr(columns[index], splat(LIMB_BITS))
        columns[index + 1] = builder.add(columns[index + 1], carry)
    return _masked(builder, _carried(builder, columns[LIMBS:]))


def _square(builder: ir.IRBuilder, limbs: Vectors) -> list[ir.Value]:
    columns = [splat(0)] * (2 * LIMBS)
    for index, limb in enumerate(limbs):
        _add_row(builder, columns, 2 * index + 1, limb, limbs[index + 1 :])
    columns = [builder.add(column, column) for column in columns]
    for index, limb in enumerate(limbs):
        _add_row(builder, columns, 2 * index, limb, [limb])
    return columns


def _add_row(
    builder: ir.IRBuilder, columns: list[ir.Value], start: int, factor: ir.Value, limbs: Vectors
) -> None:
    for column, limb in enumerate(limbs, start):
        columns[column] = _multiply_add(builder, "l", columns[column], factor, limb)
        columns[column + 1] = _multiply_add(builder, "h", columns[column + 1], factor, limb)


def _multiply_add(builder: ir.IRBuilder, half: str, *operands: ir.Value) -> ir.Value:
    """a + the low or high 52 bits of b * c. The instruction ignores stray bits in b and c."""
    name, kind = f"llvm.x86.avx512.vpmadd52{half}.uq.512", ir.FunctionType(VECTOR, [VECTOR] * 3)
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), operands)


def _product_by_lane(builder: ir.IRBuilder, modulus: int, left: Vectors, right: Vectors) -> Vectors:
    """The same product on any processor."""
    slots = [cgutils.alloca_once(builder, VECTOR) for _ in range(8)]
    for slot, words in zip(
        slots, [*to_words(builder, left), *to_words(builder, right)], strict=True
    ):
        builder.store(words, slot)
    with cgutils.for_range(builder, WORD(LANES)) as lane:
        cells = [builder.gep(builder.bitcast(s, WORD.as_pointer()), [lane.index]) for s in slots]
        left_words, right_words = (
            join_words(builder, cgutils.pack_array(builder, [builder.load(cell) for cell in half]))
            for half in (cells[:4], cells[4:])
        )
        # The result replaces `left`, so a zero there is done. Bytes and slopes often are zero.
        with builder.if_then(builder.icmp_unsigned("!=", left_words, WIDE(0))):
            result = split_words(builder, emit_product(builder, modulus, left_words, right_words))
            for cell, word in zip(cells[:4], cgutils.unpack_tuple(builder, result), strict=True):
                builder.store(word, cell)
    return from_words(builder, [builder.load(slot) for slot in slots[:4]])
