"""The network's input, and how real numbers become its bytes."""

from dataclasses import dataclass, replace
from math import prod
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from covey.prover.constraints.builder import Activations, Bytes
from covey.prover.constraints.relations import byte_count
from covey.prover.layers.base import InvalidNetwork, Shape

MAX_WIDTH = 3  # a 32-bit float holds no larger token
_ENCODED_AT_ONCE = 1 << 14  # their floats stay in the cache


@dataclass(frozen=True, kw_only=True)
class Input:
    """The input's encoding: a level stands for `(level - zero_point) * scale + offset`.

    `scales` and `offsets` each hold one number, or one for each feature in row-major order.
    With `hides_scales`, the network's multipliers are committed with its weights, as secrets.

    A level has `width` bytes: `shape` holds every channel's lowest byte, then every channel's next
    one. With a `vocabulary` the values are whole numbers below it, such as tokens.
    """

    kind: Literal["input"] = "input"
    shape: Shape
    zero_point: int = 0
    scales: tuple[float, ...] = (1 / 255,)
    offsets: tuple[float, ...] = (0.0,)
    hides_scales: bool = False
    width: int = 1
    vocabulary: int = 0

    def __post_init__(self) -> None:
        if min(self.shape) < 1 or not 1 <= self.width <= MAX_WIDTH or self.shape[0] % self.width:
            raise InvalidNetwork(f"the input's shape {self.shape} is empty, or not whole values")
        is_plain = (self.zero_point, self.scales, self.offsets) == (0, (1,), (0,))
        if self.vocabulary and not (is_plain and 2 <= self.vocabulary <= 1 << 8 * self.width):
            raise InvalidNetwork("tokens are unscaled, of two or more kinds, and fit their bytes")
        if not 0 <= self.zero_point <= self.top:
            raise InvalidNetwork(f"the input's zero point {self.zero_point} is out of range")
        if not {len(self.scales), len(self.offsets)} <= {1, prod(self.real_shape)}:
            raise InvalidNetwork("the input needs one scale and offset, or one for each feature")
        if not (np.isfinite(self.scales + self.offsets).all() and min(self.scales) > 0):
            raise InvalidNetwork("the input's scales must be positive, and its offsets finite")

    @classmethod
    def of_tokens(cls, shape: Shape, vocabulary: int) -> Self:
        width = byte_count(max(vocabulary - 1, 1))
        planes = shape[0] * width, shape[1], shape[2]
        return cls(shape=planes, scales=(1.0,), width=width, vocabulary=vocabulary)

    def refined(self) -> Self:
        """The same ranges with one more byte to a value."""
        channels, height, width = self.real_shape
        return replace(
            self,
            shape=(channels * (self.width + 1), height, width),
            zero_point=self.zero_point << 8,
            scales=tuple(scale / 256 for scale in self.scales),
            width=self.width + 1,
        )

    @property
    def top(self) -> int:
        """The highest level that an input gets."""
        return (self.vocabulary or 1 << 8 * self.width) - 1

    @property
    def real_shape(self) -> Shape:
        """The shape of the values that the bytes hold."""
        return self.shape[0] // self.width, self.shape[1], self.shape[2]

    def numbers(self, batch: Bytes) -> Activations:
        """The values [batch, *real shape] whose bytes these are."""
        planes = batch.reshape(-1, self.width, *self.real_shape)
        if self.width == 1:
            return planes[:, 0]
        shifts = 8 * np.arange(self.width, dtype=np.uint32).reshape(-1, 1, 1, 1)
        return np.asarray((planes << shifts).sum(axis=1, dtype=np.uint32))

    def planes(self, numbers: Activations, axis: int) -> Bytes:
        """The reverse of `numbers`, for channels on this axis."""
        if self.width == 1:
            return numbers.astype(np.uint8, copy=False)
        limbs = [(numbers >> 8 * place).astype(np.uint8) for place in range(self.width)]
        return np.concatenate(limbs, axis)

    def encode(self, samples: NDArray[Any]) -> Bytes:
        """Round real inputs, batch first, to bytes [batch, *shape]. Outliers saturate."""
        if prod(samples.shape[1:]) != prod(self.real_shape):
            raise InvalidNetwork(
                f"the model takes inputs of shape {self.real_shape}, not {samples.shape[1:]}"
            )
        if not np.isfinite(samples).all():
            raise InvalidNetwork("the inputs hold NaN or infinity")
        features = samples.reshape(-1, prod(self.real_shape))
        if self.vocabulary:
            self._check_tokens(features)
        numbers = np.empty(features.shape, np.min_scalar_type(self.top))
        offsets, scales = np.array(self.offsets), np.array(self.scales)
        at_once = max(_ENCODED_AT_ONCE // features.shape[1], 1)
        for start in range(0, len(features), at_once):
            levels = np.rint((features[start : start + at_once] - offsets) / scales)
            numbers[start : start + at_once] = np.clip(levels + self.zero_point, 0, self.top)
        return self.planes(numbers, axis=1).reshape(-1, *self.shape)

    def decode(self, batch: Bytes) -> NDArray[np.float32]:
        """The real inputs [batch, *real shape] that the bytes stand for."""
        levels = self.numbers(batch).reshape(-1, prod(self.real_shape)) - float(self.zero_point)
        if self.vocabulary:  # as an embedding reads the random bytes of a probe
            levels = levels.clip(max=self.top)
        features = levels * np.array(self.scales) + np.array(self.offsets)
        return np.asarray(features, np.float32).reshape(-1, *self.real_shape)

    def _check_tokens(self, tokens: NDArray[Any]) -> None:
        if (wrong := tokens[(tokens < 0) | (tokens >= self.vocabulary) | (tokens % 1 != 0)]).size:
            raise InvalidNetwork(
                f"the model takes whole numbers from 0 to {self.top}, not {wrong[0]:g}"
            )
