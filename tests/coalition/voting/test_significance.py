import itertools
import math

import numpy as np
import pytest
from pydantic import ValidationError
from scipy import stats

from covey.coalition.voting import significance
from covey.coalition.voting.ballot import UNIT, VoteRange, cast_vote, cast_votes
from covey.coalition.voting.calibration import bar_for
from covey.coalition.voting.rule import Combiner, Method, Rule
from covey.coalition.voting.verdict import accepts
from tests.coalition.voting.rules import named_rule

GAINS = np.array([0.9, -0.4, 0.25, 1.3, -0.1, 0.6])
RULES = [
    named_rule(test, combiner, calibrated=calibrated)
    for test in Method
    for combiner in (Combiner if test.gives_p_value else ["sum"])
    for calibrated in {False, test.gives_p_value}
]


def t_statistic(gains):
    return math.sqrt(len(gains)) * np.mean(gains) / np.std(gains, ddof=1)


def test_t_test_matches_the_formula():
    assert significance.t_test(GAINS) == pytest.approx(stats.t.sf(t_statistic(GAINS), 5))


def test_cautious_t_test_counts_the_worst_example_twice():
    expected = stats.t.sf(t_statistic([*GAINS, -0.4]), 6)
    assert significance.cautious_t_test(GAINS) == pytest.approx(expected)


def test_wilcoxon_matches_the_thesis_formula_and_drops_zeros():
    signed_ranks = 5 - 3 + 2 + 6 - 1 + 4
    expected = stats.norm.sf(signed_ranks / math.sqrt(6 * 7 * 13 / 6))
    assert significance.wilcoxon(np.append(GAINS, 0)) == pytest.approx(expected)


def test_permuted_t_test_matches_all_sign_flips():
    flips = itertools.product([1, -1], repeat=6)
    exact = np.mean([t_statistic(GAINS * signs) >= t_statistic(GAINS) for signs in flips])
    assert significance.permuted_t_test(GAINS, np.random.default_rng(0)) == pytest.approx(exact)


def test_bootstrap_approaches_all_resamples():
    gains = GAINS[:5]
    exact = np.mean([sum(sample) <= 0 for sample in itertools.product(gains, repeat=5)])
    found = significance.bootstrap(gains, np.random.default_rng(0), resamples=50_000)
    assert found == pytest.approx(exact, abs=0.004)


def committees(count, validators=7):
    rng = np.random.default_rng(1)
    for _ in range(count):
        before = rng.uniform(1, 2, (validators, 40))
        yield before, before - rng.normal(rng.uniform(-0.02, 0.04), 0.3, before.shape)


def trimmed(values):
    return np.sort(values)[1:-1]


def paired_p_values(before, after):
    return trimmed(stats.ttest_rel(before, after, axis=1, alternative="greater").pvalue)


REFERENCES = {
    ("t-test", "sum", 0.4): lambda b, a: stats.combine_pvalues(paired_p_values(b, a), "stouffer")[
        1
    ],
    ("t-test", "fisher", 0.4): lambda b, a: stats.combine_pvalues(paired_p_values(b, a))[1],
    ("global-t-test", "sum", 0.3): lambda b, a: stats.ttest_1samp(
        trimmed((b - a).mean(axis=1)), 0, alternative="greater"
    )[1],
    ("loss-ratio", "sum", 0.99): lambda b, a: trimmed(a.mean(axis=1) / b.mean(axis=1)).mean(),
}


@pytest.mark.parametrize(("test", "combiner", "threshold"), REFERENCES)
def test_fixed_point_verdict_matches_scipy(test, combiner, threshold):
    rule = named_rule(test, combiner, threshold=threshold, calibrated=False)
    verdicts = set()
    for before, after in committees(60):
        votes = [cast_vote(rule, *pair) for pair in zip(before, after, strict=True)]
        expected = bool(REFERENCES[test, combiner, threshold](before, after) < threshold)
        assert accepts(bar_for(rule, 7), votes) == expected
        verdicts.add(expected)
    assert verdicts == {True, False}


def test_a_vote_is_rounded_down_too_far_to_be_an_equation_in_a_record():
    before = np.random.default_rng(0).normal(0.1, 1, (1, 20)).repeat(100, axis=0)
    before[:, 0] += np.linspace(0, 0.01, 100)
    exact = cast_votes(Rule(), before, np.zeros_like(before))
    public = np.array([cast_vote(Rule(), row, np.zeros(20)) for row in before])
    assert len(set(public)) <= 3 < len(set(exact)) == 100
    assert ((exact - np.abs(exact) / 128 <= public) & (public <= exact)).all()


def test_resampling_tests_are_combined_by_their_mean_p_value():
    rule = named_rule("permuted-t-test", calibrated=False)
    p_value = significance.permuted_t_test(GAINS, np.random.default_rng(0))
    assert cast_vote(rule, GAINS + 2, np.full(6, 2.0)) == pytest.approx(
        (0.5 - float(p_value)) * UNIT, rel=2**-7
    )
    for mean, accepted in [(0.399, True), (0.401, False)]:
        votes = [round((0.5 - p) * UNIT) for p in (0.0, mean - 0.1, mean, mean + 0.1, 1.0)]
        assert accepts(bar_for(rule, 5), votes) == accepted


@pytest.mark.parametrize("rule", RULES, ids=str)
@pytest.mark.parametrize(
    ("before", "after"),
    [
        (GAINS + 2, GAINS + 2),
        (GAINS + 2, GAINS + 1.3),
        (np.zeros(6), np.zeros(6)),
        ([9.0], [1.0]),
        ([], []),
        ([9, 8, 7, np.nan], [1, 2, 3, 4]),
        ([9, 8, 7, np.inf], [1, 2, 3, 4]),
        ([9, 8, 7, 6], [1, 2, 3, -np.inf]),
        ([9, 8, 7, 1e308], [1, 2, 3, -1e300]),
    ],
)
def test_no_evidence_is_never_acceptance_even_with_liars(rule, before, after):
    span, vote = VoteRange.of(rule), cast_vote(rule, before, after)
    assert vote == span.lowest
    assert not accepts(bar_for(rule, 9), [vote] * 7 + [span.highest] * 2)


@pytest.mark.parametrize("rule", RULES, ids=str)
def test_every_rule_accepts_a_clear_gain_and_refuses_its_reverse(rule):
    rng = np.random.default_rng(2)
    worse, better = rng.uniform(2, 3, (5, 30)), rng.uniform(0, 1, (5, 30))
    for before, after, accepted in [(worse, better, True), (better, worse, False)]:
        votes = [cast_vote(rule, *pair, rng) for pair in zip(before, after, strict=True)]
        assert accepts(bar_for(rule, 5), votes) == accepted


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"threshold": 0.51}, "threshold"),
        ({"threshold": float("nan")}, "threshold"),
        ({"test": "loss-ratio", "threshold": 1.01}, "threshold"),
        ({"liars": 3, "committee": 9}, "at least 10 validators"),
        ({"liars": -1}, "negative"),
        ({"committee": 65}, "limit"),
        ({"test": "global-t-test", "committee": 1}, "at least 2"),
        ({"test": "global-t-test", "calibrated": True}, "calibrated"),
        ({"test": "z-test"}, "should be 't-test'"),
    ],
)
def test_unsafe_rules_are_refused(arguments, cause):
    with pytest.raises(ValidationError, match=cause):
        named_rule(**arguments)
