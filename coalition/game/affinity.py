"""What neighbours are worth to each other: a positive weight joins friends, a negative one foes.

The dynamics end for any such weights, and know nothing else of the scores.
"""

from collections.abc import Callable, Mapping

import numpy as np

from covey.coalition.game.rules import Integers

# From the edges between parties that play, and their scores, to one weight an edge.
Affinity = Callable[[Integers, Mapping[int, int]], Integers]


def by_tier(edges: Integers, scores: Mapping[int, int]) -> Integers:
    """Friends are both above the mean score or both not. An edge weighs the sum of its scores."""
    table = np.zeros(max(scores, default=0) + 1, np.int64)
    table[list(scores)] = list(scores.values())
    above = table * len(scores) > table.sum()
    first, second = edges.T
    weights: Integers = table[first] + table[second]
    return np.where(above[first] == above[second], weights, -weights)
