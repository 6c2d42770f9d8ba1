import random
from itertools import product

import numpy as np
import pytest
from py_ecc import optimized_bn128 as bn

from covey.prover.bn254.field import (
    P,
    R,
    fq_add,
    fq_mul,
    fq_sub,
    fr_add,
    fr_mul,
    fr_sub,
    is_reduced,
    kernel,
    load,
    random_vector,
    store,
    to_ints,
    to_vector,
    words,
)
from covey.prover.bn254.inversion import fq_invert
from covey.prover.bn254.threads import in_parallel, map_parallel
from tests.prover.bn254.operands import awkward_values


@kernel
def operate(in_fq, left, right, products, sums, differences):
    for i in range(len(left)):
        a, b = load(left, i), load(right, i)
        store(products, i, fq_mul(a, b) if in_fq else fr_mul(a, b))
        store(sums, i, fq_add(a, b) if in_fq else fr_add(a, b))
        store(differences, i, fq_sub(a, b) if in_fq else fr_sub(a, b))


@kernel
def invert(values):
    for i in range(len(values)):
        store(values, i, fq_invert(load(values, i)))


def test_moduli_are_the_references():
    assert (bn.curve_order, bn.field_modulus) == (R, P)


@pytest.mark.parametrize("modulus", [R, P])
def test_arithmetic_matches_integers_and_is_fully_reduced(modulus):
    pairs = list(product(awkward_values(modulus), repeat=2))
    left, right = (to_vector(side, modulus) for side in zip(*pairs, strict=True))
    results = np.empty((3, *left.shape), np.uint64)
    operate(modulus == P, left, right, *results)
    expected = [a * b for a, b in pairs], [a + b for a, b in pairs], [a - b for a, b in pairs]
    for found, values in zip(results, expected, strict=True):
        assert np.array_equal(found, to_vector(values, modulus))


def test_inversion_matches_integers():
    rng = random.Random(1)
    sparse = [(1 << shift) * pow(2, -256, P) % P for shift in range(254)]
    values = awkward_values(P) + sparse + [rng.randrange(P) for _ in range(2000)]
    vector = to_vector(values, P)
    invert(vector)
    assert np.array_equal(vector, to_vector((pow(v, -1, P) if v else 0 for v in values), P))


def test_vectors_round_trip():
    assert to_ints(to_vector([0, -1, R + 5, np.int64(-7), 2**300])) == [
        0,
        R - 1,
        5,
        R - 7,
        2**300 % R,
    ]
    assert to_vector([]).shape == (0, 4)


def test_is_reduced_compares_every_word():
    values = [0, R - 2**192, R - 2**64, R - 1, R, R + 1, R + 2**64, R + 2**128 - 1, 2**256 - 1]
    assert is_reduced(np.array(list(map(words, values)))).tolist() == [v < R for v in values]


def test_random_vectors_are_fresh_reduced_and_spread_over_the_field():
    vector = random_vector(4000)
    assert is_reduced(vector).all()
    assert len({*to_ints(vector), *to_ints(random_vector(4000))}) == 8000
    assert np.histogram(vector[:, 3] / (R >> 192), 4, (0, 1))[0].min() > 750


@pytest.mark.parametrize(("count", "grain"), [(0, 1), (1, 1), (7, 1), (7, 100), (1000, 10)])
def test_slices_cover_the_range_in_order(count, grain):
    slices = in_parallel(range, count, grain)
    assert [index for part in slices for index in part] == list(range(count))


def test_jobs_may_nest_and_their_errors_reach_the_caller():
    assert map_parallel(lambda n: sum(map_parallel(abs, range(n))), [3, 4, 5]) == [3, 6, 10]
    with pytest.raises(ZeroDivisionError):
        map_parallel(lambda n: 1 // n, [1, 0, 2])
