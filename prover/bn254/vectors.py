"""Arithmetic on vectors of scalars, and on vectors of bytes that stand for scalars.

A coded vector is bytes with a table of 256 values. The byte 0 always stands for zero. A vector
of many different scalars has wide codes instead, which are places in a table of any length.
"""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from covey.prover.bn254.byte_sums import MOST_TERMS, combine_byte_rows, weigh_byte_rows
from covey.prover.bn254.field import (
    FR_ONE,
    ZERO,
    Element,
    Pair,
    R,
    Vector,
    evaluate,
    fr_add,
    fr_mul,
    is_reduced,
    is_zero,
    kernel,
    load,
    store,
    to_element,
    to_ints,
    to_vector,
)
from covey.prover.bn254.lanes import all_zero, broadcast
from covey.prover.bn254.limbs import LANES
from covey.prover.bn254.scalar_lanes import load_lanes, look_up, minus, plus, store_lanes, times
from covey.prover.bn254.threads import in_parallel

Codes = NDArray[np.uint8]
Places = NDArray[np.int64]

CODE_COUNT = 256
BYTES = to_vector(range(CODE_COUNT))  # the values of codes that stand for themselves
GRAIN = 1 << 14  # products: less work than this is not worth another thread
_FEWEST_BYTES = 16  # in a sum that is worth its reduction
_BYTES_A_PRODUCT = 8  # what so many bytes cost in such a sum
_TERMS_AT_ONCE = 32  # rows of a coded matrix that stay in the cache together


def empty(length: int) -> Vector:
    return np.empty((length, 4), np.uint64)


def zeros(length: int) -> Vector:
    """Not np.zeros: a fresh page that is read first faults twice, and stops the other cores."""
    vector = empty(length)
    vector.fill(0)
    return vector


def summed(add: Callable[[Vector, int], None], length: int) -> Vector:
    """Zeros, to each slice of which `add(slice, its start)` has added, on all cores."""
    total = empty(length)

    def job(start: int, stop: int) -> None:
        total[start:stop] = 0
        add(total[start:stop], start)

    in_parallel(job, length, GRAIN)
    return total


def from_bytes(data: bytes) -> Vector | None:
    """The reverse of a vector's `tobytes`, or None if a scalar is not below the modulus."""
    vector = np.frombuffer(bytearray(data), np.uint64).reshape(-1, 4)
    return vector if is_reduced(vector).all() else None


def is_wide(codes: Codes) -> bool:
    return codes.itemsize > 1


def resized(table: Vector, length: int, new_length: int, inner: int = 1) -> Vector:
    """Cut the middle axis of [outer, length, inner] scalars short, or extend it with zeros."""
    kept = table.reshape(-1, length, inner * 4)[:, :new_length]
    if new_length > length:
        added = np.zeros((len(kept), new_length - length, inner * 4), np.uint64)
        kept = np.concatenate([kept, added], axis=1)
    return np.ascontiguousarray(kept).reshape(-1, 4)


def powers_of(base: int, count: int) -> Vector:
    """1, base, base^2 and so on."""
    return tensor_product([(1, pow(base, 1 << bit, R)) for bit in range(count.bit_length())], count)


def tensor_product(pairs: Sequence[Pair], size: int) -> Vector:
    """Entry t < size is the product of `pairs[i][bit i of t]`."""
    if not 0 < size <= 1 << len(pairs):
        raise ValueError(f"{len(pairs)} pairs make no {size} entries")
    result = empty(size)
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


def value_at(coefficients: Vector, point: int) -> int:
    lanes = zeros(LANES)
    _horner(coefficients, to_element(pow(point, LANES, R)), lanes)
    return evaluate(to_ints(lanes), point)


def quotient(coefficients: Vector, root: int) -> Vector:
    """The polynomial divided by `X - root`, without the remainder."""
    result = np.empty_like(coefficients)
    _divide(coefficients, to_element(root), result)
    return result[1:]


def blend(left: Vector, right: Vector, share: int, result: Vector, step: int = 1) -> None:
    """Set `result` to `left + share * (right - left)`, from every `step`th entry of the two."""
    element = to_element(share)

    def job(start: int, stop: int) -> None:
        _blend(left[start * step :], right[start * step :], step, element, result[start:stop])

    in_parallel(job, len(result), GRAIN)


def contract(table: Vector, length: int, weights: Sequence[Vector], inner: int = 1) -> Vector:
    """Replace the middle axis of [outer, length, inner] scalars by its sums with these weights."""
    blocks = table.reshape(-1, length, inner, 4)
    sums = np.zeros((len(weights), len(blocks), inner, 4), np.uint64)
    for result, row in zip(sums, weights, strict=True):
        _contract(blocks, row, result)
    return np.ascontiguousarray(sums.swapaxes(0, 1)).reshape(-1, 4)


def add_mirrored(total: Vector, vector: Vector, up: int, down: int, factor: int) -> None:
    """Add `factor * (vector[up + i] + vector[down - i])` to entry i."""
    _add_mirrored(total, vector, up, down, to_element(factor))


def weigh_rows(codes: Codes, values: Vector, weights: Vector) -> Vector:
    """For each row of a coded matrix, its inner product with the weights."""
    if is_wide(codes):
        return contract(values[codes.ravel()], codes.shape[1], [weights])
    result, width = zeros(len(codes)), codes.shape[1]

    def job(start: int, stop: int) -> None:
        _add_weighted(result[start:stop], codes[start:stop].ravel(), width, values, weights, 1)

    def bytes_job(start: int, stop: int) -> None:
        weigh_byte_rows(
            np.ascontiguousarray(codes[start:stop]), weights[:width], result[start:stop]
        )

    if _sums_bytes(values, len(weights)):
        in_parallel(bytes_job, len(codes), 1 + _BYTES_A_PRODUCT * GRAIN // width)
    else:
        in_parallel(job, len(codes), LANES + GRAIN // width)
    return result


def combine_rows(codes: Codes, values: Vector, weights: Vector) -> Vector:
    """The sum of a coded matrix's rows, each times its weight."""
    width = codes.shape[1]
    if is_wide(codes):
        return contract(values[codes.ravel()], len(codes), [weights], width)

    def job(start: int, stop: int) -> Vector:
        result, rows = zeros(width), np.ascontiguousarray(codes[start:stop])
        if sums_bytes:
            combine_byte_rows(rows, weights[start:stop], result)
        else:
            _add_weighted(result, rows.ravel(), 1, values, weights[start:stop], width)
        return result

    sums_bytes = _sums_bytes(values, len(codes))
    grain = _BYTES_A_PRODUCT * GRAIN if sums_bytes else GRAIN
    total, *others = in_parallel(job, len(codes), 1 + grain // width)
    for other in others:
        add_scaled(total, other, 1)
    return total


def _sums_bytes(values: Vector, terms: int) -> bool:
    return values is BYTES and _FEWEST_BYTES <= terms <= MOST_TERMS


def count_codes(codes: Codes) -> list[int]:
    counts = np.zeros(CODE_COUNT, np.int64)
    _count_codes(codes, counts)
    return list(counts.tolist())


@kernel
def add_outer(total: Vector, high: Vector, low: Vector) -> None:
    """Add `high[i] * low[j]` to entry `i * len(low) + j`."""
    # The lanes run along `low`, unless it would leave most of them empty.
    factors, along, apart, step = high, low, len(low), 1
    if len(low) < min(len(high), LANES):
        factors, along, apart, step = low, high, 1, len(low)
    for place in range(len(factors)):
        if not is_zero(load(factors, place)):
            factor = broadcast(load(factors, place))
            for at in range(0, len(along), LANES):
                first, share = place * apart + at * step, times(load_lanes(along, at, 1), factor)
                store_lanes(total, first, step, plus(load_lanes(total, first, step), share))


@kernel
def add_coded(total: Vector, codes: Codes, values: Vector) -> None:
    for at in range(len(codes)):
        store(total, at, fr_add(load(total, at), load(values, codes[at])))


@kernel
def scatter(sums: Vector, targets: Places, values: Vector, factors: Vector, which: Places) -> None:
    """Add `values[i] * factors[which[i]]` to entry `targets[i]`."""
    for index in range(len(targets)):
        product = fr_mul(load(values, index), load(factors, which[index]))
        store(sums, targets[index], fr_add(load(sums, targets[index]), product))


@kernel
def _add_mirrored(total: Vector, found: Vector, up: int, down: int, scale: Element) -> None:
    factor = broadcast(scale)
    for at in range(0, len(total), LANES):
        both = plus(load_lanes(found, up + at, 1), load_lanes(found, down - at, -1))
        store_lanes(total, at, 1, plus(load_lanes(total, at, 1), times(both, factor)))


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
def _horner(coefficients: Vector, ratio: Element, result: Vector) -> None:
    """Entry i is the value at `ratio` of every eighth coefficient, from number i on."""
    total, factor = broadcast(ZERO), broadcast(ratio)
    for at in range(len(coefficients) // LANES * LANES, -1, -LANES):
        total = plus(times(total, factor), load_lanes(coefficients, at, 1))
    store_lanes(result, 0, 1, total)


@kernel
def _blend(left: Vector, right: Vector, step: int, share: Element, result: Vector) -> None:
    factor = broadcast(share)
    for at in range(0, len(result), LANES):
        start, end = load_lanes(left, at * step, step), load_lanes(right, at * step, step)
        store_lanes(result, at, 1, plus(start, times(minus(end, start), factor)))


@kernel
def _contract(table: Vector, weights: Vector, result: Vector) -> None:
    for block in range(len(table)):
        for place in range(min(len(weights), table.shape[1])):
            add_outer(result[block], weights[place : place + 1], table[block, place])


@kernel
def _add_weighted(
    total: Vector, codes: Codes, apart: int, values: Vector, weights: Vector, step: int
) -> None:
    """Add `weights[i] * values[codes[j * apart + i * step]]` to entry j, for all i."""
    for first in range(0, len(weights), _TERMS_AT_ONCE):
        for at in range(0, len(total), LANES):
            found = load_lanes(total, at, 1)
            for term in range(first, min(first + _TERMS_AT_ONCE, len(weights))):
                cells = look_up(values, codes, at * apart + term * step, apart)
                if not all_zero(cells):
                    found = plus(found, times(cells, broadcast(load(weights, term))))
            store_lanes(total, at, 1, found)


@kernel
def _count_codes(codes: Codes, counts: NDArray[np.int64]) -> None:
    for code in codes:
        counts[code] += 1
