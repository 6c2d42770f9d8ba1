"""Kernels for weighted sums along a matrix of bytes, without a field product for each byte.

A matrix comes as words of eight bytes, and a word of zeros is skipped. With `looks_up`, term i has
256 scalars of its own, of which the byte picks one. Otherwise the byte multiplies scalar i.
"""

import numpy as np
from numpy.typing import NDArray

from covey.prover.bn254.field import ZERO, Vector, fr_add, fr_mul, is_zero, kernel, load, store
from covey.prover.bn254.unreduced import (
    Sums,
    load_sum,
    no_terms,
    plus_entry,
    plus_multiple,
    reduced,
    store_sum,
)
from covey.prover.jit import subroutine

Codes = NDArray[np.uint8]
Words = NDArray[np.uint64]

CODE_COUNT, WORD_BYTES = 256, 8
MOST_TERMS = 1 << 24  # times the largest byte, that is what an unreduced sum holds


def as_words(matrix: Codes, multiple: int = WORD_BYTES) -> Words:
    """The rows as words, filled up with zeros to a multiple of so many bytes."""
    if spare := -matrix.shape[1] % multiple:
        matrix = np.concatenate([matrix, np.zeros((len(matrix), spare), np.uint8)], axis=1)
    words = np.ascontiguousarray(matrix).view(np.uint64)
    return words if words.flags.aligned and words.flags.writeable else words.copy()


@subroutine
def byte_of(word: np.uint64, place: int) -> int:
    return np.intp(word >> np.uint64(8 * place)) & 255  # type: ignore[return-value]


@kernel
def add_row_sums(total: Vector, matrix: Words, scalars: Vector, looks_up: bool) -> None:
    """Add to entry j the sum along row j, whose byte i is term i."""
    for row in range(len(matrix)):
        found, is_live = no_terms(), False
        for at in range(matrix.shape[1]):
            word, first = matrix[row, at], at * WORD_BYTES
            if not word:
                continue
            is_live = True
            if looks_up:
                for place in range(WORD_BYTES):
                    entry = (first + place) * CODE_COUNT + byte_of(word, place)
                    found = plus_entry(found, scalars, entry)
            else:
                for place in range(WORD_BYTES):
                    found = plus_multiple(found, scalars, first + place, byte_of(word, place))
        if is_live:
            store(total, row, fr_add(load(total, row), reduced(found)))


@kernel
def add_column_sums(
    total: Vector, matrix: Words, start: int, scalars: Vector, looks_up: bool, sums: Sums
) -> None:
    """Add to entry j the sum along column j from word `start` on, whose byte i is term i."""
    for first in range(0, len(total), len(sums)):
        count, offset = min(len(sums), len(total) - first), start + first // WORD_BYTES
        _clear(sums)
        for row in range(len(matrix)):
            for at in range(0, count, WORD_BYTES):
                word = matrix[row, np.uintp(offset + at // WORD_BYTES)]
                if word and looks_up:
                    for place in range(WORD_BYTES):
                        entry = row * CODE_COUNT + byte_of(word, place)
                        found = plus_entry(load_sum(sums, at + place), scalars, entry)
                        store_sum(sums, at + place, found)
                elif word:
                    for place in range(WORD_BYTES):
                        found = load_sum(sums, at + place)
                        found = plus_multiple(found, scalars, row, byte_of(word, place))
                        store_sum(sums, at + place, found)
        for at in range(count):
            store(total, first + at, fr_add(load(total, first + at), reduced(load_sum(sums, at))))


@kernel
def add_sums_by_code(
    total: Vector, matrix: Words, weights: Vector, values: Vector, sums: Sums
) -> None:
    """As `add_column_sums`, of `weights[i] * values[byte]`: weights are summed for each code."""
    at_once = len(sums) // CODE_COUNT
    for first in range(0, len(total), at_once):
        count, offset = min(at_once, len(total) - first), first // WORD_BYTES
        _clear(sums)
        for row in range(len(matrix)):
            for at in range(0, count, WORD_BYTES):
                word = matrix[row, np.uintp(offset + at // WORD_BYTES)]
                if word:
                    for place in range(WORD_BYTES):
                        slot = byte_of(word, place) * at_once + at + place
                        store_sum(sums, slot, plus_entry(load_sum(sums, slot), weights, row))
        for at in range(count):
            column = ZERO
            for code in range(1, CODE_COUNT):
                weight = reduced(load_sum(sums, code * at_once + at))
                if not is_zero(weight):
                    column = fr_add(column, fr_mul(weight, load(values, code)))
            store(total, first + at, fr_add(load(total, first + at), column))


@subroutine
def _clear(sums: Sums) -> None:
    for at in range(len(sums)):
        store_sum(sums, at, no_terms())
