"""Layers of 8 or 16 bits, whose integer form and relations are one calculation of gadgets."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import floor, prod
from typing import ClassVar, NamedTuple

from covey.prover.constraints.calculation import Calculation
from covey.prover.constraints.evaluation import Indices
from covey.prover.constraints.relations import (
    MULTIPLIER_LIMIT,
    Index,
    Position,
    Term,
    Value,
    joined,
    total,
)
from covey.prover.layers.base import (
    BaseLayer,
    Cell,
    InvalidNetwork,
    Operand,
    Port,
    Quantised,
    Shape,
    Sizing,
)

Ports = Sequence[Port]


class Ratio(NamedTuple):
    """How a number follows from scales: `factor` times the scales of the sources at `places`.

    Each scale is raised to `power`. With `per_output` the number is over the output's scale.
    """

    factor: float
    places: tuple[int, ...] = ()
    per_output: bool = True
    power: int = 1
    limit: int = MULTIPLIER_LIMIT - 1

    def of(self, source_scales: Sequence[float]) -> float:
        return self.factor * prod(source_scales[place] ** self.power for place in self.places)


@dataclass(frozen=True, kw_only=True)
class GadgetLayer(BaseLayer):
    """A layer with outputs of `bits` bits, which reads sources of any size.

    With `relu` the zero point is 0, so that saturating at 0 is the ReLU.
    """

    bits: int = 16
    relu: bool = False

    bit_choices: ClassVar[tuple[int, ...]] = (8, 16)
    source_counts: ClassVar[tuple[int, ...] | None] = (1,)  # None for any number
    takes_relu: ClassVar[bool] = True

    def __post_init__(self) -> None:
        name = self.kind.replace("_", " ")
        if self.bits not in self.bit_choices or (self.relu and not self.takes_relu):
            raise InvalidNetwork(f"a layer of kind {name} cannot have these bits, or a ReLU")
        if self.source_counts and len(self.sources) not in self.source_counts:
            raise InvalidNetwork(f"a layer of kind {name} cannot read {len(self.sources)} layers")

    @abstractmethod
    def output_shape(self, source: Shape, *others: Shape) -> Shape: ...

    @abstractmethod
    def calculate(self, sheet: Calculation, sources: list[Operand], cell: Cell) -> Value:
        """The output, from its sources."""

    def ratios(self, _ports: Ports) -> list[Ratio]:
        """What each of the layer's multipliers stands for."""
        return []

    def own_scale(self, _ports: Ports) -> Ratio | None:
        """The output's scale, if calibration has no say in it."""
        return None

    @property
    def top(self) -> int:
        return (1 << self.bits) - 1

    @property
    def zero_point(self) -> int:
        return 0 if self.relu else 1 << self.bits - 1

    def output_bits(self, _source_bits: int) -> int:
        return self.bits

    def output_zero_point(self, _source_zero_point: int) -> int:
        return self.zero_point

    def quantise(self, sizing: Sizing) -> Quantised:
        """Round the multipliers. The scale grows where one would not fit, and fits a lone one."""
        ratios, scales = self.ratios(sizing.ports), sizing.source_scales
        scaled = [ratio for ratio in ratios if ratio.per_output]
        scale = max([sizing.scale, *(ratio.of(scales) / ratio.limit for ratio in scaled)])
        if own := self.own_scale(sizing.ports):
            scale = own.of(scales)
        elif len(scaled) == 1 and (whole := floor(scaled[0].of(scales) / scale)):
            scale = scaled[0].of(scales) / whole
        multipliers = (
            round(min(ratio.of(scales) / (scale if ratio.per_output else 1), ratio.limit))
            for ratio in ratios
        )
        return Quantised(scale, tuple(multipliers))

    def divisor(self, sum_bits: int) -> int:
        """What sums of this size are divided by, so that a multiplier has about 16 bits."""
        return 1 << 16 + sum_bits - self.bits

    def rescaled(self, sheet: Calculation, cell: Cell, terms: list[Term], divisor: int) -> Value:
        """The terms' sum over the divisor, rounded half up and saturated."""
        return sheet.quotient(
            "output",
            cell,
            terms,
            divisor,
            top=self.top,
            zero_point=self.zero_point,
            raised=divisor // 2,
        )


class Groups(NamedTuple):
    """A layer's cell, with its channel told as a group and a member of that group."""

    group: Index
    member: Index
    cell: Cell

    @classmethod
    def of(cls, cell: Cell, count: int) -> "Groups":
        if count in (1, cell.channel.size):
            only = Index("only", 1)
            return cls(only, cell.channel, cell) if count == 1 else cls(cell.channel, only, cell)
        return cls(Index("group", count), Index("member", cell.channel.size // count), cell)

    @property
    def channel(self) -> Position:
        return joined(self.group, self.member)

    @property
    def at(self) -> Indices:
        is_split = min(self.group.size, self.member.size) > 1
        return (self.group, self.member, *self.cell[1:]) if is_split else self.cell

    def output(self, sheet: Calculation, calculate: Callable[[str], Value]) -> Value:
        """Calculate a tensor over `at` under the name given, and lay it out by channel."""
        if self.at == self.cell:
            return calculate("output")
        grouped, shape = calculate("grouped"), [index.size for index in self.cell]
        output = sheet.hint(
            "output", self.cell, lambda read: read.value(grouped).reshape(shape), grouped.largest
        )
        copied = total(output[self.channel, *self.cell[1:]])
        sheet.builder.require("output", self.at, copied, total((-1 * grouped)[self.at]))
        return output
