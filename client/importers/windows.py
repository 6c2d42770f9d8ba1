"""The ways in which frameworks describe a sliding window, brought to one."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from covey.prover.layers.window import Window

Padding = Sequence[int] | Literal["same_upper", "same_lower"]


def _pair(numbers: Sequence[int], filler: int) -> tuple[int, int]:
    """The numbers for height and width. A sequence counts as an image of one row."""
    first, second = (filler, filler, *map(int, numbers))[-2:]
    return first, second


@dataclass(frozen=True)
class Sliding:
    """A window, with one number for each axis. `padding` lists the starts, then the ends."""

    size: Sequence[int]
    stride: Sequence[int] = ()
    padding: Padding = ()
    dilation: Sequence[int] = ()
    ceil_mode: bool = False

    @property
    def gaps(self) -> tuple[int, int]:
        return _pair(self.dilation, 1)

    def window(self, extent: Sequence[int]) -> Window:
        """The window over a source of this height and width. A dilated one includes its holes."""
        strides = _pair(self.stride, 1)
        sizes = [
            (size - 1) * gap + 1 for size, gap in zip(_pair(self.size, 1), self.gaps, strict=True)
        ]
        (top, bottom), (left, right) = (
            self._edges(axis, _pair(extent, 1)[axis], sizes[axis], strides[axis]) for axis in (0, 1)
        )
        return Window(_pair(sizes, 1), strides, (top, left, bottom, right))

    def _edges(self, axis: int, length: int, size: int, stride: int) -> tuple[int, int]:
        if isinstance(self.padding, str):
            total = max((length - 1) // stride * stride + size - length, 0)
            start = total // 2 if self.padding == "same_upper" else total - total // 2
            return start, total - start
        half = len(self.padding) // 2
        start, end = _pair(self.padding[:half], 0)[axis], _pair(self.padding[half:], 0)[axis]
        overhang = -(length + start + end - size) % stride
        # In ceil mode a last, partial window counts if it starts inside the source.
        if self.ceil_mode and overhang + end < size:
            end += overhang
        return start, end
