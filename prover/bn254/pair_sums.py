"""The kernel of a sumcheck's round: sums over the pairs of entries in tables of scalars."""

from typing import NamedTuple

from covey.prover.bn254.field import (
    FR_ONE,
    ZERO,
    Element,
    Vector,
    fr_add,
    fr_mul,
    is_zero,
    kernel,
    load,
    store,
)
from covey.prover.bn254.lanes import Lanes, all_zero, broadcast
from covey.prover.bn254.limbs import LANES
from covey.prover.bn254.scalar_lanes import load_lanes, minus, plus, store_lanes, times
from covey.prover.jit import subroutine


class PairRuns(NamedTuple):
    """Groups of eight pairs from `start` on, in equal runs, and each run's first weight."""

    start: int
    length: int
    weights: Vector


@kernel
def sum_pairs(
    tables: tuple[Vector, Vector, Vector],
    shifts: Vector,
    ratio: Element,
    runs: PairRuns,
    wanted: tuple[bool, bool, bool],
    sums: Vector,
) -> None:
    """Sum the shifted product at 0, 1 and -1, and its leading coefficient. Sum i is entry 8 i.

    In a run, each pair weighs `ratio` times the last. `wanted` says whether there is a third
    factor, whether the sum at 1 is needed, and whether the weights are other than 1.
    """
    (cubic, with_one, weighs), stride = wanted, FR_ONE
    for _ in range(LANES):
        stride = fr_mul(stride, ratio)
    at_zero = at_one = at_minus_one = leading = broadcast(ZERO)
    weight, all_weights = FR_ONE, ZERO
    run = left = 0
    for group in range(runs.start, runs.start + runs.length * len(runs.weights)):
        if not left:
            weight, run, left = load(runs.weights, run), run + 1, runs.length
        left -= 1
        a, da = _lines(tables[0], group)
        b, db = _lines(tables[1], group)
        c, dc = _lines(tables[2], group) if cubic else (b, db)
        if _adds_something((_vanishes(a, da), _vanishes(b, db), _vanishes(c, dc)), shifts, cubic):
            a, all_weights = _shifted(a, load(shifts, 0)), fr_add(all_weights, weight)
            if weighs:
                a, da = times(a, broadcast(weight)), times(da, broadcast(weight))
            b, c = _shifted(b, load(shifts, 1)), _shifted(c, load(shifts, 2))
            at_zero = _plus_product(at_zero, a, b, c, cubic)
            leading = _plus_product(leading, da, db, dc, cubic)
            if with_one:
                at_one = _plus_product(at_one, plus(a, da), plus(b, db), plus(c, dc), cubic)
            if cubic:
                a, b, c = minus(a, da), minus(b, db), minus(c, dc)
                at_minus_one = _plus_product(at_minus_one, a, b, c, cubic)
        weight = fr_mul(weight, stride)
    constant = broadcast(fr_mul(all_weights, load(shifts, 3)))
    for at, found in enumerate((at_zero, at_one, at_minus_one, leading)):
        store_lanes(sums, at * LANES, 1, minus(found, constant) if at < 3 else found)
        total = ZERO
        for lane in range(LANES - 1, -1, -1):
            total = fr_add(fr_mul(total, ratio), load(sums, at * LANES + lane))
        store(sums, at * LANES, total)


@subroutine
def _lines(table: Vector, group: int) -> tuple[Lanes, Lanes]:
    """A group's pairs: their values at 0, and their slopes."""
    first = load_lanes(table, 2 * LANES * group, 2)
    return first, minus(load_lanes(table, 2 * LANES * group + 1, 2), first)


@subroutine
def _vanishes(value: Lanes, slope: Lanes) -> bool:
    return bool(all_zero(value) and all_zero(slope))


@subroutine
def _adds_something(vanish: tuple[bool, bool, bool], shifts: Vector, cubic: bool) -> bool:
    """Not if all factors vanish, or one that has no shift."""
    for place in range(2 + cubic):
        if vanish[place] and is_zero(load(shifts, place)):
            return False
    return not (vanish[0] and vanish[1] and vanish[2])


@subroutine
def _shifted(value: Lanes, shift: Element) -> Lanes:
    return plus(value, broadcast(shift))


@subroutine
def _plus_product(total: Lanes, a: Lanes, b: Lanes, c: Lanes, cubic: bool) -> Lanes:
    value = times(a, b)
    return plus(total, times(value, c) if cubic else value)
