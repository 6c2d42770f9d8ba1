"""Who is served which neurons. Real parties and simulated ones both follow this."""

import random
import secrets
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from covey.coalition.score import MILLION
from covey.prover.network.architecture import Architecture
from covey.prover.network.outputs import SignatureRule

Bits = NDArray[np.bool_]
_LEAST_BUDGET_TO_CHECK = 4  # a spot check would take too much of a smaller one


@dataclass(frozen=True)
class Quota:
    """The neurons of one layer that are on offer, and how many of them a receiver may take."""

    offered: Sequence[int]
    budget: int


@dataclass(frozen=True)
class ServingRule:
    """Who may take which neurons. `share` and `minimum_score` are in millionths, as on chain."""

    architecture: Architecture
    signature: SignatureRule
    share: int
    mismatch_bits: int
    minimum_score: int

    @property
    def budgets(self) -> dict[int, int]:
        """By node, the most neurons that one receiver takes from one sender in one round."""
        return {
            node: 0 if node in self.signature.frozen else -(-self.share * neurons // MILLION)
            for node, (neurons, *_) in self.architecture.weight_shapes.items()
        }

    def quotas(self, sender: Bits, receiver: Bits, receiver_score: int) -> list[Quota]:
        """What a receiver may take, given both signatures. Layers with nothing are left out.

        On offer are the mismatched neurons: those whose bits differ enough, and all that have none.
        """
        if receiver_score < self.minimum_score:
            return []
        publishes = self.signature.publishes(self.architecture)
        mismatched = np.ones_like(publishes)
        mismatched[publishes] = (sender ^ receiver).sum(axis=1) >= self.mismatch_bits
        quotas, first = [], 0
        for node, budget in self.budgets.items():
            neurons = self.architecture.weight_shapes[node][0]
            offered = (first + np.flatnonzero(mismatched[first : first + neurons])).tolist()
            if offered and budget:
                quotas.append(Quota(offered, min(budget, len(offered))))
            first += neurons
        return quotas


@dataclass(frozen=True, repr=False)
class Selection:
    """The neurons that a receiver asks for, and those of them that it will merge.

    `spot_check` alone decides whether the sender counts as having served. It is drawn independently
    of `wanted`, so the receiver's reaction tells the sender nothing about what was merged. Without
    one, the sender's proof decides.
    """

    asked: list[int]
    wanted: list[int]
    spot_check: int | None


def select_neurons(quotas: Sequence[Quota], rng: random.Random | None = None) -> Selection:
    """Choose neurons uniformly: a sender could recompute any ranking. Simulations give `rng`."""
    rng = rng or secrets.SystemRandom()
    checked = max(quotas, key=lambda quota: quota.budget)
    can_check = checked.budget >= min(_LEAST_BUDGET_TO_CHECK, len(checked.offered))
    spot_check = rng.choice(checked.offered) if can_check else None
    asked, wanted = list[int](), list[int]()
    for quota in quotas:
        drawn = rng.sample(quota.offered, quota.budget)
        # The spot check takes one place in the budget, unless the budget covers the whole offer.
        if spot_check is not None and quota is checked and quota.budget < len(quota.offered):
            spare = drawn.pop()
            asked.append(spare if spot_check in drawn else spot_check)
        asked += drawn
        wanted += drawn
    return Selection(sorted(asked), sorted(wanted), spot_check)


def request_order(quotas: Sequence[Quota], asked: Collection[int]) -> list[int]:
    """The neurons layer by layer, and shuffled within each.

    A sender can spoil a neuron by its place in the request. The spot check's place must therefore
    be neither known, nor dependent on the other neurons as it would be in sorted order.
    """
    layers = [list(set(quota.offered).intersection(asked)) for quota in quotas]
    shuffled = (secrets.SystemRandom().sample(layer, len(layer)) for layer in layers)
    return [neuron for layer in shuffled for neuron in layer]
