import random

import numpy as np
import pytest

from covey.prover import domains
from covey.prover.bn254.curve import INFINITY
from covey.prover.bn254.field import R, to_vector
from covey.prover.bn254.hash_to_curve import hash_to_curve
from covey.prover.bn254.msm import combine
from covey.prover.bn254.points import to_points
from covey.prover.bn254.threads import one_thread
from covey.prover.kzg import paired
from covey.prover.kzg.commit import (
    BLINDING_BASE,
    BYTES,
    blind,
    bucket_sums,
    commit,
    commit_coded,
)
from covey.prover.kzg.srs import SetupTooSmall, Srs
from tests.prover.bn254.reference import g2_times, times


def committed(coefficients, tau, offset):
    value = 0
    for coefficient in reversed(coefficients):
        value = (value * tau + coefficient) % R
    return times(value * pow(tau, offset, R))


def test_powers_match_the_reference(srs, tau):
    places = [0, 1, 2, 1023, 1024, 2048, srs.size - 1]
    assert to_points(srs.powers[places]) == [times(pow(tau, place, R)) for place in places]
    assert srs.tau_g2 == g2_times(tau)


@pytest.mark.parametrize(("count", "offset"), [(0, 0), (1, 4095), (300, 17), (4096, 0)])
def test_a_commitment_is_the_polynomial_at_tau(srs, tau, count, offset):
    rng = random.Random(count)
    coefficients = [rng.randrange(R) for _ in range(count)]
    assert commit(srs, to_vector(coefficients), offset) == committed(coefficients, tau, offset)


@pytest.mark.parametrize("small_tau", [0, 1, 2, R - 1])
def test_commitments_are_right_where_powers_collide(small_tau):
    srs, rng = Srs.from_tau(small_tau, 600), random.Random(0)
    coefficients = [rng.randrange(R) for _ in range(srs.size)]
    assert commit(srs, to_vector(coefficients)) == committed(coefficients, small_tau, 0)
    codes = rng.choices([0, 1, 2, 255], k=srs.size)
    buckets = bucket_sums(srs, np.array(codes, np.uint8))
    assert commit_coded([(buckets, BYTES)], 0) == committed(codes, small_tau, 0)


@pytest.mark.parametrize("alphabet", [range(256), [0], [255], [0, 1], [0] * 50 + [128]])
@pytest.mark.parametrize("count", [0, 5, 4000])
def test_buckets_commit_bytes_and_any_function_of_them(srs, tau, alphabet, count):
    rng = random.Random(count)
    codes, values = rng.choices(alphabet, k=count), [rng.randrange(R) for _ in range(256)]
    buckets = bucket_sums(srs, np.array(codes, np.uint8), offset=9)
    assert commit_coded([(buckets, BYTES)], 0) == committed(codes, tau, 9)
    coded = [values[code] if code else 0 for code in codes]
    assert commit_coded([(buckets, to_vector(values))], 7) == blind(committed(coded, tau, 9), 7)


def test_a_long_column_in_parts_is_the_sum_of_all_its_cells(srs_of_size, tau):
    srs, codes = srs_of_size(2**15), np.random.default_rng(0).integers(0, 256, 2**15, np.uint8)
    parts = [(bucket_sums(srs, codes[:5]), BYTES), (bucket_sums(srs, codes[5:], offset=5), BYTES)]
    assert commit_coded(parts, 0) == committed(codes.tolist(), tau, 0)


def test_the_blinding_base_is_hashed_to_the_curve():
    assert hash_to_curve(b"", domains.BLINDING_BASE) == BLINDING_BASE


def test_blinding_adds_a_multiple_of_the_base():
    assert blind(INFINITY, R - 3) == times(-3, BLINDING_BASE)
    assert blind(times(5), 7) == combine([times(5), times(7, BLINDING_BASE)], [1, 1])


def test_nothing_is_committed_past_the_last_power(srs):
    with pytest.raises(SetupTooSmall, match="power 13"):
        commit(srs, to_vector([1, 2]), srs.size - 1)
    with pytest.raises(SetupTooSmall):
        bucket_sums(srs, np.ones(srs.size + 1, np.uint8))


def test_codes_must_be_bytes(srs):
    with pytest.raises(ValueError, match="bytes"):
        bucket_sums(srs, np.array([256]))


def test_columns_in_pairs_have_the_buckets_that_they_have_alone(srs, monkeypatch):
    monkeypatch.setattr(paired, "FEWEST_SHARED", 20)
    columns = np.random.default_rng(0).integers(0, 256, (7, 64), np.uint8)
    columns[1, ::2], columns[2], columns[3, 5:], columns[4], columns[5] = 0, 0, 0, 255, 255
    with one_thread():
        found = paired.column_buckets(srs, list(columns))
    assert np.array_equal(found, [bucket_sums(srs, codes) for codes in columns])
