"""Hiding commitments to labelled data."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from covey.prover.bn254.curve import encode_point
from covey.prover.bn254.field import random_scalar
from covey.prover.circuit.circuit import Columns
from covey.prover.circuit.compile import check_batch_size
from covey.prover.circuit.data import DataLayout, label_bytes
from covey.prover.constraints.builder import Bytes
from covey.prover.constraints.layout import round_up
from covey.prover.kzg.srs import Srs
from covey.prover.proof.commitments import data_cells
from covey.prover.proof.memory import Memory, Piece
from covey.prover.tallies.task import InvalidTask, Task


@dataclass(frozen=True, eq=False)
class DataOpening:
    """A commitment to data, with the secrets that open it. `inputs` starts with the probes."""

    layout: DataLayout
    column_power: int
    commitment: bytes
    inputs: Bytes = field(repr=False)
    labels: NDArray[Any] = field(repr=False)
    blinders: tuple[int, ...] = field(repr=False)
    cells: Piece = field(repr=False)


def commit_data(
    srs: Srs,
    task: Task,
    inputs: Bytes,
    labels: NDArray[Any],
    column_power: int,
    probes: Bytes | None = None,
    blinders: Sequence[int] | None = None,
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
    layout = DataLayout((channels, height, width), len(inputs), task, len(probes))
    columns = Columns(0, round_up(layout.placed[1], 1 << column_power) >> column_power)
    if blinders is None:
        blinders = [random_scalar() for _ in columns.numbers]
    if len(blinders) != columns.count:
        raise InvalidTask(f"the data has {columns.count} columns, not {len(blinders)}")

    inputs = np.concatenate([probes, inputs])
    cells = Piece(0, data_cells(layout, np.moveaxis(inputs, 0, -1), *label_bytes(task, labels)))
    points = Memory(column_power, [cells]).commit(srs, columns, list(blinders))
    commitment = b"".join(map(encode_point, points))
    return DataOpening(layout, column_power, commitment, inputs, labels, tuple(blinders), cells)
