"""What the members of a federation agree on: the target, features, shape and scaling."""

import logging
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import FailFast, PositiveInt, field_validator, model_validator

from covey.client.data.examples import DataError, Examples, RawData
from covey.client.data.layout import channels_first, in_shape
from covey.client.data.measurements import PoolColumn, refuse_missing_codes
from covey.client.data.names import column_key, listed
from covey.client.data.target import Target, fit_target, target_scaling
from covey.prover import formats
from covey.prover.network.outliers import without_wild_values
from covey.prover.tallies.task import TaskKind

if TYPE_CHECKING:
    from covey.prover.layers.input import Input

# A standardised feature keeps 3 to 8 deviations each way: an outlier must not take all 256 levels.
_NARROWEST, _WIDEST = 3.0, 8.0
_SAMPLE_IMAGES = 2048

# Others write schemas, and a report of a million faults would take gigabytes.
Numbers = Annotated[tuple[float, ...], FailFast()]

logger = logging.getLogger(__name__)


class Schema(Target):
    """A target with its inputs' scaling: (value - offset) / scale, clipped to [low, high].

    Each of the four has one number per feature, or one for all. JSON without a version, as release
    0.1.0 wrote it, is of version 1, which knows only the task of one class.
    """

    version: int = 1
    features: Annotated[tuple[str, ...] | None, FailFast()]
    shape: Annotated[tuple[PositiveInt, ...], FailFast()]
    offset: Numbers
    scale: Numbers
    low: Numbers
    high: Numbers

    @field_validator("version")
    @classmethod
    def _is_known(cls, version: int) -> int:
        if not 1 <= version <= formats.SCHEMA.version:
            raise ValueError(f"this Covey reads schemas up to version {formats.SCHEMA.version}")
        return version

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.features is not None and self.shape != (len(self.features),):
            raise ValueError("a table's shape must be the number of its features")
        lengths = {len(self.offset), len(self.scale), len(self.low), len(self.high)}
        if lengths != {1} and {(length,) for length in lengths} != {self.shape}:
            raise ValueError("offset, scale, low and high need one number, or one per feature")
        if min(self.scale) <= 0 or not np.less(self.low, self.high).all():
            raise ValueError("scale must be positive, and low below high")
        return self

    def check(self, raw: RawData, as_recorded: Collection[str] = ()) -> None:
        """Refuse a site's data where scaling and clipping would turn a column into nonsense."""
        values = in_shape(self._by_name(raw), self.shape, raw.origin)
        site = replace(raw, values=values, features=self.features)
        refuse_missing_codes(site, as_recorded)
        cleared = set(map(column_key, as_recorded))
        if self.kind is TaskKind.NUMBER and self.target_scale != 1:
            pool = PoolColumn(self.target_offset, self.target_scale, np.inf)
            for name, column in site.measured_labels():
                if column_key(name) not in cleared:
                    pool.require_units(column, f"{raw.origin}: column {listed([name])}")
        if self.shape != (len(self.offset),):
            self._check_range(raw)
            return
        for place, (name, column) in enumerate(site.columns()):
            # A scale of exactly 1 marks a column that never varied in the pool, and tells nothing.
            if column_key(name) not in cleared and self.scale[place] != 1:
                self._check_column(place, column, f"{raw.origin}: column {listed([name])}")

    def apply(self, raw: RawData) -> Examples:
        return Examples(self.inputs(raw), self.labels_of(raw), self.kind)

    def inputs(self, raw: RawData) -> NDArray[np.float32]:
        values = in_shape(self._by_name(raw), self.shape, raw.origin)
        # Only a table's offset can be so far above its spread as to need the wider type.
        x: NDArray[Any] = values.astype(np.float64 if any(self.offset) else np.float32, order="C")
        x -= np.array(self.offset, x.dtype)
        x /= np.array(self.scale, x.dtype)
        if len(self.shape) > 1:
            self._check_range(raw)
        x.clip(np.array(self.low, x.dtype), np.array(self.high, x.dtype), out=x)
        return x.astype(np.float32, copy=False)

    def encoding(self) -> "Input":
        """How these inputs become the bytes that the integer network takes."""
        from covey.prover.network.encoding import encoding_for_range

        return encoding_for_range(self.shape, np.squeeze(self.low), np.squeeze(self.high))

    def centred_encoding(self) -> "Input":
        """The encoding of an exchange. Its byte for zero is public, so it is 128 for any data."""
        from covey.prover.network.encoding import encoding_for_range

        reach = np.squeeze(np.maximum(np.negative(self.low), self.high))
        return encoding_for_range(self.shape, -reach * 128 / 127, reach)

    def _by_name(self, raw: RawData) -> NDArray[Any]:
        if self.features is None or raw.features is None:
            return raw.values
        places = {column_key(name): place for place, name in enumerate(raw.features)}
        raw.require_columns(self.features)
        return raw.values[:, [places[column_key(name)] for name in self.features]]

    def _unscaled_range(self, place: int) -> tuple[float, float]:
        offset, scale = self.offset[place], self.scale[place]
        return offset + self.low[place] * scale, offset + self.high[place] * scale

    def _check_column(self, place: int, values: NDArray[Any], where: str) -> None:
        mean, spread = self.offset[place], self.scale[place]
        low, high = self._unscaled_range(place)
        pool = PoolColumn(mean, spread, high if self.high[place] < _WIDEST else np.inf)
        pool.require_units(values, where)
        clipped = np.mean((values < low) | (values > high))
        if clipped > 0.25 and not np.isin(values, (0, 1)).all():
            message = "%s has %.0f%% of its values outside %.4g to %.4g; they are clipped."
            logger.warning(message, where, 100 * clipped, low, high)

    def _check_range(self, raw: RawData) -> None:
        """Refuse pixels on another scale, such as 0 to 1 in a federation of bytes."""
        low, high = self._unscaled_range(0)

        def fits(values: NDArray[Any]) -> bool:
            span = float(values.max()) - float(values.min())
            return not span or (high - low) / 32 < span < (high - low) * 32

        if not fits(raw.values) and not fits(without_wild_values(raw.values)):
            raise DataError(
                f"{raw.origin} has values from {raw.values.min():g} to {raw.values.max():g}, "
                f"but the federation's run from {low:g} to {high:g}"
            )


def fit_schema(raw: RawData, classes: Sequence[str] | None = None) -> Schema:
    """The schema of this data. A number that is the target is standardised too."""
    return fit_inputs(raw, fit_target(raw, classes).model_copy(update=target_scaling(raw)))


def fit_inputs(raw: RawData, target: Target) -> Schema:
    """Standardise a table column by column, and images as a whole. Wild values are passed over."""
    values = channels_first(raw.values)
    if not _are_bytes(values):
        values = without_wild_values(values)
    scaling = _as_a_whole(values) if values.ndim > 2 or _are_bytes(values) else _by_column(values)
    offset, scale, low, high = (tuple(map(float, numbers)) for numbers in scaling)
    return Schema(
        version=formats.SCHEMA.version,
        **target.model_dump(),
        features=raw.features,
        shape=values.shape[1:],
        offset=offset,
        scale=scale,
        low=low,
        high=high,
    )


def _by_column(values: NDArray[Any]) -> list[Sequence[float]]:
    mean, spread = values.mean(axis=0, dtype=np.float64), values.std(axis=0, dtype=np.float64)
    spread[values.min(axis=0) == values.max(axis=0)] = 1
    low = np.floor((values.min(axis=0) - mean) / spread).clip(-_WIDEST, -_NARROWEST)
    high = np.ceil((values.max(axis=0) - mean) / spread).clip(_NARROWEST, _WIDEST)
    return [mean.tolist(), spread.tolist(), low.tolist(), high.tolist()]


def _as_a_whole(values: NDArray[Any]) -> list[Sequence[float]]:
    sample = values[:: max(1, len(values) // _SAMPLE_IMAGES)]
    mean, spread = float(sample.mean(dtype=np.float64)), float(sample.std(dtype=np.float64)) or 1
    low, high = float(values.min()), float(values.max())
    if _are_bytes(values):
        # With a whole offset, each of the 256 levels is exactly one of the integer network's.
        mean, low, high = round(mean), 0, 255
    return [[mean], [spread], [(low - mean) / spread], [(high - mean) / spread or 1]]


def _are_bytes(values: NDArray[Any]) -> bool:
    return bool(values.dtype == np.uint8 and values.max() > 127)
