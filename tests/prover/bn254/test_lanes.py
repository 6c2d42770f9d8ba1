import os
import subprocess
import sys
from itertools import product

import numpy as np

from covey.prover.bn254.field import P, kernel, to_vector
from covey.prover.bn254.lanes import add, gather, multiply, reduce, scatter, square, subtract
from tests.prover.bn254.operands import awkward_values


@kernel
def operate(operands, rows, linear, products, chained):
    for start in range(0, len(rows), 8):
        a, b = gather(operands, rows, start)
        ab, aa = multiply(a, b), square(a)
        scatter(linear, rows, start, (add(a, b), subtract(a, b)))
        scatter(products, rows, start, (reduce(ab), reduce(aa)))
        scatter(chained, rows, start, (reduce(multiply(ab, aa)), reduce(square(ab))))


def as_rows(pairs):
    return to_vector((value for pair in pairs for value in pair), P).reshape(-1, 2, 4)


def test_lanes_match_integers():
    pairs = list(product(awkward_values(P), repeat=2))
    rows = np.random.default_rng(0).permutation(len(pairs)).astype(np.int32)
    linear, products, chained = np.empty((3, len(pairs), 2, 4), np.uint64)
    operate(as_rows(pairs), rows, linear, products, chained)
    assert np.array_equal(linear, as_rows((a + b, a - b) for a, b in pairs))
    assert np.array_equal(products, as_rows((a * b, a * a) for a, b in pairs))
    assert np.array_equal(chained, as_rows((a**3 * b, (a * b) ** 2) for a, b in pairs))


def test_lanes_match_integers_on_a_processor_without_extensions(request):
    check = "from tests.prover.bn254.test_lanes import *; test_lanes_match_integers()"
    plain = os.environ | {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ""}
    subprocess.run(
        [sys.executable, "-c", check], env=plain, cwd=request.config.rootpath, check=True
    )
