"""The sliding window of convolutions and pools, over arrays and over a relation's indices."""

from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from covey.prover.constraints.relations import Index, Slide
from covey.prover.layers.base import Cell, InvalidNetwork, Shape

Number = TypeVar("Number", bound=np.number)

MAX_EXTENT = 1 << 14


@dataclass(frozen=True)
class Window:
    """A window. `size` and `stride` are (height, width); `padding` (top, left, bottom, right)."""

    size: tuple[int, int]
    stride: tuple[int, int] = (1, 1)
    padding: tuple[int, int, int, int] = (0, 0, 0, 0)

    def __post_init__(self) -> None:
        extents = (*self.size, *self.stride)
        if min(extents) < 1 or min(self.padding) < 0 or max(*extents, *self.padding) > MAX_EXTENT:
            raise InvalidNetwork(
                f"{self}: size and stride must be 1 to {MAX_EXTENT}, padding 0 to {MAX_EXTENT}"
            )

    @property
    def area(self) -> int:
        return self.size[0] * self.size[1]

    def describe(self) -> str:
        return "{}x{}".format(*self.size)

    def output_size(self, source: Shape) -> tuple[int, int]:
        top, left, bottom, right = self.padding
        spare_rows = source[1] + top + bottom - self.size[0]
        spare_columns = source[2] + left + right - self.size[1]
        if min(spare_rows, spare_columns) < 0:
            raise InvalidNetwork(f"a window of {self.size} does not fit an input of {source}")
        return spare_rows // self.stride[0] + 1, spare_columns // self.stride[1] + 1

    def patches(self, source: NDArray[Number], fill: float = 0) -> NDArray[Number]:
        """View [channels, height, width, batch] as [channels, *size, *output size, batch]."""
        top, left, bottom, right = self.padding
        if any(self.padding):
            edges = (0, 0), (top, bottom), (left, right), (0, 0)
            source = np.pad(source, edges, constant_values=fill)
        windows = sliding_window_view(source, self.size, axis=(1, 2))
        return windows[:, :: self.stride[0], :: self.stride[1]].transpose(0, 4, 5, 1, 2, 3)

    @property
    def taps(self) -> tuple[Index, Index]:
        """The indices of a place inside the window."""
        return Index("tap row", self.size[0]), Index("tap column", self.size[1])

    def slides(self, cell: Cell) -> tuple[Slide, Slide]:
        """The source's row and column under a tap, when the window gives `cell`."""
        tap_row, tap_column = self.taps
        return (
            Slide(cell.row, self.stride[0], tap_row, -self.padding[0]),
            Slide(cell.column, self.stride[1], tap_column, -self.padding[1]),
        )
