"""Dense layers and convolutions: the layers that have neurons."""

from dataclasses import dataclass
from math import ceil, prod
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from covey.prover.bn254.blas import one_blas_thread
from covey.prover.bn254.threads import share_out
from covey.prover.constraints.builder import Builder, Integers
from covey.prover.constraints.relations import (
    MULTIPLIER_LIMIT,
    Index,
    Position,
    Section,
    Tensor,
    Term,
    Value,
    in_stacks,
    total,
)
from covey.prover.layers.base import (
    PLAIN_ROWS,
    Cell,
    InvalidNetwork,
    Neurons,
    Operand,
    Parameters,
    Quantised,
    RowFormat,
    Shape,
    Sizing,
    SumLayer,
    WeightShape,
)
from covey.prover.layers.functions import Floats
from covey.prover.layers.rescale import LARGEST_SCALED, UNIT, coarse
from covey.prover.layers.window import Number, Window

WEIGHT_OFFSET, BIAS_OFFSET = PLAIN_ROWS.weight_offset, PLAIN_ROWS.bias_offset

_EXACT_TERMS = 512  # so many weights times activations stay below 2^24, and so exact in a float
_PLACES_AT_ONCE = 256
_TERMS_A_PRODUCT = 256  # so many take as long as one field product


def parameter_tensors(layer: int, shape: WeightShape, row_format: RowFormat) -> list[list[Tensor]]:
    """The limbs of the weights, of the bias and of the divisor. The neuron is the last axis."""
    shapes = {"weights": (*shape[1:], shape[0]), "bias": shape[:1], "divisor": shape[:1]}
    numbers = [
        [
            Tensor(f"{layer}.{name}" + f".{at}" * (limbs > 1), Section.WEIGHTS, shapes[name])
            for at in range(limbs)
        ]
        for name, limbs in zip(shapes, row_format, strict=True)
    ]
    return numbers if row_format == PLAIN_ROWS else list(map(in_stacks, numbers))


def largest_sums(parameters: Parameters) -> Integers:
    """For each neuron, a bound on its sum's size for all inputs."""
    sizes = np.abs(parameters.weights, dtype=np.int16).sum(axis=(1, 2, 3), dtype=np.int64)
    return np.asarray(sizes * 255 + np.abs(parameters.bias))


@dataclass(frozen=True, kw_only=True)
class Linear(SumLayer):
    """A convolution or, with no window, a dense layer over its flattened source."""

    kind: Literal["linear"] = "linear"
    sources: tuple[int]
    neurons: int
    window: Window | None = None
    can_be_exact = True

    @property
    def is_dense(self) -> bool:
        return self.window is None

    def weight_shape(self, source: Shape) -> WeightShape:
        height, width = self.window.size if self.window else source[1:]
        return self.neurons, source[0], height, width

    def output_shape(self, source: Shape) -> Shape:
        height, width = self.window.output_size(source) if self.window else (1, 1)
        return self.neurons, height, width

    def largest_sum(self, source: Shape, parameters: Parameters | None) -> int:
        if parameters is None:
            return prod(self.weight_shape(source)[1:]) * WEIGHT_OFFSET * 255 + BIAS_OFFSET
        return int(largest_sums(parameters).max())

    def patches(self, source: NDArray[Number]) -> NDArray[Number]:
        """What the neurons read, laid out as by `Window.patches`."""
        return self.window.patches(source) if self.window else source[..., None, None, :]

    def sum(self, centred: NDArray[np.int16], parameters: Parameters | None) -> Integers:
        if parameters is None:
            raise InvalidNetwork("a linear layer has no parameters")
        patches, bias = self.patches(centred), parameters.bias[:, None]
        # BLAS multiplies floats far faster than NumPy does integers.
        weights = parameters.weights.reshape(self.neurons, -1).astype(np.float32)
        sums, inputs = np.empty((self.neurons, *patches.shape[3:]), np.int64), weights.shape[1]
        rows, at_once = patches.shape[3], -(-_PLACES_AT_ONCE // prod(patches.shape[4:]))

        def job(start: int, stop: int) -> None:
            for row in range(start * at_once, stop * at_once, at_once):
                own = slice(row, row + at_once)
                columns = patches[:, :, :, own].astype(np.float32, order="C").reshape(inputs, -1)
                parts = (slice(at, at + _EXACT_TERMS) for at in range(0, inputs, _EXACT_TERMS))
                found = sum(((weights[:, at] @ columns[at]).astype(np.int64) for at in parts), bias)
                sums[:, own] = found.reshape(sums[:, own].shape)

        with one_blas_thread():
            share_out(job, -(-rows // at_once), sums.size * inputs // _TERMS_A_PRODUCT)
        return sums

    def terms(self, builder: Builder, source: Operand, cell: Cell) -> list[Term]:
        channels, height, width, _ = source.raw.shape
        shape = self.weight_shape((channels, height, width))
        weight_limbs, bias_limbs, _ = parameter_tensors(builder.layer, shape, PLAIN_ROWS)
        weights = Value.of_limbs(weight_limbs) - WEIGHT_OFFSET
        bias = Value.of_limbs(bias_limbs) - BIAS_OFFSET

        channel = Index("source channel", channels)
        taps = self.window.taps if self.window else (Index("y", height), Index("x", width))
        under_taps: tuple[Position, ...] = self.window.slides(cell) if self.window else taps
        products = total(
            weights[(channel, *taps, cell.channel)],
            source.centred[(channel, *under_taps, cell.sample)],
            over=(channel, *taps),
        )
        return [products, total(bias[(cell.channel,)])]

    def floats(self, sources: list[Floats], neurons: Neurons | None) -> Floats:
        if neurons is None:
            raise InvalidNetwork("a linear layer has no neurons")
        patches = self.patches(sources[0])
        output = neurons[:, :-1] @ patches.reshape(neurons.shape[1] - 1, -1) + neurons[:, -1:]
        return np.reshape(output, (self.neurons, *patches.shape[3:]))

    def quantise(self, sizing: Sizing) -> Quantised:
        """Round the weights. Their unit follows from the multiplier, so that rescaling is exact."""
        if sizing.rows is None:
            raise InvalidNetwork("a linear layer has no neurons")
        (weights, bias), scale = sizing.rows, sizing.scale
        finest_unit = max(
            float(np.abs(weights).max()) / (WEIGHT_OFFSET - 1),
            float(np.abs(bias).max()) / (BIAS_OFFSET - 1),
        )

        def rounded(unit: float) -> Parameters:
            return Parameters(
                np.rint(weights / unit).astype(np.int8), np.rint(bias / unit).astype(np.int32)
            )

        if sizing.is_exact:
            return Quantised(coarse(finest_unit), (), rounded(coarse(finest_unit)))
        while True:
            multiplier = ceil(coarse(finest_unit) * UNIT / scale if finest_unit else 1)
            parameters = rounded(multiplier * scale / UNIT)
            excess = largest_sums(parameters) * float(multiplier) / (LARGEST_SCALED - 1)
            if excess.max() <= 1:
                return Quantised(scale, (multiplier,), parameters)
            if sizing.is_fixed:
                return _shrunk(parameters, multiplier, scale)
            scale *= coarse(max(float(excess.max()), 1.01))

    def describe(self) -> str:
        return f"convolution {self.window.describe()}" if self.window else "dense"


def _shrunk(parameters: Parameters, multiplier: int, scale: float) -> Quantised:
    """Scale down the neurons that could overflow a scale which a table has fixed.

    Such a neuron's sums reach hundreds of times the table's range, and only their sign counts.
    """
    sums = np.maximum(largest_sums(parameters), 1)
    multiplier = min(
        multiplier, max(LARGEST_SCALED // int(np.median(sums)), 1), MULTIPLIER_LIMIT - 1
    )
    factors = np.minimum(LARGEST_SCALED // multiplier / sums, 1)
    weights = (parameters.weights * factors[:, None, None, None]).astype(np.int8)
    bias = (parameters.bias * factors).astype(np.int32)
    return Quantised(scale, (multiplier,), Parameters(weights, bias))
