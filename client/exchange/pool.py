"""The organizer's test pool: batches are drawn from it by class, and no input is drawn twice."""

import logging
from typing import Any

import numpy as np
from numpy.typing import NDArray

from covey.client.base.settings import InvalidConfig
from covey.client.data.examples import Examples, Indices
from covey.client.data.names import listed
from covey.client.data.strata import strata
from covey.client.data.target import Target
from covey.client.project.exchange_settings import SMALLEST_BATCH, USUAL_BATCH
from covey.prover.constraints.builder import Bytes
from covey.prover.layers.input import Input
from covey.prover.tallies.task import Metric, TaskKind

# With fewer of the rarer outcome in a batch, even a perfect score's interval takes in chance.
_FEWEST_TO_TELL = 6
# The tally of a class with one example would say how the model does on that record.
_FEWEST_OF_A_CLASS = 2

logger = logging.getLogger(__name__)


class Pool:
    """The unused test inputs, for so many `batches` in all.

    Inputs are known by their bytes, so that no copy of one counts as fresh. A class that cannot
    give each batch two examples is left out.
    """

    def __init__(
        self, examples: Examples, encoding: Input, target: Target, metric: Metric, batches: int
    ) -> None:
        self._inputs, self._labels = encoding.encode(examples.x), examples.y
        self._target, self._metric, self._batches = target, metric, batches
        self._groups = _groups(target.kind, examples.y)
        self._fresh = {row.tobytes(): place for place, row in enumerate(self._inputs)}
        self._different = different = self._places()
        counts = np.bincount(self._groups[different], minlength=len(target.classes))
        self._scarce = (counts < _FEWEST_OF_A_CLASS * batches) & (target.kind is TaskKind.CLASS)
        self.spend(self._inputs[different[self._scarce[self._groups[different]]]])

    def __len__(self) -> int:
        return len(self._fresh)

    def batch_size(self, wanted: int | None) -> int:
        """The size to deploy with. Refuses a pool that would not last, or would tell nothing."""
        batches, places = self._batches, self._places()
        if len(self._different) >= SMALLEST_BATCH * batches:
            self._require_telling(places)
        least = _FEWEST_OF_A_CLASS * len(np.unique(self._groups[places]))
        size = wanted or max(min(USUAL_BATCH, len(self) // batches), SMALLEST_BATCH, least)
        if size * batches > len(self):
            raise InvalidConfig(
                f"the pool's {len(self)} different inputs make {len(self) // size} batches of "
                f"{size}, and it needs {batches}: one for each of exchange.rounds, one for the "
                "closing round, and one to spare"
            )
        if size < least:
            raise InvalidConfig(
                f"exchange.test_inputs must be at least {least}, for two examples of each class"
            )
        if scarce := np.compress(self._scarce, self._target.classes or self._scarce).tolist():
            logger.warning(
                "No score will cover the classes %s: the pool needs %d examples of each.",
                listed(scarce),
                _FEWEST_OF_A_CLASS * batches,
            )
        return size

    def spend(self, batch: Bytes) -> None:
        for row in batch:
            self._fresh.pop(row.tobytes(), None)

    def draw(
        self, size: int, batches_left: int, rng: np.random.Generator | None = None
    ) -> tuple[Bytes, NDArray[Any]]:
        """Inputs and labels in a secret order. They stay in the pool until they are spent.

        Rare groups share half of the batch, as far as they last for all `batches_left`, and the
        rest is in proportion. Accuracy would change with the mix, so its batch gets only the
        fewest that will do. Only simulations give `rng`.
        """
        rng = np.random.default_rng(rng)
        places, left = rng.permutation(self._places()), min(batches_left, len(self) // size) or 1
        groups = self._groups[places]
        counts, present = np.bincount(groups), max(len(np.unique(groups)), 1)
        enough = 0 if self._metric == Metric.ACCURACY else size // (2 * present)
        quotas = np.minimum(counts // left, min(max(enough, _FEWEST_TO_TELL), size // present))
        if self._target.kind is TaskKind.CLASS:
            counts[quotas < _FEWEST_OF_A_CLASS] = quotas[quotas < _FEWEST_OF_A_CLASS] = 0
        surplus = np.repeat(np.arange(len(counts)), counts - left * quotas)
        if (wanted := size - quotas.sum()) > len(surplus):
            raise InvalidConfig(
                f"organizer.pool has {counts.sum()} unused inputs, and a round needs {size}: "
                "add to it and start again"
            )
        if wanted:
            evenly = (np.arange(wanted) * len(surplus) + rng.integers(len(surplus))) // wanted
            quotas += np.bincount(surplus[evenly], minlength=len(quotas))
        drawn = [places[groups == group][:quota] for group, quota in enumerate(quotas)]
        chosen = rng.permutation(np.concatenate(drawn))
        return self._inputs[chosen], self._labels[chosen]

    def _places(self) -> Indices:
        return np.fromiter(self._fresh.values(), np.int64)

    def _require_telling(self, places: Indices) -> None:
        target, labels, needed = self._target, self._labels[places], _FEWEST_TO_TELL * self._batches
        rarer = {}
        if target.kind is TaskKind.CLASS:
            everything = self._labels[self._different]
            commonest = int(np.bincount(everything).argmax())
            others = f"examples outside the class {listed([target.classes[commonest]])}"
            rarer[others] = (everything != commonest).sum()
            rarer[f"{others} in classes of {_FEWEST_OF_A_CLASS * self._batches} or more"] = (
                labels != commonest
            ).sum()
        elif target.kind is TaskKind.LABELS:
            for name, positives in zip(target.output_names, labels.sum(axis=0), strict=True):
                rarer[f"examples with the label {listed([name])}"] = positives
                rarer[f"examples without the label {listed([name])}"] = len(labels) - positives
        elif target.kind is TaskKind.SURVIVAL:
            rarer["events"] = labels[:, 1].sum()
        for what, count in rarer.items():
            if count < needed:
                raise InvalidConfig(
                    f"the pool cannot tell a model from chance: it has {count:.0f} {what}, and "
                    f"needs {needed}, {_FEWEST_TO_TELL} for each of {self._batches} batches"
                )


def _groups(kind: TaskKind, labels: NDArray[Any]) -> NDArray[np.int64]:
    """Each example's class, whether it had the event, its rarest answer, or its decile."""
    if kind is TaskKind.CLASS:
        return labels
    if kind is TaskKind.SURVIVAL:
        return labels[:, 1].astype(np.int64)
    if kind is TaskKind.LABELS:
        return strata(kind, labels ^ (labels.mean(axis=0) > 0.5))
    return strata(kind, labels)
