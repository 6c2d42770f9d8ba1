"""The organizer's test pool, from which no input is drawn twice."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from covey.client.base.settings import InvalidConfig
from covey.client.data.examples import Examples, Indices
from covey.client.project.exchange_settings import SMALLEST_BATCH, USUAL_BATCH, ExchangeSettings
from covey.prover.constraints.builder import Bytes
from covey.prover.layers.input import Input


class Pool:
    """The unused test inputs, known by their bytes, so that no copy of one counts as fresh."""

    def __init__(self, examples: Examples, encoding: Input) -> None:
        self._inputs, self._labels = encoding.encode(examples.x), examples.y
        self._strata = examples.strata()
        self._fresh = {row.tobytes(): place for place, row in enumerate(self._inputs)}

    def __len__(self) -> int:
        return len(self._fresh)

    def spend(self, batch: Bytes) -> None:
        for row in batch:
            self._fresh.pop(row.tobytes(), None)

    def draw(self, size: int, rng: np.random.Generator | None = None) -> tuple[Bytes, NDArray[Any]]:
        """Inputs and labels in a secret order. They stay in the pool until they are spent.

        Only simulations give `rng`.
        """
        places = np.fromiter(self._fresh.values(), np.int64)
        chosen = places[_stratified(self._strata[places], size, np.random.default_rng(rng))]
        return self._inputs[chosen], self._labels[chosen]


def batch_size_for(pool: Pool, settings: ExchangeSettings) -> int:
    batches = settings.rounds + 1
    size = settings.test_inputs or max(min(USUAL_BATCH, len(pool) // batches), SMALLEST_BATCH)
    if size * batches > len(pool):
        raise InvalidConfig(
            f"the pool's {len(pool)} different inputs make {len(pool) // size} batches of {size}, "
            f"and exchange.rounds = {settings.rounds} needs {batches}, with the closing round"
        )
    return size


def _stratified(labels: NDArray[np.int64], size: int, rng: np.random.Generator) -> Indices:
    """Classes in the pool's proportions, and each at least once: a batch without the rare class
    would give full marks for always answering the common one."""
    order = rng.permutation(len(labels))
    order = order[np.argsort(labels[order], kind="stable")]
    firsts = rng.permutation(np.unique(labels[order], return_index=True)[1])[:size]
    rest, wanted = np.delete(order, firsts), size - len(firsts)
    if wanted:
        rest = rest[(np.arange(wanted) * len(rest) + rng.integers(len(rest))) // wanted]
    return rng.permutation(np.concatenate([order[firsts], rest[:wanted]]))
