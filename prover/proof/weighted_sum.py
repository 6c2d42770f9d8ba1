"""The prover's side of a sumcheck over a product in which each variable has a weight of its own."""

from collections.abc import Sequence

import numpy as np

from covey.prover.bn254 import vectors
from covey.prover.bn254.field import R, Vector
from covey.prover.bn254.product_sum import Polynomial, ProductSum, folded, multiply


class WeightedSum:
    """`sum(prod(ratios[i] for each bit i set in x) * prod(tables[slot][x]))`, lowest bit first.

    A copy of the first factor carries the ratios of the variables after the next one.
    """

    def __init__(
        self, tables: Sequence[Vector], slots: Sequence[int], ratios: Sequence[int]
    ) -> None:
        self._tables, self._ratios = list(tables), list(ratios)
        self._slots = [len(tables), *slots[1:]]
        self._tables.append(tables[slots[0]].copy())
        for bit, ratio in enumerate(ratios[1:], start=1):
            self._weigh(bit, ratio)
        self.bound_weight = 1  # the weight's factors for the variables that are bound

    @property
    def work(self) -> int:
        """About how many products it takes to bind the next variable, and to run the next round."""
        return len(self._tables[0]) * len(self._tables)

    def values(self, table: int) -> Vector:
        return self._tables[table]

    def polynomial(self) -> Polynomial:
        """The sum over every variable but the next one."""
        unweighted = ProductSum(self._tables, self._slots, [0] * len(self._slots)).polynomial()
        slope = self.bound_weight * (self._ratios[0] - 1)
        return multiply(unweighted[:-1], self.bound_weight, slope)

    def bind(self, challenge: int) -> None:
        self.bound_weight = self.bound_weight * (1 + (self._ratios.pop(0) - 1) * challenge) % R
        self._tables = [folded(table, challenge) for table in self._tables]
        if self._ratios:
            self._weigh(0, pow(self._ratios[0], -1, R))

    def _weigh(self, bit: int, ratio: int) -> None:
        if ratio != 1:
            ones = self._tables[-1].reshape(-1, 2, 1 << bit, 4)[:, 1]
            weighed = vectors.scaled(np.ascontiguousarray(ones).reshape(-1, 4), ratio)
            ones[:] = weighed.reshape(ones.shape)
