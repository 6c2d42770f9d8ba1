"""Turns sealed numbers into a model's input bytes, inside the circuit.

Sealed data is committed in a form that depends on no model, so each model brings its own scaling.
"""

from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from typing import Literal, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from covey.prover.constraints.builder import Activations, Builder, Bytes, Integers, LayerTrace
from covey.prover.constraints.relations import (
    BYTE_VALUES,
    PublicTerm,
    Section,
    Tensor,
    Term,
    Value,
    byte_count,
    total,
)
from covey.prover.layers.base import ByteLayer, Cell, InvalidNetwork, Quantised, Shape, Sizing
from covey.prover.layers.functions import Floats

MAX_WIDTH = 7  # so that every tensor of the witness fits 64-bit integers
MAX_FEATURES = 1 << 15  # a transaction holds the lines of no more


class Line(NamedTuple):
    """One feature's byte is `(number * gain + offset) >> shift`, clipped to `low` and `high`."""

    gain: int
    offset: int
    low: int
    high: int


class _Levels(NamedTuple):
    number: Integers
    remainder: Integers
    unclipped: Integers


@dataclass(frozen=True, kw_only=True)
class Intake(ByteLayer):
    """Scales sealed numbers to bytes. It reads [features, width, 1], lowest byte first.

    The lines are public, or else committed with the weights: then only the prover has them, as
    `secret_lines`.
    """

    kind: Literal["intake"] = "intake"
    features: int
    width: int
    zero_point: int
    bits: int = 8
    lines: tuple[tuple[int, int, int, int], ...] = ()
    secret_lines: tuple[tuple[int, int, int, int], ...] = field(
        default=(), repr=False, metadata={"secret": True}
    )

    def __post_init__(self) -> None:
        if not (1 <= self.features <= MAX_FEATURES and 1 <= self.width <= MAX_WIDTH):
            raise InvalidNetwork(
                f"a proof rescales 1 to {MAX_FEATURES:,} features of an input, "
                f"not {self.features:,}, each of up to {MAX_WIDTH} bytes"
            )
        if self.bits not in (8, 16, 24):
            raise InvalidNetwork(f"an intake gives 8, 16 or 24 bits, not {self.bits}")
        lines = self.lines or self.secret_lines
        if len(lines) not in (0, self.features) or not 0 <= self.zero_point < 1 << self.bits:
            raise InvalidNetwork("an intake needs a line for each feature, and a level for zero")
        for place, (gain, offset, low, high) in enumerate(lines):
            fits = 0 <= gain <= self._largest.gain and abs(offset) <= self._largest.offset
            if not (fits and 0 <= low <= high <= self._largest.high):
                raise InvalidNetwork(
                    f"the model's range for feature {place + 1} is too narrow, or too far from "
                    "zero, for sealed numbers"
                )

    @classmethod
    def of(
        cls,
        width: int,
        zero_point: int,
        slopes: Floats,
        starts: Floats,
        limits: Activations,
        bits: int = 8,
    ) -> Self:
        """The layer for `round(start + slope * signed number)`, within `limits` [2, features].

        A number of several bytes is signed by taking off half of its range.
        """
        layer = cls(
            sources=(0,), features=len(slopes), width=width, zero_point=zero_point, bits=bits
        )
        unit, zero = 1 << layer.shift, BYTE_VALUES**width // 2 if width > 1 else 0
        lines = []
        for slope, start, low, high in zip(slopes, starts, *limits.tolist(), strict=True):
            if not np.isfinite([float(slope) * unit, float(start) * unit]).all():
                raise InvalidNetwork("the model's range for its inputs is too narrow")
            gain = round(float(slope) * unit)
            lines.append((gain, round((float(start) + 0.5) * unit) - gain * zero, low, high))
        return replace(layer, lines=tuple(lines))

    @property
    def shift(self) -> int:
        return 8 * min(self.width + 2, MAX_WIDTH)

    @property
    def _largest(self) -> Line:
        gain = BYTE_VALUES ** min(self.width + 3, MAX_WIDTH) - 1
        top = (1 << self.bits) - 1
        return Line(gain, (gain + 1) << 8 * self.width + 4, top, top)

    def output_bits(self, _source_bits: int) -> int:
        return self.bits

    def output_zero_point(self, _source_zero_point: int) -> int:
        return self.zero_point

    def output_shape(self, source: Shape) -> Shape:
        if source != (self.features, self.width, 1):
            raise InvalidNetwork(f"an intake of {self.features} features cannot read {source}")
        return self.features, 1, 1

    def apply(self, source: Activations) -> Activations:
        low, high = (self._column(name).astype(np.int64) for name in ("low", "high"))
        output = self._levels(source).unclipped.clip(low, high)
        return output.astype(np.min_scalar_type(self._largest.high))

    def secret_cells(self, node: int) -> dict[Tensor, Bytes]:
        if self.lines:
            return {}
        return {
            limb: (self._stored(name) >> 8 * place & 255).astype(np.uint8)
            for name in Line._fields
            for place, limb in enumerate(self._limbs(node, name))
        }

    def constrain(self, builder: Builder, source: Value, output: Value, cell: Cell) -> None:
        """Require each line's result. The level before clipping is `output + over - under`.

        `over` must be zero unless the output is `high`, and `under` unless it is `low`.
        """
        unit, largest = 1 << self.shift, self._largest
        steepest, excess = largest.gain, 2 * largest.offset >> self.shift
        if self.lines:  # Public lines tell how few bytes will do.
            steepest, top = max(line[0] for line in self.lines) or 1, BYTE_VALUES**self.width
            ends = (abs(at + gain * x) for gain, at, _, _ in self.lines for x in (0, top))
            excess = (max(ends) >> self.shift) + largest.high + 1

        def private(name: str, size: int = largest.high) -> Value:
            return builder.private(name, cell, partial(self._witness, name), size)

        def less(name: str) -> Term | PublicTerm:
            return self._less(builder, name, cell)

        number, gain = source, private("gain", steepest)
        if self.width > 1:  # a product reads whole tensors
            number = private("number", BYTE_VALUES**self.width - 1)
            limbs = (
                total(source[cell.channel, place, 0, cell.sample]).times(BYTE_VALUES**place)
                for place in range(self.width)
            )
            builder.require("number", cell, *limbs, total(number[cell]).times(-1))
        builder.require("gain", cell, total(gain[cell]), less("gain"))
        over, under = private("over", excess), private("under", excess)
        level = unit * (output + over - under) + private("remainder", unit - 1) + largest.offset
        product = total(number[cell], gain[cell]).times(-1)
        builder.require("line", cell, total(level[cell]), product, less("offset"))
        to_low, to_high = private("to low"), private("to high")
        builder.require("low", cell, total((output - to_low)[cell]), less("low"))
        builder.require("high", cell, total((output + to_high)[cell]), less("high"))
        builder.require("under only at low", cell, total(under[cell], to_low[cell]))
        builder.require("over only at high", cell, total(over[cell], to_high[cell]))

    def floats(self, _sources: list[Floats], _neurons: object) -> Floats:
        raise InvalidNetwork("an intake reads sealed bytes, and has no form in floats")

    def quantise(self, _sizing: Sizing) -> Quantised:
        return Quantised(1.0)

    def describe(self) -> str:
        return "scaling of the sealed values" + ("" if self.lines else ", hidden")

    def _less(self, builder: Builder, name: str, cell: Cell) -> Term | PublicTerm:
        """Minus one of the lines' numbers, as it is stored."""
        limbs = self._limbs(builder.layer, name)
        if not self.lines:
            return total(Value.of_limbs(limbs)[(cell.channel,)]).times(-1)
        entries = b"".join(number.to_bytes(len(limbs)) for number in self._stored(name))
        return PublicTerm(replace(builder.constant(entries), width=len(limbs)), cell.channel, -1)

    def _limbs(self, node: int, name: str) -> list[Tensor]:
        largest = getattr(self._largest, name) * (2 if name == "offset" else 1)
        places = range(byte_count(largest))
        return [Tensor(f"{node}.{name}s.{at}", Section.WEIGHTS, (self.features,)) for at in places]

    def _stored(self, name: str) -> NDArray[np.object_]:
        """One of the lines' numbers as stored: an offset is raised so as not to be negative."""
        raised = self._column(name).ravel() + (self._largest.offset if name == "offset" else 0)
        return np.asarray(raised)

    def _column(self, name: str) -> NDArray[np.object_]:
        lines = self.lines or self.secret_lines or [(0, 0, 0, 0)] * self.features
        place = Line._fields.index(name)
        return np.array([line[place] for line in lines], object).reshape(-1, 1, 1, 1)

    def _levels(self, source: Activations) -> _Levels:
        return _levels(self, source.tobytes())

    def _witness(self, name: str, trace: LayerTrace) -> Integers:
        output = trace.output.astype(np.int64)
        if name in ("gain", "to low", "to high"):
            column = self._column(name.removeprefix("to ")).astype(np.int64)
            return np.broadcast_to(column, output.shape) if name == "gain" else abs(column - output)
        levels = self._levels(trace.inputs[0])
        if name in ("over", "under"):
            return np.asarray((levels.unclipped - output) * (1 if name == "over" else -1)).clip(0)
        return levels.number if name == "number" else levels.remainder


@lru_cache(maxsize=1)  # Python's integers are slow, and a proof asks six times.
def _levels(layer: Intake, source: bytes) -> _Levels:
    limbs = np.frombuffer(source, np.uint8).reshape(layer.features, layer.width, 1, -1)
    shifts = 8 * np.arange(layer.width).reshape(-1, 1, 1)
    number = (limbs.astype(np.int64) << shifts).sum(axis=1, keepdims=True)
    wide = number.astype(object) * layer._column("gain") + layer._column("offset")
    remainder, unclipped = wide & (1 << layer.shift) - 1, wide >> layer.shift
    return _Levels(number, remainder.astype(np.int64), unclipped.astype(np.int64))
