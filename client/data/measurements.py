"""Whether a column holds what it should: no code for "missing", no label, and the right units."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from covey.client.data.examples import ColumnKind, DataError, RawData
from covey.client.data.names import column_key, listed
from covey.prover.network.outliers import without_wild_values
from covey.prover.tallies.task import TaskKind

AS_RECORDED = "If the values are right, name the column in [data] as_recorded"

_NINES = [10**digits - 1 for digits in range(3, 10)]
_LONG_CODES = [code for n in _NINES for code in (n, n - 1, n - 2, n // 9 * 8, n // 9 * 7, n + 0.9)]
_NEGATIVE_CODES = [-code for code in (9, 99, 99.9, 99.99, 999.25, 999.99, 32768, *_LONG_CODES)]
_CODES = np.array([99, 999.99, *_LONG_CODES, *_NEGATIVE_CODES], np.float32)
_FEWEST_VALUES = 10  # to judge a column's spread by
_FEWEST_TO_MATCH, _SAME = 20, 0.99999
_RAREST_TO_MATCH = 5  # Rarer flags agree by chance.


def refuse_missing_codes(raw: RawData, as_recorded: Collection[str] = ()) -> None:
    """Refuse numbers such as -999 where they stand apart from the rest of their column."""
    columns = raw.measured_labels()
    label_keys = {column_key(name) for name, _ in columns}
    raw.require_columns([name for name in as_recorded if column_key(name) not in label_keys])
    if raw.values.ndim == 2 and raw.values.dtype != np.uint8 and not raw.encoder:
        columns += raw.numeric_columns()
    cleared = set(map(column_key, as_recorded))
    for name, values in columns:
        if column_key(name) not in cleared and (places := _missing_codes(values)).size:
            remedy = "fill them in or remove them"
            if raw.features and column_key(name) not in label_keys:
                remedy = f"empty those cells, or set missing = [{values[places[0]]:.10g}] for the "
                remedy += "column in [data.columns]"
            raise DataError(
                f"{raw.origin}: column {listed([name])} holds {values[places[0]]:g}, which looks "
                f"like a code for a missing value, in {places.size:,} of {len(raw):,} examples "
                f"(first in example {places[0] + 1}); {remedy}. {AS_RECORDED}"
            )


def refuse_copied_labels(raw: RawData) -> None:
    """Refuse a feature that is the label again, in other units or other words."""
    if raw.values.ndim != 2 or raw.encoder or raw.labels is None or len(raw) < _FEWEST_TO_MATCH:
        return
    raw = raw.sample()
    labels = raw.required_labels().reshape(len(raw), -1)
    for place, (name, values) in enumerate(raw.columns()):
        is_category = bool(raw.contents) and raw.contents[place].kind is ColumnKind.CATEGORY
        if (raw.kind is TaskKind.CLASS and not is_category) or np.isnan(values).any():
            continue
        if raw.kind is TaskKind.CLASS:
            is_copy = np.array([_group_alike(values, labels[:, 0])])
        else:
            is_copy = np.abs(_directions(values[:, None]).T @ _directions(labels))[0] > _SAME
        if is_copy.any() and np.unique_counts(values).counts.max() <= len(raw) - _RAREST_TO_MATCH:
            label = listed(raw.label_columns[is_copy.argmax() :][:1]) or "the labels"
            raise DataError(
                f"{raw.origin}: column {listed([name])} repeats {label}, so a model would be "
                "given its answer; remove it, or name it in [data] ignore"
            )


def _group_alike(values: NDArray[Any], labels: NDArray[Any]) -> bool:
    """Whether each value goes with one label, and each label with one value."""
    own, others = values.tolist(), labels.tolist()
    return len(set(zip(own, others, strict=True))) == len(set(own)) == len(set(others))


def _directions(columns: NDArray[Any]) -> NDArray[np.float64]:
    """Columns whose products are their correlations."""
    centred = columns - columns.mean(axis=0, dtype=np.float64)
    return np.asarray(centred / np.maximum(np.linalg.norm(centred, axis=0), 1e-300))


def _missing_codes(values: NDArray[Any]) -> NDArray[np.intp]:
    ends = np.array([np.fmin.reduce(values), np.fmax.reduce(values)], np.float32)
    if not np.isin(ends, _CODES).any():
        return np.empty(0, np.intp)
    is_code = np.isin(values.astype(np.float32), _CODES)
    rest = values[~is_code & ~np.isnan(values)].astype(np.float64)
    if len(rest) < 3:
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

    def require_units(self, values: NDArray[Any], where: str) -> None:
        if self.is_in_other_units(values):
            raise DataError(
                f"{where} seems to be in other units: its mean is {values.mean():.4g} and its "
                f"deviation {values.std():.3g}, but the federation's are {self.mean:.4g} and "
                f"{self.spread:.3g}; convert it. {AS_RECORDED}"
            )

    def is_in_other_units(self, values: NDArray[Any]) -> bool:
        """Whether a column lies very far off, or differs in level and spread by one factor.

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
        """Whether level and spread differ by one factor, as pounds do from kilograms."""
        level, spread = values.mean() / (self.mean or np.inf), values.std() / self.spread
        return bool(not 1 / 1.8 < level < 1.8 and level / 1.5 < spread < level * 1.5)

    def _is_of_another_size(self, values: NDArray[Any]) -> bool:
        """Whether the usual values differ in size. It serves skewed and sparse columns."""
        usual, large = np.percentile(np.abs(values[values != 0]), [50, 90])
        smallest = largest = np.hypot(self.mean, self.spread)
        if values.min() >= 0 and self.mean > 0:
            rarity = max(1, np.square(self.spread / self.mean))
            # The mean square over the mean is the size of a value that is not zero.
            smallest, largest = self.mean, largest**2 / self.mean * rarity
            if np.median(values) > 0:
                largest = min(largest, self.reach)
        return bool(
            usual > 3 * largest or (large < smallest / 4 and values.std() < self.spread / 6)
        )


def require_same_units(name: str, sites: Mapping[str, NDArray[Any]]) -> None:
    """Compare sites, by their origins, before a schema is fitted to all and blurs a difference."""
    filled = {origin: cells[~np.isnan(cells)] for origin, cells in sites.items()}
    judged = {origin: values for origin, values in filled.items() if len(values) >= _FEWEST_VALUES}
    usual = (without_wild_values(values[:, None]) for values in judged.values())
    if (first := next((values for values in usual if np.ptp(values)), None)) is not None:
        column = PoolColumn(float(first.mean()), float(first.std()), np.inf)
        for origin, values in judged.items():
            column.require_units(values, f"{origin}: column {listed([name])}")
