"""The vector kernels against Python's integers, at lengths around a group of lanes and a share."""

import random

import numpy as np
import pytest

from covey.prover.bn254 import product_sum, vectors
from covey.prover.bn254.coded import add_combined_rows, add_weighed_rows, count_codes
from covey.prover.bn254.field import R, evaluate, kernel, product, store, to_ints, to_vector
from covey.prover.bn254.fractions import numerator
from covey.prover.bn254.product_sum import ProductSum
from covey.prover.bn254.table import PAGE_BITS, CodedTable, CodedVector
from covey.prover.bn254.unreduced import load_sum, reduced

PAGE = 1 << PAGE_BITS
LENGTHS = [1, 7, 8, 9, 33, vectors.GRAIN + 3]
# The largest limbs that a reduced scalar has in Montgomery form.
LARGEST_LIMBS = ((R >> 224 << 224) - 1) * pow(2, -256, R) % R


def scalars(count, seed=0):
    rng = random.Random(count + seed)
    return [rng.choice([0, R - 1, rng.randrange(R), rng.randrange(R)]) for _ in range(count)]


def coded(*shape):
    codes = np.random.default_rng(shape).integers(0, 256, shape, np.uint8)
    codes[:, 8:24] = 0  # whole words of zeros are skipped
    values = [0, *scalars(255)]
    return codes, to_vector(values), np.array(values, object)[codes]


@pytest.mark.parametrize("degree", [2, 8, 11, 16, 64])
def test_quotient_by_a_binomial_divides_each_strand(degree):
    coefficients, root = to_vector(scalars(50)), 3**150
    quotient = vectors.divide(coefficients.copy(), root, degree)
    for first in range(degree):
        strand = coefficients[first::degree].copy()
        assert to_ints(quotient[first::degree]) == to_ints(vectors.divide(strand, root))


@pytest.mark.parametrize("length", LENGTHS)
def test_value_and_quotient(length):
    coefficients, root, x = scalars(length), 3**150, 5**100
    value = vectors.value_at(to_vector(coefficients), root)
    quotient = to_ints(vectors.divide(to_vector(coefficients), root))
    assert value == evaluate(coefficients, root)
    assert (evaluate(quotient, x) * (x - root) + value) % R == evaluate(coefficients, x)


@pytest.mark.parametrize(("rows", "columns"), [(1, 1), (20, 1), (20, 3), (3, 20), (9, 9)])
def test_an_outer_product_changes_only_its_own_entries(rows, columns):
    high, low, total = scalars(rows), scalars(columns, 1), to_vector([5] * (rows * columns + 30))
    vectors.add_outer(total, to_vector(high), to_vector(low))
    assert to_ints(total) == [(5 + a * b) % R for a in high for b in low] + [5] * 30


@pytest.mark.parametrize("start", [-7, 4])
def test_an_outer_product_may_reach_past_both_ends(start):
    high, low, total = scalars(9), scalars(3, 1), vectors.zeros(15)
    vectors.add_outer(total, to_vector(high), to_vector(low), start)
    entries = dict(enumerate((a * b % R for a in high for b in low), start))
    assert to_ints(total) == [entries.get(at, 0) for at in range(15)]


@pytest.mark.parametrize(("blocks", "inner"), [(1, 1), (11, 3), (2, 8), (3, 13)])
def test_a_middle_axis_is_contracted(blocks, inner):
    table, rows = scalars(blocks * 5 * inner), [scalars(5, 1), [*scalars(4, 2), 0]]
    found = vectors.contract(to_vector(table), 5, [*map(to_vector, (rows[0], rows[1][:4]))], inner)
    expected = np.array(rows, object) @ np.array(table, object).reshape(blocks, 5, inner)
    assert to_ints(found) == list(expected.ravel() % R)


def check_matrix(codes, values, matrix, down, across):
    combined, weighed = (to_vector([5] * length) for length in reversed(codes.shape))
    add_combined_rows(combined, codes, values, to_vector(down))
    add_weighed_rows(weighed, codes, values, to_vector(across))
    assert to_ints(combined) == list((5 + np.array(down, object) @ matrix) % R)
    assert to_ints(weighed) == list((5 + matrix[:, : len(across)] @ np.array(across, object)) % R)


@pytest.mark.parametrize("shape", [(1, 1), (3, 70), (70, 3), (9, 300), (300, 21), (256, 256)])
def test_coded_matrices(shape):
    check_matrix(*coded(*shape), scalars(shape[0]), scalars(shape[1] - shape[1] // 3))


@pytest.mark.parametrize("extreme", [False, True])
@pytest.mark.parametrize("shape", [(1, 1), (16, 24), (40, 300), (300, 260)])
def test_matrices_of_plain_bytes(shape, extreme):
    codes = np.full(shape, 255, np.uint8) if extreme else coded(*shape)[0]
    down, across = scalars(shape[0]), scalars(shape[1] - shape[1] // 3)
    if extreme:
        down, across = [LARGEST_LIMBS] * len(down), [LARGEST_LIMBS] * len(across)
    check_matrix(codes, vectors.BYTES, codes.astype(object), down, across)


def test_a_sum_is_reduced_whatever_its_limbs_hold():
    limbs = np.random.default_rng(0).integers(0, 1 << 64, (400, 8), np.uint64)
    limbs[:3] = [[0], [1], [(1 << 64) - 1]]
    # Around multiples of the modulus, where the quotient's estimate can be one too low.
    for row, times in enumerate([1, 2, 1 << 20, (1 << 34) + 1] * 3, 3):
        whole = times * R + row % 3 - 1
        limbs[row] = [whole >> 32 * at & (1 << 32) - 1 for at in range(7)] + [whole >> 224]
    found = vectors.empty(len(limbs))
    _reduce_all(np.ascontiguousarray(limbs[:, [0, 2, 4, 6, 1, 3, 5, 7]]), found)
    expected = [evaluate(row, 1 << 32) for row in limbs.tolist()]
    assert [int.from_bytes(row.tobytes(), "little") for row in found] == expected


@kernel
def _reduce_all(sums, result):
    for at in range(len(sums)):
        store(result, at, reduced(load_sum(sums, at)))


def test_codes_are_counted():
    (codes,), *_ = coded(1, 1001)
    assert count_codes(codes)[1:] == np.bincount(codes, minlength=256)[1:].tolist()


@pytest.mark.parametrize("rows", [1, 8, 9, 256])
def test_numerator_is_the_sum_of_fractions(rows):
    counts, keys, x = scalars(rows), scalars(rows, 1), 7**80
    fractions = sum(n * key * pow(x + key, -1, R) for n, key in zip(counts, keys, strict=True))
    expected = fractions * product([x + key for key in keys]) % R
    assert evaluate(to_ints(numerator(counts, keys)), x) == expected


def factor(kind, length):
    """A table of this kind, and its entries."""
    codes, values, rows = coded(2 + len(kind), length)
    for gap in slice(64, 200), slice(PAGE - 9, 2 * PAGE + 5):
        codes[:, gap], rows[:, gap] = 0, 0
    if kind == "scalars":
        return to_vector(scalars(length)), scalars(length)
    if kind == "coded":
        parts = CodedVector(codes[0], values), CodedVector(codes[1], values, -3)
        return CodedTable(parts), list(rows[0] - 3 * rows[1])
    weights = {"zeros": [0], "byte": [1], "two bytes": [1, 256]}[kind]
    parts = [CodedVector(row, vectors.BYTES, by) for row, by in zip(codes, weights, strict=False)]
    return CodedTable(parts), list(np.array(weights, object) @ codes[: len(weights)].astype(object))


@pytest.mark.parametrize(
    ("kinds", "shifts", "length"),
    [
        *((("coded", "scalars"), [3, R - 2], length) for length in (2, 19, 1029)),
        (("coded", "scalars"), [3, R - 2, 11], 1029),
        (("byte", "coded"), [0, 5, 0], 1029),
        *((("coded", "byte"), [R - 1, 7], length) for length in (101, 700, 4099)),
        (("coded", "byte"), [R - 1, 7], 3 * PAGE + 77),
        (("two bytes", "byte"), [0, 0, 11], 4 * PAGE),
        (("coded", "two bytes"), [R - 1, 7], 4099),
        (("two bytes", "byte"), [0, 0], 1029),
        (("two bytes", "byte"), [0, 0, 11], 1029),
        (("coded", "two bytes"), [3, R - 2, 11], 1029),
        (("zeros", "two bytes"), [0, 0, 11], 1029),
        (("zeros", "byte"), [3, 5], 1029),
        (("coded", "zeros"), [3, 5], 1029),
    ],
)
@pytest.mark.parametrize("ratio", [1, 13**60], ids=["plain", "weighted"])
def test_every_round_of_a_product_sum_keeps_its_claim(kinds, shifts, length, ratio, monkeypatch):
    monkeypatch.setattr(product_sum, "_EARLY_ROUNDS", {100: 3, 500: 4, 2000: 5})
    monkeypatch.setattr(product_sum, "_FEWEST_PAGES", 2)
    tables, lists = zip(*(factor(kind, length) for kind in kinds), strict=True)
    slots = (0, 1, 1)[: len(shifts)]

    def term(entries):
        shifted = [entries[slot] + shift for slot, shift in zip(slots, shifts, strict=True)]
        return product(shifted) - product(shifts)

    claim = evaluate([term(entries) for entries in zip(*lists, strict=True)], ratio)
    rounds, point = ProductSum(tables, slots, shifts, ratio), []
    for number in range((length - 1).bit_length()):
        polynomial, challenge = rounds.polynomial(), pow(17, 100 + number, R)
        assert (polynomial[0] + sum(polynomial)) % R == claim
        claim = evaluate(polynomial, challenge)
        rounds.bind(challenge)
        point.append((1 - challenge, challenge))
    last = [to_ints(rounds.values(table))[0] for table in (0, 1)]
    weights = np.array(to_ints(vectors.tensor_product(point, length)), object)
    assert last == list(np.array(lists, object) @ weights % R)
    assert claim == rounds.bound_weight * term(last) % R
