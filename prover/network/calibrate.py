"""Fitting an architecture's input encoding, tables and bits to sample data, for a model on its own.

A federation does not: its parties must all arrive at one architecture.
"""

from dataclasses import replace

import numpy as np

from covey.prover.layers.base import SIGNED_ZERO_POINT
from covey.prover.layers.functions import Floats
from covey.prover.layers.gadget import GadgetLayer
from covey.prover.layers.input import Input
from covey.prover.layers.rescale import coarse
from covey.prover.network.architecture import Architecture
from covey.prover.network.encoding import encoding_for_range, weighs_each_feature
from covey.prover.network.float_model import FloatModel
from covey.prover.network.measuring import quantise_measured
from covey.prover.network.model import IntegerModel
from covey.prover.network.outliers import without_wild_values
from covey.prover.network.precision import is_plain
from covey.prover.network.quantise import calibrated_ranges, quantise, quantise_within, scale_fixers

_HEADROOM = 1.4  # a range for each feature is met by few samples, so later ones often pass it
_ROWS_AT_ONCE = 256
_WORTH_OWN_RANGES = 4  # how many times less rounding noise, in variance, they must give


def quantise_calibrated(model: FloatModel, samples: Floats) -> IntegerModel:
    architecture = model.architecture
    if not architecture.input.vocabulary:
        samples = without_wild_values(samples)
    ranges, encoding = calibrated_ranges(model, samples), _encoding(model, samples)
    layers, plain = list(architecture.layers), None
    if is_plain(encoding, layers):
        for feeder, node in scale_fixers(architecture).items():
            zero_point = architecture.zero_points[feeder]
            layers[node - 1] = layers[node - 1].fitted(zero_point, ranges[feeder])
        fitted = Architecture(encoding, tuple(layers))
        plain = quantise_within(FloatModel(fitted, model.neurons), ranges)
    encoded = FloatModel(replace(architecture, input=encoding), model.neurons)
    return quantise_measured(encoded, ranges, samples, plain)


def quantise_discreetly(model: FloatModel, samples: Floats, known: Input | None) -> IntegerModel:
    """Quantise so that the samples show only in the scales and the weights, which can be hidden.

    Tables keep their default spans. Unless the encoding is `known`, its zero is the middle byte.
    """
    if model.architecture.input.vocabulary:
        return quantise(model, samples)
    samples, architecture = without_wild_values(samples), model.architecture
    if known is None and weighs_each_feature(architecture.layers):
        own = _encoding(model, samples)
        offsets = np.add(own.offsets, (SIGNED_ZERO_POINT - own.zero_point) * np.array(own.scales))
        known = replace(own, zero_point=SIGNED_ZERO_POINT, offsets=tuple(offsets.tolist()))
    elif known is None:
        scale = (float(np.abs(samples).max()) or 1) / (255 - SIGNED_ZERO_POINT)
        known = Input(shape=architecture.input.shape, zero_point=SIGNED_ZERO_POINT, scales=(scale,))
    return quantise(FloatModel(replace(architecture, input=known), model.neurons), samples)


def is_fitted_to(encoding: Input, model: FloatModel, samples: Floats) -> bool:
    """Whether `quantise_calibrated` gives this encoding's ranges for these samples."""
    fitted = _encoding(model, without_wild_values(samples))
    return encoding in (fitted, fitted.refined())


def saturated_inputs(model: IntegerModel, peaks: Floats) -> int:
    """How many inputs take some layer past its range, given the float model's `peaks`."""
    architecture = model.architecture
    saturated = np.zeros(peaks.shape[1], np.bool_)
    fixers = scale_fixers(architecture)
    for node, layer in architecture.nodes.items():
        if not (architecture.is_rescaled(node) or isinstance(layer, GadgetLayer)):
            continue
        port = architecture.port(node)
        limit = (port.top + 2 - port.zero_point) * model.scales[node]
        flat = architecture.nodes[fixers[node]].flat_beyond if node in fixers else None
        if flat is None or limit < flat:
            saturated |= peaks[node] > limit
    return int(saturated.sum())


def _encoding(model: FloatModel, samples: Floats) -> Input:
    """Fit one range to all features, unless that drowns narrow ones that the model leans on."""
    architecture = model.architecture
    if architecture.input.vocabulary:
        return architecture.input
    features = samples.reshape(len(samples), -1)
    shared = _shared_encoding(architecture.input, features)
    if not weighs_each_feature(architecture.layers):
        return shared
    own = _feature_encoding(architecture.input, features)
    first = [found for at, found in model.by_node.items() if 0 in architecture.nodes[at].sources]
    reliance = np.square(np.concatenate(first)[:, :-1], dtype=np.float64).sum(axis=0)
    shared_noise, own_noise = ((reliance * np.square(at.scales)).sum() for at in (shared, own))
    is_drowned = shared_noise > _WORTH_OWN_RANGES * own_noise
    return own if is_drowned and not _is_exact(shared, features) else shared


def _is_exact(encoding: Input, features: Floats) -> bool:
    parts = np.split(features, range(_ROWS_AT_ONCE, len(features), _ROWS_AT_ONCE))
    return all(
        np.allclose(
            encoding.decode(encoding.encode(part)).reshape(part.shape),
            part,
            atol=encoding.scales[0] * 1e-4,
        )
        for part in parts
    )


def _shared_encoding(default: Input, features: Floats) -> Input:
    """Fit one range. Pixels keep their 256 levels; other ends are rounded, as they are public."""
    low, high = min(float(features.min()), 0), max(float(features.max()), 0)
    if low < high:
        levels = (features[:64] - low) * (255 / (high - low))
        if np.abs(levels - np.rint(levels)).max() < 1e-2:
            return encoding_for_range(default.real_shape, low, high)
    return encoding_for_range(
        default.real_shape, low and -coarse(-low), coarse(high) if high or not low else 0
    )


def _feature_encoding(default: Input, features: Floats) -> Input:
    low, high = features.min(axis=0).astype(np.float64), features.max(axis=0).astype(np.float64)
    # A feature that never varies gets a narrow range: a wide one would coarsen all weights.
    spans = np.where(high > low, high - low, np.abs(high) / 8)
    spans = np.where(spans > 0, spans, spans[spans > 0].min(initial=1.0))
    spans = np.array([coarse(span * _HEADROOM) for span in spans.tolist()])
    centres = np.rint((low + high) * 4 / spans) * spans / 8
    return encoding_for_range(default.real_shape, centres - spans / 2, centres + spans / 2)
