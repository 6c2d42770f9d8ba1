"""The two commitments that exist before a proof does: to a model, and to a batch."""

import struct
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from covey.prover.bn254.curve import POINT_BYTES, Point, encode_point
from covey.prover.bn254.field import random_scalar
from covey.prover.circuit.circuit import ROW, Circuit, Columns, Constraints
from covey.prover.circuit.data import DataLayout
from covey.prover.constraints.builder import Bytes
from covey.prover.constraints.layout import round_up
from covey.prover.constraints.relations import Section
from covey.prover.kzg.srs import Srs
from covey.prover.layers.base import InvalidNetwork
from covey.prover.network.architecture import Architecture
from covey.prover.network.inference import batch_last
from covey.prover.network.model import IntegerModel, Multipliers, check_scales
from covey.prover.network.weights import block, weight_cells, weight_columns
from covey.prover.proof.memory import Memory, Piece
from covey.prover.proof.transcript import decode_points
from covey.prover.tallies.scorecard import Scorecard


def split_model(
    architecture: Architecture, column_power: int, data: bytes, scorecard: Scorecard | None = None
) -> tuple[list[int], list[Point], tuple[float, ...]]:
    """The multipliers, columns and scales of an encoded commitment, with only points checked."""
    count = sum(architecture.multiplier_counts.values())
    count += scorecard.multiplier_count if scorecard else 0
    return _split(data, count, weight_columns(architecture, column_power), len(architecture.shapes))


def stated_model(
    circuit: Constraints, data: bytes
) -> tuple[list[int], list[Point], tuple[float, ...]]:
    """The multipliers, columns and scales of a statement's model, with only points checked."""
    columns = circuit.layout.sections[Section.WEIGHTS].count
    return _split(data, circuit.multiplier_count, columns, circuit.scale_count)


def _split(
    data: bytes, count: int, columns: int, scales: int
) -> tuple[list[int], list[Point], tuple[float, ...]]:
    layout = struct.Struct(f">{count}I{columns * POINT_BYTES}s{scales}d")
    if len(data) != layout.size:
        raise InvalidNetwork(f"the model's commitment takes {layout.size} bytes, not {len(data)}")
    fields = layout.unpack(data)
    return list(fields[:count]), decode_points(fields[count]), fields[count + 1 :]


@dataclass(frozen=True)
class ModelCommitment:
    """Hiding commitments to the weights' columns, with every public number of the model."""

    multipliers: Multipliers
    scales: tuple[float, ...]
    columns: tuple[Point, ...]

    def encode(self) -> bytes:
        multipliers = [found for _, layer in sorted(self.multipliers.items()) for found in layer]
        return (
            struct.pack(f">{len(multipliers)}I", *multipliers)
            + b"".join(map(encode_point, self.columns))
            + struct.pack(f">{len(self.scales)}d", *self.scales)
        )

    def stated(self, scorecard: Scorecard | None) -> bytes:
        """The model of a statement with this scorecard."""
        return (scorecard.model_prefix(self.scales[-1]) if scorecard else b"") + self.encode()

    @classmethod
    def decode(
        cls,
        architecture: Architecture,
        column_power: int,
        data: bytes,
        scorecard: Scorecard | None = None,
    ) -> "ModelCommitment":
        """The reverse of `stated`."""
        flat, columns, scales = split_model(architecture, column_power, data, scorecard)
        remaining = iter(flat[scorecard.multiplier_count if scorecard else 0 :])
        multipliers = {
            node: tuple(next(remaining) for _ in range(count))
            for node, count in architecture.multiplier_counts.items()
        }
        check_scales(architecture, multipliers, scales)
        commitment = cls(multipliers, scales, tuple(columns))
        if commitment.stated(scorecard) != data:
            raise InvalidNetwork("the multiplier of the model's output is not that of its scale")
        return commitment


@dataclass(frozen=True, eq=False)
class ModelOpening:
    """A commitment with the secrets that open it."""

    model: IntegerModel = field(repr=False)
    column_power: int
    blinders: tuple[int, ...] = field(repr=False)
    commitment: ModelCommitment
    cells: Piece = field(repr=False)


def commit_model(
    srs: Srs, model: IntegerModel, column_power: int, blinders: Sequence[int] | None = None
) -> ModelOpening:
    """Commit with fresh blinders, or restore an opening from its stored ones."""
    srs.require(1 << column_power)
    columns = Columns(0, weight_columns(model.architecture, column_power))
    if blinders is None:
        blinders = [random_scalar() for _ in columns.numbers]
    if len(blinders) != columns.count:
        raise InvalidNetwork(f"the model has {columns.count} columns, not {len(blinders)}")
    cells = Piece(0, weight_cells(model, column_power))
    points = Memory(column_power, [cells]).commit(srs, columns, list(blinders))
    commitment = ModelCommitment(model.multipliers, model.scales, tuple(points))
    return ModelOpening(model, column_power, tuple(blinders), commitment, cells)


def commit_batch(srs: Srs, circuit: Circuit, batch: Bytes) -> bytes:
    """Commit to a public batch. Its columns have no blinders, so anyone can recompute them."""
    srs.require(1 << circuit.column_power)
    columns = circuit.layout.sections[Section.BATCH]
    memory = Memory(circuit.column_power, [batch_piece(circuit, batch)])
    return b"".join(map(encode_point, memory.commit(srs, columns, [0] * columns.count)))


def batch_piece(circuit: Circuit, batch: Bytes) -> Piece:
    if len(batch) != circuit.batch_size:
        raise InvalidNetwork(f"the circuit takes {circuit.batch_size} inputs, not {len(batch)}")
    cells = data_cells(circuit.data, batch_last(circuit.architecture, batch))
    return Piece(circuit.layout.batch_address, cells)


def data_cells(layout: DataLayout, *tensors: NDArray[Any]) -> Bytes:
    """The values of each of the layout's `tensors`, laid out in whole rows."""
    addresses, end = layout.placed
    cells = np.zeros(round_up(end, ROW), np.uint8)
    for tensor, values in zip(layout.tensors, tensors, strict=True):
        block(cells, addresses[tensor], tensor)[:] = values
    return cells
