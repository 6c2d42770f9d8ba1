"""Where inputs and labels lie in a batch's columns. It depends on no model."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from covey.prover.constraints.builder import Builder
from covey.prover.constraints.layout import place
from covey.prover.constraints.relations import (
    Section,
    Tensor,
    Value,
    bits_for,
    indices_of,
    total,
)
from covey.prover.layers.base import Shape
from covey.prover.tallies.task import (
    TARGET_BYTES,
    TARGET_OFFSET,
    Task,
    TaskKind,
    follow_up_order,
    whole_targets,
)


@dataclass(frozen=True)
class DataLayout:
    """A batch's tensors. The inputs are the probes, then the examples; labels need a task.

    With a `shard_size`, a power of two, the inputs lie in shards of that many, each in columns of
    its own, and the labels follow in theirs. Without one, the whole batch is the only shard.
    """

    shape: Shape
    examples: int
    task: Task | None = None
    probes: int = 0
    shard_size: int = 0

    @property
    def samples(self) -> int:
        return self.probes + self.examples

    @property
    def shard(self) -> "DataLayout":
        return DataLayout(self.shape, self.shard_size) if self.shard_size else self

    @property
    def shard_count(self) -> int:
        return -(-self.samples // self.shard.samples)

    @property
    def inputs(self) -> Tensor:
        return Tensor("batch", Section.BATCH, (*self.shape, self.samples))

    @property
    def labels(self) -> list[Tensor]:
        """The tensors that `label_bytes` fills."""
        task, count = self.task, self.examples
        shapes: dict[str, tuple[int, ...]] = {}
        if task and task.kind is TaskKind.NUMBER:
            shapes = {f"targets.{limb}": (count,) for limb in range(TARGET_BYTES)}
        elif task and task.kind is TaskKind.SURVIVAL:
            shapes = {"order": (_order_bits(count), count), "events": (1, count)}
        elif task:
            shapes = {"labels": (task.binary_labels or task.size, count)}
        return [Tensor(name, Section.BATCH, shape) for name, shape in shapes.items()]

    @property
    def tensors(self) -> list[Tensor]:
        """What lies in the columns after the shards', or else in all."""
        return self.labels if self.shard_size else [self.inputs, *self.labels]

    @cached_property
    def placed(self) -> tuple[dict[Tensor, int], int]:
        """The address of each of `tensors` from their first column on, and where they end."""
        return place(self.tensors, 0)

    def column_count(self, column_power: int) -> int:
        shards = self.shard_count * self.shard.column_count(column_power) if self.shard_size else 0
        return shards + -(-self.placed[1] >> column_power)


def label_bytes(task: Task, labels: NDArray[Any]) -> list[NDArray[Any]]:
    """A target's bytes, or the follow-up order's bits and the events, or a bit for each answer."""
    labels = task.checked(labels)
    if task.kind is TaskKind.NUMBER:
        targets = whole_targets(labels) + TARGET_OFFSET
        return [targets >> 8 * limb & 255 for limb in range(TARGET_BYTES)]
    if task.kind is TaskKind.SURVIVAL:
        places = np.arange(_order_bits(len(labels)))[:, None]
        return [follow_up_order(labels) >> places & 1, labels[None, :, 1]]
    if task.binary_labels:
        return [labels.reshape(len(labels), -1).T]
    return [labels == np.arange(task.size)[:, None]]


def constrain_labels(builder: Builder, task: Task, tensors: list[Tensor]) -> None:
    """Require that these tensors of bytes are labels of the task. Any bytes make a number."""
    if task.kind is TaskKind.NUMBER:
        return
    for tensor in tensors:
        value, at = Value.of_limbs([tensor]), indices_of(tensor.shape)
        if task.kind is TaskKind.CLASS and not task.binary_labels:
            builder.require("one class", at[1:], total((task.size * value - 1)[at], over=at[:1]))
        else:
            builder.require(f"{tensor.name} are bits", at, total(value[at], (value - 1)[at]))


def _order_bits(examples: int) -> int:
    return max(bits_for(examples), 1)
