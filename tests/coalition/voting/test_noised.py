import numpy as np
import pytest

from covey.coalition.voting.ballot import UNIT, VoteRange
from covey.coalition.voting.calibration import bar_among
from covey.coalition.voting.noised import cast_noised_vote
from covey.coalition.voting.rule import Combiner, Rule
from covey.coalition.voting.verdict import accepts
from tests.coalition.voting.rules import named_rule

RULES = [
    Rule(),
    Rule(combiner=Combiner.FISHER),
    *map(named_rule, ("bootstrap", "global-t-test", "loss-ratio")),
]


def sums_of(rule, current, proposed):
    seen = []
    cast_noised_vote(rule, np.array(current), np.array(proposed), seen.append)
    return seen[0]


@pytest.mark.parametrize("rule", RULES)
def test_one_example_changes_each_sum_by_at_most_one(rule):
    odd = [0.0, 0.3, -1e300, 1e300, np.inf, -np.inf, np.nan]
    without = sums_of(rule, [1.0, 2.0], [0.5, 2.5])
    for before in odd:
        for after in odd:
            with_it = sums_of(rule, [1.0, 2.0, before], [0.5, 2.5, after])
            assert np.abs(with_it - without).max() <= 1 + 1e-12


@pytest.mark.parametrize("rule", RULES)
def test_a_vote_follows_from_the_noised_sums_alone(rule):
    def vote(count, noised):
        losses = np.random.default_rng(count).random((2, count))
        return cast_noised_vote(rule, *losses, lambda _: noised)

    better, worse = (np.array([9.0, 20.0]), 3.0), (np.array([-9.0, -20.0]), 3.0)
    assert vote(0, better) == vote(500, better) > vote(500, None) > vote(500, worse)
    assert vote(0, worse) >= VoteRange.of(rule).lowest
    assert not accepts(bar_among(rule, 3), [vote(500, None)] * 3)


def test_a_proposal_that_is_no_better_gets_standard_normal_votes():
    rng = np.random.default_rng(0)

    def add_noise(sums):
        return sums + 4 * rng.standard_normal(2), 4.0

    votes = [cast_noised_vote(Rule(), *rng.random((2, 100)), add_noise) / UNIT for _ in range(600)]
    assert (np.mean(votes), np.std(votes)) == pytest.approx((0, 1), abs=0.12)
