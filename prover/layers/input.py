"""The network's input, and how real numbers become its bytes."""

from dataclasses import dataclass
from math import prod
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from covey.prover.constraints.builder import Bytes
from covey.prover.layers.base import InvalidNetwork, Shape


@dataclass(frozen=True, kw_only=True)
class Input:
    """The input's encoding: a byte stands for `(byte - zero_point) * scale + offset`.

    `scales` and `offsets` each hold one number, or one for each feature in row-major order.
    With `hides_scales`, the network's multipliers are committed with its weights, as secrets.
    """

    kind: Literal["input"] = "input"
    shape: Shape
    zero_point: int = 0
    scales: tuple[float, ...] = (1 / 255,)
    offsets: tuple[float, ...] = (0.0,)
    hides_scales: bool = False

    def __post_init__(self) -> None:
        if min(self.shape) < 1:
            raise InvalidNetwork(f"the input's shape {self.shape} is empty")
        if not 0 <= self.zero_point <= 255:
            raise InvalidNetwork(f"the input's zero point {self.zero_point} is not a byte")
        if not {len(self.scales), len(self.offsets)} <= {1, prod(self.shape)}:
            raise InvalidNetwork("the input needs one scale and offset, or one for each feature")
        if not (np.isfinite(self.scales + self.offsets).all() and min(self.scales) > 0):
            raise InvalidNetwork("the input's scales must be positive, and its offsets finite")

    def encode(self, samples: NDArray[Any]) -> Bytes:
        """Round real inputs, batch first, to bytes [batch, *shape]. Outliers saturate."""
        if prod(samples.shape[1:]) != prod(self.shape):
            raise InvalidNetwork(
                f"the model takes inputs of shape {self.shape}, not {samples.shape[1:]}"
            )
        if not np.isfinite(samples).all():
            raise InvalidNetwork("the inputs hold NaN or infinity")
        features = samples.reshape(-1, prod(self.shape))
        levels = features - np.array(self.offsets)
        levels /= self.scales
        np.rint(levels, out=levels)
        levels += self.zero_point
        codes: Bytes = np.clip(levels, 0, 255, out=levels).astype(np.uint8)
        return codes.reshape(-1, *self.shape)

    def decode(self, batch: Bytes) -> NDArray[np.float32]:
        """The real inputs [batch, *shape] that the bytes stand for."""
        levels = batch.reshape(-1, prod(self.shape)).astype(np.float64) - self.zero_point
        features = levels * np.array(self.scales) + np.array(self.offsets)
        return np.asarray(features, np.float32).reshape(-1, *self.shape)
