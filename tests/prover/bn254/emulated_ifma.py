"""Imported before the kernels, this gives them 52-bit limbs and IFMA in plain arithmetic.

Numba takes the code for the real processor's, so it needs a NUMBA_CACHE_DIR of its own.
"""

from importlib import import_module

from llvmlite import ir

from covey.prover import jit

DOUBLE = ir.VectorType(ir.IntType(128), 8)


def multiply_add(builder, half, total, *factors):
    mask, shift = DOUBLE([2**52 - 1] * 8), DOUBLE([52 if half == "h" else 0] * 8)
    whole = builder.mul(*(builder.and_(builder.zext(factor, DOUBLE), mask) for factor in factors))
    part = builder.and_(builder.lshr(whole, shift), mask)
    return builder.add(total, builder.trunc(part, total.type))


jit.PROCESSOR += " +avx512ifma"
import_module("covey.prover.bn254.limb_product")._multiply_add = multiply_add
