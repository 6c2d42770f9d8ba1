"""Counts ordered pairs of examples through a sorted copy, for the AUC and the concordance."""

from typing import NamedTuple

import numpy as np

from covey.prover.constraints.relations import (
    BYTE_VALUES,
    Index,
    Term,
    Value,
    indices_of,
    shifted,
    total,
)
from covey.prover.constraints.worksheet import Numbers, Permutation, Reader, Worksheet, plus

_RANK = BYTE_VALUES**2  # a key is two marks, a byte each, under its rank


class Scores(NamedTuple):
    """One signed number for each example, and maybe label, as terms; and a bound on its size."""

    terms: list[Term]
    largest: int

    def rising_and_falling(self) -> list[list[Term]]:
        """Numbers from 0 to twice the bound, in the scores' order and in its reverse."""
        opposite = [term.times(-1) for term in self.terms]
        return [plus(self.terms, self.largest), plus(opposite, self.largest)]


class Shares(NamedTuple):
    """A metric's misses and totals as terms over one index, and a bound on the totals."""

    each: Index
    misses: list[Term]
    totals: list[Term]
    largest: int


def auc_shares(sheet: Worksheet, at: tuple[Index, Index], scores: Scores, truth: Value) -> Shares:
    """State the AUC. Twice the wrong pairs plus the ties is all pairs, less right, plus wrong."""
    label, example = at
    marks = truth, -1 * truth + 1
    pairs = _pairs(sheet, at, marks, scores.rising_and_falling(), 2 * scores.largest)
    right, wrong = (total(pairs[order, *at], over=(example,)) for order in range(2))
    positives = [total(truth[at], over=(example,))]
    count = sheet.define("positives", (label,), positives, example.size)
    both = total(count[label,], (-1 * count + example.size)[label,])
    return Shares(label, [both, right.times(-1), wrong], [both.times(2)], example.size**2)


def concordance_shares(
    sheet: Worksheet, index: Index, example: Index, risks: Scores, bits: Value, events: Value
) -> Shares:
    """State the concordance. A pair counts at the highest bit in which its places differ.

    The bits above that one name a group, in which each event with a 0 pairs with each 1. Ranked by
    group first, every event is also above all 1s of lower groups, which the differences take off.
    """
    at = bit, _ = Index("bit", bits.shape[0]), example
    from_bit = _running_sums(sheet, "order from bit", at, 0, bits, 2, 1 << bit.size)
    # 128 (event + 1 - bit) reaches 256 for an event with a 0 alone.
    both = [total((128 * events)[0, example]), total((-128 * bits + 128)[at])]
    marks = sheet.define("earlier", at, both, BYTE_VALUES).limb(1), bits

    span = 2 * risks.largest + 1
    group = total((span * (from_bit - bits))[at])
    within = [*risks.rising_and_falling(), [], [total((-1 * bits + 1)[at])]]
    pairs = _pairs(sheet, at, marks, [[group, *terms] for terms in within], span << bit.size)
    right, wrong, none, every = (total(pairs[order, *at], over=at) for order in range(4))
    misses = [every, none.times(-1), right.times(-1), wrong]
    return Shares(index, misses, [every.times(2), none.times(-2)], example.size**2)


def _pairs(
    sheet: Worksheet,
    within: tuple[Index, Index],
    marks: tuple[Value, Value],
    ranks: list[list[Term]],
    largest_rank: int,
) -> Value:
    """Counts [ranking, row, example] whose sum along a row is a number of pairs.

    A pair is an example with the first mark and one with the second, of strictly lower rank. No
    example has both marks. Keys are sorted from the largest down, so in a tie second marks lead.
    """
    marked = total((marks[0] + BYTE_VALUES * marks[1])[within])
    rows = [[marked, *(term.times(_RANK) for term in terms)] for terms in ranks]
    largest = _RANK * (largest_rank + 1) - 1
    keys = sheet.stack("keys", within, rows, largest)
    at = *rest, example = indices_of(keys.shape)

    ordered = sheet.hint("sorted", at, lambda read: np.sort(read.value(keys))[..., ::-1], largest)
    sheet.permutations.append(Permutation(sheet.builder.qualified("sorted"), keys, ordered))
    following = total(ordered[*rest, shifted(example, 1)])
    sheet.define("drops", at, [total(ordered[at]), following.times(-1)], largest)
    lower = _running_sums(sheet, "lower", at, 2, ordered.limb(1), 1, example.size)
    return sheet.define("pairs", at, [total(ordered.limb(0)[at], lower[at])], example.size)


def _running_sums(
    sheet: Worksheet,
    name: str,
    at: tuple[Index, ...],
    axis: int,
    added: Value,
    ratio: int,
    largest: int,
) -> Value:
    """`sums[t] = added[t] + ratio * sums[t + 1]` along one axis, with zero past its end."""

    def compute(read: Reader) -> Numbers:
        fold = np.frompyfunc(lambda later, own: own + ratio * later, 2, 1)
        return np.flip(fold.accumulate(np.flip(read.value(added), axis), axis), axis)

    sums = sheet.hint(name, at, compute, largest)
    following = total(sums[*at[:axis], shifted(at[axis], 1), *at[axis + 1 :]])
    sheet.builder.require(name, at, total((added - sums)[at]), following.times(ratio))
    return sums
