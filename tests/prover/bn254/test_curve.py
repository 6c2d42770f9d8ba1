import random
from itertools import product

import numpy as np
import pytest

from covey.prover.bn254 import msm
from covey.prover.bn254.addition import BATCH
from covey.prover.bn254.buckets import sum_by_digit
from covey.prover.bn254.curve import (
    GENERATOR,
    INFINITY,
    SEED,
    InvalidPoint,
    decode_point,
    encode_point,
    negate,
)
from covey.prover.bn254.digits import (
    MAX_WINDOW_BITS,
    bit_length,
    signed_digits,
    to_plain,
    window_count,
)
from covey.prover.bn254.endomorphism import HALF_BITS, halved
from covey.prover.bn254.field import P, R, to_vector
from covey.prover.bn254.horner import sum_of_doublings
from covey.prover.bn254.msm import combine, combine_arrays, multiply
from covey.prover.bn254.points import first_invalid, to_array, to_points
from covey.prover.bn254.scaling import scale_each, shifted
from tests.prover.bn254.reference import read_vectors, times

# Few and close together, so that sums meet equal points, opposite points and infinity all the time.
SMALL_MULTIPLES = {k: times(k) for k in range(-8, 9)}
EDGE_SCALARS = [0, 1, 2, R - 1, R - 2, R // 2, 2**64 - 1, 2**64, 2**128, 2**253 - 1, 2**253]


def test_addition_vectors(shared_data):
    for case in read_vectors(shared_data, "bn256Add"):
        data = bytes.fromhex(case["Input"]).ljust(128, b"\0")
        a, b = decode_point(data[:64]), decode_point(data[64:128])
        assert encode_point(combine([a, b], [1, 1])).hex() == case["Expected"], case["Name"]


def test_multiplication_vectors(shared_data):
    for case in read_vectors(shared_data, "bn256ScalarMul"):
        data = bytes.fromhex(case["Input"]).ljust(96, b"\0")
        point, scalar = decode_point(data[:64]), int.from_bytes(data[64:96])
        scaled = to_points(scale_each(to_array([point]), to_vector([scalar])))[0]
        for found in multiply(point, scalar), scaled:
            assert encode_point(found).hex() == case["Expected"], case["Name"]


@pytest.mark.parametrize("step", range(-4, 5))
def test_every_case_of_the_group_law_in_one_batch(step):
    points = to_array(SMALL_MULTIPLES[k] for k in range(-4, 5))
    found = to_points(shifted(points, SMALL_MULTIPLES[step]))
    assert found == [SMALL_MULTIPLES[k + step] for k in range(-4, 5)]


def test_every_case_of_the_chain_of_doublings():
    for a, b, c in product(range(-2, 3), range(-2, 3), range(-1, 2)):
        terms = to_array(SMALL_MULTIPLES[k] for k in (a, b, c))
        assert sum_of_doublings(terms) == times(a + 2 * b + 4 * c)


@pytest.mark.parametrize("scalar", EDGE_SCALARS)
def test_multiples_match_the_reference(scalar):
    point = times(2**100 + 7)
    assert multiply(point, scalar) == times(scalar, point)
    assert multiply(INFINITY, scalar) == INFINITY


@pytest.mark.parametrize("count", [0, 1, 2, 7, 8, 9, 100, BATCH, 2 * BATCH + 1, 20_000])
@pytest.mark.parametrize("scalars", ["random", "equal", "edges", "bits", "bytes"])
def test_combinations_of_repeated_and_opposite_points(count, scalars):
    rng = random.Random(count)
    draw = {
        "random": lambda: rng.randrange(R),
        "equal": lambda: R // 3,
        "edges": lambda: rng.choice(EDGE_SCALARS),
        "bits": lambda: rng.randrange(2),
        "bytes": lambda: rng.randrange(256),
    }[scalars]
    logs, factors = rng.choices(range(-8, 9), k=count), [draw() for _ in range(count)]
    expected = times(sum(log * factor for log, factor in zip(logs, factors, strict=True)))
    assert combine([SMALL_MULTIPLES[log] for log in logs], factors) == expected


@pytest.mark.parametrize("cores", [3, 7, 50])
def test_a_combination_is_the_same_however_its_windows_are_shared_out(cores, monkeypatch):
    rng = random.Random(cores)
    logs, factors = rng.choices(range(-8, 9), k=100), [rng.randrange(R) for _ in range(100)]

    def in_turn(job, count, _grain):
        shares = cores if count > 1000 else 1
        return [job(count * at // shares, count * (at + 1) // shares) for at in range(shares)]

    monkeypatch.setattr(msm, "in_parallel", in_turn)
    expected = times(sum(log * factor for log, factor in zip(logs, factors, strict=True)))
    assert combine([SMALL_MULTIPLES[log] for log in logs], factors) == expected


def test_a_combination_can_cancel():
    point = times(12345)
    assert combine([point, negate(point)], [R - 5, R - 5]) == INFINITY
    assert combine([point, GENERATOR], [1, -12345]) == INFINITY


def test_strided_and_read_only_arrays_are_accepted():
    points, scalars = to_array(SMALL_MULTIPLES[k] for k in range(1, 7)), to_vector([3, 5, 7])
    scalars.flags.writeable = False
    assert combine_arrays(points[::2], scalars) == times(3 + 15 + 35)


@pytest.mark.parametrize("operation", [combine_arrays, scale_each])
def test_unequal_lengths_are_refused(operation):
    with pytest.raises(ValueError, match="shape"):
        operation(to_array([GENERATOR]), to_vector([1, 2]))


def test_halved_scalars_are_short_and_give_the_same_products():
    rng, root = random.Random(0), (2 * SEED + 1) * pow(6 * SEED**2 + 2 * SEED, -1, R) % R
    scalars = EDGE_SCALARS + [root, R - root] + [rng.randrange(R) for _ in range(2000)]
    points, halves = halved(to_array([GENERATOR] * len(scalars)), to_plain(to_vector(scalars)))
    assert bit_length(halves) == HALF_BITS
    logs = {times(log): log for log in (1, -1, root, -root)}
    sizes = [low + (high << 64) for low, high in halves.T.tolist()]
    terms = [logs[point] * size for point, size in zip(to_points(points), sizes, strict=True)]
    assert [sum(terms[at : at + 2]) % R for at in range(0, len(terms), 2)] == scalars


@pytest.mark.parametrize("window_bits", range(1, MAX_WINDOW_BITS + 1))
def test_signed_digits_are_small_and_add_up(window_bits):
    rng = random.Random(window_bits)
    scalars = EDGE_SCALARS + [rng.randrange(R) for _ in range(50)]
    digits = signed_digits(to_plain(to_vector(scalars)), window_bits, 0, window_count(window_bits))
    assert np.abs(digits).max() <= 1 << (window_bits - 1)
    sums = [sum(d << i * window_bits for i, d in enumerate(row)) for row in digits.T.tolist()]
    assert sums == scalars


def test_scaling_each_point_matches_the_reference():
    cases = list(product((-1, 0, 3), EDGE_SCALARS))
    repeats = 2 * BATCH // len(cases) + 2
    points = to_array([SMALL_MULTIPLES[log] for log, _ in cases] * repeats)
    found = scale_each(points, to_vector([scalar for _, scalar in cases] * repeats))
    assert to_points(found) == [times(log * scalar) for log, scalar in cases] * repeats


def test_points_round_trip():
    for point in SMALL_MULTIPLES.values():
        assert decode_point(encode_point(point)) == point
    assert negate(INFINITY) == INFINITY


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (encode_point((1, 3)), "not on the curve"),
        (encode_point((0, 1)), "not on the curve"),
        (encode_point((1 + P, 2)), "modulus"),
        (encode_point((1, 2 + P)), "modulus"),
        (encode_point((P, 0)), "modulus"),
        (bytes(63), "64 bytes"),
        (bytes(65), "64 bytes"),
    ],
)
def test_other_encodings_are_refused(data, cause):
    with pytest.raises(InvalidPoint, match=cause):
        decode_point(data)


def test_arrays_are_checked_row_by_row():
    assert first_invalid(to_array([GENERATOR, times(2)])) is None
    assert first_invalid(to_array([GENERATOR, (1, 3), INFINITY])) == 1
    assert first_invalid(to_array([GENERATOR, INFINITY])) == 1
    unreduced = to_array([GENERATOR])
    x = int.from_bytes(unreduced[0, 0].tobytes(), "little") + P
    unreduced[0, 0] = np.frombuffer(x.to_bytes(32, "little"), np.uint64)
    assert first_invalid(unreduced) == 0


@pytest.mark.parametrize("digits", [[[5]], [[-5]], [[1, 1]]])
def test_digits_that_do_not_fit_the_buckets_are_refused(digits):
    with pytest.raises(ValueError, match="digit"):
        sum_by_digit(to_array([GENERATOR]), np.array(digits, np.int16), 4)
