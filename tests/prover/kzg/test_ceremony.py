from dataclasses import replace

import pytest

from covey.prover.bn254.curve import GENERATOR
from covey.prover.bn254.field import R
from covey.prover.bn254.points import to_array, to_points
from covey.prover.kzg import ceremony as module
from covey.prover.kzg.ceremony import Ceremony, Contribution
from covey.prover.kzg.check import check_powers
from covey.prover.kzg.srs import InvalidSetup, Srs
from tests.prover.bn254.reference import g2_times, times
from tests.prover.bn254.test_pairing import twist_point_outside_g2

SIZE = 32


@pytest.fixture(scope="module")
def ceremony():
    return Ceremony.begin(5).contribute().contribute()


def with_power(srs, index, point):
    powers = srs.powers.copy()
    powers[index] = to_array([point])[0]
    return Srs(powers, srs.tau_g2)


@pytest.mark.parametrize("size", [2, 3, SIZE])
def test_honest_powers_pass(tau, size):
    check_powers(Srs.from_tau(tau, size))


@pytest.mark.parametrize("index", [0, 1, 2, 17, SIZE - 2, SIZE - 1])
def test_one_wrong_power_is_refused(srs_of_size, index):
    with pytest.raises(InvalidSetup, match="generator" if index == 0 else "successive"):
        check_powers(with_power(srs_of_size(SIZE), index, times(2**99)))


def test_two_errors_that_cancel_in_a_plain_sum_are_refused(srs_of_size):
    srs = srs_of_size(SIZE)
    with pytest.raises(InvalidSetup, match="successive"):
        check_powers(Srs(srs.powers[[0, 1, 3, 2, *range(4, SIZE)]], srs.tau_g2))


def test_a_power_off_the_curve_is_named(srs_of_size):
    with pytest.raises(InvalidSetup, match="power 9 of tau is not a point"):
        check_powers(with_power(srs_of_size(SIZE), 9, (1, 3)))


def test_tau_in_g2_must_be_the_same_tau_and_in_the_subgroup(srs_of_size, tau):
    for wrong, cause in [
        (g2_times(tau + 1), "successive"),
        (bytes(128), "successive"),
        (twist_point_outside_g2(), "subgroup"),
    ]:
        with pytest.raises(InvalidSetup, match=cause):
            check_powers(Srs(srs_of_size(SIZE).powers, wrong))


@pytest.mark.parametrize(
    ("weak_tau", "cause"),
    [
        (0, "tau is 0"),
        (1, "tau is 1"),
        (R - 1, "root of unity"),
        (pow(5, (R - 1) // 3, R), "root of unity"),
        (pow(5, (R - 1) // 32, R), "root of unity"),
        *((k % R, "small integer") for k in (2, -7, 2**16, 2**17, 123456789, 2**32 - 1, 1 - 2**32)),
    ],
)
def test_a_tau_that_anyone_could_find_is_refused(weak_tau, cause):
    with pytest.raises(InvalidSetup, match=cause):
        check_powers(Srs.from_tau(weak_tau, SIZE))


def test_each_contribution_changes_tau_and_keeps_the_earlier_receipts(ceremony):
    later = ceremony.contribute()
    later.check()
    assert later.srs.tau_g2 != ceremony.srs.tau_g2
    assert later.receipts[:3] == ceremony.receipts
    assert len(set(later.receipts)) == 4


def test_two_ceremonies_differ():
    assert Ceremony.begin(1).srs.tau_g2 != Ceremony.begin(1).srs.tau_g2


def test_adopted_powers_take_contributions(srs_of_size):
    ceremony = Ceremony.adopt(srs_of_size(SIZE)).contribute()
    ceremony.check()
    assert ceremony.is_adopted


def test_rejects_own_powers_under_an_honest_history(ceremony, srs_of_size):
    with pytest.raises(InvalidSetup, match="lead to"):
        replace(ceremony, srs=srs_of_size(SIZE)).check()


def test_rejects_a_last_contributor_who_replaces_tau(ceremony, srs_of_size, tau):
    """It knows the new tau, and proves so faithfully; but not the factor that leads there."""
    srs, nonce = srs_of_size(SIZE), 2**200
    new_tau, announcement = times(tau), times(nonce)
    challenge = module._challenge(ceremony.receipts[-1], new_tau, announcement)
    forged = Contribution(new_tau, announcement, (nonce + challenge * tau) % R)
    with pytest.raises(InvalidSetup, match="contribution 4 does not build"):
        Ceremony(srs, GENERATOR, (*ceremony.contributions, forged)).check()


@pytest.mark.parametrize("order", [(1, 2), (0, 2), (1, 0, 2), (0, 1, 1, 2)])
def test_rejects_dropped_reordered_and_repeated_contributions(ceremony, order):
    steps = tuple(ceremony.contributions[index] for index in order)
    with pytest.raises(InvalidSetup, match="does not build"):
        replace(ceremony, contributions=steps).check()


def test_rejects_a_contribution_moved_to_another_history(ceremony):
    first, *rest = ceremony.contributions
    with pytest.raises(InvalidSetup, match="contribution 1 does not build"):
        Ceremony(ceremony.srs, first.tau, tuple(rest)).check()


def test_rejects_a_contribution_of_one(ceremony, monkeypatch):
    monkeypatch.setattr(module, "random_secret", lambda: 1)
    idle = ceremony.contribute()
    assert to_points(idle.srs.powers) == to_points(ceremony.srs.powers)
    with pytest.raises(InvalidSetup, match="as it was"):
        idle.check()
