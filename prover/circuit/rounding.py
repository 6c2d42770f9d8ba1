"""Turns a metric's shares into one rounded number, which is all that sealed data gives away."""

import numpy as np

from covey.prover.circuit.pairs import Shares
from covey.prover.constraints.relations import Index, Value, total
from covey.prover.constraints.worksheet import Numbers, Reader, Worksheet
from covey.prover.tallies.counting import SHARE_UNIT, WORST_SHARE


def rounded_share(
    sheet: Worksheet, name: str, shares: Shares, unit: int, largest_miss: int | None
) -> Shares:
    """The twin of `Tally.rounded`. Give `largest_miss` where a miss can pass its total."""
    at, count, largest = (shares.each,), shares.each.size, shares.largest
    totals = sheet.define(f"{name} totals", at, shares.totals, largest)
    misses = sheet.define(f"{name} misses", at, shares.misses, largest_miss or largest)
    if largest_miss:
        either = max(largest_miss, WORST_SHARE * largest)
        misses = _smaller(sheet, name, shares.each, misses, WORST_SHARE * totals, either)
    present = sheet.is_positive(f"{name} present", at, [total(totals[at])], largest)
    scaled, bounds = [total(misses[at]).times(SHARE_UNIT)], (WORST_SHARE * SHARE_UNIT, largest)
    parts = sheet.divide(f"{name} share", at, scaled, totals - present + 1, bounds)

    one = (Index("mean", 1),)
    counted = sheet.define(f"{name} counted", one, [total(present[at], over=at)], count)
    defined = sheet.is_positive(f"{name} defined", one, [total(counted[one])], count)
    whole = SHARE_UNIT * (counted - defined + 1)
    doubled = [total(parts[at], over=at).times(2 * unit), total((whole - 1)[one])]
    bounds = WORST_SHARE * unit, 2 * SHARE_UNIT * count
    lost = sheet.divide(f"{name} rounded", one, doubled, 2 * whole, bounds)
    return Shares(*one, [total(lost[one])], [total(defined[one]).times(unit)], unit)


def _smaller(
    sheet: Worksheet, name: str, index: Index, first: Value, second: Value, largest: int
) -> Value:
    """The smaller of two values: it is at most either, and equal to one of them."""

    def compute(read: Reader) -> Numbers:
        return np.asarray(np.minimum(read.value(first), read.value(second)))

    at = (index,)
    smaller = sheet.hint(f"{name} clipped", at, compute, largest)
    gaps = [
        sheet.define(f"{name} {gap}", at, [total((value - smaller)[at])], largest)
        for gap, value in (("excess", first), ("room", second))
    ]
    sheet.builder.require(f"{name} is clipped", at, total(gaps[0][at], gaps[1][at]))
    return smaller
