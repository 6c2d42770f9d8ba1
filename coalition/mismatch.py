"""Which neurons two parties disagree on, and how many of them one may take from the other."""

import math
import random
import secrets
from collections.abc import Sequence
from fractions import Fraction

import numpy as np
from numpy.typing import NDArray

from covey.coalition.score import MILLION

Bits = NDArray[np.bool_]


def mismatched_neurons(publishes: Bits, first: Bits, second: Bits, min_bits: int = 1) -> list[int]:
    """The neurons whose signatures differ in `min_bits` bits or more, and all that have none.

    `first` and `second` have one row for each neuron that `publishes` marks.
    """
    mismatched = np.ones_like(publishes)
    mismatched[publishes] = (first ^ second).sum(axis=1) >= min_bits
    numbers: list[int] = np.flatnonzero(mismatched).tolist()
    return numbers


def transfer_budget(mismatched: int, neurons: int, share: float) -> int:
    """How many neurons one receiver takes from one sender in one round."""
    # In millionths, as on chain: in floats, 0.07 of 100 neurons would round up to 8.
    return min(mismatched, math.ceil(Fraction(round(share * MILLION) * neurons, MILLION)))


def choose_neurons(
    mismatched: Sequence[int], budget: int, rng: random.Random | None = None
) -> list[int]:
    """A uniform choice, since a sender could recompute any ranking. Only simulations give `rng`."""
    return sorted((rng or secrets.SystemRandom()).sample(mismatched, budget))
