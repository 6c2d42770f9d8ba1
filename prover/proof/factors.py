"""Evaluates a factor at every value of the product sumcheck's variables."""

from math import prod

import numpy as np

from covey.prover.bn254 import vectors
from covey.prover.bn254.field import Vector, to_vector
from covey.prover.bn254.table import Table
from covey.prover.circuit.circuit import Axis, Reading, Run, Source
from covey.prover.kzg.commit import BYTES
from covey.prover.proof.claims import Challenges, spread
from covey.prover.proof.memory import Memory

_WIDE_ENOUGH = 256  # cells that are summed at once


def padded_shape(reading: Reading) -> tuple[int, ...]:
    first, *rest = (axis.cells for axis in reading.axes)
    return first.size, *(1 << run.bits for run in rest)


def axis_vector(axis: Axis, challenges: Challenges) -> Vector:
    """The weights of an axis's places, without the zeros at the end of a direct one."""
    if axis.is_direct:
        return vectors.tensor_product(challenges.pairs(axis.outer), axis.outer.size)
    return to_vector(challenges.axis_weights(axis))


def pointwise_table(memory: Memory, reading: Reading) -> Table:
    """A factor that keeps all of its axes."""
    shape, parts = padded_shape(reading), []
    for address, weight in reading.parts:
        codes, values = memory.read(address, prod(shape))
        parts.append((codes, vectors.scaled(values, weight)))
    if reading.constant:
        live = np.zeros(shape, np.uint8)
        live[tuple(slice(axis.cells.size) for axis in reading.axes)] = 1
        parts.append((live.ravel(), vectors.scaled(BYTES, reading.constant)))
    return Table.coded(parts)


def contracted_table(
    memory: Memory, reading: Reading, challenges: Challenges, variables: int
) -> Table:
    """A factor of any other product: the free indices that it alone reads are summed away.

    The last axes are mostly of those, such as the batch or the neurons, and they go while the cells
    are still bytes.
    """
    axes, shape, weights = list(reading.axes), list(padded_shape(reading)), to_vector([1])
    while axes and not _variables(axes[-1]) and len(weights) < _WIDE_ENOUGH:
        vector = axis_vector(axes.pop(), challenges)
        weights = vectors.outer(vectors.resized(vector, len(vector), shape.pop()), weights)
    table = to_vector([reading.constant * vectors.value_at(weights, 1)]).repeat(prod(shape), 0)
    for address, weight in reading.parts:
        codes, values = memory.read(address, prod(shape) * len(weights))
        if len(weights) == 1:
            vectors.add_coded(table, codes, vectors.scaled(vectors.outer(weights, values), weight))
        else:
            rows = codes.reshape(-1, len(weights))
            vectors.add_scaled(table, vectors.weigh_rows(rows, values, weights), weight)

    inner = 1
    for axis, places in zip(reversed(axes), reversed(shape), strict=True):
        table = _reduce_axis(table, places, inner, axis, challenges)
        inner *= prod(run.size for run in _variables(axis))
    if reading.repeats:
        table = vectors.scaled(table, challenges.repeated(reading.repeats))
    return Table(_arranged(table, [run for axis in axes for run in _variables(axis)], variables))


def _variables(axis: Axis) -> list[Run]:
    return [run for run in (axis.outer, axis.inner) if run.source is Source.PRODUCTS]


def _reduce_axis(
    table: Vector, places: int, inner: int, axis: Axis, challenges: Challenges
) -> Vector:
    """Replace the middle axis of [outer, places, inner] by the sumcheck's indices on it, if any."""
    if axis.is_direct and axis.outer.source is Source.PRODUCTS:
        return vectors.resized(table, places, axis.outer.size, inner)
    if not _variables(axis):
        return vectors.contract(table, places, [axis_vector(axis, challenges)], inner)

    def choices(run: Run) -> list[list[int]]:
        if run.source is Source.PRODUCTS:
            return list(np.eye(run.size, dtype=np.int8).tolist())
        return [challenges.weights(run)]

    rows = [to_vector(spread(axis, o, i)) for o in choices(axis.outer) for i in choices(axis.inner)]
    return vectors.contract(table, places, rows, inner)


def _arranged(table: Vector, runs: list[Run], variables: int) -> Vector:
    """A table over these indices, at every value of the variables. It repeats along all others."""
    order = sorted(range(len(runs)), key=lambda place: -runs[place].start)
    table = table.reshape(*(run.size for run in runs), 4).transpose(*order, -1)
    shape, live, top = list[int](), list[slice](), variables
    for run in map(runs.__getitem__, order):
        shape += 1 << top - run.start - run.bits, 1 << run.bits
        live += slice(None), slice(run.size)
        top = run.start
    arranged = vectors.zeros(1 << variables)
    unread = range(0, 2 * len(runs) + 1, 2)
    arranged.reshape(*shape, 1 << top, 4)[tuple(live)] = np.expand_dims(table, tuple(unread))
    return arranged
