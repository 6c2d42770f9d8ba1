"""The benefit of the doubt that a validator with little evidence gives to a relay's first sums.

Early sums are nearly always gains, but five events cannot show it. Without this, chance alone would
leave some federations of small sites with their untrained model.
"""

import math

import numpy as np

from covey.coalition.voting.significance import Floats

TRUSTED_ROUNDS = 8
_ENOUGH = 20
_MOST_ERRORS = 2


def benefit_of_doubt(gains: Floats, rare: int) -> float:
    """What to add to each gain: two standard errors with no rare outcome, and none from 20 on."""
    with np.errstate(all="ignore"):
        error = float(gains.std()) / math.sqrt(len(gains))
    return _MOST_ERRORS * max(0.0, 1 - rare / _ENOUGH) * error
