"""From floats to an integer model that no input can overflow.

Calibration only sets where a layer saturates. That its sums fit comes from bounds on the weights.
"""

from collections.abc import Sequence

import numpy as np

from covey.prover.layers.base import InvalidNetwork, Parameters, Sizing
from covey.prover.layers.functions import Floats
from covey.prover.layers.neurons import NeuronLayer
from covey.prover.layers.rescale import coarse
from covey.prover.network.architecture import Architecture
from covey.prover.network.dequantise import source_scale
from covey.prover.network.float_model import FloatModel
from covey.prover.network.model import IntegerModel, Multipliers

# With 16 bits, a part of one is well spent on inputs that go further than the calibration's.
# A vector, such as the logits, shows one value for each input and channel, and so needs two.
_HEADROOM, _VECTOR_HEADROOM = 1.5, 4


def scale_fixers(architecture: Architecture) -> dict[int, int]:
    """For each rescaled node whose scale a later layer fixes, as a table does, that later node."""
    nodes, fixers = architecture.nodes, {}
    for node, layer in nodes.items():
        if layer.fixed_input_scale:
            source = layer.sources[0]
            while source and nodes[source].selects:
                source = nodes[source].sources[0]
            fixers[source] = node
    return fixers


def quantise(model: FloatModel, calibration: Floats) -> IntegerModel:
    """Give each layer the scale at which its largest output on `calibration` just fits its bits."""
    return quantise_within(model, calibrated_ranges(model, calibration))


def calibrated_ranges(model: FloatModel, calibration: Floats) -> list[float]:
    peaks = model.peaks(calibration).max(axis=1)
    if not np.isfinite(peaks).all():
        node = int(np.isfinite(peaks).argmin())
        raise InvalidNetwork(
            f"layer {node} gives NaN or infinity" if node else "the inputs hold NaN or infinity"
        )
    return [coarse(peak) for peak in peaks.tolist()]


def quantise_within(
    model: FloatModel, ranges: list[float], means: Sequence[Floats] = (), *, is_tight: bool = False
) -> IntegerModel:
    """Quantise so that each node saturates at about its size of output in `ranges`.

    `means` has each node's mean of each channel, by which a bias makes up for rounded weights.
    With `is_tight`, vectors get no more room beyond their ranges than other nodes do.
    """
    architecture = model.architecture
    nodes, fixers = architecture.nodes, scale_fixers(architecture)
    scales: tuple[float, ...] = (max(architecture.input.scales),)
    parameters: dict[int, Parameters] = {}
    multipliers: Multipliers = {}
    for node, layer in nodes.items():
        fixed = nodes[fixers[node]].fixed_input_scale if node in fixers else None
        port, source = architecture.port(node), layer.sources[0]
        headroom = _VECTOR_HEADROOM if port.shape[1:] == (1, 1) and not is_tight else _HEADROOM
        size = ranges[node] * (headroom if port.bits > 8 else 1)
        sizing = Sizing(
            source_scales=[scales[source] for source in layer.sources],
            scale=fixed or size / max(port.top - port.zero_point, 1),
            is_fixed=fixed is not None,
            is_exact=architecture.is_exact(node),
            rows=_rows(model, scales, node) if node in model.by_node else None,
            ports=architecture.source_ports(node),
            source_means=means[source] / scales[source] if means and source else None,
        )
        quantised = layer.quantise(sizing)
        scales = (*scales, quantised.scale)
        if quantised.multipliers:
            multipliers[node] = quantised.multipliers
        if quantised.parameters:
            parameters[node] = quantised.parameters
    return IntegerModel(architecture, parameters, multipliers, scales)


def _rows(model: FloatModel, scales: tuple[float, ...], node: int) -> tuple[Floats, Floats]:
    """A layer's weights and bias as functions of its source's centred bytes."""
    weights, bias = model.by_node[node][:, :-1], model.by_node[node][:, -1]
    source_scales, offsets = source_scale(model.architecture, scales, node)
    if offsets.any():
        bias = bias + weights @ np.broadcast_to(offsets, weights.shape[1])
    if isinstance(model.architecture.nodes[node], NeuronLayer):  # which may be large
        source_scales = source_scales.astype(weights.dtype)
    return (weights * source_scales).reshape(model.architecture.weight_shapes[node]), bias
