"""Coarse percentiles of a column, and made-up values that have given percentiles."""

from collections.abc import Mapping
from math import floor, log10

import numpy as np
from scipy.special import ndtri

from covey.client.data.examples import Cells

FEWEST_ROWS = 10  # that anything in a summary rests on
_MOST_GROUPS = 10
_SKEWED = 2  # times as far from the median to the last percentile as to the first


def coarse_percentiles(values: Cells) -> dict[int, float]:
    """Rounded percentiles, with ten values between any two and beyond the first and the last."""
    groups = min(len(values) // FEWEST_ROWS, _MOST_GROUPS)
    percents = {round(100 * group / groups) for group in range(1, groups)}
    for end in 5, 1:
        if len(values) * end >= 100 * FEWEST_ROWS:
            percents |= {end, 100 - end}
    exact = np.percentile(values, sorted(percents)).tolist() if percents else []
    return {
        percent: _rounded(value, min((abs(value - one) for one in {*exact} - {value}), default=0))
        for percent, value in zip(sorted(percents), exact, strict=True)
    }


def _rounded(value: float, gap: float) -> float:
    """The value to the largest of 1, 2, 5, 10 and so on that fits half the gap to the next one."""
    room = gap / 2 or abs(value) / 20
    if not room > 1e-30:
        return 0.0
    power = floor(log10(room))
    unit = max(digit for digit in (1, 2, 5) if digit == 1 or digit * 10.0**power <= room)
    return float(f"{round(value / (unit * 10.0**power)) * unit}e{power}")


def spread_like(percentiles: Mapping[float, float], count: int) -> Cells:
    """Sorted values with these percentiles. Their tails are normal, or log-normal if skewed."""
    percents = sorted(percentiles)
    known, values = ndtri(np.divide(percents, 100)), np.sort([*percentiles.values()])
    first, middle, last = values[0], np.interp(0, known, values), values[-1]
    if first == last:
        return np.full(count, first, np.float64)
    is_skewed = last - middle > _SKEWED * (middle - first) > 0
    # On a logarithmic scale that starts there, the median lies halfway between the ends.
    start = first - (middle - first) ** 2 / (first + last - 2 * middle) if is_skewed else 0
    values = np.log(np.maximum(values - start, 1e-300)) if is_skewed else values
    wanted = ndtri((np.arange(count) + 0.5) / count)
    beyond = wanted - wanted.clip(known[0], known[-1])
    slopes = np.diff(values) / np.diff(known)
    made = np.interp(wanted, known, values) + beyond * np.where(beyond < 0, slopes[0], slopes[-1])
    made = start + np.exp(made.clip(max=70)) if is_skewed else made
    return np.asarray(made.clip(0 if first >= 0 else -1e31, 1e31))
