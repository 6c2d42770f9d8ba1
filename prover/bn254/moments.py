"""All that the first rounds of a sumcheck need of a product of coded tables, from one pass.

The cells are taken in blocks. A moment is the weighted sum, over all blocks, of the first factor at
one place of the block times the other factors at places of their own. The other factors are plain
bytes, so it takes only small multiples of scalars.
"""

from math import isqrt
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from covey.prover.bn254.byte_sums import CODE_COUNT, WORD_BYTES, Codes, Words, as_words, byte_of
from covey.prover.bn254.field import (
    Element,
    R,
    Vector,
    fr_add,
    fr_mul,
    kernel,
    load,
    store,
    to_element,
    to_ints,
    to_vector,
)
from covey.prover.bn254.threads import share_out
from covey.prover.bn254.unreduced import no_terms, plus_multiple, prefetch, reduced
from covey.prover.bn254.vectors import add_scaled, outer, powers_of, zeros
from covey.prover.jit import subroutine

Numbers = NDArray[Any]  # Python's integers
Smalls = NDArray[np.uint32]

_AT_ONCE = 6  # moments whose sums stay in registers
_MOST_BLOCKS = 128  # in a group. Each has its own weighted values, which must stay in the cache


class _Scratch(NamedTuple):
    """A group's blocks, without those that add nothing."""

    terms: Smalls  # [place, term, (its entry of the weighted values, its block)]
    counts: NDArray[np.int64]  # each place's terms
    cells: Smalls  # [place among the bytes, block], and last a row of ones
    columns: Smalls  # [pair of those places, block]: their products


def moments(
    first: Codes, values: Vector, plain: Codes, span: int, ratio: int, *, squared: bool, ones: bool
) -> Numbers:
    """The moments of blocks of `span` cells, where block i weighs `ratio^i`.

    The first factor is the sum of the rows of `first`, each with 256 of the `values`. Its places
    are the first axis. The places of each row of `plain` in turn are the second, and if `squared`
    also the third. Each axis ends with a place that holds 1, which in the first counts only with
    `ones`. The moment that is made of those places alone has no meaning.
    """
    words, plain_words = as_words(first, span), as_words(plain, span)
    blocks, places = words.shape[1] * WORD_BYTES // span, len(plain) * span + 1
    left, right = np.triu_indices(places) if squared else (np.arange(places), np.full(places, -1))
    pairs = np.zeros((len(left) + -len(left) % _AT_ONCE, 2), np.uint32)
    pairs[: len(left)] = np.stack([left, right % places], axis=1)
    count = (span + 1) * len(pairs)
    # Weighting the values for a longer group costs as much as it saves in reductions.
    group = min(1 + isqrt(blocks * count // len(values)), _MOST_BLOCKS)
    weighted = outer(powers_of(ratio, group), np.concatenate([values, to_vector([1])]))

    def job(start: int, stop: int) -> Vector:
        length = group | 16  # rows that are a power of two apart would share the cache's sets
        scratch = _Scratch(
            np.empty((span + 1, length * len(first) + 1, 2), np.uint32),
            np.empty(span + 1, np.int64),
            np.ones((places, length), np.uint32),
            np.empty((len(pairs), length), np.uint32),
        )
        found, own = zeros(count), (start * group, min(stop * group, blocks), group)
        weights = to_element(pow(ratio, start * group, R)), to_element(pow(ratio, group, R))
        _add_moments(found, (words, plain_words), own, weighted, weights, pairs, ones, scratch)
        return found

    total, *others = share_out(job, -(-blocks // group), blocks * span // 2)
    for other in others:
        add_scaled(total, other, 1)
    found = np.array(to_ints(total), object).reshape(span + 1, -1)[:, : len(left)]
    if not squared:
        return found
    cube = np.empty((span + 1, places, places), object)
    cube[:, left, right] = cube[:, right, left] = found
    return cube


@kernel
def _add_moments(
    total: Vector,
    words: tuple[Words, Words],
    blocks: tuple[int, int, int],
    weighted: Vector,
    weights: tuple[Element, Element],
    pairs: Smalls,
    ones: bool,
    scratch: _Scratch,
) -> None:
    """Over the groups of a range of blocks. `weights` are the first one's, and their ratio."""
    (start, stop, group), (weight, ratio) = blocks, weights
    terms, counts, cells, columns = scratch
    for first in range(start, stop, group):
        live = _gather(words, weighted, first, min(first + group, stop), ones, scratch)
        for column in range(len(pairs)):
            left, right, own = cells[pairs[column, 0]], cells[pairs[column, 1]], columns[column]
            for block in range(live):
                own[block] = left[block] * right[block]
        for place in range(len(counts)):
            for column in range(0, len(pairs) if counts[place] else 0, _AT_ONCE):
                a = b = c = d = e = f = no_terms()
                for term in range(counts[place]):
                    entry, block = terms[place, term, 0], terms[place, term, 1]
                    a = plus_multiple(a, weighted, entry, columns[column, block])
                    b = plus_multiple(b, weighted, entry, columns[column + 1, block])
                    c = plus_multiple(c, weighted, entry, columns[column + 2, block])
                    d = plus_multiple(d, weighted, entry, columns[column + 3, block])
                    e = plus_multiple(e, weighted, entry, columns[column + 4, block])
                    f = plus_multiple(f, weighted, entry, columns[column + 5, block])
                for at, found in enumerate((a, b, c, d, e, f), place * len(pairs) + column):
                    store(total, at, fr_add(load(total, at), fr_mul(reduced(found), weight)))
        weight = fr_mul(weight, ratio)


@subroutine
def _gather(
    words: tuple[Words, Words],
    weighted: Vector,
    start: int,
    stop: int,
    ones: bool,
    scratch: _Scratch,
) -> int:
    """Fill the scratch with these blocks, and return how many of them add something."""
    (first, plain), (terms, counts, cells, _) = words, scratch
    span, live, apart = len(counts) - 1, 0, len(first) * CODE_COUNT + 1
    length = span // WORD_BYTES
    for place in range(len(counts)):
        counts[place] = 0
    for block in range(start, stop):
        at, entries = block * length, (block - start) * apart
        if not (_has_cells(first, at, length) or (ones and _has_cells(plain, at, length))):
            continue
        for word in range(length):
            for row in range(len(plain)):
                found, offset = plain[row, np.uintp(at + word)], row * span + word * WORD_BYTES
                for byte in range(WORD_BYTES):
                    cells[np.uintp(offset + byte), np.uintp(live)] = byte_of(found, byte)
            for row in range(len(first)):
                found = first[row, np.uintp(at + word)]
                if found:
                    for byte in range(WORD_BYTES):
                        code, own = byte_of(found, byte), np.uintp(word * WORD_BYTES + byte)
                        term, entry = np.uintp(counts[own]), entries + row * CODE_COUNT + code
                        terms[own, term, 0], terms[own, term, 1] = entry, live
                        prefetch(weighted, entry)
                        counts[own] += code != 0
        terms[span, live, 0], terms[span, live, 1] = entries + apart - 1, live
        live += 1
    counts[span] = live * ones
    return live


@subroutine
def _has_cells(words: Words, start: int, count: int) -> bool:
    found = np.uint64(0)
    for row in range(len(words)):
        for at in range(count):
            found |= words[row, np.uintp(start + at)]
    return bool(found)
