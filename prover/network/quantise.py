"""From floats to an integer model that no input can overflow.

Calibration only sets where a layer saturates. That its sums fit comes from bounds on the weights.
"""

from math import ceil, floor, log2

import numpy as np

from covey.prover.layers.add import Add
from covey.prover.layers.average_pool import AveragePool
from covey.prover.layers.base import InvalidNetwork, Parameters
from covey.prover.layers.linear import BIAS_OFFSET, WEIGHT_OFFSET, Linear, largest_sums
from covey.prover.layers.lookup import Lookup
from covey.prover.layers.max_pool import MaxPool
from covey.prover.layers.rescale import LARGEST_SCALED, MULTIPLIER_LIMIT, UNIT
from covey.prover.network.architecture import Architecture
from covey.prover.network.dequantise import source_scale
from covey.prover.network.float_model import FloatModel
from covey.prover.network.functions import Floats, Pointwise
from covey.prover.network.model import IntegerModel, Multipliers

_SIZES_PER_OCTAVE = 4


def coarse(size: float) -> float:
    """Round up to a quarter of an octave: scales are public, and should say little of the data."""
    return 2 ** (ceil(log2(size) * _SIZES_PER_OCTAVE) / _SIZES_PER_OCTAVE) if size else 1.0


def table_feeders(architecture: Architecture) -> dict[int, tuple[int, Lookup]]:
    """Each rescaled node whose scale a table fixes, with that table's node and layer."""
    feeders = {}
    for node, layer in architecture.nodes.items():
        if isinstance(layer, Lookup) and not Pointwise.of(layer).scales_freely:
            source = layer.sources[0]
            while source and isinstance(architecture.layers[source - 1], MaxPool):
                source = architecture.layers[source - 1].sources[0]
            feeders[source] = node, layer
    return feeders


def quantise(model: FloatModel, calibration: Floats) -> IntegerModel:
    """Give each layer the scale at which its largest output on `calibration` just fits a byte."""
    return quantise_within(model, calibrated_ranges(model, calibration))


def calibrated_ranges(model: FloatModel, calibration: Floats) -> list[float]:
    peaks = model.peaks(calibration).max(axis=1)
    if not np.isfinite(peaks).all():
        node = int(np.isfinite(peaks).argmin())
        raise InvalidNetwork(
            f"layer {node} gives NaN or infinity" if node else "the inputs hold NaN or infinity"
        )
    return [coarse(peak) for peak in peaks.tolist()]


def quantise_within(model: FloatModel, ranges: list[float]) -> IntegerModel:
    """`ranges` holds, for each node, the size of output at which it may saturate."""
    architecture = model.architecture
    feeders = table_feeders(architecture)
    scales: tuple[float, ...] = (max(architecture.input.scales),)
    parameters: dict[int, Parameters] = {}
    multipliers: Multipliers = {}
    for node, layer in architecture.nodes.items():
        fixed, source_scale = node in feeders, scales[layer.sources[0]]
        levels = 255 - architecture.zero_points[node]
        scale = feeders[node][1].input_scale if fixed else ranges[node] / max(levels, 1)
        match layer:
            case Lookup():
                scale = source_scale / layer.input_scale * layer.output_scale
            case MaxPool():
                scale = source_scale
            case Linear() if architecture.is_exact(node):
                rows = _Rows(model, scales, node)
                scale = coarse(rows.finest_unit)
                parameters[node] = rows.rounded(scale)
            case Linear():
                rows = _Rows(model, scales, node)
                parameters[node], multiplier, scale = rows.rescaled(scale, fixed)
                multipliers[node] = (multiplier,)
            case AveragePool() if architecture.is_exact(node):
                scale = source_scale / layer.window.area
            case AveragePool():
                area = layer.window.area
                multipliers[node], scale = _rescaled(
                    [source_scale / area], area * 255, scale, fixed
                )
            case Add():
                units = [scales[source] for source in layer.sources]
                multipliers[node], scale = _rescaled(units, 255, scale, fixed)
        scales = (*scales, scale)
    return IntegerModel(architecture, parameters, multipliers, scales)


def _rescaled(
    units: list[float], largest_sum: int, scale: float, fixed: bool
) -> tuple[tuple[int, ...], float]:
    """The multipliers that bring sums in these units to about `scale`, and the scale they give."""
    budget = min(LARGEST_SCALED // largest_sum, MULTIPLIER_LIMIT - 1)
    per_unit = min(UNIT / scale, budget / sum(units))
    multipliers = [floor(unit * per_unit) for unit in units]
    if fixed:
        return tuple(multipliers), scale
    largest = units.index(max(units))
    multipliers[largest] = max(multipliers[largest], 1)
    return tuple(multipliers), units[largest] * UNIT / multipliers[largest]


class _Rows:
    """A linear layer's neurons as functions of its source's centred bytes."""

    def __init__(self, model: FloatModel, scales: tuple[float, ...], node: int) -> None:
        neurons = model.by_node[node]
        source_scales, offsets = source_scale(model.architecture, scales, node)
        self.shape = model.architecture.weight_shapes[node]
        self.weights = neurons[:, :-1] * source_scales
        self.bias = neurons[:, -1] + neurons[:, :-1] @ np.broadcast_to(
            offsets, self.weights.shape[1]
        )
        self.finest_unit = max(
            float(np.abs(self.weights).max()) / (WEIGHT_OFFSET - 1),
            float(np.abs(self.bias).max()) / (BIAS_OFFSET - 1),
        )

    def rounded(self, unit: float) -> Parameters:
        weights = np.rint(self.weights / unit).astype(np.int8).reshape(self.shape)
        return Parameters(weights, np.rint(self.bias / unit).astype(np.int32))

    def rescaled(self, scale: float, fixed: bool) -> tuple[Parameters, int, float]:
        """The multiplier is chosen first and the weights' unit from it, so rescaling is exact."""
        while True:
            wanted = coarse(self.finest_unit) * UNIT / scale if self.finest_unit else 1
            multiplier = ceil(wanted)
            parameters = self.rounded(multiplier * scale / UNIT)
            excess = largest_sums(parameters) * float(multiplier) / (LARGEST_SCALED - 1)
            if excess.max() <= 1:
                return parameters, multiplier, scale
            if fixed:
                return *_shrunk(parameters, multiplier), scale
            scale *= coarse(max(float(excess.max()), 1.01))


def _shrunk(parameters: Parameters, multiplier: int) -> tuple[Parameters, int]:
    """Scale down the neurons that could overflow a scale which a table has fixed.

    Such a neuron's sums reach hundreds of times the table's range, and only their sign counts.
    """
    sums = np.maximum(largest_sums(parameters), 1)
    multiplier = min(
        multiplier, max(LARGEST_SCALED // int(np.median(sums)), 1), MULTIPLIER_LIMIT - 1
    )
    factors = np.minimum(LARGEST_SCALED // multiplier / sums, 1)
    weights = (parameters.weights * factors[:, None, None, None]).astype(np.int8)
    return Parameters(weights, (parameters.bias * factors).astype(np.int32)), multiplier
