"""Hiding commitments to labelled data."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from covey.prover.bn254.curve import encode_point
from covey.prover.bn254.field import random_scalar
from covey.prover.circuit.circuit import Columns
from covey.prover.circuit.compile import check_batch_size
from covey.prover.circuit.data import DataLayout, label_bytes
from covey.prover.constraints.builder import Bytes
from covey.prover.kzg.srs import Srs
from covey.prover.proof.commitments import data_cells
from covey.prover.proof.memory import Memory, Piece
from covey.prover.tallies.task import InvalidTask, Task


@dataclass(frozen=True, eq=False)
class DataOpening:
    """A commitment to data, with the secrets that open it. `inputs` starts with the probes.

    `cells` holds the layout's own tensors, and `shards` any inputs that lie apart from them.
    """

    layout: DataLayout
    column_power: int
    commitment: bytes
    inputs: Bytes = field(repr=False)
    labels: NDArray[Any] = field(repr=False)
    blinders: tuple[int, ...] = field(repr=False)
    cells: Piece = field(repr=False)
    shards: tuple[Piece, ...] = field(repr=False)


def commit_data(
    srs: Srs,
    task: Task,
    inputs: Bytes,
    labels: NDArray[Any],
    column_power: int,
    probes: Bytes | None = None,
    blinders: Sequence[int] | None = None,
    shard_size: int = 0,
) -> DataOpening:
    """Commit with fresh blinders, or with given ones to check a commitment against its data.

    Inputs are bytes [examples, channels, height, width], and labels must fit the task. So whoever
    gets the same commitment from this knows that its cells are in range.
    """
    srs.require(1 << column_power)
    labels, probes = task.checked(labels), inputs[:0] if probes is None else probes
    for found in inputs, probes:
        if found.dtype != np.uint8 or found.ndim != 4 or found.shape[1:] != inputs.shape[1:]:
            raise InvalidTask(f"inputs are bytes in four axes, not {found.shape} of {found.dtype}")
    if len(inputs) != len(labels):
        raise InvalidTask(f"there are {len(inputs)} inputs and {len(labels)} labels")
    check_batch_size(len(inputs))
    _, channels, height, width = inputs.shape
    layout = DataLayout((channels, height, width), len(inputs), task, len(probes), shard_size)
    count = layout.column_count(column_power)
    if blinders is None:
        blinders = [random_scalar() for _ in range(count)]
    if len(blinders) != count:
        raise InvalidTask(f"the data has {count} columns, not {len(blinders)}")

    inputs = np.concatenate([probes, inputs])
    *shards, cells = pieces = _pieces(layout, inputs, labels, task)
    unused, points = iter(blinders), []
    for piece in pieces:
        columns = Columns(0, -(-piece.end >> column_power))
        own = list(islice(unused, columns.count))
        points += Memory(column_power, [piece]).commit(srs, columns, own)
    commitment = b"".join(map(encode_point, points))
    secrets = inputs, labels, tuple(blinders), cells, tuple(shards)
    return DataOpening(layout, column_power, commitment, *secrets)


def padded_inputs(inputs: Bytes, size: int, number: int) -> Bytes:
    """One of the runs of `size` inputs. Past the batch's end it holds zeros."""
    some = inputs[number * size : (number + 1) * size]
    return np.concatenate([some, np.zeros((size - len(some), *some.shape[1:]), np.uint8)])


def _pieces(layout: DataLayout, inputs: Bytes, labels: NDArray[Any], task: Task) -> list[Piece]:
    """The cells of each shard that lies apart, and then of the layout's own tensors."""
    if not layout.shard_size:
        return [
            Piece(0, data_cells(layout, np.moveaxis(inputs, 0, -1), *label_bytes(task, labels)))
        ]
    shards = (padded_inputs(inputs, layout.shard_size, at) for at in range(layout.shard_count))
    cells = [data_cells(layout.shard, np.moveaxis(shard, 0, -1)) for shard in shards]
    return [Piece(0, found) for found in (*cells, data_cells(layout, *label_bytes(task, labels)))]
