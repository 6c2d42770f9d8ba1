"""Critical values: the thesis's, and those calibrated for m liars.

The worst that m liars can do for a useless proposal is to vote highest. Trimming then drops them
and the m lowest honest votes, so what is added up is the top n - 2m of n - m honest votes. The
calibrated critical value is a quantile of that sum, found by quadrature so that every member
gets the same one.
"""

import math
from functools import cache

import numpy as np
from scipy import fft, stats

from covey.coalition.voting.ballot import UNIT, VoteRange
from covey.coalition.voting.rule import Method, Rule
from covey.coalition.voting.verdict import Bar

_CELLS = 512
_NODES = 48
# Aim a little under the threshold, so that quadrature error cannot carry the rate over it.
_MARGIN = 0.98


@cache
def bar_for(rule: Rule, validators: int) -> Bar:
    """The bar that `rule` sets for this many validators."""
    span, liars = VoteRange.of(rule), rule.liars_among(validators)
    kept = validators - 2 * liars
    if rule.calibrated:
        critical = _top_sum_quantile(span, kept, liars, _MARGIN * rule.threshold)
    else:
        critical = _thesis_critical(span, kept, rule.threshold)
    studentised = rule.test is Method.GLOBAL_T_TEST
    return Bar(validators, liars, max(0, math.ceil(critical * UNIT)), span.lowest, studentised)


def bar_among(rule: Rule, voters: int) -> Bar | None:
    """The bar when this many members can vote, or None if proposals are accepted unjudged.

    Raises InvalidRule if they are too few for a number of liars that the organizer set.
    """
    if voters < rule.fewest_validators and not rule.liars:
        return None
    return bar_for(rule, min(voters, rule.committee))


def all_bars(rule: Rule) -> list[Bar]:
    """A bar for each number of validators that the rule allows, as the contract stores them."""
    return [bar_for(rule, size) for size in range(rule.fewest_validators, rule.committee + 1)]


def _thesis_critical(span: VoteRange, kept: int, threshold: float) -> float:
    match span:
        case VoteRange.NORMAL_SCORE:
            return float(stats.norm.isf(threshold)) * math.sqrt(kept)
        case VoteRange.HALF_MINUS_P:
            return kept * (0.5 - threshold)
        case VoteRange.FISHER_TERM:
            return float(stats.chi2.isf(threshold, 2 * kept))
        case VoteRange.MEAN_GAIN:
            return float(stats.t.isf(threshold, kept - 1))
        case VoteRange.ONE_MINUS_RATIO:
            return kept * (1 - threshold)


def _top_sum_quantile(span: VoteRange, kept: int, dropped: int, rate: float) -> float:
    """What the top `kept` of `kept + dropped` honest votes exceed, in sum, at the given rate."""
    honest_vote = {
        VoteRange.NORMAL_SCORE: stats.norm(),
        VoteRange.HALF_MINUS_P: stats.uniform(-0.5, 1),
        VoteRange.FISHER_TERM: stats.chi2(2),
    }[span]
    edges, width = np.linspace(*span.value, _CELLS + 1, retstep=True)
    below = honest_vote.cdf(edges)
    below[0], below[-1] = 0, 1

    # Given the rank of the highest dropped vote, the kept ones are independent draws above it.
    nodes, weights = np.polynomial.legendre.leggauss(_NODES)
    cuts = stats.beta.ppf((nodes + 1) / 2, dropped, kept + 1) if dropped else np.zeros(_NODES)
    above = np.diff(np.maximum(below, cuts[:, None])) / (1 - cuts[:, None])
    length = kept * _CELLS
    mass = fft.irfft((weights / 2) @ fft.rfft(above, length) ** kept, length)

    upper_edges = kept * (edges[0] + width / 2) + (np.arange(length) + 0.5) * width
    return float(np.interp(1 - rate, np.cumsum(np.maximum(mass, 0)), upper_edges))
