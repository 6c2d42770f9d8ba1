"""Scalars cut into signed digits, so that a window of c bits needs only 2^(c-1) buckets."""

from functools import partial

import numpy as np
from numpy.typing import NDArray

from covey.prover.bn254.field import LEAVE, R, Vector, fr_mul, kernel, load
from covey.prover.bn254.points import for_kernels
from covey.prover.bn254.threads import in_parallel

Digits = NDArray[np.int16] | NDArray[np.uint16]
PlainScalars = NDArray[np.uint64]

_SCALARS_PER_THREAD = 1 << 13
MAX_WINDOW_BITS = 15


def window_count(window_bits: int) -> int:
    """The top window needs a spare bit, or its digit could be negative."""
    return R.bit_length() // window_bits + 1


def to_plain(scalars: Vector) -> PlainScalars:
    """Out of Montgomery form, and word by word: shape (4, n)."""
    scalars, plain = for_kernels(scalars), np.empty((4, len(scalars)), np.uint64)
    in_parallel(partial(_leave, scalars, plain), len(scalars), _SCALARS_PER_THREAD)
    return plain


def bit_length(plain: PlainScalars) -> int:
    """That of the largest scalar."""
    return int.from_bytes(plain.max(axis=1, initial=0).tobytes(), "little").bit_length()


def signed_digits(plain: PlainScalars, window_bits: int, first_bit: int, windows: int) -> Digits:
    """One row for each window from `first_bit` up, of digits from -2^(c-1) to 2^(c-1)."""
    digits = np.empty((windows, plain.shape[1]), np.int16)
    _recode(plain, window_bits, first_bit, digits)
    return digits


@kernel
def _leave(scalars: Vector, plain: PlainScalars, start: int, stop: int) -> None:
    for index in range(start, stop):
        for place, word in enumerate(fr_mul(LEAVE, load(scalars, index))):
            plain[place, index] = word


@kernel
def _recode(plain: PlainScalars, window_bits: int, first_bit: int, digits: Digits) -> None:
    """Booth's recoding: a window read as a signed number, plus the bit below it."""
    for row in range(len(digits)):
        below = first_bit + row * window_bits - 1
        word, shift = below >> 6, np.uint64(below & 63)
        low, high = max(word, 0), min(word + 1, len(plain) - 1)
        low_mask, high_mask = np.uint64(-(word >= 0)), np.uint64(-(word < len(plain) - 1))
        for index in range(plain.shape[1]):
            bits = (plain[low, index] & low_mask) >> shift
            bits |= (plain[high, index] & high_mask) << np.uint64(1) << (np.uint64(63) - shift)
            window = np.int64(bits) << (63 - window_bits) >> (63 - window_bits)
            digits[row, index] = (window + 1) >> 1
