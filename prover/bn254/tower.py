"""The extension fields of the pairing, on Python integers: Fq2 = Fq(i) and Fq12 = Fq2(w).

Here i^2 = -1 and w^6 = 9 + i. An element of Fq12 is its six coefficients, of w^0 to w^5.
"""

from collections.abc import Callable
from functools import cache, reduce
from typing import TypeVar

from covey.prover.bn254.field import P

Fq2 = tuple[int, int]
Fq12 = tuple[Fq2, ...]
Member = TypeVar("Member")

FQ2_ZERO: Fq2 = (0, 0)
FQ12_ONE: Fq12 = ((1, 0), *[FQ2_ZERO] * 5)
SIXTH_POWER_OF_W: Fq2 = (9, 1)


def repeat(operation: Callable[[Member, Member], Member], base: Member, times: int) -> Member:
    """`base` combined with itself `times` >= 1 times: a power, or a multiple of a point."""
    result = base
    for bit in f"{times:b}"[1:]:
        result = operation(result, result)
        if bit == "1":
            result = operation(result, base)
    return result


def fq2_sub(a: Fq2, b: Fq2) -> Fq2:
    return (a[0] - b[0]) % P, (a[1] - b[1]) % P


def fq2_mul(a: Fq2, b: Fq2) -> Fq2:
    return (a[0] * b[0] - a[1] * b[1]) % P, (a[0] * b[1] + a[1] * b[0]) % P


def fq2_scale(a: Fq2, factor: int) -> Fq2:
    return a[0] * factor % P, a[1] * factor % P


def fq2_div(a: Fq2, b: Fq2) -> Fq2:
    return fq2_scale(fq2_mul(a, (b[0], -b[1])), pow((b[0] * b[0] + b[1] * b[1]) % P, -1, P))


def fq12_mul(a: Fq12, b: Fq12) -> Fq12:
    """The product of two elements. Zero coefficients of `a` cost nothing."""
    real, imaginary = [0] * 12, [0] * 12
    for start, (a0, a1) in enumerate(a):
        if a0 or a1:
            for degree, (b0, b1) in enumerate(b, start):
                real[degree] += a0 * b0 - a1 * b1
                imaginary[degree] += a0 * b1 + a1 * b0
    return tuple(
        (
            (real[k] + 9 * real[k + 6] - imaginary[k + 6]) % P,
            (imaginary[k] + 9 * imaginary[k + 6] + real[k + 6]) % P,
        )
        for k in range(6)
    )


@cache
def _frobenius_factor(degree: int) -> Fq2:
    """w^(degree * (P - 1))."""
    if degree == 1:
        return repeat(fq2_mul, SIXTH_POWER_OF_W, (P - 1) // 6)
    return fq2_mul(_frobenius_factor(degree - 1), _frobenius_factor(1)) if degree else (1, 0)


def frobenius_coefficient(a: Fq2, degree: int) -> Fq2:
    """The coefficient of w^degree in (a w^degree)^P."""
    return fq2_mul((a[0], -a[1]), _frobenius_factor(degree))


def frobenius(a: Fq12, times: int = 1) -> Fq12:
    """a^(P^times)."""
    for _ in range(times):
        a = tuple(frobenius_coefficient(coefficient, k) for k, coefficient in enumerate(a))
    return a


def fq12_invert(a: Fq12) -> Fq12:
    """The product of a's other conjugates over Fq2, divided by its norm."""
    others = reduce(fq12_mul, (frobenius(a, times) for times in range(2, 12, 2)))
    norm = fq12_mul(a, others)[0]
    return tuple(fq2_div(coefficient, norm) for coefficient in others)
