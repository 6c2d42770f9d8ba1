"""Evaluates a factor at every value of the product sumcheck's variables."""

from math import prod

import numpy as np

from covey.prover.bn254 import vectors
from covey.prover.bn254.field import Vector, to_vector
from covey.prover.bn254.table import Table
from covey.prover.circuit.circuit import Axis, Reading, Run, Source
from covey.prover.constraints.relations import bits_for
from covey.prover.kzg.commit import BYTES
from covey.prover.proof.claims import Challenges, spread
from covey.prover.proof.memory import Memory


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
    """A factor of a matrix product or a convolution: its free indices are summed away.

    The last axis is always one of those, the batch or the neurons, and it goes while the cells
    are still bytes. A factor that reads none of the `variables` is the same for all their values.
    """
    *shape, width = padded_shape(reading)
    weights = axis_vector(reading.axes[-1], challenges)
    table = to_vector([reading.constant * vectors.value_at(weights, 1)]).repeat(prod(shape), 0)
    for address, weight in reading.parts:
        codes, values = memory.read(address, prod(shape) * width)
        vectors.add_scaled(
            table, vectors.weigh_rows(codes.reshape(-1, width), values, weights), weight
        )

    inner = 1
    for place in reversed(range(len(shape))):
        table, kept = _reduce_axis(table, shape[place], inner, reading.axes[place], challenges)
        padded = 1 << bits_for(kept) if place else kept
        table, inner = vectors.resized(table, kept, padded, inner), inner * padded
    if reading.repeats:
        table = vectors.scaled(table, challenges.repeated(reading.repeats))
    if all(Source.PRODUCTS not in (at.outer.source, at.inner.source) for at in reading.axes):
        table = table.repeat(1 << variables, 0)
    return Table(table)


def _reduce_axis(
    table: Vector, places: int, inner: int, axis: Axis, challenges: Challenges
) -> tuple[Vector, int]:
    """Replace the middle axis of [outer, places, inner] by the sumcheck's index, of this size."""
    if axis.is_direct and axis.outer.source is Source.PRODUCTS:
        return vectors.resized(table, places, axis.outer.size, inner), axis.outer.size

    def choices(run: Run) -> list[list[int]]:
        if run.source is Source.PRODUCTS:
            return list(np.eye(run.size, dtype=np.int8).tolist())
        return [challenges.weights(run)]

    rows = [to_vector(spread(axis, o, i)) for o in choices(axis.outer) for i in choices(axis.inner)]
    return vectors.contract(table, places, rows, inner), len(rows)
