"""What all layers share. An activation is an integer `a` for `(a - zero point) * scale`."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from covey.prover.constraints.builder import Activations, Builder, Bytes, Integers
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


class RowFormat(NamedTuple):
    """The bytes of each of a neuron's weights, of its bias and of its divisor, if it has one."""

    weight: int = 1
    bias: int = 3
    divisor: int = 0

    @property
    def weight_offset(self) -> int:
        """Signed numbers are committed with an offset, which takes their sign away."""
        return 1 << 8 * self.weight - 1

    @property
    def bias_offset(self) -> int:
        return 1 << 8 * self.bias - 1

    @property
    def weight_type(self) -> np.dtype[Any]:
        return np.dtype(f"i{self.weight}")

    @property
    def bias_type(self) -> np.dtype[Any]:
        return np.dtype(np.int64 if self.divisor else np.int32)


PLAIN_ROWS = RowFormat()


@dataclass(frozen=True)
class Parameters:
    """A layer's integers: weights [neurons, channels, height, width], then one for each neuron."""

    weights: NDArray[np.signedinteger[Any]]
    bias: NDArray[np.signedinteger[Any]]
    divisors: Integers | None = None
    row_format: RowFormat = PLAIN_ROWS


class Port(NamedTuple):
    """What the architecture says of a node's output."""

    shape: Shape
    bits: int
    zero_point: int

    @property
    def top(self) -> int:
        return (1 << self.bits) - 1


class Operand(NamedTuple):
    """A layer's input inside the circuit."""

    raw: Value
    zero_point: int

    @property
    def centred(self) -> Value:
        return self.raw - self.zero_point

    @property
    def port(self) -> Port:
        channels, height, width, _ = self.raw.shape
        return Port((channels, height, width), 8 * len(self.raw.parts), self.zero_point)


class Sizing(NamedTuple):
    """What a layer is quantised from, and the scale that its output should get."""

    source_scales: list[float]
    scale: float
    is_fixed: bool  # a later layer needs exactly this scale
    is_exact: bool  # the sums are the logits, and never become bytes
    rows: tuple[Floats, Floats] | None  # weights and bias, on the source's centred integers
    ports: tuple[Port, ...] = ()
    source_means: Floats | None = None  # what each of the source's channels holds on average


class Quantised(NamedTuple):
    scale: float
    multipliers: tuple[int, ...] = ()
    parameters: Parameters | None = None


@dataclass(frozen=True, kw_only=True)
class BaseLayer(ABC):
    """What every layer has. Each kind is a `SumLayer`, a `ByteLayer` or a `GadgetLayer`."""

    kind: str
    sources: tuple[int, ...]

    can_be_exact: ClassVar[bool] = False  # as the last layer, its sums are the logits
    selects: ClassVar[bool] = False  # it passes values on, so scaling or a ReLU may come before it
    keeps_bits: ClassVar[bool] = False  # it moves activations of any size, and not only bytes

    @abstractmethod
    def output_shape(self, source: Shape) -> Shape: ...

    @abstractmethod
    def floats(self, sources: list[Floats], neurons: Neurons | None) -> Floats:
        """The output in real numbers before any ReLU, as [channels, height, width, batch]."""

    @abstractmethod
    def quantise(self, sizing: Sizing) -> Quantised: ...

    def describe(self) -> str:
        return self.kind.replace("_", " ")

    def output_bits(self, source_bits: int) -> int:
        return source_bits if self.keeps_bits else 8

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
    """A layer that maps the activations of its one source straight to others, with no sum."""

    sources: tuple[int]
    relu: ClassVar[bool] = False

    @abstractmethod
    def output_zero_point(self, source_zero_point: int) -> int: ...

    @abstractmethod
    def apply(self, source: Activations) -> Activations: ...

    @abstractmethod
    def constrain(self, builder: Builder, source: Value, output: Value, cell: Cell) -> None:
        """Require that `output` is `apply(source)`."""
