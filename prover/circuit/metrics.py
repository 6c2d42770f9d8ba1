"""States each metric's tallies as relations on the logits and the labels, and publishes them.

prover/tallies/counting.py gives the same integers in the clear.
"""

from functools import cached_property

from covey.prover.circuit.answers import LayerResult, constrain_argmax
from covey.prover.circuit.data import constrain_labels
from covey.prover.circuit.pairs import Scores, Shares, auc_shares, concordance_shares
from covey.prover.circuit.rounding import rounded_share
from covey.prover.constraints.relations import (
    MULTIPLIER_LIMIT,
    Index,
    PublicTerm,
    PublicVector,
    Tensor,
    Term,
    Value,
    total,
)
from covey.prover.constraints.worksheet import Worksheet
from covey.prover.layers.rescale import UNIT
from covey.prover.network.inference import predict
from covey.prover.tallies.counting import OUTPUT_MULTIPLIERS
from covey.prover.tallies.scorecard import Scorecard, rounding_unit
from covey.prover.tallies.task import TARGET_OFFSET, Metric, Task, TaskKind

_ONLY = Index("share", 1)


def constrain_tallies(
    sheet: Worksheet, scorecard: Scorecard, logits: LayerResult, labels: list[Tensor]
) -> None:
    scorecard.task.check_outputs(logits.indices[0].size)
    if scorecard.sealed:
        constrain_labels(sheet.builder, scorecard.task, labels)
    counter, offset = _Counter(sheet, scorecard.task, logits, labels), 0
    for metric in scorecard.metrics:
        shares = counter.shares(metric)
        if scorecard.sealed:
            largest_miss = counter.largest_squares if metric == Metric.R2 else None
            unit = rounding_unit(counter.example.size)
            shares = rounded_share(sheet, metric, shares, unit, largest_miss)
        for name, terms in ("misses", shares.misses), ("totals", shares.totals):
            published = PublicTerm(PublicVector(True, offset, scorecard.width), shares.each, -1)
            sheet.builder.require(f"{metric} {name} published", (shares.each,), *terms, published)
            offset += scorecard.width * shares.each.size


class _Counter:
    """The metrics of one circuit. What two of them share is stated once, when first needed."""

    def __init__(
        self, sheet: Worksheet, task: Task, logits: LayerResult, labels: list[Tensor]
    ) -> None:
        self.sheet, self.task, self.logits, self.labels = sheet, task, logits, labels
        channel, self.example = logits.indices
        self.label = Index("label", 1) if task.binary_labels == 1 else channel
        self.at = self.label, self.example
        self.truth = Value.of_limbs(labels[:1])
        self.largest_error = logits.largest * MULTIPLIER_LIMIT**OUTPUT_MULTIPLIERS
        self.largest_error += UNIT * TARGET_OFFSET
        self.largest_squares = (self.example.size * self.largest_error) ** 2

    def shares(self, metric: Metric) -> Shares:
        if metric == Metric.R2:
            return self._squared_errors()
        if metric == Metric.C_INDEX:
            bits, events = (Value.of_limbs([tensor]) for tensor in self.labels)
            return concordance_shares(self.sheet, _ONLY, self.example, self._scores, bits, events)
        if metric == Metric.AUC:
            return auc_shares(self.sheet, self.at, self._scores, self.truth)
        return self._accuracy() if metric == Metric.ACCURACY else self._balanced_accuracy()

    @cached_property
    def _scores(self) -> Scores:
        """The logits as cells. Of two for two classes, the second less the first."""
        logits, largest = self.logits, self.logits.largest
        at = channel, example = logits.indices
        builder = self.sheet.builder
        raised = builder.private(
            "logits", at, lambda trace: logits.values(trace) + largest, 2 * largest
        )
        cells = raised - largest
        builder.require("logits", at, *logits.terms, total(cells[at]).times(-1))
        if self.task.binary_labels == 1 and channel.size == 2:
            return Scores(
                [total(raised[1, example]), total(raised[0, example]).times(-1)], 2 * largest
            )
        return Scores([total(cells[self.at])], largest)

    @cached_property
    def _answers(self) -> Value:
        """1 for each class or label that the model names."""
        if self.task.binary_labels:
            return self.sheet.is_positive("answers", self.at, *self._scores)
        builder, logits, at = self.sheet.builder, self.logits, (self.example,)
        named = builder.private(
            "class", at, lambda trace: predict(logits.values(trace)), self.label.size - 1
        )
        return constrain_argmax(builder, logits, total(named[at]).times(-1))

    @cached_property
    def _missed(self) -> Value:
        """1 for each true class or label that the model does not name."""
        unnamed = total(self.truth[self.at], (self._answers - 1)[self.at]).times(-1)
        return self.sheet.define("missed", self.at, [unnamed], 1)

    @property
    def _invented(self) -> Value:
        """1 for each false label that the model names."""
        return self._answers - self.truth + self._missed

    def _accuracy(self) -> Shares:
        wrong, answers = self._missed, self.truth
        if self.task.binary_labels:
            wrong, answers = self._missed + self._invented, 0 * self.truth + 1
        misses, totals = (total(found[self.at], over=self.at) for found in (wrong, answers))
        return Shares(_ONLY, [misses], [totals], self.label.size * self.example.size)

    def _balanced_accuracy(self) -> Shares:
        sheet, label, count = self.sheet, self.label, self.example.size

        def counted(value: Value) -> list[Term]:
            return [total(value[self.at], over=(self.example,))]

        if not self.task.binary_labels:
            return Shares(label, counted(self._missed), counted(self.truth), count)
        misses = counted(self._invented), counted(self._missed)
        totals = counted(-1 * self.truth + 1), counted(self.truth)
        if self.task.kind is TaskKind.CLASS:
            index = Index("class", 2)
            wrong = sheet.stack("wrong by class", (label,), [*misses], count)
            examples = sheet.stack("examples by class", (label,), [*totals], count)
            return Shares(index, [total(wrong[index, 0])], [total(examples[index, 0])], count)

        at = (label,)
        wrongs = [sheet.define(f"wrong {truth}s", at, misses[truth], count) for truth in (0, 1)]
        sizes = [sheet.define(f"true {truth}s", at, totals[truth], count) for truth in (0, 1)]
        weights = [  # each class weighs the other's size, or 1 if that is absent
            size - sheet.is_positive(f"any {truth}s", at, [total(size[at])], count) + 1
            for truth, size in reversed(list(enumerate(sizes)))
        ]
        weighed = (
            [total(value[at], weight[at]) for value, weight in zip(values, weights, strict=True)]
            for values in (wrongs, sizes)
        )
        return Shares(label, next(weighed), next(weighed), count**2)

    def _squared_errors(self) -> Shares:
        sheet, at, count = self.sheet, (self.example,), self.example.size
        targets, largest = Value.of_limbs(self.labels), self.largest_error
        (logit,) = self._scores.terms
        terms = [total((-UNIT * (targets - TARGET_OFFSET) + largest)[at])] + [
            sheet.builder.multiplied(logit.times(MULTIPLIER_LIMIT**digit), digit)
            for digit in range(OUTPUT_MULTIPLIERS)
        ]
        errors = sheet.define("errors", at, terms, 2 * largest) - largest
        only, bound = (_ONLY,), 2 * TARGET_OFFSET * count
        summed = sheet.define("targets' sum", only, [total(targets[at], over=at)], bound)
        spread = [
            total(targets[at], targets[at], over=at).times(count * UNIT**2),
            total(summed[only], summed[only]).times(-(UNIT**2)),
        ]
        squares = total(errors[at], errors[at], over=at).times(count)
        return Shares(_ONLY, [squares], spread, (UNIT * bound) ** 2)
