"""LLVM code for eight field elements side by side, as one vector for each limb.

The limbs suit the processor's multiplier: five of 52 bits in 64-bit cells with AVX-512 IFMA, and
elsewhere nine of 29 bits in 32-bit cells. Montgomery form is the same as in memory (times 2^256).
"""

from collections.abc import Sequence

from llvmlite import ir

from covey.prover.jit import PROCESSOR

LANES = 8
HAS_IFMA = "+avx512ifma" in PROCESSOR
LIMBS, LIMB_BITS, CELL_BITS = (5, 52, 64) if HAS_IFMA else (9, 29, 32)
LIMB_MASK = 2**LIMB_BITS - 1
ELEMENT_CELLS = 256 // CELL_BITS

CELL = ir.IntType(CELL_BITS)
VECTOR = ir.VectorType(CELL, LANES)
ALL_LIMBS = ir.ArrayType(VECTOR, LIMBS)

Vectors = Sequence[ir.Value]


def splat(value: int, kind: ir.VectorType = VECTOR) -> ir.Constant:
    return kind([value] * kind.count)


def constant(value: int, kind: ir.VectorType = VECTOR) -> Vectors:
    return [splat(value >> LIMB_BITS * index & LIMB_MASK, kind) for index in range(LIMBS)]


def from_cells(builder: ir.IRBuilder, cells: Vectors) -> Vectors:
    """From full cells, as they lie in memory."""
    return masked(builder, _regroup(builder, cells, CELL_BITS, LIMB_BITS, LIMBS))


def to_cells(builder: ir.IRBuilder, limbs: Vectors) -> Vectors:
    return _regroup(builder, limbs, LIMB_BITS, CELL_BITS, ELEMENT_CELLS)


def shifted(builder: ir.IRBuilder, limbs: Vectors, bits: int) -> Vectors:
    """The value times 2^bits, with stray bits above each limb."""
    return _regroup(builder, limbs, LIMB_BITS, LIMB_BITS, LIMBS, bits)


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


def masked(builder: ir.IRBuilder, limbs: Vectors) -> Vectors:
    return [builder.and_(limb, splat(LIMB_MASK)) for limb in limbs]


def _carried(builder: ir.IRBuilder, limbs: Vectors) -> Vectors:
    """Pass signed carries upwards. The top limb keeps the sign, and the others their stray bits."""
    result = [limbs[0]]
    for limb in limbs[1:]:
        result.append(builder.add(limb, builder.ashr(result[-1], splat(LIMB_BITS))))
    return result


def _first_non_negative(builder: ir.IRBuilder, first: Vectors, second: Vectors) -> Vectors:
    negative = builder.icmp_signed("<", _carried(builder, first)[-1], splat(0))
    chosen = [builder.select(negative, b, a) for a, b in zip(first, second, strict=True)]
    return masked(builder, _carried(builder, chosen))


def reduced(builder: ir.IRBuilder, modulus: int, value: Vectors) -> Vectors:
    """From below twice the modulus to below it."""
    return _first_non_negative(builder, list(map(builder.sub, value, constant(modulus))), value)


def total(builder: ir.IRBuilder, modulus: int, left: Vectors, right: Vectors) -> Vectors:
    return reduced(builder, modulus, list(map(builder.add, left, right)))


def difference(builder: ir.IRBuilder, modulus: int, left: Vectors, right: Vectors) -> Vectors:
    plain = list(map(builder.sub, left, right))
    return _first_non_negative(builder, plain, list(map(builder.add, plain, constant(modulus))))


def gap(builder: ir.IRBuilder, modulus: int, left: Vectors, right: Vectors) -> Vectors:
    """The difference plus the modulus, which is below twice that: enough for a product."""
    plain = map(builder.sub, left, right)
    return masked(builder, _carried(builder, list(map(builder.add, plain, constant(modulus)))))


def nearly_reduced(builder: ir.IRBuilder, modulus: int, value: Vectors) -> Vectors:
    """From within twice the modulus of zero, in limbs without carries, to below about the modulus.

    The top limb alone chooses what to add, so the carries pass only once. The lower limbs may owe
    it 2, so in doubt the result is one modulus too large, with a top limb no less than that's.
    """
    count = splat(2)
    for multiple in -modulus, 0, modulus:
        least = (multiple >> LIMB_BITS * (LIMBS - 1)) + 3
        reached = builder.icmp_signed(">=", value[-1], splat(least))
        count = builder.add(count, builder.sext(reached, VECTOR))
    added = (builder.mul(count, limb) for limb in constant(modulus))
    return masked(builder, _carried(builder, list(map(builder.add, value, added))))
