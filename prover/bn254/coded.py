"""Weighted sums of coded cells: bytes that stand for scalars, by a table of 256 values.

The byte 0 always stands for zero. Many different scalars have wide codes instead, which are
places in a table of any length.
"""

import numpy as np
from numpy.typing import NDArray

from covey.prover.bn254.byte_sums import (
    CODE_COUNT,
    MOST_TERMS,
    WORD_BYTES,
    Codes,
    add_column_sums,
    add_row_sums,
    add_sums_by_code,
    as_words,
)
from covey.prover.bn254.field import Vector, fr_add, kernel, load, store
from covey.prover.bn254.threads import share_out
from covey.prover.bn254.unreduced import empty_sums
from covey.prover.bn254.vectors import BYTES, add_scaled, contract, outer, resized, zeros

BYTES_A_PRODUCT = 16  # so many are summed in the time of one
_COLUMNS_AT_ONCE = 256  # their sums stay in the first cache
_COLUMNS_BY_CODE = 8  # and those of each of their codes in the second
_LONGEST_ROW = 1 << 12  # that has a table for each of its cells


def is_wide(codes: Codes) -> bool:
    return codes.itemsize > 1


def add_weighed_rows(total: Vector, codes: Codes, values: Vector, weights: Vector) -> None:
    """Add to entry j the inner product of a coded matrix's row j with the weights, or fewer."""
    (rows, width), looks_up = codes.shape, values is not BYTES
    has_tables = rows >= CODE_COUNT and width <= _LONGEST_ROW
    if is_wide(codes) or width > MOST_TERMS or (looks_up and not has_tables):
        add_scaled(total, contract(values[codes.ravel()], width, [weights]), 1)
        return
    words = as_words(codes)
    scalars = resized(weights, len(weights), words.shape[1] * WORD_BYTES)
    scalars = outer(scalars, values) if looks_up else scalars

    def job(start: int, stop: int) -> None:
        add_row_sums(total[start:stop], words[start:stop], scalars, looks_up)

    share_out(job, rows, codes.size // BYTES_A_PRODUCT + rows)


def add_combined_rows(total: Vector, codes: Codes, values: Vector, weights: Vector) -> None:
    """Add each row of a coded matrix, times its weight."""
    (rows, width), looks_up = codes.shape, values is not BYTES
    if is_wide(codes) or rows > MOST_TERMS or (looks_up and max(rows, width) < CODE_COUNT):
        add_scaled(total, contract(values[codes.ravel()], rows, [weights], width), 1)
        return
    words, work = as_words(codes), codes.size // BYTES_A_PRODUCT + width

    def sum_of_rows(start: int, stop: int) -> Vector:
        found, own = zeros(width), weights[start:stop]
        if looks_up:
            sums = empty_sums(_COLUMNS_BY_CODE * CODE_COUNT)
            add_sums_by_code(found, words[start:stop], own, values, sums)
        else:
            add_column_sums(found, words[start:stop], 0, own, False, empty_sums(at_once))
        return found

    def add_columns(start: int, stop: int) -> None:
        own = total[start * WORD_BYTES : min(stop * WORD_BYTES, width)]
        add_column_sums(own, words, start, scalars, looks_up, empty_sums(at_once))

    at_once = min(_COLUMNS_AT_ONCE, words.shape[1] * WORD_BYTES)
    if rows > width:
        # Each share of the rows ends with a product for each column and code.
        for found in share_out(sum_of_rows, rows, work // 8 if looks_up else work):
            add_scaled(total, found, 1)
    else:
        scalars = outer(weights, values) if looks_up else weights
        share_out(add_columns, words.shape[1], work)


def count_codes(codes: Codes) -> list[int]:
    """How often each code occurs, but for the code 0, whose count is left out."""

    def job(start: int, stop: int) -> NDArray[np.int64]:
        counts = np.zeros((WORD_BYTES, CODE_COUNT), np.int64)
        _count_codes(words[start:stop], counts)
        return counts

    (words,) = as_words(codes[None])
    counts = np.sum(share_out(job, len(words), len(codes) // BYTES_A_PRODUCT), axis=(0, 1))
    return [0, *counts[1:].tolist()]


@kernel
def add_coded(total: Vector, codes: Codes, values: Vector) -> None:
    for at in range(len(codes)):
        store(total, at, fr_add(load(total, at), load(values, codes[at])))


@kernel
def _count_codes(words: NDArray[np.uint64], counts: NDArray[np.int64]) -> None:
    """Each place in a word has counts of its own, so that equal bytes do not wait for another."""
    for word in words:
        if word:
            for place in range(WORD_BYTES):
                counts[place, word >> np.uint64(8 * place) & np.uint64(255)] += 1
