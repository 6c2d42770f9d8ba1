"""How much each member's update counts in a sum. Its twin is in contracts/relay/."""

from collections.abc import Sequence
from statistics import median_low

from covey.prover.circuit.blocks import HEAVIEST

# An attacker declares the most that it can, so the heaviest is only a third above the usual.
USUAL_WEIGHT = 3 * HEAVIEST // 4
# A sum of one heavy update and two weightless ones would hide nothing.
LIGHTEST = USUAL_WEIGHT // 4
# An honest member declares no more. If large sites outweighed all others, two of them could outpush
# the honest majority, and so could two that only claim to be large.
MOST_DECLARED = 1000


def member_weights(declared: Sequence[int]) -> list[int]:
    """Each member's weight, from the numbers of examples that they declare.

    The median declaration has the usual weight, and so has a member that declares 0.
    """
    median = median_low([count for count in declared if count] or [1])
    return [
        min(max(USUAL_WEIGHT * count // median, LIGHTEST), HEAVIEST) if count else USUAL_WEIGHT
        for count in declared
    ]
