"""One-sided p-values for "the proposal lowers the mean loss" (thesis, section 2.4).

Each function takes gains, the current model's loss minus the proposal's for each example, along
the last axis. Gains are finite and vary: `ballot` deals with those that do not.
"""

import numpy as np
from numpy.typing import NDArray
from scipy import stats

Floats = NDArray[np.float64]

RESAMPLES = 999
_RESAMPLES_AT_ONCE = 64


def t_test(gains: Floats) -> Floats:
    """Student's t-test."""
    return np.asarray(stats.ttest_1samp(gains, 0.0, axis=-1, alternative="greater").pvalue)


def cautious_t_test(gains: Floats) -> Floats:
    """The t-test with the worst example counted twice.

    Many small gains and a few large losses, as from an overconfident model, inflate t: a test set
    tends to miss the far end of that tail. The extra example stands in for what it missed.
    """
    return t_test(np.concatenate([gains, gains.min(axis=-1, keepdims=True)], axis=-1))


def wilcoxon(gains: Floats) -> Floats:
    """Wilcoxon's signed-rank test, without zeros and by the normal approximation."""
    result = stats.wilcoxon(gains, axis=-1, alternative="greater", method="asymptotic")
    return np.asarray(result.pvalue)


def bootstrap(gains: Floats, rng: np.random.Generator, resamples: int = RESAMPLES) -> Floats:
    """The share of resampled means at or below zero, counting one more so that it is never 0."""
    means = stats.bootstrap(
        (gains,),
        np.mean,
        axis=-1,
        n_resamples=resamples,
        batch=_RESAMPLES_AT_ONCE,
        method="percentile",
        rng=rng,
    ).bootstrap_distribution
    return np.asarray(((means <= 0).sum(axis=-1) + 1) / (resamples + 1))


def permuted_t_test(gains: Floats, rng: np.random.Generator, resamples: int = RESAMPLES) -> Floats:
    """The share of sign flips whose t is at least the observed one."""
    # Flips keep the sum of squares, so they rank by mean exactly as they do by t.
    result = stats.permutation_test(
        (gains,),
        np.mean,
        permutation_type="samples",
        axis=-1,
        n_resamples=resamples,
        batch=_RESAMPLES_AT_ONCE,
        alternative="greater",
        rng=rng,
    )
    return np.asarray(result.pvalue)
