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
from covey.prover.tallies.counting import tally
from covey.prover.tallies.task import Metric, TaskKind, whole_targets

# With fewer of the rarer outcome in a batch, even a perfect score's interval takes in chance.
_FEWEST_TO_TELL = 6
# The tally of a class with one example would say how the model does on that record.
_FEWEST_OF_A_CLASS = 2
# For each example of a batch: what six events give that each come before a third of it.
_FEWEST_PAIRS_EACH = 2
_ENCODED_AT_ONCE = 256  # `encode` takes eight bytes for each value
_TRIAL_BATCHES, _MOST_DRAWS = 9, 100

logger = logging.getLogger(__name__)


class Pool:
    """The unused test inputs, for so many `batches` in all.

    Inputs are known by their bytes, so that no copy of one counts as fresh. A class that cannot
    give each batch two examples is left out.
    """

    def __init__(
        self, examples: Examples, encoding: Input, target: Target, metric: Metric, batches: int
    ) -> None:
        if target.kind is TaskKind.NUMBER:
            whole_targets(examples.y)  # or a round would be stuck with a batch that has no proof
        starts = range(0, len(examples), _ENCODED_AT_ONCE)
        parts = [encoding.encode(examples.inputs[at : at + _ENCODED_AT_ONCE]) for at in starts]
        self._inputs, self._labels = np.concatenate(parts), examples.y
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
        self._require_telling_batches(size)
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

        Only simulations and trials give `rng`.
        """
        rng = np.random.default_rng(rng)
        for _ in range(_MOST_DRAWS):
            labels = self._labels[chosen := self._choose(size, batches_left, rng)]
            # An example is drawn for its rarest label, so its other labels come by chance.
            if self._target.kind is not TaskKind.LABELS or {1, size - 1}.isdisjoint(labels.sum(0)):
                return self._inputs[chosen], labels
        raise InvalidConfig(
            "a label would have only one example in the batch, which its tally would give away: "
            "add to organizer.pool and start again"
        )

    def _choose(self, size: int, batches_left: int, rng: np.random.Generator) -> Indices:
        """Rare groups share half of the batch, as far as they last for all `batches_left`.

        The rest is in proportion. Accuracy and R² change with the mix, so their batches keep the
        pool's own, except that a group gets the fewest examples that will do.
        """
        places, left = rng.permutation(self._places()), min(batches_left, len(self) // size) or 1
        groups = self._groups[places]
        counts, present = np.bincount(groups), max(len(np.unique(groups)), 1)
        if keeps_mix := self._metric in (Metric.ACCURACY, Metric.R2):
            enough = max(-(-_FEWEST_TO_TELL // max(present - 1, 1)), _FEWEST_OF_A_CLASS)
        else:
            enough = max(size // (2 * present), _FEWEST_TO_TELL)
        quotas = np.minimum(counts // left, min(enough, size // present))
        if self._target.kind is TaskKind.CLASS:
            counts[quotas < _FEWEST_OF_A_CLASS] = quotas[quotas < _FEWEST_OF_A_CLASS] = 0
        reserved = quotas * max(counts.sum(), left * size) // size if keeps_mix else left * quotas
        surplus = np.repeat(np.arange(len(counts)), (counts - reserved).clip(min=0))
        if (wanted := size - quotas.sum()) > len(surplus):
            raise InvalidConfig(
                f"organizer.pool has {counts.sum()} unused inputs, and a round needs {size}: "
                "add to it and start again"
            )
        if wanted:
            evenly = (np.arange(wanted) * len(surplus) + rng.integers(len(surplus))) // wanted
            quotas += np.bincount(surplus[evenly], minlength=len(quotas))
        drawn = [places[groups == group][:quota] for group, quota in enumerate(quotas)]
        return rng.permutation(np.concatenate(drawn))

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
        else:
            rarer["examples off the commonest value"] = (labels != _commonest(labels)).sum()
        for what, count in rarer.items():
            if count < needed:
                raise InvalidConfig(
                    f"the pool cannot tell a model from chance: it has {count:.0f} {what}, and "
                    f"needs {needed}, {_FEWEST_TO_TELL} for each of {self._batches} batches"
                )

    def _require_telling_batches(self, size: int) -> None:
        """Try some batches where counts cannot tell: labels vie for places, events need pairs."""
        task, rng = self._target.task, np.random.default_rng(0)
        trials = (self.draw(size, self._batches, rng)[1] for _ in range(_TRIAL_BATCHES))
        if task.kind is TaskKind.SURVIVAL:
            what, needed, risks = "comparable pairs", _FEWEST_PAIRS_EACH * size, np.zeros((size, 1))
            counts = [tally(task, Metric.C_INDEX, risks, one).totals[0] // 2 for one in trials]
        elif task.kind is TaskKind.LABELS and self._metric != Metric.ACCURACY:
            what, needed = "examples of its rarest answer", _FEWEST_TO_TELL
            counts = [np.minimum(one.sum(0), size - one.sum(0)).min() for one in trials]
        else:
            return
        if (usual := np.median(counts)) < needed:
            raise InvalidConfig(
                f"the pool cannot tell a model from chance: a batch of {size} has about "
                f"{usual:.0f} {what}, and needs {needed}. Add rare outcomes to the pool, lower "
                "exchange.rounds or raise exchange.test_inputs"
            )


def _commonest(values: NDArray[Any]) -> float:
    found, counts = np.unique(values, return_counts=True)
    return float(found[counts.argmax()])


def _groups(kind: TaskKind, labels: NDArray[Any]) -> NDArray[np.int64]:
    """Each example's class, whether it had the event, its rarest answer, or its decile.

    A number that most examples share is a group of its own, or the few others could hide in it.
    """
    if kind is TaskKind.CLASS:
        return labels
    if kind is TaskKind.SURVIVAL:
        return labels[:, 1].astype(np.int64)
    if kind is TaskKind.LABELS:
        return strata(kind, labels ^ (labels.mean(axis=0) > 0.5))
    usual = labels == _commonest(labels)
    return (~usual).astype(np.int64) if usual.mean() > 0.5 else strata(kind, labels)
