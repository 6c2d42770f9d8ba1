"""The tensors that a model's operations take and give."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from covey.client.importers.curves import GRID
from covey.client.importers.folding import Cells, Constant
from covey.client.importers.operations import Operation
from covey.prover.layers.functions import Floats

Rearrangement = Callable[[NDArray[Any]], NDArray[Any]]


class Statistic(NamedTuple):
    """What a tensor is to another, as a part of a norm that is spelled out in arithmetic."""

    kind: Literal["mean", "centred", "square", "variance", "deviation", "inverse deviation"]
    of: "GraphTensor"
    axis: int = 0
    epsilon: float = 0.0


@dataclass(frozen=True, eq=False)
class GraphTensor:
    """A tensor that depends on the input, without its batch axis.

    `cells` has the tensor's shape and says which of the operation's outputs each entry is, so
    that reshaping and transposing cost no layer. It holds each output at least once.
    """

    operation: Operation
    cells: Cells
    moment: Statistic | None = None

    @property
    def shape(self) -> tuple[int, ...]:
        return self.cells.shape

    @property
    def repeats(self) -> bool:
        return self.cells.size > self.operation.size

    @cached_property
    def in_order(self) -> bool:
        return bool((self.cells.ravel() == np.arange(self.cells.size)).all())

    @property
    def curve(self) -> tuple[Operation, Floats]:
        return self.operation.curve or (self.operation, GRID)

    @property
    def stored_axes(self) -> list[int]:
        """Its axes in the order in which the operation gives them, with the slowest first."""
        axes = list(range(self.cells.ndim))
        if self.in_order:
            return axes
        corner = self.cells[(slice(2),) * len(axes)]
        gaps = [int(np.ptp(np.moveaxis(corner, axis, -1)[(0,) * (len(axes) - 1)])) for axis in axes]
        return sorted(axes, key=lambda axis: -gaps[axis])

    def equals(self, other: "GraphTensor") -> bool:
        return self.operation is other.operation and np.array_equal(self.cells, other.cells)

    def reshaped(self, shape: Sequence[int]) -> "GraphTensor":
        cells = self.cells.reshape(shape)
        return self if cells.shape == self.shape else GraphTensor(self.operation, cells)

    def transposed(self, axes: Sequence[int]) -> "GraphTensor":
        return GraphTensor(self.operation, self.cells.transpose(axes))

    def restored(self, axes: Sequence[int]) -> "GraphTensor":
        """The reverse of `transposed`."""
        return self.transposed(np.argsort(axes).tolist())

    def unexpanded(self) -> "GraphTensor":
        """The tensor with length 1 on each axis along which it only repeats itself."""
        cells = self.cells
        for axis in range(cells.ndim if self.repeats else 0):
            if (cells == (first := cells.take([0], axis))).all():
                cells = first
        return replace(self, cells=cells) if self.repeats else self


@dataclass(frozen=True, eq=False)
class BatchTensor:
    """A tensor whose first axis is not the batch. `cells` counts on through the batch's inputs."""

    operation: Operation
    cells: Cells


Activation = GraphTensor | BatchTensor
Operand = GraphTensor | Constant
