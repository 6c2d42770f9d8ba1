"""A compiled circuit: all that a verifier needs to know of an architecture, as plain data.

Every relation is checked at one random point, so each of its indices has become a `Run` of
weights and each view a `Reading`: one weighted sum over the committed cells.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from enum import IntEnum, auto
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from covey.prover.bn254.curve import POINT_BYTES, SCALAR_BYTES
from covey.prover.circuit.data import DataLayout
from covey.prover.constraints.builder import Private, TableLookup
from covey.prover.constraints.relations import PublicVector, Scalar, Section, Tensor, bits_for
from covey.prover.constraints.worksheet import Derived, Permutation
from covey.prover.network.architecture import Architecture
from covey.prover.network.outputs import Outputs, SignatureRule
from covey.prover.tallies.scorecard import Scorecard

ROW_BITS = 8
ROW = 1 << ROW_BITS  # cells that are not bytes take whole rows; a column is at least one row

PRODUCT_DEGREE = 4  # three factors and the zero check's weight
LINEAR_DEGREE = 2
SPARE_PADS_BEFORE, SPARE_PADS_AFTER = 1, 3  # with the spare cells, they hide the opening
_OTHER_POINTS = 4  # the pads' commitment and the opening's three points
_OPENING_SCALARS = 4  # beside the strands' values
_ONE_STRAND_POWER = 10
_MOST_STRANDS = 64  # their spare cells need a code each


class Source(IntEnum):
    """Where the weights of an index come from."""

    ONES = 0
    DOUBLING = auto()
    ZERO_CHECK = auto()  # powers of the challenge rho
    PRODUCTS = auto()  # eq at the product sumcheck's point
    CELLS = auto()  # eq at the cell sumcheck's point


class Run(NamedTuple):
    """The weights of an index's `size` values, made from the source's bits from `start` on."""

    source: Source
    start: int
    size: int

    @property
    def bits(self) -> int:
        return bits_for(self.size)


UNIT = Run(Source.ONES, 0, 1)


class Axis(NamedTuple):
    """Gives place `stride * t + k + offset` of `cells` the weight `outer[t] * inner[k]`."""

    outer: Run
    cells: Run
    stride: int = 1
    inner: Run = UNIT
    offset: int = 0

    @property
    def is_direct(self) -> bool:
        """Whether value t of the index is simply place t of the axis."""
        plain = (self.stride, self.inner, self.offset) == (1, UNIT, 0)
        return plain and self.outer.size <= self.cells.size

    def over_live_places(self) -> "Axis":
        """The same axis on a tensor of ones, which is what a view's constant amounts to."""
        places = self.outer.size if self.is_direct else self.cells.size
        return self._replace(cells=Run(Source.ONES, 0, places))


@dataclass(frozen=True)
class Reading:
    """A constant plus tensors, each an address and a weight, summed with the axes' weights.

    The axes go from the highest address bits to the lowest. `repeats` are the indices that the
    view does not depend on. `stacks` counts the parts that make each stacked number, in turn.
    """

    axes: tuple[Axis, ...]
    parts: tuple[tuple[int, int], ...]
    constant: int
    repeats: tuple[Run, ...]
    stacks: tuple[int, ...]

    @property
    def bits(self) -> int:
        return sum(axis.cells.bits for axis in self.axes)


@dataclass(frozen=True)
class Factor:
    """A reading that depends on the first `variables` variables of the product sumcheck."""

    reading: Reading
    variables: int


@dataclass(frozen=True)
class Product:
    """A term of two or three factors, each given by its number and its shift."""

    relation: int
    coefficient: Scalar
    pointwise: bool
    factors: tuple[int, ...]
    shifts: tuple[Scalar, ...]
    weights: tuple[Axis, ...] = ()  # of each free index that several factors read


@dataclass(frozen=True)
class LinearTerm:
    relation: int
    coefficient: Scalar
    reading: Reading


@dataclass(frozen=True)
class PublicSum:
    relation: int
    coefficient: int
    vector: PublicVector
    run: Run
    repeats: tuple[Run, ...]


@dataclass(frozen=True)
class TableSum:
    """The term `-N(beta) / prod(beta + key)`, over the keys of a table's rows.

    `table` is an offset into the constants, and `counts` the address of N's 256 coefficients.
    """

    relation: int
    counts: int
    table: int


@dataclass(frozen=True)
class Columns:
    start: int
    count: int

    @property
    def numbers(self) -> range:
        return range(self.start, self.start + self.count)


@dataclass(frozen=True)
class Layout:
    """Where everything lies. `spare` is a random row.

    The cells from `first_ranged` up to `ranged` are range-checked.
    """

    column_power: int
    sections: dict[Section, Columns]
    addresses: dict[Tensor, int]
    ranged: int
    spare: int
    first_ranged: int = 0

    @property
    def batch_address(self) -> int:
        return self.sections[Section.BATCH].start << self.column_power

    @property
    def carry_address(self) -> int:
        return self.sections[Section.CARRY].start << self.column_power

    @property
    def batch_columns(self) -> list[int]:
        """The columns whose commitments make a statement's batch: its own, then any carry's."""
        given = (found for at, found in self.sections.items() if at >= Section.BATCH)
        return [number for columns in given for number in columns.numbers]

    @property
    def columns(self) -> list[int]:
        """The number of each committed column, section by section."""
        return [number for section in self.sections.values() for number in section.numbers]

    @property
    def column_count(self) -> int:
        return sum(section.count for section in self.sections.values())

    @property
    def address_bits(self) -> int:
        return bits_for(self.sections[max(self.sections)].numbers.stop) + self.column_power


@dataclass(frozen=True, eq=False)
class Constraints(ABC):
    """What any circuit has. The verifier needs the fields down to `constants`; the prover, all."""

    layout: Layout
    relations: tuple[str, ...]
    factors: tuple[Factor, ...]
    products: tuple[Product, ...]
    linear_terms: tuple[LinearTerm, ...]
    public_sums: tuple[PublicSum, ...]
    table_sums: tuple[TableSum, ...]
    variables: int
    constants: bytes
    derived: tuple[Derived, ...]
    lookups: tuple[TableLookup, ...]
    permutations: tuple[Permutation, ...]

    @property
    @abstractmethod
    def description(self) -> bytes:
        """What was compiled. The encoded circuit holds its digest."""

    @property
    @abstractmethod
    def multiplier_count(self) -> int: ...

    @property
    @abstractmethod
    def scale_count(self) -> int: ...

    @property
    @abstractmethod
    def outputs_length(self) -> int: ...

    @property
    def column_power(self) -> int:
        return self.layout.column_power

    @property
    def strands(self) -> int:
        """How many strands the opening folds. Each costs gas, and together they save time."""
        return min(1 << max(self.column_power - _ONE_STRAND_POWER, 0) // 2, _MOST_STRANDS)

    @property
    def spare_cells(self) -> int:
        """One random cell for each value of a strand that the opening reveals."""
        return 2 * self.strands

    @property
    def pad_count(self) -> int:
        """One pad for each number that the two sumchecks send, and the spare ones."""
        products = 1 + PRODUCT_DEGREE * (self.variables + 1) + len(self.factors)
        cells = LINEAR_DEGREE * self.layout.address_bits
        return SPARE_PADS_BEFORE + products + cells + SPARE_PADS_AFTER

    @property
    def proof_length(self) -> int:
        """The bytes of a proof: its columns, a scalar for each pad in use, and the opening."""
        sent = (self.layout.sections[at].count for at in (Section.WITNESS, Section.HELPERS))
        scalars = self.pad_count - SPARE_PADS_BEFORE - SPARE_PADS_AFTER
        scalars += 2 * self.strands + _OPENING_SCALARS
        return POINT_BYTES * (sum(sent) + _OTHER_POINTS) + SCALAR_BYTES * scalars

    @property
    def srs_size(self) -> int:
        return max(1 << self.column_power, self.strands * self.pad_count)


@dataclass(frozen=True, eq=False)
class Circuit(Constraints):
    """The compiled circuit of a network.

    With a scorecard the outputs are tallies, and the batch has labels and starts with the probes.
    The model is committed in columns of 2^weight_power cells. With a `slice_size` this is the last
    proof of a series. The proofs before it, and one of the weights' range, publish nothing.
    """

    architecture: Architecture
    data: DataLayout
    signature_rule: SignatureRule
    scorecard: Scorecard | None
    weight_power: int
    privates: tuple[Private, ...]
    slice_size: int = 0
    publishes: bool = True

    @property
    def description(self) -> bytes:
        return self.architecture.to_json().encode()

    @property
    def scale_count(self) -> int:
        return len(self.architecture.shapes)

    @property
    def batch_size(self) -> int:
        return self.data.examples

    @property
    def multiplier_count(self) -> int:
        for_outputs = self.scorecard.multiplier_count if self.scorecard else 0
        return for_outputs + sum(self.architecture.multiplier_counts.values())

    @property
    def outputs_length(self) -> int:
        if not self.publishes:
            return 0
        samples = self.data.samples
        with_predictions = self.signature_rule.outputs_length(self.architecture, samples)
        return (
            with_predictions - samples * self.architecture.prediction_bytes + self._signature_offset
        )

    @property
    def _signature_offset(self) -> int:
        classes = self.batch_size * self.architecture.prediction_bytes
        return self.scorecard.length if self.scorecard else classes

    def signature(self, outputs: bytes) -> NDArray[np.bool_]:
        """The activation signature in a statement's outputs, as [neurons that publish, probes]."""
        samples = self.data.samples
        rows = (
            bytes(samples * self.architecture.prediction_bytes) + outputs[self._signature_offset :]
        )
        return Outputs.decode(self.architecture, samples, self.signature_rule, rows).signature
