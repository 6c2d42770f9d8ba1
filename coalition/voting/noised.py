"""A vote under a privacy budget, which is a function of two noised sums and of nothing else.

Each example adds at most 1 to either sum, whatever its loss. The number of examples is not used.
"""

from collections.abc import Callable

import numpy as np
from scipy import stats

from covey.coalition.voting.ballot import VoteRange
from covey.coalition.voting.rule import Rule
from covey.coalition.voting.significance import Floats

AddNoise = Callable[[Floats], tuple[Floats, float] | None]
"""Gives the sums with noise, and the noise's deviation; or None if the budget is spent."""

_LARGEST_GAIN = 0.5
_LARGEST_LOSS = 4.0


def cast_noised_vote(rule: Rule, current: Floats, proposed: Floats, add_noise: AddNoise) -> int:
    """One validator's vote, from losses that each depend on one example alone.

    Every test that gives a p-value becomes the z-test. With the budget spent, the vote is neutral.
    """
    span = VoteRange.of(rule)
    largest = _LARGEST_GAIN if rule.test.gives_p_value else _LARGEST_LOSS
    with np.errstate(all="ignore"):
        gains = np.nan_to_num((current - proposed) / largest, nan=-1).clip(-1, 1)
        match span:
            case VoteRange.MEAN_GAIN:
                scales = np.ones_like(gains)
            case VoteRange.ONE_MINUS_RATIO:
                scales = np.nan_to_num(np.abs(current) / largest, nan=1).clip(0, 1)
            case _:
                scales = gains * gains
        sums = np.array([gains.sum(), scales.sum()])
        (gain, scale), deviation = add_noise(sums) or (np.zeros(2), 1.0)
        if rule.test.gives_p_value:
            value = span.of_p_values(stats.norm.sf(gain / np.sqrt(max(scale, 0) + deviation**2)))
        else:
            value = gain / max(scale, deviation) * (largest if span is VoteRange.MEAN_GAIN else 1)
    return int(span.votes(value))
