import numpy as np
import pytest
from scipy import stats

from covey.coalition.voting.ballot import UNIT, VoteRange
from covey.coalition.voting.calibration import bar_for
from covey.coalition.voting.conduct import Conduct
from covey.coalition.voting.rule import Rule
from covey.coalition.voting.verdict import accepts, trim
from scripts.relay_power import acceptance_rate, sample_votes
from tests.coalition.voting.rules import named_rule

POPULATION = np.random.default_rng(0).normal(size=100_000)


def votes(rule, gains, standard_errors, trials=3000, validators=9):
    flat = sample_votes(
        rule,
        np.ones(len(gains)),
        gains,
        standard_errors=standard_errors,
        examples=250,
        count=trials * validators,
        rng=np.random.default_rng(1),
    )
    return flat.reshape(trials, validators)


def test_liars_are_just_under_a_quarter():
    assert [Rule().liars_among(n) for n in (3, 4, 5, 8, 9, 12, 13)] == [0, 1, 1, 1, 2, 2, 3]


def test_a_missing_vote_counts_as_the_lowest():
    bar = bar_for(Rule(), 9)
    assert trim(bar, [6, 1, 5, 2, 4, 3]) == [bar.lowest, 1, 2, 3, 4]


def test_two_thirds_must_vote():
    rule = named_rule(combiner="fisher")
    bar, highest = bar_for(rule, 9), VoteRange.of(rule).highest
    assert accepts(bar, [highest] * 6)
    assert not accepts(bar, [highest] * 5)


@pytest.mark.parametrize("validators", [1, 4, 5, 9, 17, 64])
@pytest.mark.parametrize("threshold", [0.1, 0.4])
@pytest.mark.parametrize(
    ("test", "combiner", "honest"),
    [
        ("t-test", "sum", stats.norm()),
        ("t-test", "fisher", stats.chi2(2)),
        ("bootstrap", "sum", stats.uniform(-0.5, 1)),
    ],
)
def test_quadrature_matches_simulation(validators, threshold, test, combiner, honest):
    bar = bar_for(named_rule(test, combiner, threshold=threshold, committee=64), validators)
    drawn = honest.rvs((100_000, validators - bar.liars), random_state=0)
    rate = np.mean(np.sort(drawn)[:, bar.liars :].sum(axis=1) * UNIT > bar.critical)
    assert rate == pytest.approx(0.98 * threshold, abs=0.005)


@pytest.mark.parametrize("validators", [3, 5, 9, 17])
@pytest.mark.parametrize("gains", [POPULATION, -np.exp(POPULATION)], ids=["normal", "skewed"])
def test_a_useless_proposal_passes_at_no_more_than_the_threshold(validators, gains):
    honest = votes(Rule(), gains, 0, 1500, validators)
    for conduct in Conduct:
        assert acceptance_rate(Rule(), honest, conduct) <= 0.4


def test_the_thesis_rule_does_not_withstand_liars():
    rule = Rule(calibrated=False)
    rate = acceptance_rate(rule, votes(rule, POPULATION, 0), Conduct.HIGH)
    assert rate == pytest.approx(0.78, abs=0.03)


def test_two_standard_errors_pass_whatever_two_of_nine_do():
    honest = votes(Rule(), POPULATION, 2)
    for conduct in Conduct:
        assert acceptance_rate(Rule(), honest, conduct) >= 0.9
