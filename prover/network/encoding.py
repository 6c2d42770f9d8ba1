"""Choosing how a network's real inputs become bytes."""

from collections.abc import Iterable, Sequence
from math import prod

import numpy as np
from numpy.typing import ArrayLike, NDArray

from covey.prover.layers.base import SIGNED_ZERO_POINT, InvalidNetwork, Shape
from covey.prover.layers.functions import Floats
from covey.prover.layers.input import Input
from covey.prover.network.architecture import Layer


def as_planes(shape: Sequence[int]) -> Shape:
    """The layout of a vector, of channels of a sequence, or of channels of an image."""
    match tuple(map(int, shape)):
        case (channels, height, width):
            return channels, height, width
        case (channels, length):
            return channels, 1, length
    return prod(shape), 1, 1


def encoding_for_range(shape: Sequence[int], low: ArrayLike, high: ArrayLike) -> Input:
    """Spread the 256 levels from `low` to `high`: two numbers, or two for each feature.

    A shared range is widened to hold zero, which padding needs a byte for.
    """
    lows, highs = (np.ravel(end).astype(np.float64) for end in np.broadcast_arrays(low, high))
    shared = len(lows) == 1
    if shared:
        lows, highs = np.minimum(lows, 0), np.maximum(highs, 0)
    if not (np.isfinite(highs - lows).all() and (lows < highs).all()):
        raise InvalidNetwork("an input's range must be finite, and its low end below its high end")
    scales = (highs - lows) / 255
    zero_point = round(-lows[0] / scales[0]) if shared else SIGNED_ZERO_POINT
    return Input(
        shape=as_planes(shape),
        zero_point=zero_point,
        scales=tuple(scales.tolist()),
        offsets=tuple((lows + zero_point * scales).tolist()),
    )


def value_range(encoding: Input) -> tuple[Floats, Floats]:
    """What the lowest and the highest level stand for."""
    scales, offsets = np.array(encoding.scales), np.array(encoding.offsets)
    low, high = -encoding.zero_point, encoding.top - encoding.zero_point
    return offsets + low * scales, offsets + high * scales


def weighs_each_feature(layers: Iterable[Layer]) -> bool:
    """Whether only dense layers read the input. Their weights take in a range for each feature."""
    return all(layer.is_dense for layer in layers if 0 in layer.sources)


def with_shared_range(encoding: Input) -> Input:
    """The encoding for layers that mix features with equal weight, or pad them with zeros."""
    if (
        len(encoding.scales + encoding.offsets) == 2
        and abs(encoding.offsets[0]) < encoding.scales[0]
    ):
        return encoding
    low, high = value_range(encoding)
    return encoding_for_range(encoding.shape, low.min(), high.max())


def clipped_inputs(encoding: Input, samples: Floats) -> NDArray[np.bool_]:
    """For each input, whether a feature lies outside the encoding's range by over a 256th of it."""
    low, high = value_range(encoding)
    features, scales = samples.reshape(len(samples), -1), np.array(encoding.scales)
    scales = scales * (1 if encoding.vocabulary else 256 ** (encoding.width - 1))
    return np.asarray(((features < low - scales) | (features > high + scales)).any(axis=1))
