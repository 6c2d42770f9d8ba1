"""Sums of scalars times plain bytes. They add up 32-bit limbs, and reduce once for each result."""

import numpy as np
from numpy.typing import NDArray

from covey.prover.bn254.field import Element, Vector, fr_add, fr_mul, kernel, store, to_element
from covey.prover.jit import subroutine

Matrix = NDArray[np.uint8]
Limbs = NDArray[np.uint32]
Sums = NDArray[np.uint64]

MOST_TERMS = 1 << 23  # a limb times a byte has 40 bits, and a sum keeps one spare for a carry
_LIMBS = 8
_COLUMNS_AT_ONCE = 256  # their sums stay in the first cache
_UPPER_HALF = to_element(1 << 128)
_HALF_WORD, _LOW = np.uint64(32), np.uint64((1 << 32) - 1)


def weigh_byte_rows(matrix: Matrix, weights: Vector, result: Vector) -> None:
    """Set `result` to each row's inner product with the weights, which may be fewer than a row."""
    limbs = np.ascontiguousarray(weights.view(np.uint32).T)
    _weigh(matrix, limbs, np.empty((_LIMBS, 1), np.uint64), result)


def combine_byte_rows(matrix: Matrix, weights: Vector, result: Vector) -> None:
    """Set `result` to the sum of the rows, each times its weight."""
    sums = np.empty((_LIMBS, _COLUMNS_AT_ONCE), np.uint64)
    _combine(matrix, np.ascontiguousarray(weights).view(np.uint32), sums, result)


@kernel
def _weigh(matrix: Matrix, limbs: Limbs, sums: Sums, result: Vector) -> None:
    for row in range(len(matrix)):
        cells = matrix[row]
        for limb in range(_LIMBS):
            own, total = limbs[limb], np.uint64(0)
            for at in range(len(own)):
                total += np.uint64(cells[at]) * np.uint64(own[at])
            sums[limb, 0] = total
        store(result, row, _reduced(sums, 0))


@kernel
def _combine(matrix: Matrix, limbs: Limbs, sums: Sums, result: Vector) -> None:
    for first in range(0, len(result), _COLUMNS_AT_ONCE):
        count = min(_COLUMNS_AT_ONCE, len(result) - first)
        for limb in range(_LIMBS):
            for at in range(count):
                sums[limb, at] = 0
        for row in range(len(matrix)):
            cells = matrix[row, first:]
            for limb in range(_LIMBS):
                own, factor = sums[limb], np.uint64(limbs[row, limb])
                for at in range(count):
                    own[at] += np.uint64(cells[at]) * factor
        for at in range(count):
            store(result, first + at, _reduced(sums, at))


@subroutine
def _reduced(sums: Sums, at: int) -> Element:
    return fr_add(_half(sums, 0, at), fr_mul(_half(sums, _LIMBS // 2, at), _UPPER_HALF))


@subroutine
def _half(sums: Sums, limb: int, at: int) -> Element:
    """Four limbs' sums as one number, which is below 2^160 and so below the modulus."""
    a = sums[limb, at]
    b = sums[limb + 1, at] + (a >> _HALF_WORD)
    c = sums[limb + 2, at] + (b >> _HALF_WORD)
    d = sums[limb + 3, at] + (c >> _HALF_WORD)
    return a & _LOW | b << _HALF_WORD, c & _LOW | d << _HALF_WORD, d >> _HALF_WORD, np.uint64(0)
