"""Images that stay bytes, and are scaled a few at a time. As floats they take four times more."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class ScaledPixels:
    """What reads as the array `levels[pixels]`, where `levels` has the input for each byte."""

    pixels: NDArray[np.uint8]
    levels: NDArray[np.float32]

    @property
    def shape(self) -> tuple[int, ...]:
        return self.pixels.shape

    def __len__(self) -> int:
        return len(self.pixels)

    def __getitem__(self, rows: Any) -> NDArray[np.float32]:
        return np.asarray(self.levels[np.ascontiguousarray(self.pixels[rows])])

    def __iter__(self) -> Iterator[NDArray[np.float32]]:
        return (self[row] for row in range(len(self)))

    def take(self, rows: Any) -> "ScaledPixels":
        return ScaledPixels(self.pixels[rows], self.levels)
