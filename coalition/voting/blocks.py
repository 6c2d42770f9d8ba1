"""The shape of an update in the hidden sum, and the limits that its member proves."""

from dataclasses import dataclass
from math import isqrt

from covey.coalition.voting.weights import HEAVIEST

LARGEST_VALUE = 127
# The typical size of a value in a column at its bound, at the heaviest weight.
_TYPICAL_VALUE = 24


@dataclass(frozen=True)
class Block:
    """A run of an update's values: `columns` columns, one after another, of `height` values each.

    A column's length is at most `longest` at the heaviest weight. Signals are not weighted.
    """

    columns: int
    height: int
    longest: int
    weighted: bool = True

    @classmethod
    def of_weights(cls, columns: int, height: int) -> "Block":
        return cls(columns, height, max(LARGEST_VALUE, _TYPICAL_VALUE * isqrt(height)))

    @classmethod
    def of_signals(cls, count: int) -> "Block":
        """Values of -1, 0 or 1."""
        return cls(count, 1, 1, weighted=False)

    @property
    def size(self) -> int:
        return self.columns * self.height

    def limit(self, weight: int) -> int:
        """The most that the squares of one column may add up to, for a member of this weight."""
        return (self.longest * weight // HEAVIEST if self.weighted else self.longest) ** 2
