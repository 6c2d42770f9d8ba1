"""Choosing each layer's bits by measuring: the fewest with which the integers follow the floats."""

from dataclasses import dataclass, replace
from math import erfc, prod, sqrt
from typing import NamedTuple

import numpy as np

from covey.prover.layers.curve import Curve
from covey.prover.layers.functions import Floats
from covey.prover.layers.gadget import GadgetLayer
from covey.prover.layers.input import Input
from covey.prover.layers.linear import BIAS_OFFSET, Linear
from covey.prover.layers.neurons import NeuronLayer
from covey.prover.network.architecture import Architecture, Layer
from covey.prover.network.dequantise import weighed_source
from covey.prover.network.float_model import FloatModel
from covey.prover.network.inference import logits_of
from covey.prover.network.model import IntegerModel
from covey.prover.network.precision import activation_cells, widened
from covey.prover.network.quantise import quantise_within

# The rounding noise, over the signal, up to which a layer's weights get 8 bits. Each is tried in
# turn. Activations save less by it, so they get 8 bits only at a quarter of that noise.
_TOLERANCES = 0.05, 0.015, 0.005
_ACTIVATIONS_MEASURED, _FEWEST_INPUTS, _MOST_INPUTS = 1 << 24, 8, 512
_WORTH_MORE_BITS = 2  # how many times smaller they must make the error
_WORTH_AN_ERROR = 0.8  # the share of the finest model's cells that one with a larger error may take
# Few of a sample's inputs are near-ties, and often none. Wider noise meets more in proportion.
_WIDER_NOISE = 4


class Error(NamedTuple):
    """How far integer logits lie from the floats."""

    relative: float  # over the logits' usual size
    changes: float  # the share of classes that noise of this size is expected to change

    @property
    def is_small(self) -> bool:
        return self.relative <= _SMALL.relative and self.changes <= _SMALL.changes

    @property
    def is_bearable(self) -> bool:
        """Whether a plain network should stay so, which halves its cost."""
        return self.relative <= 0.02 or (self.relative <= 0.08 and self.changes <= 0.01)


_SMALL = Error(0.03, 0.003)


def quantise_measured(
    model: FloatModel, ranges: list[float], samples: Floats, plain: IntegerModel | None
) -> IntegerModel:
    """The first of ever finer integer models whose error is small.

    One that is much cheaper than the finest also serves if its error is near that one's.
    `plain` is the model in bytes with one scale for each layer, if it has that form.
    """
    count = _ACTIVATIONS_MEASURED // sum(map(prod, model.architecture.shapes))
    samples = samples[:: -(-len(samples) // min(max(count, _FEWEST_INPUTS), _MOST_INPUTS))]
    logits = model.logits(samples)

    plain, plain_error = _centred(plain, samples, logits) if plain else (None, None)
    if plain and plain_error and plain_error.is_bearable:
        return plain
    encoding = _fine_enough(model, samples, logits)
    wide = FloatModel(widened(encoding, model.architecture.layers), model.neurons)
    noise = _Noise.of(wide, ranges, samples)

    def quantised(architecture: Architecture, is_tight: bool) -> tuple[IntegerModel, Error]:
        floats = FloatModel(architecture, model.neurons)
        integers = quantise_within(floats, ranges, noise.means, is_tight=is_tight)
        return integers, _error(logits, _real_logits(integers, samples))

    (finest, least), is_tight = quantised(noise.architecture(0), False), False
    if not least.is_small:  # neurons of very different sizes may need the bits of the headroom
        tight, error = quantised(finest.architecture, True)
        if is_tight := _WORTH_MORE_BITS * error.relative <= least.relative:
            finest, least = tight, error
    enough = _WORTH_MORE_BITS * least.relative
    if plain and plain_error and plain_error.relative <= enough:
        return plain
    for architecture in dict.fromkeys(map(noise.architecture, _TOLERANCES)):
        if architecture != finest.architecture:
            integers, error = quantised(architecture, is_tight)
            is_cheap = _cells(architecture) <= _WORTH_AN_ERROR * _cells(finest.architecture)
            if error.is_small or (is_cheap and error.relative <= enough):
                return integers
    return finest


def _real_logits(model: IntegerModel, samples: Floats) -> Floats:
    return logits_of(model, model.architecture.input.encode(samples)) * model.scales[-1]


def _centred(plain: IntegerModel, samples: Floats, logits: Floats) -> tuple[IntegerModel, Error]:
    """The model with its logits' mean error taken off their bias, and the error that is left.

    Rounded weights shift all inputs' logits much alike, and mending that costs a proof nothing.
    """
    found, last = _real_logits(plain, samples), plain.architecture.last
    if len(samples) < _FEWEST_INPUTS or not isinstance(plain.architecture.nodes[last], Linear):
        return plain, _error(logits, found)
    own, unit = plain.parameters[last], plain.scales[last]
    bias = own.bias + np.rint((logits - found).mean(axis=0) / unit)
    bias = bias.clip(-BIAS_OFFSET, BIAS_OFFSET - 1).astype(own.bias.dtype)
    centred = replace(plain, parameters=plain.parameters | {last: replace(own, bias=bias)})
    return centred, _error(logits, found + (bias - own.bias) * unit)


def _fine_enough(model: FloatModel, samples: Floats, logits: Floats) -> Input:
    """The model's input, with a second byte if rounding to one adds too much error."""
    encoding = model.architecture.input
    if encoding.vocabulary:
        return encoding
    rounded = _error(logits, model.logits(encoding.decode(encoding.encode(samples))))
    is_noisy = rounded.relative > _SMALL.relative / 2 or rounded.changes > _SMALL.changes / 2
    return encoding.refined() if is_noisy else encoding


def _cells(architecture: Architecture) -> int:
    """About how many cells the proof of one input has."""
    return activation_cells(architecture) + sum(
        prod(shape) * architecture.row_format(node).weight
        for node, shape in architecture.weight_shapes.items()
    )


def _error(floats: Floats, integers: Floats) -> Error:
    noise, signal = integers - floats, floats - (floats.mean() if len(floats) > 1 else 0)
    margins, spread = np.abs(floats[:, 0]), 1.0
    if floats.shape[1] > 1:  # only differences of logits count
        noise, signal = (at - at.mean(axis=1, keepdims=True) for at in (noise, floats))
        second, first = np.partition(floats, -2, axis=1)[:, -2:].T
        margins, spread = first - second, sqrt(2 * floats.shape[1] / (floats.shape[1] - 1))
    size = float(np.sqrt(np.square(noise).mean())) or 1e-30
    usual = float(np.median(np.sqrt(np.square(signal).mean(axis=1)))) or 1e-30
    reach = _WIDER_NOISE * size * spread * sqrt(2)
    chances = [erfc(margin / reach) / 2 for margin in margins.tolist()]
    return Error(size / usual, float(np.mean(chances)) / _WIDER_NOISE)


@dataclass(frozen=True)
class _Noise:
    """What 8 bits would add to each node's output, over the spread of its median channel."""

    wide: Architecture
    means: list[Floats]
    of_activations: dict[int, float]
    of_weights: dict[int, float]

    @classmethod
    def of(cls, model: FloatModel, ranges: list[float], samples: Floats) -> "_Noise":
        architecture, (means, variances) = model.architecture, _moments(model, samples)
        activations, weights = {}, {}
        for node in architecture.nodes:
            varying = variances[node][variances[node] > 0]
            # Rounding to a unit adds noise of that unit over the root of 12.
            signal = sqrt(12 * np.median(varying)) if len(varying) else 1e-30
            activations[node] = (
                ranges[node] / (127 if architecture.zero_points[node] else 255) / signal
            )
            if node in model.by_node:
                rows, source = model.by_node[node][:, :-1], weighed_source(architecture, node)
                unit = np.median(np.maximum(rows.max(axis=1), -rows.min(axis=1))) / 127
                power = 1 if source is None else rows.shape[1] * variances[source].mean()
                weights[node] = float(unit) * sqrt(power) / signal
        return cls(architecture, means, activations, weights)

    def architecture(self, tolerance: float) -> Architecture:
        """The layers with 8 bits where those add less noise. Tolerance 0 gives the finest."""

        def chosen(node: int, layer: Layer) -> Layer:
            if isinstance(layer, NeuronLayer) and not self.of_weights[node] < tolerance:
                layer = replace(layer, weight_bits=16)
            if isinstance(layer, Curve) and not tolerance:
                return layer.with_intercepts(bits=16)
            if isinstance(layer, GadgetLayer) and 8 in layer.bit_choices:
                is_quiet = self.of_activations[node] < tolerance / 4 and node != self.wide.last
                return replace(layer, bits=8) if is_quiet else layer
            return layer

        return replace(self.wide, layers=tuple(map(chosen, self.wide.nodes, self.wide.layers)))


def _moments(model: FloatModel, samples: Floats) -> tuple[list[Floats], list[Floats]]:
    """For each node, the mean and the variance of each of its channels."""
    moments = [np.zeros((2, shape[0])) for shape in model.architecture.shapes]
    for outputs in model.activations(samples):
        for found, output in zip(moments, outputs, strict=True):
            values = output.reshape(len(output), -1).astype(np.float64)
            share = output.shape[-1] / len(samples)
            found[:] += share * np.array([values.mean(axis=1), np.square(values).mean(axis=1)])
    return [mean for mean, _ in moments], [(square - mean**2).clip(0) for mean, square in moments]
