import random

import pytest
from py_ecc import optimized_bn128 as bn

from covey.prover.bn254.curve import GENERATOR, INFINITY, InvalidPoint, decode_point
from covey.prover.bn254.field import P, R
from covey.prover.bn254.g2 import decode_g2, encode_g2, multiply_g2
from covey.prover.bn254.pairing import G2_GENERATOR, _final_power, pairing_check
from covey.prover.bn254.tower import fq12_mul, repeat
from tests.prover.bn254.reference import g2_times, read_vectors, times


def twist_point_outside_g2():
    """The twist has about R times more points than G2, so the first that turns up is outside."""
    for real in range(1, 20):
        x = bn.FQ2([real, 0])
        square = x**3 + bn.b2
        root = square ** ((P + 1) // 4)
        excess = root * root / square
        y = root * (excess + bn.FQ2.one()) ** ((P - 1) // 2)
        if y * y == square:
            return encode_g2((tuple(map(int, x.coeffs)), tuple(map(int, y.coeffs))))
    raise AssertionError("no point found")


def test_pairing_vectors(shared_data):
    for case in read_vectors(shared_data, "bn256Pairing"):
        data = bytes.fromhex(case["Input"])
        chunks = [data[start : start + 192] for start in range(0, len(data), 192)]
        verdict = pairing_check([(decode_point(chunk[:64]), chunk[64:]) for chunk in chunks])
        assert verdict == int(case["Expected"], 16), case["Name"]


def test_the_pairing_is_bilinear_and_not_degenerate():
    a, b = R // 3, R // 7
    assert pairing_check([(times(a), g2_times(b)), (times(-a * b), G2_GENERATOR)])
    assert not pairing_check([(times(a), g2_times(b)), (times(1 - a * b), G2_GENERATOR)])
    assert not pairing_check([(times(a), g2_times(b)), (times(a * b), G2_GENERATOR)])
    assert not pairing_check([(GENERATOR, G2_GENERATOR)])


def test_infinity_pairs_to_one():
    assert pairing_check([])
    assert pairing_check([(INFINITY, G2_GENERATOR), (GENERATOR, bytes(128))])
    assert not pairing_check([(INFINITY, G2_GENERATOR), (GENERATOR, G2_GENERATOR)])


def test_the_final_power_is_its_definition():
    rng = random.Random(0)
    value = tuple((rng.randrange(P), rng.randrange(P)) for _ in range(6))
    assert _final_power(value) == repeat(fq12_mul, value, (P**12 - 1) // R)


@pytest.mark.parametrize("scalar", [1, 2, 3, R // 5, R - 1])
def test_multiples_in_g2_match_the_reference(scalar):
    assert multiply_g2(G2_GENERATOR, scalar) == g2_times(scalar)


def test_zero_times_a_point_is_infinity():
    assert multiply_g2(G2_GENERATOR, 0) == multiply_g2(bytes(128), 5) == bytes(128)


def test_what_is_not_in_g2_is_refused_even_beside_infinity():
    (x0, x1), y = decode_g2(G2_GENERATOR)
    for data, cause in [
        (twist_point_outside_g2(), "subgroup"),
        (encode_g2(((x0 + 1, x1), y)), "not on the twisted curve"),
        (encode_g2(((x0 + P, x1), y)), "modulus"),
        (G2_GENERATOR[:-1], "128 bytes"),
    ]:
        with pytest.raises(InvalidPoint, match=cause):
            pairing_check([(INFINITY, data)])
