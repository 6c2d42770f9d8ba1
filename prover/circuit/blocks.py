"""The shape of an update in the hidden sum, and the limits that its member proves."""

from dataclasses import dataclass
from math import isqrt

HEAVIEST = 64  # a member's weight is from 1 to this
LARGEST_VALUE = 127
# The typical size of a value in a column at its bound, at the heaviest weight.
_TYPICAL_VALUE = 24


@dataclass(frozen=True)
class UpdateBlock:
    """A run of an update's values: `columns` input columns in turn, of `height` values each.

    `unit` limits the sum of a column's squares at the weight 1, or at any if not `weighted`.
    """

    columns: int
    height: int
    unit: int
    weighted: bool = True

    @classmethod
    def of_weights(cls, columns: int, height: int) -> "UpdateBlock":
        """A block whose longest columns use the range of a byte well."""
        longest = max(LARGEST_VALUE, _TYPICAL_VALUE * isqrt(height))
        return cls(columns, height, -(-(longest**2) // HEAVIEST**2))

    @classmethod
    def of_signals(cls, count: int) -> "UpdateBlock":
        """Values of -1, 0 or 1."""
        return cls(count, 1, 1, weighted=False)

    @property
    def size(self) -> int:
        return self.columns * self.height

    def limit(self, weight: int) -> int:
        """The most that the squares of one column may add up to, for a member of this weight."""
        return self.unit * weight**2 if self.weighted else self.unit
