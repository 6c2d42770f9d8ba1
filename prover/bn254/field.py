"""The two prime fields of BN254: Fr holds scalars, and Fq holds coordinates.

Inside a kernel an element is a tuple of four words, least first, holding value * 2^256 fully
reduced (Montgomery form). Outside it is a row of a `Vector`, or a Python integer.
"""

# ruff: noqa: PLC0414 (re-exports, so that a kernel needs this module alone)

import os
import secrets
from collections.abc import Iterable, Sequence
from typing import SupportsInt

import numpy as np
from numpy.typing import NDArray

from covey.prover.bn254.montgomery import Element as Element
from covey.prover.bn254.montgomery import emit_difference, emit_product, emit_sum, operation
from covey.prover.bn254.montgomery import is_zero as is_zero
from covey.prover.bn254.montgomery import load as load
from covey.prover.bn254.montgomery import store as store
from covey.prover.jit import kernel as kernel

R = 21888242871839275222246405745257275088548364400416034343698204186575808495617
P = 21888242871839275222246405745257275088696311157297823662689037894645226208583

Vector = NDArray[np.uint64]
Pair = tuple[int, int]  # the weights of a bit's values 0 and 1

_INVERSE_OF_SCALE = {modulus: pow(2, -256, modulus) for modulus in (R, P)}

fr_mul = operation(emit_product, R)
fr_add = operation(emit_sum, R)
fr_sub = operation(emit_difference, R)
fq_mul = operation(emit_product, P)
fq_add = operation(emit_sum, P)
fq_sub = operation(emit_difference, P)


def words(value: int) -> Element:
    """The four words of an integer below 2^256, as they are."""
    first, second, third, fourth = np.frombuffer(value.to_bytes(32, "little"), np.uint64)
    return first, second, third, fourth


def to_element(value: int, modulus: int = R) -> Element:
    """One value in the form that kernels compute with, as an argument or a constant."""
    return words((value << 256) % modulus)


ZERO = words(0)
FR_ONE = to_element(1)
FQ_ONE = to_element(1, P)
# A product with this takes an element out of Montgomery form.
LEAVE = words(1)


def to_vector(values: Iterable[SupportsInt], modulus: int = R) -> Vector:
    """Integers of any size and sign, reduced, as an array of shape (n, 4)."""
    rows = (((int(value) << 256) % modulus).to_bytes(32, "little") for value in values)
    return np.frombuffer(bytearray().join(rows), np.uint64).reshape(-1, 4)


def to_ints(vector: Vector | Element, modulus: int = R) -> list[int]:
    """The values of an array of shape (..., 4), in order."""
    data, scale = np.asarray(vector, np.uint64).tobytes(), _INVERSE_OF_SCALE[modulus]
    return [
        int.from_bytes(data[start : start + 32], "little") * scale % modulus
        for start in range(0, len(data), 32)
    ]


def is_reduced(vector: Vector, modulus: int = R) -> NDArray[np.bool_]:
    """For each row, whether its words make a number below the modulus."""
    below = np.zeros(vector.shape[:-1], np.bool_)
    for index, word in enumerate(words(modulus)):
        below = (vector[..., index] < word) | (below & (vector[..., index] == word))
    return below


def product(factors: Sequence[int]) -> int:
    result = 1
    for factor in factors:
        result = result * factor % R
    return result


def evaluate(polynomial: Sequence[int], point: int) -> int:
    result = 0
    for coefficient in reversed(polynomial):
        result = (result * point + coefficient) % R
    return result


def eq_pairs(point: Sequence[int]) -> list[Pair]:
    return [(1 - coordinate, coordinate) for coordinate in point]


def random_scalar() -> int:
    """A uniform scalar from the operating system's randomness."""
    return secrets.randbelow(R)


def random_vector(length: int) -> Vector:
    """Uniform scalars from the operating system's randomness, by rejection."""
    vector = np.empty((length, 4), np.uint64)
    filled = 0
    while filled < length:
        draws = np.frombuffer(bytearray(os.urandom(32 * (length - filled))), np.uint64).reshape(
            -1, 4
        )
        draws[:, 3] >>= np.uint64(256 - R.bit_length())
        kept = draws.compress(is_reduced(draws), axis=0)
        vector[filled : filled + len(kept)] = kept
        filled += len(kept)
    return vector
