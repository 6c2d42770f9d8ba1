"""Bounds on the columns of updates, which follow the members' median without showing a length.

With each column a member signals whether it was longer than its bound, and whether it was far
shorter. Only the signals' sums open (Andrew and others, 2021). Every operation here is one that
IEEE 754 rounds exactly, so all members get the same bounds to the bit.
"""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Signals = NDArray[np.float64]
"""The members' mean of each signal [SIGNALS, columns], from -1 to 1."""

SIGNALS = 2

_FIRST_LENGTH = 0.5  # shorter than most first updates: a bound that is too tight is safe
_FAR = 4
_SMALLEST, _LARGEST = 2.0**-24, 2.0**20


def first_bounds(heights: NDArray[np.int64]) -> Floats:
    """Bounds for a whole update of a modest length, spread evenly over its values."""
    return np.asarray(_FIRST_LENGTH * np.sqrt(heights / heights.sum()))


def signals_of(lengths: Floats, bounds: Floats) -> NDArray[np.int8]:
    """One member's signals: 1 for yes and -1 for no."""
    answers = np.stack([lengths > bounds, _FAR * lengths < bounds])
    return np.where(answers, np.int8(1), np.int8(-1))


def too_loose(signals: Signals) -> NDArray[np.bool_]:
    """The columns whose bound was far above the median. The sum must not move them."""
    return np.asarray(signals[1] > 0)


def next_bounds(bounds: Floats, signals: Signals) -> Floats:
    """Move each bound towards the median: it doubles if all were longer, and halves if none was."""
    longer = signals[0]
    factors = np.where(too_loose(signals), 1 / _FAR, (3 + longer) / (3 - longer))
    return np.asarray((bounds * factors).clip(_SMALLEST, _LARGEST))
