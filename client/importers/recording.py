"""The list of a model's operations, and the ways to rearrange their outputs."""

from collections.abc import Callable, Sequence
from math import prod
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from covey.client.importers.folding import Cells, Constant, Folding, Tensors
from covey.client.importers.operations import (
    Action,
    Excerpt,
    Marker,
    Move,
    Operation,
    UnsupportedOperation,
)
from covey.client.importers.tensors import (
    Activation,
    BatchTensor,
    GraphTensor,
    Rearrangement,
)
from covey.prover.layers.functions import Floats
from covey.prover.network.architecture import MAX_ACTIVATIONS, MAX_LAYERS, Layer, output_shape
from covey.prover.network.encoding import as_planes

MAX_OPERATIONS = 16 * MAX_LAYERS
# Values that the operations read and make for an input: so many, and more for each million weights.
MAX_HANDLED, _PER_MILLION = 1 << 27, 1 << 26

MIXES_BATCH = "it mixes the inputs of a batch; keep the first axis for the inputs alone"


class Recording:
    """A model's operations so far. `place` names the latest; training never changes `constants`.

    `tensors` are the model's own, as they are now. `weights` is about how many numbers it has.
    """

    def __init__(
        self, sample_shape: Sequence[int], batch: int, weights: int, tensors: Tensors | None = None
    ) -> None:
        self.batch = batch
        self.place = "the input"
        self.constants: dict[str, Floats] = {}
        self.operations: list[Operation] = []
        self._tensors = tensors or {}
        self._handled, self._limit = 0, MAX_HANDLED + _PER_MILLION * (weights // 10**6)
        self.input = self.record(Marker.INPUT, [], sample_shape)

    def refuse(self, reason: str = "") -> UnsupportedOperation:
        return UnsupportedOperation(self.place, reason)

    def handle(self, values: int) -> None:
        """Count values against a limit: each costs time, and a small file holds many operations."""
        self._handled += values
        if self._handled > self._limit:
            raise self.refuse(f"the model's operations come to over {self._limit:,} values")

    def constant(self, numbers: ArrayLike) -> Constant:
        name = f"constant {len(self.constants)}"
        self.constants[name] = np.asarray(numbers, np.float32)
        return Constant.whole(name, self.constants[name].shape)

    def tensor(self, name: str) -> Floats:
        return self.constants[name] if name in self.constants else self._tensors[name]

    def value(self, constant: Constant) -> Floats:
        return constant.of(self.tensor(constant.name))

    def scalar(self, operand: object) -> float | None:
        """The operand's value, if it is one number that training never changes."""
        is_fixed = isinstance(operand, Constant) and operand.name in self.constants
        if isinstance(operand, Constant) and is_fixed and prod(operand.shape) == 1:
            return float(self.value(operand).item())
        return None

    def full_shape(self, x: Activation) -> tuple[int, ...]:
        return (self.batch, *x.shape) if isinstance(x, GraphTensor) else x.cells.shape

    def reshape(self, x: Activation, shape: Sequence[int]) -> Activation:
        """Give `x` another shape, which includes the batch."""
        if isinstance(x, GraphTensor) and tuple(shape[:1]) == (self.batch,):
            self.handle(x.cells.size)
            return x.reshaped(shape[1:])
        return self.rearrange(x, lambda cells: cells.reshape(shape))

    def rearrange(self, x: Activation, function: Rearrangement) -> Activation:
        """Apply a function that only moves, drops or repeats the entries of a whole batch."""
        return self.tensor_of(x.operation, function(self.batch_cells(x)))

    def batch_cells(self, x: Activation) -> Cells:
        self.handle(prod(self.full_shape(x)))
        if isinstance(x, BatchTensor):
            return x.cells
        return np.add.outer(np.arange(self.batch) * x.operation.size, x.cells)

    def tensor_of(self, operation: Operation, cells: Cells) -> Activation:
        """The tensor with these of an operation's `batch_cells`."""
        if cells.size == 0:
            raise self.refuse("it gives an empty tensor")
        self.handle(cells.size // self.batch)
        if cells.shape[:1] != (self.batch,) or cells[0].max() >= operation.size:
            return BatchTensor(operation, cells)
        own = np.array(cells[0], np.int32)
        if any((cells[at] != own + at * operation.size).any() for at in range(1, self.batch)):
            return BatchTensor(operation, cells)
        present = np.zeros(operation.size, np.bool_)
        present[own] = True
        if present.all():
            return GraphTensor(operation, own)
        kept = np.flatnonzero(present)
        cut = self.record(Excerpt(kept), [GraphTensor(operation, own)], kept.shape)
        return GraphTensor(cut.operation, np.asarray(present.cumsum(dtype=np.int32)[own] - 1))

    def batch_first(self, x: object) -> GraphTensor:
        if isinstance(x, BatchTensor):
            raise self.refuse(f"the batch is not its first axis, or {MIXES_BATCH}")
        if not isinstance(x, GraphTensor):
            raise self.refuse("its operand is not an activation that depends on the input")
        return x

    def by_rows(
        self, operation: Callable[..., Any], operands: Sequence[Any], *, has_matrix: bool
    ) -> Any:
        """Run an operation that treats each row of the last axis alike, wherever the batch is."""
        mixed = next((x for x in operands if isinstance(x, BatchTensor)), None)
        if mixed is None:
            return operation(*operands)
        leading = mixed.cells.shape[:-1]
        order = np.argsort(mixed.cells[..., :1].ravel() // mixed.operation.size, kind="stable")

        def rows(cells: Cells) -> Cells:
            if cells.shape[:-1] != leading or len(order) % self.batch:
                raise self.refuse(MIXES_BATCH)
            return cells.reshape(len(order), -1)[order].reshape(self.batch, -1, *cells.shape[-1:])

        def put_back(cells: Cells) -> Cells:
            return cells.reshape(len(order), -1)[np.argsort(order)].reshape(*leading, -1)

        constants = [x for x in operands if isinstance(x, Constant | np.ndarray)]
        if not has_matrix and any(prod(x.shape[:-1]) > 1 for x in constants):
            raise self.refuse("the batch is not its first axis")
        gathered = [
            self.batch_first(self.rearrange(x, rows)) if isinstance(x, Activation) else x
            for x in operands
        ]
        return self.rearrange(operation(*gathered), put_back)

    def apply(
        self, layer: Layer, *sources: GraphTensor, folding: Folding | None = None
    ) -> GraphTensor:
        """Add a layer that reads each source as channels and places, in its present layout."""
        reads = tuple(as_planes(x.shape) for x in sources)
        planes = output_shape(layer, list(reads))
        rank = len(sources[0].shape)
        shape = planes if rank == 3 else planes[::2] if rank == 2 else (prod(planes),)
        result = self.record(layer, [self.ordered(x) for x in sources], shape)
        result.operation.reads, result.operation.folding = reads, folding
        return result

    def ordered(self, x: GraphTensor) -> GraphTensor:
        """The same tensor from an operation that gives its entries in order."""
        if self.unrepeated(x).in_order:
            return x
        return self.record(Move(x.cells.reshape(as_planes(x.shape))), [x], x.shape)

    def unrepeated(self, x: GraphTensor) -> GraphTensor:
        if x.repeats:
            raise self.refuse("it reads values that were repeated, as by upsampling")
        return x

    def record(
        self, action: Action, sources: Sequence[GraphTensor], shape: Sequence[int] | None = None
    ) -> GraphTensor:
        """Add an operation. Without a `shape`, it maps each cell of its first source to one."""
        if len(self.operations) > MAX_OPERATIONS:
            raise self.refuse(f"the model has over {MAX_OPERATIONS:,} operations")
        size = sources[0].operation.size if shape is None else prod(shape)
        if not 1 <= size <= MAX_ACTIVATIONS:
            raise self.refuse(f"it has {size} values, not 1 to {MAX_ACTIVATIONS}")
        self.handle(sum(x.cells.size for x in sources) + (0 if shape is None else size))
        operation = Operation(action, tuple(x.operation for x in sources), self.place, size)
        self.operations.append(operation)
        if shape is None:
            return GraphTensor(operation, sources[0].cells)
        return GraphTensor(operation, np.arange(size, dtype=np.int32).reshape(shape))
