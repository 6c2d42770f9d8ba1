"""Whether a column holds what it should: no codes for "missing", and the federation's units."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from covey.client.data.examples import DataError, RawData
from covey.client.data.names import column_key, listed
from covey.prover.network.outliers import without_wild_values

AS_RECORDED = "If the values are right, name the column in [data] as_recorded"

_NINES = [10**digits - 1 for digits in range(3, 10)]
_LONG_CODES = [code for n in _NINES for code in (n, n - 1, n - 2, n // 9 * 8, n // 9 * 7, n + 0.9)]
_NEGATIVE_CODES = [-code for code in (9, 99, 99.9, 99.99, 999.25, 999.99, 32768, *_LONG_CODES)]
_CODES = np.array([99, 999.99, *_LONG_CODES, *_NEGATIVE_CODES], np.float32)
_FEWEST_VALUES = 10  # to judge a column's spread by


def refuse_missing_codes(raw: RawData, as_recorded: Collection[str] = ()) -> None:
    """Refuse numbers such as -999 where they stand apart from the rest of their column."""
    raw.require_columns(as_recorded)
    if raw.values.ndim != 2 or raw.values.dtype == np.uint8:
        return
    cleared = set(map(column_key, as_recorded))
    for name, values in raw.columns():
        if column_key(name) not in cleared and (places := _missing_codes(values)).size:
            raise DataError(
                f"{raw.origin}: column {listed([name])} holds {values[places[0]]:g}, which looks "
                f"like a code for a missing value, in {places.size:,} of {len(raw):,} examples "
                f"(first in example {places[0] + 1}); fill them in or remove them. {AS_RECORDED}"
            )


def _missing_codes(values: NDArray[Any]) -> NDArray[np.intp]:
    is_code = np.isin(values.astype(np.float32), _CODES)
    rest = values[~is_code].astype(np.float64)
    if not is_code.any() or len(rest) < 3:
        return np.empty(0, np.intp)
    low, high = rest.min(), rest.max()
    gap = np.maximum(low - values, values - high)
    is_apart = (gap > high - low) & (high > low)
    # A lone -9 or 99 is too often a measurement.
    is_short = np.abs(values) <= 99
    is_apart &= ~is_short | (gap > 4 * (high - low)) & (np.sum(is_code & is_short) > 1)
    is_out_of_sign = (values < 0) & (low >= 0) & (len(rest) >= _FEWEST_VALUES)
    return np.flatnonzero(is_code & (is_apart | is_out_of_sign))


@dataclass(frozen=True)
class PoolColumn:
    """What a schema tells of one column of the pool, in the column's own units.

    `reach` is the most that the pool's values come to, or infinity where the schema does not tell.
    """

    mean: float
    spread: float
    reach: float

    def is_in_other_units(self, values: NDArray[Any]) -> bool:
        """Other units move a column very far, or change its level and its spread by one factor.

        Another population, such as children among adults, does neither.
        """
        values = without_wild_values(values.astype(np.float64)[:, None])[:, 0]
        if np.isin(values, range(6)).all() and 0 <= self.mean <= 5:
            return False  # Flags and grades have no units.
        shift = (np.median(values) - self.mean) / self.spread
        # In a column that is mostly zero, any other value is many deviations from the mean.
        if shift < -8 or (shift > 8 and self.spread < abs(self.mean)):
            return True
        if np.count_nonzero(values) < _FEWEST_VALUES:
            return False
        is_shifted = shift > 3 or shift < -2
        return (is_shifted and self._is_multiple(values)) or self._is_of_another_size(values)

    def _is_multiple(self, values: NDArray[Any]) -> bool:
        """As pounds are of kilograms."""
        level, spread = values.mean() / (self.mean or np.inf), values.std() / self.spread
        return bool(not 1 / 1.8 < level < 1.8 and level / 1.5 < spread < level * 1.5)

    def _is_of_another_size(self, values: NDArray[Any]) -> bool:
        """For skewed and sparse columns, whose deviation is too wide to measure a shift by."""
        usual, large = np.percentile(np.abs(values[values != 0]), [50, 90])
        smallest = largest = np.hypot(self.mean, self.spread)
        if values.min() >= 0 and self.mean > 0:
            rarity = max(1, (self.spread / self.mean) ** 2)
            # The mean square over the mean is the size of a value that is not zero.
            smallest, largest = self.mean, largest**2 / self.mean * rarity
            if np.median(values) > 0:
                largest = min(largest, self.reach)
        return bool(
            usual > 3 * largest or (large < smallest / 4 and values.std() < self.spread / 6)
        )
