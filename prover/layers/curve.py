"""Pointwise functions in 8 or 16 bits: any activation as 256 straight pieces, and a threshold."""

from dataclasses import dataclass, replace
from functools import cache
from math import ceil, inf
from typing import Literal, NamedTuple, Self

import numpy as np

from covey.prover.constraints.calculation import Calculation
from covey.prover.constraints.relations import BYTE_VALUES, Value, total
from covey.prover.layers.base import SIGNED_ZERO_POINT, Cell, InvalidNetwork, Operand, Shape
from covey.prover.layers.functions import Floats, Pointwise
from covey.prover.layers.gadget import GadgetLayer, Ports, Ratio
from covey.prover.layers.lookup import named_function

# Of a piece, usual first. SiLU and Mish become straight a little past 128 pieces of 1/16.
_WIDTHS = 1 / 16, 1 / 32, 5 / 64, *(2.0**power for power in (-3, -6, -2, -7, -1, -8, 0, 1))
_BEYOND = np.outer(2.0 ** np.arange(-1, 9), [1, 1.25, 1.5, 1.75]).ravel()  # the tails' checks
_FAR = 1024.0  # where their slopes are taken


@dataclass(frozen=True)
class PieceValues:
    """A real number for each piece, as `(entry - zero) * unit`."""

    table: tuple[int, ...]
    zero: int
    unit: float

    def __post_init__(self) -> None:
        entries = (*self.table, self.zero)
        fits = len(self.table) == BYTE_VALUES and 0 <= min(entries) <= max(entries) <= 0xFFFF
        if not (fits and 0 < self.unit < inf):
            raise InvalidNetwork("a curve's table holds 256 entries of 16 bits, in a positive unit")

    @property
    def levels(self) -> int:
        """How many values the bytes of an entry can take."""
        return BYTE_VALUES if max(*self.table, self.zero) < BYTE_VALUES else BYTE_VALUES**2


@dataclass(frozen=True, kw_only=True)
class Curve(GadgetLayer):
    """Gives `slope * x + intercept`, with those of the piece in which x lies.

    The pieces have one `width`, and the 128th starts at zero. The first and the last run on without
    end, so the tables suit every scale. They are part of the architecture.
    """

    kind: Literal["curve"] = "curve"
    function: str
    width: float
    slopes: PieceValues
    intercepts: PieceValues | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 0 < self.width < inf:
            raise InvalidNetwork("a curve's pieces must have a positive, finite width")
        if self.slopes.levels > BYTE_VALUES:
            raise InvalidNetwork("a curve's slopes must be bytes")

    @classmethod
    def of(cls, function: Pointwise, source: int) -> Self:
        _, width, slopes, intercepts = _best_fit(function, 8)
        return cls(
            sources=(source,),
            function=str(function),
            width=width,
            slopes=slopes,
            intercepts=intercepts,
        )

    def with_intercepts(self, bits: int) -> Self:
        """The curve fitted anew. 16 bits cost one more lookup, so they must err clearly less."""
        plain, wanted = (_best_fit(named_function(self.function), at) for at in (8, bits))
        _, width, slopes, intercepts = wanted if wanted.error < plain.error * 2 / 3 else plain
        return replace(self, width=width, slopes=slopes, intercepts=intercepts)

    def output_shape(self, source: Shape, *_others: Shape) -> Shape:
        return source

    def ratios(self, ports: Ports) -> list[Ratio]:
        bits = ports[0].bits
        ratios = [
            Ratio(_piece_divisor(bits) / self.width, (0,), per_output=False),
            Ratio(self.divisor(bits + 8) * self.slopes.unit, (0,)),
        ]
        heights = self.intercepts
        return [*ratios, Ratio(heights.levels * heights.unit)] if heights else ratios

    def calculate(self, sheet: Calculation, sources: list[Operand], cell: Cell) -> Value:
        x, bits = sources[0].centred[cell], sources[0].port.bits
        places, divisor = [sheet.multiplied(total(x), 0)], self.divisor(bits + 8)
        piece = sheet.quotient(
            "piece", cell, places, _piece_divisor(bits), top=255, zero_point=SIGNED_ZERO_POINT
        )
        slope = sheet.table("slope", cell, piece, self.slopes.table) - self.slopes.zero
        terms = [sheet.multiplied(total(slope[cell], x), 1)]
        if heights := self.intercepts:
            intercept = sheet.table("intercept", cell, piece, heights.table) - heights.zero
            terms.append(sheet.multiplied(total((divisor // heights.levels * intercept)[cell]), 2))
        return self.rescaled(sheet, cell, terms, divisor)

    def floats(self, sources: list[Floats], _neurons: object) -> Floats:
        return named_function(self.function)(sources[0])

    def describe(self) -> str:
        return self.function


@dataclass(frozen=True, kw_only=True)
class Threshold(GadgetLayer):
    """Gives 1, as the byte 255, where its source is above zero, and 0 elsewhere."""

    kind: Literal["threshold"] = "threshold"
    bits: int = 8
    bit_choices = (8,)
    takes_relu = False

    @property
    def zero_point(self) -> int:
        return 0

    def output_shape(self, source: Shape, *_others: Shape) -> Shape:
        return source

    def own_scale(self, _ports: Ports) -> Ratio:
        return Ratio(1 / self.top)

    def calculate(self, sheet: Calculation, sources: list[Operand], cell: Cell) -> Value:
        steep = [total((self.top * sources[0].centred)[cell])]
        return sheet.quotient("output", cell, steep, 1, top=self.top)

    def floats(self, sources: list[Floats], _neurons: object) -> Floats:
        return (sources[0] > 0).astype(np.float32)


def _piece_divisor(source_bits: int) -> int:
    return 1 << source_bits + 8


class _Fit(NamedTuple):
    error: float
    width: float
    slopes: PieceValues
    intercepts: PieceValues | None


@cache
def _best_fit(function: Pointwise, intercept_bits: int) -> _Fit:
    """The pieces with the least error. An unusual width must be clearly better to be taken."""
    fits = [_fit(function, width, (1 << intercept_bits) - 1) for width in _WIDTHS]
    least = min(fit.error for fit in fits)
    return next(fit for fit in fits if fit.error <= 1.25 * least + 1e-6)


def _fit(function: Pointwise, width: float, top: int) -> _Fit:
    """Pieces of this width, with intercepts of the levels from 0 to `top`."""

    def values(x: Floats) -> Floats:
        # Every party must arrive at the same tables: narrowing drops the last bits, in which one
        # processor's tanh differs from another's.
        with np.errstate(all="ignore"):
            found = function(x).astype(np.float32).astype(np.float64)
        if not np.isfinite(found).all():
            raise InvalidNetwork(f"the activation {function} gives NaN or infinity")
        return found

    x = (np.arange(BYTE_VALUES)[:, None] - SIGNED_ZERO_POINT + np.linspace(0, 1, 5)) * width
    y, far = values(x), np.array([-_FAR, _FAR])
    slopes = (y[:, -1] - y[:, 0]) / width
    slopes[[0, -1]] = tails = np.round((values(2 * far) - values(far)) / far, 5)
    slope_unit, slope_zero = _slope_levels(slopes, tails)

    def intercepts_for(levels: Floats) -> tuple[Floats, Floats]:
        """For slopes [pieces, choices], the best intercepts and the errors that those leave."""
        left = y[:, None] - (levels * slope_unit)[..., None] * x[:, None]
        return (left.max(axis=2) + left.min(axis=2)) / 2, (left.max(axis=2) - left.min(axis=2)) / 2

    nearest = np.rint(slopes / slope_unit)[:, None]
    natural, _ = intercepts_for(nearest)
    low, high = min(float(natural.min()), 0.0), max(float(natural.max()), 0.0)
    unit = (high - low) / (top - 1) or 1.0
    zero = ceil(-low / unit)
    # A slightly other slope may come with an intercept that rounds better. The tails keep theirs.
    nudges = np.array([0, *range(1, 9), *range(-8, 0)]) * (abs(x[:, 2:3]) < 127 * width)
    choices = (nearest + nudges).clip(-slope_zero, 255 - slope_zero)
    exact, errors = intercepts_for(choices)
    is_needed = high - low > 1e-5
    rounded = np.rint(exact / unit).clip(-zero, top - zero) * is_needed
    errors = errors + np.abs(exact - rounded * unit)
    best = np.arange(BYTE_VALUES), errors.argmin(axis=1)

    beyond = np.array([[-1], [1]]) * _BEYOND[SIGNED_ZERO_POINT * width < _BEYOND]
    slope, intercept = (found[best][[0, -1], None] for found in (choices, rounded))
    reached = slope * slope_unit * beyond + intercept * unit
    return _Fit(
        max(float(errors[best].max()), float(np.abs(reached - values(beyond)).max())),
        width,
        PieceValues(tuple(map(int, choices[best] + slope_zero)), slope_zero, slope_unit),
        PieceValues(tuple(map(int, rounded[best] + zero)), zero, unit) if is_needed else None,
    )


def _slope_levels(slopes: Floats, tails: Floats) -> tuple[float, int]:
    """A unit and a zero for the slopes. The tails' errors grow without end, so they round best."""
    low, high = min(float(slopes.min()), 0.0), max(float(slopes.max()), 0.0)
    unit, steeper = (high - low) / 254 or 1.0, float(np.abs(tails).max())
    if (most := int(steeper / unit)) > 0:
        units = steeper / np.arange(most, most // 2, -1)[:, None]
        errors = np.abs(np.rint(tails / units) * units - tails).max(axis=1)
        unit = float(units[np.round(errors, 7).argmin(), 0])
    return unit, ceil(-low / unit)
