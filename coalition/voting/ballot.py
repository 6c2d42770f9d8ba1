"""From a validator's losses to its vote: a bounded fixed-point number, higher for better.

The validator does the non-linear part of the combiner, so that the contract only has to sort and
add. Each such map is monotone, so trimming drops the same validators as it would on p-values.
"""

import math
from enum import Enum

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import stats

from covey.coalition.voting import significance
from covey.coalition.voting.rule import Combiner, Method, Rule
from covey.coalition.voting.significance import Floats

UNIT = 10**9
_SIGNIFICANT_BITS = 8
_ROUNDING_NOISE = 1e-12


class VoteRange(Enum):
    """What a vote measures, with its lowest and highest value."""

    NORMAL_SCORE = (-6.0, 6.0)
    HALF_MINUS_P = (-0.5, 0.5)
    FISHER_TERM = (0.0, -2 * math.log(1e-9))
    MEAN_GAIN = (-1000.0, 1000.0)
    ONE_MINUS_RATIO = (-1.0, 1.0)

    @classmethod
    def of(cls, rule: Rule) -> "VoteRange":
        if rule.test is Method.GLOBAL_T_TEST:
            return cls.MEAN_GAIN
        if rule.test is Method.LOSS_RATIO:
            return cls.ONE_MINUS_RATIO
        if rule.combiner is Combiner.FISHER:
            return cls.FISHER_TERM
        resampled = rule.test in (Method.BOOTSTRAP, Method.PERMUTED_T_TEST)
        return cls.HALF_MINUS_P if resampled else cls.NORMAL_SCORE

    @property
    def lowest(self) -> int:
        """The lowest vote, which also stands for a silent validator or a test with no answer."""
        return round(self.value[0] * UNIT)

    @property
    def highest(self) -> int:
        return round(self.value[1] * UNIT)

    def votes(self, values: Floats) -> NDArray[np.int64]:
        """These values in fixed point and within the range. One that is no number is the lowest."""
        bounded = np.clip(np.nan_to_num(values, nan=-np.inf), *self.value)
        return np.asarray(np.rint(bounded * UNIT), np.int64)

    def of_p_values(self, p_values: Floats) -> Floats:
        """What a validator with this p-value measures, under a test that gives one."""
        if self is VoteRange.FISHER_TERM:
            return -2 * np.log(p_values)
        if self is VoteRange.HALF_MINUS_P:
            return 0.5 - p_values
        return np.asarray(stats.norm.isf(p_values))


def cast_vote(
    rule: Rule, current: ArrayLike, proposed: ArrayLike, rng: np.random.Generator | None = None
) -> int:
    """One validator's vote, from the two models' losses on each of its test examples.

    It is rounded down to eight significant bits. Members know both models, so each vote in nine
    digits would be an exact equation in the validator's records.
    """
    exact = int(cast_votes(rule, np.atleast_2d(current), np.atleast_2d(proposed), rng)[0])
    dropped = max(exact.bit_length() - _SIGNIFICANT_BITS, 0)
    return max(exact >> dropped << dropped, VoteRange.of(rule).lowest)


def cast_votes(
    rule: Rule, current: ArrayLike, proposed: ArrayLike, rng: np.random.Generator | None = None
) -> NDArray[np.int64]:
    """The votes of many validators, from losses of shape [validators, examples].

    Gains that are not finite, or all the same, are no evidence and give the lowest vote.
    """
    before, after = np.asarray(current, np.float64), np.asarray(proposed, np.float64)
    span = VoteRange.of(rule)
    values = np.full(len(before), -np.inf)
    if before.shape[-1] > 1:
        with np.errstate(all="ignore"):
            gains = before - after
            usable = gains.std(axis=-1) > _ROUNDING_NOISE * np.abs(before).max(axis=-1)
            usable &= np.isfinite(gains.var(axis=-1))
            if usable.any():
                values[usable] = _measure(rule, before[usable], gains[usable], rng)
    return span.votes(values)


def _measure(rule: Rule, before: Floats, gains: Floats, rng: np.random.Generator | None) -> Floats:
    match VoteRange.of(rule):
        case VoteRange.MEAN_GAIN:
            return np.asarray(gains.mean(axis=-1))
        case VoteRange.ONE_MINUS_RATIO:
            return np.asarray(gains.mean(axis=-1) / np.abs(before.mean(axis=-1)))
        case span:
            return span.of_p_values(_p_values(rule, gains, rng))


def _p_values(rule: Rule, gains: Floats, rng: np.random.Generator | None) -> Floats:
    match rule.test:
        case Method.BOOTSTRAP:
            return significance.bootstrap(gains, np.random.default_rng(rng))
        case Method.PERMUTED_T_TEST:
            return significance.permuted_t_test(gains, np.random.default_rng(rng))
        case Method.WILCOXON:
            return significance.wilcoxon(gains)
        case _ if rule.calibrated:
            return significance.cautious_t_test(gains)
        case _:
            return significance.t_test(gains)
