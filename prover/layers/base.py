"""What all layers share. An activation is a byte, and stands for `(byte - zero point) * scale`."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from covey.prover.constraints.builder import Builder, Bytes, Integers
from covey.prover.constraints.relations import Index, Term, Value
from covey.prover.errors import CoveyError

Shape = tuple[int, int, int]  # channels, height, width; a vector is (n, 1, 1)

SIGNED_ZERO_POINT = 128


class InvalidNetwork(CoveyError):
    """An architecture, a model or a batch that cannot be run or proved."""


class Cell(NamedTuple):
    """The indices of one activation."""

    channel: Index
    row: Index
    column: Index
    sample: Index

    @classmethod
    def over(cls, shape: Shape, batch_size: int) -> "Cell":
        return cls(*map(Index, cls._fields, (*shape, batch_size)))


@dataclass(frozen=True)
class Parameters:
    """A linear layer's integers: weights [neurons, channels, height, width], bias [neurons]."""

    weights: NDArray[np.int8]
    bias: NDArray[np.int32]


class Operand(NamedTuple):
    """A layer's input inside the circuit."""

    raw: Value
    zero_point: int

    @property
    def centred(self) -> Value:
        return self.raw - self.zero_point


@dataclass(frozen=True, kw_only=True)
class SumLayer(ABC):
    """A layer that takes one exact sum of each source, and rescales their total to a byte.

    With `relu` the zero point is 0, so that saturating at the byte 0 is the ReLU.
    """

    sources: tuple[int, ...]
    relu: bool = False

    def output_zero_point(self, _source_zero_point: int) -> int:
        return 0 if self.relu else SIGNED_ZERO_POINT

    @abstractmethod
    def output_shape(self, source: Shape) -> Shape: ...

    @abstractmethod
    def largest_sum(self, source: Shape, parameters: Parameters | None) -> int:
        """A bound on the sum's size for all inputs and, where none are given, all parameters."""

    @abstractmethod
    def sum(self, centred: NDArray[np.int16], parameters: Parameters | None) -> Integers:
        """The sum of one source, given less its zero point as [channels, height, width, batch]."""

    @abstractmethod
    def terms(self, builder: Builder, source: Operand, cell: Cell) -> list[Term]:
        """The same sum, as terms of a relation."""


@dataclass(frozen=True, kw_only=True)
class ByteLayer(ABC):
    """A layer that maps the bytes of its one source straight to bytes."""

    sources: tuple[int]

    @abstractmethod
    def output_zero_point(self, source_zero_point: int) -> int: ...

    @abstractmethod
    def output_shape(self, source: Shape) -> Shape: ...

    @abstractmethod
    def apply(self, source: Bytes) -> Bytes: ...

    @abstractmethod
    def constrain(self, builder: Builder, source: Value, output: Value, cell: Cell) -> None:
        """Require that `output` is `apply(source)`."""
