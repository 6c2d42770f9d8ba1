"""Inversion in Fq by Kaliski's binary algorithm, several times faster than by Fermat's theorem."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from covey.prover.bn254.field import ZERO, Element, P, fq_mul, fq_sub, load, to_vector
from covey.prover.bn254.intrinsics import ELEMENT, WIDE, WORD, emitted, join_words, split_words
from covey.prover.jit import subroutine

_RESULT = types.Tuple((ELEMENT, types.intp, types.boolean))

# Row k turns 2^k / a into 1 / a, both in Montgomery form. The exponent stays below 2 * 254.
_CORRECTIONS = to_vector((1 << (512 - k) for k in range(512)), P)


@emitted(_RESULT(ELEMENT))
def _almost_inverse(context: Any, builder: ir.IRBuilder, element: ir.Value) -> ir.Value:
    """(r, k, negated) with r = 2^k / a, or its negative.

    The loop keeps u odd, u s + v r = P, and (a r, a s) = (u, -v) 2^k up to their common sign.
    """
    first = WIDE(P), join_words(builder, element), WIDE(0), WIDE(1), WORD(0), cgutils.true_bit
    state = [cgutils.alloca_once_value(builder, part) for part in first]
    test, step, done = (builder.append_basic_block() for _ in range(3))
    builder.branch(test)
    with builder.goto_block(test):
        u, v, r, s, k, negated = (builder.load(part) for part in state)
        builder.cbranch(builder.icmp_unsigned("==", v, WIDE(0)), done, step)

    builder.position_at_end(step)
    # At most 63 bits at a time, which the processor shifts cheaply; v may then still be even.
    count = builder.cttz(builder.or_(builder.trunc(v, WORD), WORD(2**63)), cgutils.true_bit)
    distance = builder.zext(count, WIDE)
    odd, doubled = builder.lshr(v, distance), builder.shl(r, distance)
    for part, new in zip(state, (u, odd, doubled, s, builder.add(k, count)), strict=False):
        builder.store(new, part)
    with builder.if_then(builder.trunc(odd, ir.IntType(1)), likely=True):
        swap = builder.icmp_unsigned("<", odd, u)
        mask = builder.sext(swap, WIDE)
        gap = builder.sub(odd, u)
        builder.store(builder.add(u, builder.and_(gap, mask)), state[0])
        builder.store(builder.sub(builder.xor(gap, mask), mask), state[1])
        builder.store(builder.xor(doubled, builder.and_(builder.xor(doubled, s), mask)), state[2])
        builder.store(builder.add(doubled, s), state[3])
        builder.store(builder.xor(negated, swap), state[5])
    builder.branch(test)

    builder.position_at_end(done)
    return context.make_tuple(builder, _RESULT, [split_words(builder, r), k, negated])


@subroutine
def fq_invert(element: Element) -> Element:
    """1 / element, and zero for zero."""
    almost, exponent, negated = _almost_inverse(element)
    inverse = fq_mul(almost, load(_CORRECTIONS, exponent))
    return fq_sub(ZERO, inverse) if negated else inverse
