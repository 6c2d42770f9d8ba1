"""How a wide sum becomes a byte: times a public multiplier, over 2^16, half up, saturating."""

from math import ceil, floor, log2

import numpy as np

from covey.prover.bn254.field import R
from covey.prover.constraints.builder import Builder, Bytes, Integers, LayerTrace
from covey.prover.constraints.relations import (
    MULTIPLIER_LIMIT,
    Scalar,
    Term,
    Value,
    shifted_product,
    total,
)
from covey.prover.layers.base import Cell, Quantised, Sizing

SHIFT = 16
UNIT = 1 << SHIFT
_LARGEST_EXCESS = (1 << 16) - 1
# The most that a layer's sums, times their multipliers, may come to: the excess then fits.
LARGEST_SCALED = (_LARGEST_EXCESS - 256) << SHIFT
# Far above any scaled sum, and far below the modulus.
_SEPARATOR = 1 << 96
_SIZES_PER_OCTAVE = 4


def coarse(size: float) -> float:
    """Round up to a quarter of an octave: scales are public, and should say little of the data."""
    return 2 ** (ceil(log2(size) * _SIZES_PER_OCTAVE) / _SIZES_PER_OCTAVE) if size else 1.0


def rescaled(units: list[float], largest_sum: int, sizing: Sizing) -> Quantised:
    """The multipliers that bring sums in these units to about the wanted scale."""
    budget = min(LARGEST_SCALED // largest_sum, MULTIPLIER_LIMIT - 1)
    per_unit = min(UNIT / sizing.scale, budget / sum(units))
    multipliers = [floor(unit * per_unit) for unit in units]
    if sizing.is_fixed:
        return Quantised(sizing.scale, tuple(multipliers))
    largest = units.index(max(units))
    multipliers[largest] = max(multipliers[largest], 1)
    return Quantised(units[largest] * UNIT / multipliers[largest], tuple(multipliers))


def widen(scaled: Integers, zero_point: int) -> Integers:
    """Add the rounding and the zero point, so that the output is what lies above the shift."""
    return scaled + (zero_point * UNIT + UNIT // 2)


def saturate(wide: Integers) -> Bytes:
    output: Bytes = np.clip(wide >> SHIFT, 0, 255).astype(np.uint8)
    return output


def constrain(
    builder: Builder, scaled: list[Term], zero_point: int, output: Value, cell: Cell
) -> None:
    """Require that `output` is `saturate(widen(scaled))`.

    Before saturation the result is `output + excess * (2 * output / 255 - 1)`: the excess counts
    down from the byte 0 and up from 255. At any other byte it must be zero, so no flag is needed.
    One product says both, since the separator leaves no other way for the sum to vanish:

        255 * (wide - remainder - 2^16 * (output - excess))
            = 2^17 * excess * output * (1 + separator * (output - 255))
    """
    remainder = builder.private("remainder", cell, _remainder, UNIT - 1)
    excess = builder.private("excess", cell, _excess, _LARGEST_EXCESS)
    rest = UNIT * (excess - output) - remainder + (zero_point * UNIT + UNIT // 2)
    overflow = shifted_product(
        (excess[cell], Scalar(0)),
        (output[cell], Scalar(0)),
        (output[cell], Scalar(pow(_SEPARATOR, -1, R) - 255)),
    )
    coefficient = -2 * UNIT * _SEPARATOR * pow(255, -1, R)
    builder.require("rescale", cell, *scaled, total(rest[cell]), overflow.times(coefficient))


def _remainder(trace: LayerTrace) -> Integers:
    return trace.wide & (UNIT - 1)


def _excess(trace: LayerTrace) -> Integers:
    excess: Integers = trace.wide >> SHIFT
    excess -= trace.output
    return np.abs(excess, out=excess)
