"""A test batch as the file that members hold, and its check against the commitment on chain."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from covey.client.exchange.plan import Plan
from covey.client.peers.store import Shelf
from covey.prover.bn254.curve import SCALAR_BYTES
from covey.prover.bn254.field import R, random_scalar
from covey.prover.circuit.circuit import Circuit
from covey.prover.constraints.builder import Bytes
from covey.prover.errors import CoveyError
from covey.prover.kzg.srs import Srs
from covey.prover.proof.data import DataOpening, commit_data
from covey.prover.tallies.probes import draw_probes
from covey.prover.tallies.task import InvalidTask, Task, TaskKind

BATCHES = Shelf("batch", "batches")

_LABEL = np.dtype("<f8")


class WrongBatch(CoveyError):
    """A batch's file is not what the organizer committed to, or is no batch at all."""


@dataclass(frozen=True, eq=False, repr=False)
class BlindedBatch:
    """A test batch. Its file holds the blinders, labels and inputs; probes are never sent."""

    inputs: Bytes
    labels: NDArray[Any]
    blinders: tuple[int, ...]

    @classmethod
    def of(cls, plan: Plan, inputs: Bytes, labels: NDArray[Any]) -> Self:
        return cls(inputs, labels, tuple(random_scalar() for _ in range(_columns(plan.circuit))))

    def encode(self) -> bytes:
        blinders = b"".join(blinder.to_bytes(SCALAR_BYTES) for blinder in self.blinders)
        return blinders + self.labels.astype(_LABEL).tobytes() + self.inputs.tobytes()

    @classmethod
    def decode(cls, plan: Plan, content: bytes) -> Self:
        task, size = plan.card.task, file_size(plan.circuit, plan.card.task)
        if len(content) != size:
            raise WrongBatch(f"it has {len(content):,} bytes, not {size:,}")
        start, shape = SCALAR_BYTES * _columns(plan.circuit), _label_shape(plan.circuit, task)
        starts = range(0, start, SCALAR_BYTES)
        blinders = tuple(int.from_bytes(content[at : at + SCALAR_BYTES]) for at in starts)
        if max(blinders) >= R:
            raise WrongBatch("a blinder lies outside the field")
        labels = np.frombuffer(content, _LABEL, math.prod(shape), start).reshape(shape)
        inputs = np.frombuffer(content, np.uint8, offset=start + labels.nbytes)
        try:
            labels = task.checked(labels)
        except InvalidTask as error:
            raise WrongBatch(str(error)) from None
        return cls(inputs.reshape(-1, *plan.architecture.input.shape).copy(), labels, blinders)

    def commit(self, plan: Plan, srs: Srs, probe_seed: bytes) -> DataOpening:
        probes = draw_probes(probe_seed, plan.architecture.input, plan.rule.probes)
        examples, shard_size = (self.inputs, self.labels), plan.circuit.data.shard_size
        return commit_data(
            srs, plan.card.task, *examples, plan.column_power, probes, self.blinders, shard_size
        )

    def check(self, plan: Plan, srs: Srs, probe_seed: bytes, commitment: bytes) -> DataOpening:
        """Commit anew, which shows that the cells are in range and the probes are the seed's."""
        try:
            opening = self.commit(plan, srs, probe_seed)
        except InvalidTask as error:
            raise WrongBatch(str(error)) from None
        if opening.commitment != commitment:
            raise WrongBatch("with the round's probes, it does not give the commitment on chain")
        return opening


def file_size(circuit: Circuit, task: Task) -> int:
    labels = _LABEL.itemsize * math.prod(_label_shape(circuit, task))
    inputs = circuit.batch_size * math.prod(circuit.architecture.input.shape)
    return SCALAR_BYTES * _columns(circuit) + labels + inputs


def _columns(circuit: Circuit) -> int:
    return circuit.data.column_count(circuit.column_power)


def _label_shape(circuit: Circuit, task: Task) -> tuple[int, ...]:
    rest = {TaskKind.LABELS: (task.size,), TaskKind.SURVIVAL: (2,)}.get(task.kind, ())
    return circuit.batch_size, *rest
