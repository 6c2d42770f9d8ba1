import pytest

from covey.prover.bn254.curve import decode_point, encode_point
from covey.prover.bn254.field import P
from covey.prover.bn254.hash_to_curve import (
    expand_message,
    hash_to_curve,
    hash_to_field,
    map_to_curve,
)
from tests.prover.bn254.reference import read_vectors


def point(entry):
    return int(entry["x"], 16), int(entry["y"], 16)


@pytest.mark.parametrize("domain_length", [38, 256])
def test_expansion_vectors(shared_data, domain_length):
    suite = read_vectors(shared_data, f"expand_message_xmd_SHA256_{domain_length}")
    for case in suite["tests"]:
        length = int(case["len_in_bytes"], 16)
        found = expand_message(case["msg"].encode(), suite["DST"].encode(), length)
        assert found.hex() == case["uniform_bytes"]


def test_map_vectors(shared_data):
    suite = read_vectors(shared_data, "bn254_svdw")["encodeToG1Vector"]
    for case in suite["cases"]:
        (u,) = hash_to_field(case["msg"].encode(), suite["dst"].encode(), 1)
        assert (u, map_to_curve(u)) == (int(case["u"], 16), point(case["P"]))


def test_hash_vectors(shared_data):
    suite = read_vectors(shared_data, "bn254_svdw")["hashToG1Vector"]
    for case in suite["cases"]:
        assert map_to_curve(int(case["u0"], 16)) == point(case["Q0"])
        assert map_to_curve(int(case["u1"], 16)) == point(case["Q1"])
        assert hash_to_curve(case["msg"].encode(), suite["dst"].encode()) == point(case["P"])


@pytest.mark.parametrize("u", [0, 1, P // 2, P // 2 + 1, P - 1, *range(2, 12)])
def test_the_map_lands_on_the_curve_even_where_it_divides_by_zero(u):
    found = map_to_curve(u)
    assert decode_point(encode_point(found)) == found
    assert found[1] % 2 == u % 2
