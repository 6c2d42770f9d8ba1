"""The vector kernels against Python's integers, at lengths around a group of lanes and a share."""

import random

import numpy as np
import pytest

from covey.prover.bn254 import vectors
from covey.prover.bn254.field import R, evaluate, product, to_ints, to_vector
from covey.prover.bn254.fractions import numerator
from covey.prover.bn254.product_sum import ProductSum
from covey.prover.bn254.table import Table

LENGTHS = [1, 7, 8, 9, 33, vectors.GRAIN + 3]


def scalars(count, seed=0):
    rng = random.Random(count + seed)
    return [rng.choice([0, R - 1, rng.randrange(R), rng.randrange(R)]) for _ in range(count)]


def coded(*shape):
    codes = np.random.default_rng(shape).integers(0, 256, shape, np.uint8)
    values = [0, *scalars(255)]
    return codes, to_vector(values), np.array(values, object)[codes]


@pytest.mark.parametrize("length", LENGTHS)
def test_value_and_quotient(length):
    coefficients, root, x = scalars(length), 3**150, 5**100
    value = vectors.value_at(to_vector(coefficients), root)
    quotient = to_ints(vectors.quotient(to_vector(coefficients), root))
    assert value == evaluate(coefficients, root)
    assert (evaluate(quotient, x) * (x - root) + value) % R == evaluate(coefficients, x)


@pytest.mark.parametrize(("rows", "columns"), [(1, 1), (20, 1), (20, 3), (3, 20), (9, 9)])
def test_an_outer_product_changes_only_its_own_entries(rows, columns):
    high, low, total = scalars(rows), scalars(columns, 1), to_vector([5] * (rows * columns + 30))
    vectors.add_outer(total, to_vector(high), to_vector(low))
    assert to_ints(total) == [(5 + a * b) % R for a in high for b in low] + [5] * 30


@pytest.mark.parametrize("shape", [(1, 1), (3, 70), (70, 3), (9, 256), (131, 256)])
def test_coded_matrices(shape):
    codes, values, matrix = coded(*shape)
    down, across = scalars(shape[0]), scalars(shape[1] - shape[1] // 3)
    combined = vectors.combine_rows(codes, values, to_vector(down))
    weighed = vectors.weigh_rows(codes, values, to_vector(across))
    assert to_ints(combined) == list(np.array(down, object) @ matrix % R)
    assert to_ints(weighed) == list(matrix[:, : len(across)] @ np.array(across, object) % R)


@pytest.mark.parametrize("extreme", [False, True])
@pytest.mark.parametrize("shape", [(16, 24), (40, 300), (700, 260)])
def test_matrices_of_plain_bytes(shape, extreme):
    codes = np.random.default_rng(0).integers(255 * extreme, 256, shape, np.uint8)
    down, across = scalars(shape[0]), scalars(shape[1] - shape[1] // 3)
    if extreme:  # the largest limbs that a reduced scalar has in Montgomery form
        largest = ((R >> 224 << 224) - 1) * pow(2, -256, R) % R
        down, across = [largest] * len(down), [largest] * len(across)
    combined = vectors.combine_rows(codes, vectors.BYTES, to_vector(down))
    weighed = vectors.weigh_rows(codes, vectors.BYTES, to_vector(across))
    matrix = codes.astype(object)
    assert to_ints(combined) == list(np.array(down, object) @ matrix % R)
    assert to_ints(weighed) == list(matrix[:, : len(across)] @ np.array(across, object) % R)


@pytest.mark.parametrize("rows", [1, 8, 9, 256])
def test_numerator_is_the_sum_of_fractions(rows):
    counts, keys, x = scalars(rows), scalars(rows, 1), 7**80
    fractions = sum(n * key * pow(x + key, -1, R) for n, key in zip(counts, keys, strict=True))
    expected = fractions * product([x + key for key in keys]) % R
    assert evaluate(to_ints(numerator(counts, keys)), x) == expected


@pytest.mark.parametrize("slots", [(0, 1), (0, 1, 1)])
@pytest.mark.parametrize("length", [2, 19, 2**15 + 5])
def test_every_round_of_a_product_sum_keeps_its_claim(length, slots):
    (codes, values, rows), plain = coded(2, length), scalars(length)
    tables = [Table.coded([(row, values) for row in codes]), Table(to_vector(plain))]
    shifts, ratio, lists = [3, R - 2, 11][: len(slots)], 13**60, [list(rows.sum(axis=0)), plain]

    def term(entries):
        shifted = [entries[slot] + shift for slot, shift in zip(slots, shifts, strict=True)]
        return product(shifted) - product(shifts)

    claim = evaluate([term(entries) for entries in zip(*lists, strict=True)], ratio)
    product_sum = ProductSum(tables, slots, shifts, ratio)
    for number in range((length - 1).bit_length()):
        polynomial, challenge = product_sum.polynomial(), pow(17, 100 + number, R)
        assert (polynomial[0] + sum(polynomial)) % R == claim
        claim = evaluate(polynomial, challenge)
        product_sum.bind(challenge)
    last = [to_ints(product_sum.values(table))[0] for table in (0, 1)]
    assert claim == product_sum.bound_weight * term(last) % R
