"""What all layers share. An activation is a byte, and stands for `(byte - zero point) * scale`."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from covey.prover.constraints.builder import Builder, Bytes, Integers
from covey.prover.constraints.relations import Index, Tensor, Term, Value
from covey.prover.errors import CoveyError
from covey.prover.layers.functions import Floats

Shape = tuple[int, int, int]  # channels, height, width; a vector is (n, 1, 1)
WeightShape = tuple[int, int, int, int]  # neurons, channels, height, width
Neurons = NDArray[np.float32]  # [neurons, inputs + 1]: a row's weights, then its bias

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


class Sizing(NamedTuple):
    """What a layer is quantised from, and the scale that its output should get."""

    source_scales: list[float]
    scale: float
    is_fixed: bool  # a later layer needs exactly this scale
    is_exact: bool  # the sums are the logits, and never become bytes
    rows: tuple[Floats, Floats] | None  # weights and bias, on the source's centred bytes


class Quantised(NamedTuple):
    scale: float
    multipliers: tuple[int, ...] = ()
    parameters: Parameters | None = None


@dataclass(frozen=True, kw_only=True)
class BaseLayer(ABC):
    """What every layer has. Each kind is a `SumLayer` or a `ByteLayer` in this folder."""

    kind: str
    sources: tuple[int, ...]

    can_be_exact: ClassVar[bool] = False  # as the last layer, its sums are the logits
    selects: ClassVar[bool] = False  # it passes values on, so scaling or a ReLU may come before it

    @abstractmethod
    def output_shape(self, source: Shape) -> Shape: ...

    @abstractmethod
    def floats(self, sources: list[Floats], neurons: Neurons | None) -> Floats:
        """The output in real numbers before any ReLU, as [channels, height, width, batch]."""

    @abstractmethod
    def quantise(self, sizing: Sizing) -> Quantised: ...

    def describe(self) -> str:
        return self.kind.replace("_", " ")

    def weight_shape(self, _source: Shape) -> WeightShape | None:
        return None

    def secret_cells(self, _node: int) -> dict[Tensor, Bytes]:
        """What the layer commits to among the weights, apart from neurons."""
        return {}

    @property
    def is_dense(self) -> bool:
        """Whether each neuron has a weight of its own for each value that the layer reads."""
        return False

    @property
    def fixed_input_scale(self) -> float | None:
        """The scale that the source must have, if any."""
        return None

    @property
    def flat_beyond(self) -> float | None:
        """The size of input past which the output stays the same, if there is one."""
        return None

    def fitted(self, _zero_point: int, _span: float) -> Self:
        """The layer with its fixed scale chosen for inputs up to `span` in size."""
        return self


@dataclass(frozen=True, kw_only=True)
class SumLayer(BaseLayer):
    """A layer that takes one exact sum of each source, and rescales their total to a byte.

    With `relu` the zero point is 0, so that saturating at the byte 0 is the ReLU.
    """

    relu: bool = False

    def output_zero_point(self, _source_zero_point: int) -> int:
        return 0 if self.relu else SIGNED_ZERO_POINT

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
class ByteLayer(BaseLayer):
    """A layer that maps the bytes of its one source straight to bytes."""

    sources: tuple[int]
    relu: ClassVar[bool] = False

    @abstractmethod
    def output_zero_point(self, source_zero_point: int) -> int: ...

    @abstractmethod
    def apply(self, source: Bytes) -> Bytes: ...

    @abstractmethod
    def constrain(self, builder: Builder, source: Value, output: Value, cell: Cell) -> None:
        """Require that `output` is `apply(source)`."""
