"""What a party's tallies say beyond the score that the contract takes from them."""

import math
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from covey.prover.tallies.task import Metric, Task, TaskKind

if TYPE_CHECKING:
    from covey.prover.tallies.counting import Tally

MILLION = 1_000_000

_TAILS = (0.025, 0.975)
_KURTOSIS = 9  # an exponential distribution's; a normal one has 3


def parts_of(tally: "Tally") -> NDArray[np.float64]:
    """The metric for each share, such as a class's recall or a label's AUC. NaN where undefined."""
    pairs = zip(tally.misses, tally.totals, strict=True)
    return np.array([(total - missed) / total if total else np.nan for missed, total in pairs])


def score_interval(
    task: Task, metric: Metric, tally: "Tally", examples: int
) -> tuple[float, float]:
    """A 95% interval for the score that the model has on all data like this batch of `examples`.

    Tallies do not show how their terms are correlated, so it allows for the worst, and is wide.
    """
    from scipy import stats  # slow to import

    if (value := tally.value) is None:
        return 0.0, 1.0
    if metric == Metric.R2:
        freedom = 2 * examples / (_KURTOSIS - 1)  # of each of the two sums of squares
        high, low = 1 - (1 - value) * stats.f.ppf(_TAILS, freedom, freedom)
        return max(float(low), 0.0), max(float(high), 0.0)
    trials = _trials(task, metric, [total for total in tally.totals if total], examples)
    right, wrong = value * trials, (1 - value) * trials
    # Clopper and Pearson's interval, for counts that need not be whole.
    low = stats.beta.ppf(_TAILS[0], right, wrong + 1) if right else 0
    high = stats.beta.ppf(_TAILS[1], right + 1, wrong) if wrong else 1
    return float(low), float(high)


def _trials(task: Task, metric: Metric, totals: list[int], examples: int) -> float:
    """A number of coin tosses whose mean varies at least as much as the metric."""
    if metric == Metric.ACCURACY:
        return examples
    if metric == Metric.C_INDEX:
        return totals[0] / 2 / examples
    if metric == Metric.BALANCED_ACCURACY and task.kind is TaskKind.CLASS:
        return len(totals) * min(totals)
    # Such a total is twice the product of a label's positives and negatives.
    rarer = (examples - math.sqrt(max(examples**2 - 2 * min(totals), 0))) / 2
    return rarer if metric == Metric.AUC else 2 * rarer
