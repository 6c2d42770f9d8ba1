"""Arithmetic on vectors of scalars, and on vectors of bytes that stand for scalars.

A coded vector is bytes with a table of 256 values. The byte 0 always stands for zero.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from covey.prover.bn254.field import (
    FR_ONE,
    ZERO,
    Element,
    Vector,
    fr_add,
    fr_mul,
    fr_sub,
    is_zero,
    kernel,
    load,
    store,
    to_element,
    to_ints,
    to_vector,
)
from covey.prover.bn254.threads import in_parallel
from covey.prover.circuit.builder import Bytes
from covey.prover.proof.claims import Pair

GRAIN = 1 << 13  # products: less work than this is not worth another thread


def zeros(length: int) -> Vector:
    return np.zeros((length, 4), np.uint64)


def resized(vector: Vector, length: int) -> Vector:
    """Cut the vector short, or extend it with zeros."""
    if len(vector) >= length:
        return vector[:length]
    return np.concatenate([vector, zeros(length - len(vector))])


def tensor_product(pairs: Sequence[Pair], size: int) -> Vector:
    """Entry t < size is the product of `pairs[i][bit i of t]`."""
    result = np.empty((size, 4), np.uint64)
    _tensor_product(to_vector(entry for pair in pairs for entry in pair), result)
    return result


def outer(high: Vector, low: Vector) -> Vector:
    result = zeros(len(high) * len(low))
    add_outer(result, high, low)
    return result


def scaled(vector: Vector, factor: int) -> Vector:
    return outer(to_vector([factor]), vector)


def add_scaled(total: Vector, vector: Vector, factor: int) -> None:
    add_outer(total, to_vector([factor]), vector)


def sum_of(vector: Vector) -> int:
    return divide(vector, 1)[1]


def divide(coefficients: Vector, root: int) -> tuple[Vector, int]:
    """The quotient by `X - root`, and the remainder: the polynomial's value at the root."""
    result = np.empty_like(coefficients)
    _divide(coefficients, to_element(root), result)
    return result[1:], to_ints(result[0])[0]


def blend(left: Vector, right: Vector, share: int, result: Vector) -> None:
    """Set `result` to `left + share * (right - left)`."""
    element = to_element(share)

    def job(start: int, stop: int) -> None:
        _blend(left[start:stop], right[start:stop], element, result[start:stop])

    in_parallel(job, len(result), GRAIN)


def contract(table: Vector, weights: Vector) -> Vector:
    """Sum [outer, length, inner] scalars over their middle axis, with weights."""
    result = np.zeros((table.shape[0], table.shape[2], 4), np.uint64)
    _contract(np.ascontiguousarray(table), weights, result)
    return result


def weigh_rows(codes: Bytes, values: Vector, weights: Vector) -> Vector:
    """For each row of a coded matrix, its inner product with the weights."""
    result = np.empty((len(codes), 4), np.uint64)

    def job(start: int, stop: int) -> None:
        _weigh_rows(codes[start:stop], values, weights, result[start:stop])

    in_parallel(job, len(codes), 1 + 4 * GRAIN // codes.shape[1])
    return result


def combine_rows(codes: Bytes, values: Vector, weights: Vector) -> Vector:
    """The sum of a coded matrix's rows, each times its weight."""

    def job(start: int, stop: int) -> Vector:
        result = zeros(codes.shape[1])
        _combine_rows(codes[start:stop], values, weights[start:stop], result)
        return result

    total, *others = in_parallel(job, len(codes), 1 + 4 * GRAIN // codes.shape[1])
    for other in others:
        add_scaled(total, other, 1)
    return total


def count_codes(codes: Bytes) -> list[int]:
    counts = np.zeros(256, np.int64)
    _count_codes(codes, counts)
    return list(counts.tolist())


@kernel
def add_outer(total: Vector, high: Vector, low: Vector) -> None:
    for row in range(len(high)):
        factor = load(high, row)
        if not is_zero(factor):
            for column in range(len(low)):
                at = row * len(low) + column
                store(total, at, fr_add(load(total, at), fr_mul(factor, load(low, column))))


@kernel
def add_coded(total: Vector, codes: Bytes, values: Vector) -> None:
    for at in range(len(codes)):
        store(total, at, fr_add(load(total, at), load(values, codes[at])))


@kernel
def _tensor_product(pairs: Vector, result: Vector) -> None:
    store(result, 0, FR_ONE)
    for bit in range(len(pairs) // 2):
        half = 1 << bit
        for at in range(min(half, len(result))):
            entry = load(result, at)
            store(result, at, fr_mul(entry, load(pairs, 2 * bit)))
            if at + half < len(result):
                store(result, at + half, fr_mul(entry, load(pairs, 2 * bit + 1)))


@kernel
def _divide(coefficients: Vector, root: Element, result: Vector) -> None:
    carry = ZERO
    for at in range(len(coefficients) - 1, -1, -1):
        carry = fr_add(fr_mul(carry, root), load(coefficients, at))
        store(result, at, carry)


@kernel
def _blend(left: Vector, right: Vector, share: Element, result: Vector) -> None:
    for at in range(len(result)):
        start = load(left, at)
        store(result, at, fr_add(start, fr_mul(share, fr_sub(load(right, at), start))))


@kernel
def _contract(table: Vector, weights: Vector, result: Vector) -> None:
    for block in range(len(table)):
        for place in range(min(len(weights), table.shape[1])):
            add_outer(result[block], weights[place : place + 1], table[block, place])


@kernel
def _weigh_rows(codes: Bytes, values: Vector, weights: Vector, result: Vector) -> None:
    for row in range(len(codes)):
        total = ZERO
        for at in range(len(weights)):
            if codes[row, at]:
                total = fr_add(total, fr_mul(load(values, codes[row, at]), load(weights, at)))
        store(result, row, total)


@kernel
def _combine_rows(codes: Bytes, values: Vector, weights: Vector, total: Vector) -> None:
    for row in range(len(codes)):
        weight = load(weights, row)
        if not is_zero(weight):
            for at in range(codes.shape[1]):
                if codes[row, at]:
                    share = fr_mul(load(values, codes[row, at]), weight)
                    store(total, at, fr_add(load(total, at), share))


@kernel
def _count_codes(codes: Bytes, counts: NDArray[np.int64]) -> None:
    for code in codes:
        counts[code] += 1
