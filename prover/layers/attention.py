"""Softmax attention with several heads, a mask of keys, and a causal mask."""

from dataclasses import dataclass
from math import inf, log, sqrt
from typing import Literal

import numpy as np

from covey.prover.constraints.calculation import Calculation, Clipping, largest_of
from covey.prover.constraints.evaluation import Array, HintValues
from covey.prover.constraints.relations import Index, Term, Value, joined, total
from covey.prover.layers.base import Cell, InvalidNetwork, Operand, Port, Shape
from covey.prover.layers.functions import Floats
from covey.prover.layers.gadget import GadgetLayer, Groups, Ports, Ratio

# A key whose score is g levels under the best one weighs (47 / 49)^g of it. That is a fraction, so
# that every machine has the same table, and it falls to about 2^-15 in 255 levels.
_FALL = 47, 49
_LEVEL = log(_FALL[1] / _FALL[0])
WEIGHTS = (*(0xFFFF * _FALL[0] ** gap // _FALL[1] ** gap for gap in range(255)), 0)
MAX_SCORES = 1 << 26  # for one input


@dataclass(frozen=True, kw_only=True)
class Attention(GadgetLayer):
    """Reads queries, keys and values as [heads * size, 1, tokens], and perhaps a mask of the keys.

    The mask is a `Threshold`. If it leaves a query no key, it is ignored for that query.
    `gain` multiplies the scores, and is one over the root of a head's size by default.
    """

    kind: Literal["attention"] = "attention"
    heads: int
    causal: bool = False
    gain: float | None = None
    bit_choices = (16,)
    source_counts = (3, 4)
    takes_relu = False

    def output_shape(self, source: Shape, *others: Shape) -> Shape:
        key, value, *mask = others
        tokens = 1, key[2]
        fits = (
            source[:2] == key[:2]
            and key[1:] == value[1:] == tokens
            and mask in ([], [(1, *tokens)])
        )
        if not fits or self.heads < 1 or source[0] % self.heads or value[0] % self.heads:
            raise InvalidNetwork(f"attention in {self.heads} heads cannot read {(source, *others)}")
        if self.gain is not None and not 0 < self.gain < inf:
            raise InvalidNetwork("attention's gain must be positive and finite")
        if self.heads * source[2] * key[2] > MAX_SCORES:
            raise InvalidNetwork(f"attention has at most {MAX_SCORES:,} scores for an input")
        return value[0], 1, source[2]

    def ratios(self, ports: Ports) -> list[Ratio]:
        factor = self._gain(ports[0].shape[0]) / _LEVEL * _score_divisor(ports)
        return [Ratio(factor, (0, 1), per_output=False)]

    def own_scale(self, ports: Ports) -> Ratio:
        up, down = self._to_output(ports[2])
        return Ratio(down / up, (2,))

    def calculate(self, sheet: Calculation, sources: list[Operand], cell: Cell) -> Value:
        """The values' mean, each weighed by the table at its key's gap, rounded down."""
        value, groups = sources[2], Groups.of(cell, self.heads)
        token = Index("key", value.port.shape[2])
        at, row = (
            (groups.group, cell.column, token, cell.sample),
            (groups.group, cell.column, cell.sample),
        )
        weights = sheet.table("weights", at, self._gaps(sheet, sources, at), WEIGHTS)[at]
        summed = [total(weights, over=(token,))]
        sums = sheet.define("weights' sum", row, summed, 0, largest_of(summed))
        up, down = self._to_output(value.port)
        values = value.centred[groups.channel, 0, token, cell.sample]
        return groups.output(
            sheet,
            lambda name: sheet.quotient(
                name,
                groups.at,
                [total(values, weights, over=(token,)).times(up)],
                (down * sums)[row],
                top=self.top,
                zero_point=self.zero_point,
                clipping=Clipping.NONE,
            ),
        )

    def floats(self, sources: list[Floats], _neurons: object) -> Floats:
        query, key, value = (  # each as [batch, heads, size, tokens]
            np.ascontiguousarray(np.moveaxis(x.reshape(self.heads, -1, *x.shape[2:]), -1, 0))
            for x in sources[:3]
        )
        scores = query.swapaxes(2, 3) @ key * self._gain(len(sources[0]))
        allowed = np.ones(scores.shape[2:], np.bool_)
        if self.causal:
            allowed = np.tril(allowed)
        if sources[3:]:
            unmasked = allowed & (sources[3][0, 0].T > 0)[:, None, None]
            allowed = np.where(unmasked.any(axis=-1, keepdims=True), unmasked, allowed)
        scores = np.where(allowed, scores, -np.inf)
        weights = np.exp(scores - scores.max(axis=-1, keepdims=True))
        means = value @ (weights / weights.sum(axis=-1, keepdims=True)).swapaxes(2, 3)
        return np.reshape(np.moveaxis(means, 0, -1), (len(sources[2]), 1, -1, len(means)))

    def describe(self) -> str:
        masks = ", causal" * self.causal + ", masked" * (len(self.sources) > 3)
        return f"attention in {self.heads} heads{masks}"

    def _gaps(self, sheet: Calculation, sources: list[Operand], at: tuple[Index, ...]) -> Value:
        """How many levels each key's score lies under the query's best one, up to 255.

        A key's cost is its score's negative in levels, plus a penalty for each mask that hides it.
        No gap is negative and a marked one is 0, so what is taken off is the lowest cost.
        """
        (head, asking, token, sample), (query, key, _, *mask) = at, sources
        row, feature = (head, asking, sample), Index("feature", query.port.shape[0] // head.size)
        scores = total(
            query.centred[joined(head, feature), 0, asking, sample],
            key.centred[joined(head, feature), 0, token, sample],
            over=(feature,),
        )
        costs = [sheet.multiplied(scores, 0).negated()]
        divisor = _score_divisor([query.port, key.port])
        bound = largest_of(costs) // divisor + 1
        penalty = 2 * bound // 255 + 2  # 255 of these outweigh any difference of scores
        penalties: list[Term] = [
            total((penalty * (-1 * one.raw + one.port.top))[0, 0, token, sample]) for one in mask
        ]
        if self.causal:
            ahead = _ahead(sheet, asking, token)
            penalties.append(total((2 * penalty * ahead)[asking, token]))
        span = 2 * bound + largest_of(penalties)

        def lowest_costs(read: HintValues) -> Array:
            levels = read.terms(at, costs) // divisor + read.terms(at, penalties)
            return np.asarray(levels.min(axis=2) + bound)

        lowest = sheet.hint("lowest", row, lowest_costs, span) - bound
        offsets = [*penalties, total((-1 * lowest)[row])]
        gaps = sheet.quotient(
            "gap",
            at,
            costs,
            divisor,
            top=255,
            clipping=Clipping.HIGH,
            offsets=offsets,
            largest=span,
        )
        best = sheet.mark("best", at, token, lambda read: read.value(gaps).argmin(axis=2))
        sheet.builder.require("best has no gap", at, total(best[at], gaps[at]))
        return gaps

    def _gain(self, channels: int) -> float:
        return self.gain or 1 / sqrt(channels // self.heads)

    def _to_output(self, value: Port) -> tuple[int, int]:
        """The fraction by which the values' range fits the output's."""
        up, down = 1 << self.bits, 1 << value.bits
        down *= 1 if 2 * value.zero_point == down else 2
        return up // min(up, down), down // min(up, down)


def _score_divisor(ports: Ports) -> int:
    return 1 << ports[0].bits + ports[1].bits


def _ahead(sheet: Calculation, asking: Index, token: Index) -> Value:
    """255 where the key comes after the query, and 0 elsewhere."""

    def make(name: str) -> Value:
        ramp = 255 * sheet.ramp(max(asking.size, token.size))
        distance = [total(ramp[(token,)]), total((-1 * ramp)[(asking,)])]
        return sheet.quotient(name, (asking, token), distance, 1, top=255)

    return sheet.once(f"ahead {asking.size} by {token.size}", make)
