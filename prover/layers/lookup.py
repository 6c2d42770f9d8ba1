"""Any pointwise activation, as a table from byte to byte."""

from dataclasses import dataclass
from math import ceil, frexp, inf, ldexp
from typing import Literal, Self

import numpy as np

from covey.prover.constraints.builder import Activations, Builder, Bytes
from covey.prover.constraints.relations import BYTE_VALUES, Value
from covey.prover.layers.base import ByteLayer, Cell, InvalidNetwork, Quantised, Shape, Sizing
from covey.prover.layers.functions import FORMULAS, Floats, Pointwise

# Where an activation has no flat ends, its table covers inputs up to this size by default.
_OPEN_SPAN = 12.0


def named_function(text: str) -> Pointwise:
    name, *constants = text.split(" ")
    if name not in FORMULAS:
        raise InvalidNetwork(f"the table {name[:40]!r} is of no known function")
    return Pointwise(name, tuple(map(float, constants)))


@dataclass(frozen=True, kw_only=True)
class Lookup(ByteLayer):
    """Maps each byte through a table, which is part of the architecture, as its scales are."""

    kind: Literal["lookup"] = "lookup"
    function: str
    table: tuple[int, ...]
    input_scale: float
    output_scale: float
    zero_point: int

    def __post_init__(self) -> None:
        entries = (*self.table, self.zero_point)
        if len(self.table) != BYTE_VALUES or min(entries) < 0 or max(entries) > 255:
            raise InvalidNetwork("a table must hold 256 bytes, and its zero point be a byte")
        if not (0 < self.input_scale < inf and 0 < self.output_scale < inf):
            raise InvalidNetwork("a table's scales must be positive and finite")

    @classmethod
    def of(
        cls, function: Pointwise, source: int, zero_point: int, span: float | None = None
    ) -> Self:
        """The layer for inputs up to `span` in size, whose zero is the byte `zero_point`."""
        input_scale = (span or function.flat_beyond or _OPEN_SPAN) / (255 - zero_point)
        # Every party must arrive at the same table: narrowing drops the last bits, in which one
        # processor's tanh differs from another's.
        with np.errstate(all="ignore"):
            outputs = function((np.arange(256) - zero_point) * input_scale).astype(np.float32)
        if not np.isfinite(outputs).all():
            raise InvalidNetwork(f"the activation {function} gives NaN or infinity")
        low, high = min(float(outputs.min()), 0.0), max(float(outputs.max()), 0.0)
        mantissa, exponent = frexp((high - low) / 254 or 1.0)
        scale = ldexp(ceil(mantissa * 256), exponent - 8)
        output_zero_point = ceil(-low / scale)
        table = np.rint(outputs.astype(np.float64) / scale).astype(np.int64) + output_zero_point
        return cls(
            sources=(source,),
            function=str(function),
            table=tuple(table.tolist()),
            input_scale=input_scale,
            output_scale=scale,
            zero_point=output_zero_point,
        )

    @property
    def pointwise(self) -> Pointwise:
        return named_function(self.function)

    @property
    def fixed_input_scale(self) -> float | None:
        return None if self.pointwise.scales_freely else self.input_scale

    @property
    def flat_beyond(self) -> float | None:
        return self.pointwise.flat_beyond

    def fitted(self, zero_point: int, span: float) -> Self:
        span = min(span, self.flat_beyond or inf)
        return self.of(self.pointwise, self.sources[0], zero_point, span)

    def output_zero_point(self, _source_zero_point: int) -> int:
        return self.zero_point

    def output_shape(self, source: Shape) -> Shape:
        return source

    def apply(self, source: Activations) -> Bytes:
        return np.array(self.table, np.uint8)[source]

    def constrain(self, builder: Builder, source: Value, output: Value, _cell: Cell) -> None:
        builder.look_up(source, output, bytes(self.table))

    def floats(self, sources: list[Floats], _neurons: object) -> Floats:
        return self.pointwise(sources[0])

    def quantise(self, sizing: Sizing) -> Quantised:
        return Quantised(sizing.source_scales[0] / self.input_scale * self.output_scale)

    def describe(self) -> str:
        return self.function
