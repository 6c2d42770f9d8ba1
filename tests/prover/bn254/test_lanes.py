import os
import subprocess
import sys
from itertools import product

import numpy as np
import pytest

from covey.prover.bn254.field import P, R, kernel, to_ints, to_vector
from covey.prover.bn254.point_lanes import (
    add,
    gap,
    gather,
    keep,
    less_both,
    lifted,
    multiply,
    recall,
    reduce,
    scatter,
    square,
    subtract,
)
from covey.prover.bn254.points import empty_points
from covey.prover.bn254.scalar_lanes import load_lanes, minus, plus, store_lanes, times
from tests.prover.bn254.operands import awkward_values


@kernel
def operate(operands, rows, slots, linear, products, chained, lazy):
    for start in range(0, len(rows), 8):
        a, b = gather(operands, rows, start)
        keep(slots, 0, a)
        keep(slots, 1, lifted(b))
        keep(slots, 2, gap(a, b))
        multiply(slots, 1, 0, 1)
        square(slots, 0, 0)
        ab, aa = recall(slots, 1), recall(slots, 0)
        keep(slots, 0, lifted(aa))
        multiply(slots, 0, 0, 1)
        square(slots, 1, 1)
        square(slots, 2, 2)
        scatter(linear, rows, start, (add(a, b), subtract(a, b)))
        scatter(products, rows, start, (reduce(ab), reduce(aa)))
        scatter(chained, rows, start, (reduce(recall(slots, 0)), reduce(recall(slots, 1))))
        scatter(lazy, rows, start, (less_both(gap(a, b), b, b), less_both(recall(slots, 2), a, b)))


@kernel
def operate_on_scalars(pairs, results):
    for at in range(0, len(pairs) // 2, 8):
        a, b = load_lanes(pairs, 2 * at, 2), load_lanes(pairs, 2 * at + 1, 2)
        for place, found in enumerate((plus(a, b), minus(a, b), times(a, b))):
            store_lanes(results, 3 * at + place, 3, found)


@kernel
def move(values, start, step, loaded, stored):
    store_lanes(loaded, 0, 1, load_lanes(values, start, step))
    store_lanes(stored, start, step, load_lanes(values, 1, 1))


def as_rows(pairs):
    return to_vector((value for pair in pairs for value in pair), P).reshape(-1, 2, 4)


def test_lanes_match_integers():
    pairs = list(product(awkward_values(P), repeat=2))
    rows = np.random.default_rng(0).permutation(len(pairs)).astype(np.int32)
    linear, products, chained, lazy = np.empty((4, len(pairs), 2, 4), np.uint64)
    operate(as_rows(pairs), rows, empty_points(16), linear, products, chained, lazy)
    assert np.array_equal(lazy, as_rows((a - 3 * b, (a - b) ** 2 - a - b) for a, b in pairs))
    assert np.array_equal(linear, as_rows((a + b, a - b) for a, b in pairs))
    assert np.array_equal(products, as_rows((a * b, a * a) for a, b in pairs))
    assert np.array_equal(chained, as_rows((a**3 * b, (a * b) ** 2) for a, b in pairs))


def test_scalar_lanes_match_integers():
    pairs = list(product(awkward_values(R), repeat=2))[:-3]
    results = np.empty((3 * len(pairs), 4), np.uint64)
    operate_on_scalars(to_vector(value for pair in pairs for value in pair), results)
    expected = (found for a, b in pairs for found in (a + b, a - b, a * b))
    assert np.array_equal(results, to_vector(expected))


@pytest.mark.parametrize(("start", "step"), [(0, 1), (5, 1), (-3, 1), (4, -1), (1, 3), (40, 1)])
def test_places_outside_an_array_read_as_zero_and_are_not_written(start, step):
    values, loaded = to_vector(range(0, 100, 10)), np.empty((8, 4), np.uint64)
    guarded = to_vector([7] * 30)
    move(values, start, step, loaded, guarded[10:20])
    places = [start + lane * step for lane in range(8)]
    assert to_ints(loaded) == [10 * at if 0 <= at < 10 else 0 for at in places]
    written = {10 + at: 10 * (lane + 1) for lane, at in enumerate(places) if 0 <= at < 10}
    assert to_ints(guarded) == [written.get(at, 7) for at in range(30)]


@pytest.mark.parametrize("preamble", ["", "import tests.prover.bn254.emulated_ifma"])
def test_both_forms_of_limbs_match_integers_on_any_processor(preamble, request, tmp_path):
    check = f"""{preamble}
from tests.prover.bn254.test_lanes import *
from covey.prover.bn254.limbs import LIMB_BITS
test_lanes_match_integers(); test_scalar_lanes_match_integers(); print(LIMB_BITS)"""
    plain = {
        "NUMBA_CPU_NAME": "generic",
        "NUMBA_CPU_FEATURES": "",
        "NUMBA_CACHE_DIR": str(tmp_path),
    }
    bits = subprocess.check_output(
        [sys.executable, "-c", check], env=os.environ | plain, cwd=request.config.rootpath
    )
    assert int(bits) == (52 if preamble else 29)
