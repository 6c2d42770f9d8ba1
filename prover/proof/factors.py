"""Evaluates a factor at every value of the product sumcheck's variables."""

from math import prod

import numpy as np

from covey.prover.bn254 import vectors
from covey.prover.bn254.coded import add_coded, add_weighed_rows
from covey.prover.bn254.field import Vector, to_vector
from covey.prover.bn254.table import CodedTable, CodedVector
from covey.prover.circuit.circuit import Axis, Reading, Run, Source
from covey.prover.proof.claims import Challenges, spread
from covey.prover.proof.memory import Memory

# Cells that are summed at once. Fewer will do where a window sums them once for each tap.
_WIDE_ENOUGH, _WIDE_ENOUGH_FOR_TAPS = 256, 16


def padded_shape(reading: Reading) -> tuple[int, ...]:
    first, *rest = (axis.cells for axis in reading.axes)
    return first.size, *(1 << run.bits for run in rest)


def axis_vector(axis: Axis, challenges: Challenges) -> Vector:
    """The weights of an axis's places, perhaps without some zeros at the end."""
    if not (axis.inner.size == axis.stride == 1 and 0 <= axis.offset < axis.cells.size):
        return to_vector(challenges.axis_weights(axis))
    reached = min(axis.outer.size, axis.cells.size - axis.offset)
    weights = vectors.tensor_product(challenges.pairs(axis.outer), reached)
    return np.concatenate([vectors.zeros(axis.offset), weights]) if axis.offset else weights


def pointwise_table(memory: Memory, reading: Reading) -> CodedTable:
    """A factor that keeps all of its axes."""
    shape = padded_shape(reading)
    parts = [
        CodedVector(*memory.read(address, prod(shape)), weight) for address, weight in reading.parts
    ]
    if reading.constant:
        live = np.zeros(shape, np.uint8)
        live[tuple(slice(axis.cells.size) for axis in reading.axes)] = 1
        parts.append(CodedVector(live.ravel(), vectors.BYTES, reading.constant))
    return CodedTable(parts)


def contracted_table(
    memory: Memory, reading: Reading, challenges: Challenges, variables: int
) -> Vector:
    """A factor of any other product: the free indices that it alone reads are summed away.

    The last axes are mostly of those, such as the batch, the neurons or a window's places, and
    they go while the cells are still bytes.
    """
    axes, shape, choices = list(reading.axes), list(padded_shape(reading)), [to_vector([1])]
    while axes and _is_summed_as_bytes(axes[-1], len(choices[0])):
        places, rows = shape.pop(), _rows(axes.pop(), challenges)
        padded = [vectors.resized(row, len(row), places) for row in rows]
        choices = [vectors.outer(row, weights) for row in padded for weights in choices]
    sums = [_row_sums(memory, reading, prod(shape), weights) for weights in choices]
    table, inner = np.stack(sums, axis=1).reshape(-1, 4), len(choices)

    for axis, places in zip(reversed(axes), reversed(shape), strict=True):
        if _is_variable(axis):
            table = vectors.resized(table, places, axis.outer.size, inner)
        else:
            table = vectors.contract(table, places, _rows(axis, challenges), inner)
        inner *= prod(run.size for run in _variables(axis))
    if reading.repeats:
        table = vectors.scaled(table, challenges.repeated(reading.repeats))
    return _arranged(table, [run for axis in reading.axes for run in _variables(axis)], variables)


def _is_summed_as_bytes(axis: Axis, width: int) -> bool:
    if not (runs := _variables(axis)):
        return width < _WIDE_ENOUGH
    taps = prod(run.size for run in runs)
    return not _is_variable(axis) and width < _WIDE_ENOUGH_FOR_TAPS and taps < _WIDE_ENOUGH_FOR_TAPS


def _row_sums(memory: Memory, reading: Reading, rows: int, weights: Vector) -> Vector:
    """The reading's cells as so many rows, and each row's inner product with the weights."""
    constant = reading.constant and reading.constant * vectors.value_at(weights, 1)
    sums = to_vector([constant]).repeat(rows, 0)
    for address, weight in reading.parts:
        codes, values = memory.read(address, rows * len(weights))
        scaled = vectors.scaled(weights, weight)
        if len(weights) == 1:
            add_coded(sums, codes, vectors.outer(scaled, values))
        else:
            add_weighed_rows(sums, codes.reshape(rows, -1), values, scaled)
    return sums


def _is_variable(axis: Axis) -> bool:
    """Whether its places are the values of some of the sumcheck's variables."""
    return axis.is_direct and axis.outer.source is Source.PRODUCTS


def _variables(axis: Axis) -> list[Run]:
    return [run for run in (axis.outer, axis.inner) if run.source is Source.PRODUCTS]


def _rows(axis: Axis, challenges: Challenges) -> list[Vector]:
    """The weights of an axis's places, for each value of the sumcheck's indices on it, if any."""
    if not _variables(axis):
        return [axis_vector(axis, challenges)]

    def choices(run: Run) -> list[list[int]]:
        if run.source is Source.PRODUCTS:
            return list(np.eye(run.size, dtype=np.int8).tolist())
        return [challenges.weights(run)]

    return [to_vector(spread(axis, o, i)) for o in choices(axis.outer) for i in choices(axis.inner)]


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
