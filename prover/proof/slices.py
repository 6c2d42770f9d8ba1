"""Proves tallies as a series: the carry's commitment, each slice, and the last proof."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from covey.prover.bn254.curve import POINT_BYTES, encode_point
from covey.prover.bn254.field import random_scalar
from covey.prover.bn254.g2 import G2_BYTES
from covey.prover.circuit.circuit import Circuit, Columns
from covey.prover.circuit.encoding import encode_circuit
from covey.prover.circuit.slices import (
    carry_bytes,
    carry_layout,
    compile_slice,
    slice_count,
    slice_place,
)
from covey.prover.constraints.builder import Bytes, Integers, LayerTrace
from covey.prover.kzg.srs import Srs
from covey.prover.network.inference import result, run
from covey.prover.network.outputs import encode_signature
from covey.prover.network.weights import block
from covey.prover.proof import witness
from covey.prover.proof.commitments import ModelOpening
from covey.prover.proof.data import DataOpening, padded_inputs
from covey.prover.proof.memory import Memory, Piece
from covey.prover.proof.prover import checked_model, checked_scorecard, prove_memory, prove_tallies
from covey.prover.proof.statement import InvalidProof, Statement

_Parts = TypeVar("_Parts", bytes, tuple[int, ...])

logger = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Series:
    """The proofs of one statement, the slices' first. `carry` is empty if there is only one."""

    statement: Statement
    carry: bytes
    proofs: list[bytes]


def prove_series(
    srs: Srs, circuit: Circuit, opening: ModelOpening, data: DataOpening, context: bytes
) -> Series:
    """What `prove_tallies` gives, for a circuit with or without slices."""
    if not circuit.slice_size:
        statement, proof = prove_tallies(srs, circuit, opening, data, context)
        return Series(statement, b"", [proof])
    prover = SeriesProver.start(srs, circuit, opening, data, context)
    proofs = []
    for number in range(count := slice_count(circuit)):
        proofs.append(prover.prove_slice(number))
        logger.info("Proved slice %d of %d.", number + 1, count)
    return Series(prover.statement, prover.carry, [*proofs, prover.prove_last()])


def series_statements(
    circuit: Circuit, whole: Statement, carry: bytes
) -> Iterator[tuple[Circuit, Statement]]:
    """What each proof must show, if together they are to show the `whole` statement."""
    columns = circuit.data.column_count(circuit.column_power)
    if (len(whole.batch), len(carry)) != (POINT_BYTES * columns, carry_bytes(circuit)):
        raise InvalidProof("the batch's commitment or the carry has the wrong length")
    for number in range(slice_count(circuit)):
        yield _slice_statement(circuit, whole, carry, number)
    yield circuit, _last_statement(circuit, whole, carry)


def _slice_statement(
    last: Circuit, whole: Statement, carry: bytes, number: int
) -> tuple[Circuit, Statement]:
    circuit, (shard, _) = compile_slice(last, number), slice_place(last, number)
    inputs = _part(whole.batch, POINT_BYTES * _shard_columns(last), shard)
    carried = _part(carry, POINT_BYTES * carry_layout(last).column_count, shard)
    encoded = encode_circuit(circuit, whole.circuit[:G2_BYTES])
    return circuit, Statement(whole.context, encoded, whole.model, inputs + carried, b"")


def _last_statement(last: Circuit, whole: Statement, carry: bytes) -> Statement:
    return replace(whole, batch=whole.batch[POINT_BYTES * _columns_before_labels(last) :] + carry)


def _shard_columns(last: Circuit) -> int:
    return last.data.shard.column_count(last.column_power)


def _columns_before_labels(last: Circuit) -> int:
    return last.data.shard_count * _shard_columns(last) if last.data.shard_size else 0


def _part(parts: _Parts, length: int, number: int) -> _Parts:
    return parts[number * length : (number + 1) * length]


@dataclass(frozen=True, eq=False)
class SeriesProver:
    """A model's results on a batch, committed as `carry`. The proofs can come in any order."""

    srs: Srs
    circuit: Circuit
    opening: ModelOpening = field(repr=False)
    data: DataOpening = field(repr=False)
    statement: Statement
    carry: bytes
    blinders: tuple[int, ...] = field(repr=False)
    cells: Bytes = field(repr=False)  # [shard, cell]
    logits: Integers = field(repr=False)  # [output, input]

    @classmethod
    def start(
        cls,
        srs: Srs,
        circuit: Circuit,
        opening: ModelOpening,
        data: DataOpening,
        context: bytes,
        blinders: Sequence[int] | None = None,
    ) -> "SeriesProver":
        """Run the model on each slice. Give `blinders` only to go on with an earlier series."""
        model, scorecard = checked_model(srs, circuit, opening), checked_scorecard(circuit, data)
        cells, logits, bits = _results(circuit, opening, data)
        columns = Columns(0, cells.size >> circuit.column_power)
        blinders = list(blinders or [random_scalar() for _ in columns.numbers])
        points = Memory(circuit.column_power, [Piece(0, cells.ravel())]).commit(
            srs, columns, blinders
        )
        tallies = scorecard.count(logits.T[data.layout.probes :], data.labels, model.scales[-1])
        statement = Statement(
            context=context,
            circuit=encode_circuit(circuit, srs.tau_g2),
            model=opening.commitment.stated(scorecard),
            batch=data.commitment,
            outputs=scorecard.encode(tallies) + encode_signature(bits),
        )
        carry = b"".join(map(encode_point, points))
        return cls(srs, circuit, opening, data, statement, carry, tuple(blinders), cells, logits)

    def prove_slice(self, number: int) -> bytes:
        last, data = self.circuit, self.data
        circuit, statement = _slice_statement(last, self.statement, self.carry, number)
        shard, _ = slice_place(last, number)
        trace = run(self.opening.model, padded_inputs(data.inputs, last.slice_size, number))
        inputs = data.shards[shard] if data.shards else data.cells
        memory = self._memory(circuit, inputs, self.cells[shard], trace)
        del trace
        blinders = _part(data.blinders, _shard_columns(last), shard)
        blinders += _part(self.blinders, carry_layout(last).column_count, shard)
        return prove_memory(self.srs, circuit, statement, memory, self.opening.blinders, blinders)

    def prove_last(self) -> bytes:
        circuit = self.circuit
        statement = _last_statement(circuit, self.statement, self.carry)
        trace = {circuit.architecture.last: LayerTrace([], self.logits, np.empty(0, np.uint8))}
        memory = self._memory(circuit, self.data.cells, self.cells.ravel(), trace)
        blinders = self.data.blinders[_columns_before_labels(circuit) :] + self.blinders
        return prove_memory(self.srs, circuit, statement, memory, self.opening.blinders, blinders)

    def _memory(
        self, circuit: Circuit, batch: Piece, carry: Bytes, trace: dict[int, LayerTrace]
    ) -> Memory:
        layout = circuit.layout
        batch = replace(batch, address=layout.batch_address)
        memory = witness.assign(circuit, self.opening, batch, trace)
        memory.pieces.append(Piece(layout.carry_address, carry))
        return memory


def _results(
    last: Circuit, opening: ModelOpening, data: DataOpening
) -> tuple[Bytes, Integers, NDArray[np.bool_]]:
    """The carries' cells, the logits [output, input] and the signature [neuron, probe]."""
    architecture, carry, size = last.architecture, carry_layout(last), last.slice_size
    cells = np.zeros((last.data.shard_count, carry.cells), np.uint8)
    logits, bits = [], []
    for number in range(slice_count(last)):
        trace = run(
            opening.model, padded_inputs(data.inputs, last.slice_size, number), with_hints=False
        )
        logits.append(result(architecture, architecture.last, trace[architecture.last]))
        fires = {node: result(architecture, node, trace[node]) > 0 for node in carry.bits}
        bits.append(np.concatenate([np.empty((0, size), np.bool_), *fires.values()]))
        raised = logits[-1] + carry.largest
        values = {limb: raised >> 8 * place & 255 for place, limb in enumerate(carry.logits)}
        values |= {carry.bits[node]: found.astype(np.int64) for node, found in fires.items()}
        shard, start = slice_place(last, number)
        for tensor, address in carry.placed[0].items():
            block(cells[shard], address, tensor)[:, start : start + size] = values[tensor]
    layout = last.data
    return cells, np.hstack(logits)[:, : layout.samples], np.hstack(bits)[:, : layout.probes]
