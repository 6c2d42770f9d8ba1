"""Arithmetic on vectors of scalars."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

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
from covey.prover.bn254.scalar_lanes import load_lanes, minus, plus, store_lanes, times
from covey.prover.bn254.threads import share_out

Places = NDArray[np.int64]

BYTES = to_vector(range(256))  # the values of codes that stand for themselves
GRAIN = 1 << 14  # products: less work than this is not worth another thread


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

    share_out(job, length, 2 * length)
    return total


def from_bytes(data: bytes) -> Vector | None:
    """The reverse of a vector's `tobytes`, or None if a scalar is not below the modulus."""
    vector = np.frombuffer(bytearray(data), np.uint64).reshape(-1, 4)
    return vector if is_reduced(vector).all() else None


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
    result = empty(len(high) * len(low))

    def job(start: int, stop: int) -> None:
        own = result[start * len(low) : stop * len(low)]
        own.fill(0)
        add_outer(own, high[start:stop], low)

    share_out(job, len(high), len(result))
    return result


def add_outer(total: Vector, high: Vector, low: Vector, start: int = 0) -> None:
    """Add `high[i] * low[j]` to entry `start + i * len(low) + j`, if there is one."""
    _add_outer(total, high, low, start)


def scaled(vector: Vector, factor: int) -> Vector:
    return outer(to_vector([factor]), vector)


def add_scaled(total: Vector, vector: Vector, factor: int) -> None:
    add_outer(total, to_vector([factor]), vector)


def value_at(coefficients: Vector, point: int) -> int:
    lanes = zeros(LANES)
    _horner(coefficients, to_element(pow(point, LANES, R)), lanes)
    return evaluate(to_ints(lanes), point)


def divide(coefficients: Vector, root: int, degree: int = 1) -> Vector:
    """Divide a polynomial in place by `X^degree - root`, and give the part that is the quotient."""
    quotient = coefficients[degree:]
    _divide(quotient, to_element(root), degree)
    return quotient


def blend(left: Vector, right: Vector, share: int, result: Vector, step: int = 1) -> None:
    """Set `result` to `left + share * (right - left)`, from every `step`th entry of the two."""
    element = to_element(share)

    def job(start: int, stop: int) -> None:
        _blend(left[start * step :], right[start * step :], step, element, result[start:stop])

    share_out(job, len(result), len(result))


def contract(table: Vector, length: int, weights: Sequence[Vector], inner: int = 1) -> Vector:
    """Replace the middle axis of [outer, length, inner] scalars by its sums with these weights."""
    table, blocks = np.ascontiguousarray(table), len(table) // (length * inner)
    sums = np.empty((len(weights), blocks * inner, 4), np.uint64)
    for result, row in zip(sums, weights, strict=True):
        _contract(table, length, inner, row, result)
    return np.ascontiguousarray(sums.reshape(-1, blocks, inner * 4).swapaxes(0, 1)).reshape(-1, 4)


def add_mirrored(total: Vector, vector: Vector, up: int, down: int, factor: int) -> None:
    """Add `factor * (vector[up + i] + vector[down - i])` to entry i."""
    _add_mirrored(total, vector, up, down, to_element(factor))


@kernel
def _add_outer(total: Vector, high: Vector, low: Vector, start: int) -> None:
    # The lanes run along `low`, unless it would leave most of them empty.
    factors, along, apart, step = high, low, len(low), 1
    if len(low) < min(len(high), LANES):
        factors, along, apart, step = low, high, 1, len(low)
    for place in range(len(factors)):
        if not is_zero(load(factors, place)):
            factor = broadcast(load(factors, place))
            for at in range(0, len(along), LANES):
                first, found = start + place * apart + at * step, load_lanes(along, at, 1)
                if not all_zero(found):
                    share = times(found, factor)
                    store_lanes(total, first, step, plus(load_lanes(total, first, step), share))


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
def _divide(result: Vector, root: Element, degree: int) -> None:
    if degree < LANES:  # an entry then needs another that would lie in its own lanes
        for at in range(len(result) - degree - 1, -1, -1):
            store(result, at, fr_add(fr_mul(load(result, at + degree), root), load(result, at)))
        return
    factor = broadcast(root)
    for at in range(len(result) // LANES * LANES, -1, -LANES):
        carried = times(load_lanes(result, at + degree, 1), factor)
        store_lanes(result, at, 1, plus(carried, load_lanes(result, at, 1)))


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
        slope = minus(end, start)
        store_lanes(result, at, 1, start if all_zero(slope) else plus(start, times(slope, factor)))


@kernel
def _contract(table: Vector, length: int, inner: int, weights: Vector, result: Vector) -> None:
    # The lanes run along the inner axis, unless it would leave most of them empty.
    blocks, (apart, step) = len(result) // inner, (LANES, 1) if inner < LANES else (1, LANES)
    for block in range(0, blocks, apart):
        own = result if inner < LANES else result[: (block + 1) * inner]
        across = inner if inner < LANES else 1
        for at in range(0, inner, step):
            found = broadcast(ZERO)
            for place in range(min(len(weights), length)):
                if not is_zero(load(weights, place)):
                    first = (block * length + place) * inner + at
                    cells = load_lanes(table, first, length * inner if inner < LANES else 1)
                    found = plus(found, times(cells, broadcast(load(weights, place))))
            store_lanes(own, block * inner + at, across, found)
