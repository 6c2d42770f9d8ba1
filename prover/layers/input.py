"""The network's input, and how real numbers become its bytes."""

from dataclasses import dataclass
from math import prod
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from covey.prover.constraints.builder import Activations, Bytes
from covey.prover.constraints.relations import byte_count
from covey.prover.layers.base import InvalidNetwork, Shape

MAX_VOCABULARY = 1 << 24  # a 32-bit float holds no larger token


@dataclass(frozen=True, kw_only=True)
class Input:
    """The input's encoding: a byte stands for `(byte - zero_point) * scale + offset`.

    `scales` and `offsets` each hold one number, or one for each feature in row-major order.
    With `hides_scales`, the network's multipliers are committed with its weights, as secrets.

    With a `vocabulary` the values are whole numbers below it, such as tokens, and may take several
    bytes. `shape` then holds every channel's lowest byte, then every channel's next one.
    """

    kind: Literal["input"] = "input"
    shape: Shape
    zero_point: int = 0
    scales: tuple[float, ...] = (1 / 255,)
    offsets: tuple[float, ...] = (0.0,)
    hides_scales: bool = False
    vocabulary: int = 0

    def __post_init__(self) -> None:
        is_plain = (self.zero_point, self.scales, self.offsets) == (0, (1,), (0,))
        fits = 2 <= self.vocabulary <= MAX_VOCABULARY and self.shape[0] % self.width == 0
        if self.vocabulary and not (is_plain and fits):
            raise InvalidNetwork(f"tokens are not scaled, and are of 2 to {MAX_VOCABULARY:,} kinds")
        if min(self.shape) < 1:
            raise InvalidNetwork(f"the input's shape {self.shape} is empty")
        if not 0 <= self.zero_point <= 255:
            raise InvalidNetwork(f"the input's zero point {self.zero_point} is not a byte")
        if not {len(self.scales), len(self.offsets)} <= {1, prod(self.shape)}:
            raise InvalidNetwork("the input needs one scale and offset, or one for each feature")
        if not (np.isfinite(self.scales + self.offsets).all() and min(self.scales) > 0):
            raise InvalidNetwork("the input's scales must be positive, and its offsets finite")

    @classmethod
    def of_tokens(cls, shape: Shape, vocabulary: int) -> Self:
        planes = shape[0] * byte_count(vocabulary - 1), shape[1], shape[2]
        return cls(shape=planes, scales=(1.0,), vocabulary=vocabulary)

    @property
    def width(self) -> int:
        """The bytes of one value."""
        return byte_count(max(self.vocabulary - 1, 1))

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
            return self._token_bytes(features)
        levels = features - np.array(self.offsets)
        levels /= self.scales
        np.rint(levels, out=levels)
        levels += self.zero_point
        codes: Bytes = np.clip(levels, 0, 255, out=levels).astype(np.uint8)
        return codes.reshape(-1, *self.shape)

    def decode(self, batch: Bytes) -> NDArray[np.float32]:
        """The real inputs [batch, *real shape] that the bytes stand for."""
        levels = self.numbers(batch).reshape(-1, prod(self.real_shape)) - float(self.zero_point)
        if self.vocabulary:  # as an embedding reads the random bytes of a probe
            levels = levels.clip(max=self.vocabulary - 1)
        features = levels * np.array(self.scales) + np.array(self.offsets)
        return np.asarray(features, np.float32).reshape(-1, *self.real_shape)

    def _token_bytes(self, tokens: NDArray[Any]) -> Bytes:
        if (wrong := tokens[(tokens < 0) | (tokens >= self.vocabulary) | (tokens % 1 != 0)]).size:
            raise InvalidNetwork(
                f"the model takes whole numbers from 0 to {self.vocabulary - 1}, not {wrong[0]:g}"
            )
        return self.planes(tokens.astype(np.uint32), axis=1).reshape(-1, *self.shape)
