"""What the members of a federation agree on: the target, features, shape and scaling."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import accumulate
from typing import TYPE_CHECKING, Annotated, Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import FailFast, PositiveInt, field_validator, model_validator

from covey.client.data.columns import Column
from covey.client.data.dictionary import Dictionary
from covey.client.data.encoded import EncoderPin
from covey.client.data.examples import ColumnKind, DataError, Examples, RawData, check_size
from covey.client.data.layout import channels_first, in_shape
from covey.client.data.measurements import PoolColumn, refuse_missing_codes
from covey.client.data.names import column_key, listed
from covey.client.data.pixels import ScaledPixels
from covey.client.data.scaling import Scaling, fit_table, standardising
from covey.client.data.site_check import check_column
from covey.client.data.target import Target, fit_target, target_scaling
from covey.prover import formats
from covey.prover.network.outliers import without_wild_values
from covey.prover.tallies.task import TaskKind

if TYPE_CHECKING:
    from covey.prover.layers.input import Input

_LAST_TOKEN = 2**24 - 1  # a 32-bit float holds every whole number up to it
_SAMPLE_IMAGES = 2048
_MOST_PIXELS_AS_FLOATS = 1 << 23  # Up to here floats take little room, and train a little faster.
_ROWS_AT_ONCE = 8192

# Others write schemas, and a report of a million faults would take gigabytes.
Numbers = Annotated[tuple[float, ...], FailFast()]


class Schema(Target):
    """A target with its inputs' scaling: (value - offset) / scale, clipped to [low, high].

    Each of the four has one number per input, or one for all. A table's `columns`, one for each of
    its `features`, give the values. JSON without a version, as release 0.1.0 wrote it, is of
    version 1, which knows only the task of one class, and only columns of plain numbers.
    """

    version: int = 1
    features: Annotated[tuple[str, ...] | None, FailFast()]
    shape: Annotated[tuple[PositiveInt, ...], FailFast()]
    offset: Numbers
    scale: Numbers
    low: Numbers
    high: Numbers
    columns: Annotated[tuple[Column, ...], FailFast()] = ()
    encoder: EncoderPin | None = None

    @field_validator("version")
    @classmethod
    def _is_known(cls, version: int) -> int:
        if not 1 <= version <= formats.SCHEMA.version:
            raise ValueError(f"this Covey reads schemas up to version {formats.SCHEMA.version}")
        return version

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.columns and tuple(column.name for column in self.columns) != self.features:
            raise ValueError("the columns must be those of the features, in order")
        width = sum(column.width for column in self.columns) or len(self.features or ())
        if self.features is not None and self.shape != (width,):
            raise ValueError("a table's shape must be the number of inputs that its features give")
        if self.columns and len(self.offset) != width:
            raise ValueError("a table with columns needs an offset for each input")
        lengths = {len(self.offset), len(self.scale), len(self.low), len(self.high)}
        if lengths != {1} and {(length,) for length in lengths} != {self.shape}:
            raise ValueError("offset, scale, low and high need one number, or one per feature")
        if min(self.scale) <= 0 or not np.less(self.low, self.high).all():
            raise ValueError("scale must be positive, and low below high")
        return self

    @property
    def table_columns(self) -> tuple[Column, ...]:
        """A table's columns. Where the schema lists none, its features are plain numbers."""
        names = self.features or ()
        means = np.resize(self.offset, len(names)).tolist()
        return self.columns or tuple(
            Column(name=name, kind=ColumnKind.NUMBER, fill=mean)
            for name, mean in zip(names, means, strict=True)
        )

    @property
    def kinds(self) -> dict[str, ColumnKind]:
        return {column.name: column.kind for column in self.table_columns}

    @property
    def input_names(self) -> list[str]:
        return [name for column in self.table_columns for name in column.input_names]

    @property
    def takes_arrays(self) -> bool:
        """Whether each raw value is a number that gives one input, so that an array can hold it."""
        return not any(column.categories or column.flags_gaps for column in self.columns)

    def only_scales(self, raw: RawData | None = None) -> bool:
        """Whether offset, scale, low and high say all that is done to this data's values."""
        is_plain = self.takes_arrays and not any(column.bend for column in self.columns)
        return is_plain and not (raw and raw.features and np.isnan(raw.values).any())

    def check(self, raw: RawData, as_recorded: Collection[str] = ()) -> None:
        """Report what the schema would lose of a site's data, and refuse what it would garble."""
        site = self._in_order(raw)
        refuse_missing_codes(site, as_recorded)
        cleared = set(map(column_key, as_recorded))
        if self.kind is TaskKind.NUMBER and self.target_scale != 1:
            pool = PoolColumn(self.target_offset, self.target_scale, np.inf)
            for name, labels in site.measured_labels():
                if column_key(name) not in cleared:
                    pool.require_units(labels, f"{raw.origin}: column {listed([name])}")
        if self.encoder:
            return
        if self.shape != (len(self.offset),):
            self._check_range(raw)
            return
        columns = self.table_columns or [
            Column(name=name, kind=ColumnKind.NUMBER) for name, _ in site.columns()
        ]
        starts = accumulate((column.width for column in columns), initial=0)
        for place, (column, at) in enumerate(zip(columns, starts, strict=False)):
            scaling = self.offset[at], self.scale[at], self.low[at], self.high[at]
            check_column(column, scaling, site, place, column_key(column.name) in cleared)

    def apply(self, raw: RawData) -> Examples:
        is_large = raw.values.dtype == np.uint8 and raw.values.size > _MOST_PIXELS_AS_FLOATS
        inputs = self._pixels(raw) if is_large and len(self.shape) > 1 else self.inputs(raw)
        return Examples(inputs, self.labels_of(raw), self.kind)

    def inputs(self, raw: RawData) -> NDArray[np.float32]:
        """What the model takes for each example. The data needs no labels."""
        x = self.unclipped(raw)
        if len(self.shape) > 1 and self.high != (_LAST_TOKEN,):
            self._check_range(raw)
        x.clip(np.array(self.low, x.dtype), np.array(self.high, x.dtype), out=x)
        return x.astype(np.float32, copy=False)

    def unclipped(self, raw: RawData) -> NDArray[Any]:
        """The inputs before they are clipped."""
        site = self._in_order(raw)
        if self.only_scales(site):
            # Only a table's offset can be so far above its spread as to need the wider type.
            kind = np.float64 if any(self.offset) and not self.encoder else np.float32
            x: NDArray[Any] = site.values.astype(kind, order="C")
            x -= np.array(self.offset, x.dtype)
            x /= np.array(self.scale, x.dtype)
            return x
        check_size(len(site) * self.shape[0], f"{raw.origin}, as the model's inputs,")
        columns, x = self.table_columns, np.empty((len(site), *self.shape), np.float32)
        cells = [column.cells_of(site, place) for place, column in enumerate(columns)]
        for start in range(0, len(x), _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            both = zip(columns, cells, strict=True)
            values = np.concatenate([column.values(own[rows]) for column, own in both]).T
            with np.errstate(over="ignore"):
                x[rows] = (values - self.offset) / self.scale
        return x

    def encoding(self) -> "Input":
        """How these inputs become the bytes that the integer network takes."""
        from covey.prover.network.encoding import encoding_for_range

        return encoding_for_range(self.shape, np.squeeze(self.low), np.squeeze(self.high))

    def centred_encoding(self) -> "Input":
        """The encoding of an exchange. Its byte for zero is public, so it is 128 for any data."""
        from covey.prover.network.encoding import encoding_for_range

        reach = np.squeeze(np.maximum(np.negative(self.low), self.high))
        return encoding_for_range(self.shape, -reach * 128 / 127, reach)

    def _pixels(self, raw: RawData) -> ScaledPixels:
        """The same inputs as `inputs` gives, kept as bytes."""
        self._check_range(raw)
        every_byte = RawData(np.arange(256, dtype=np.uint8)[:, None], None, None, raw.origin)
        levels = self.model_copy(update={"shape": (1,)}).inputs(every_byte).ravel()
        return ScaledPixels(self._in_order(raw).values, levels)

    def _in_order(self, raw: RawData) -> RawData:
        """The data with the schema's columns in its order, or in its shape."""
        if self.features is None:
            values = in_shape(raw.as_numbers().values, self.shape, raw.origin)
            is_same = values is raw.values and raw.features is None
            return raw if is_same else replace(raw, values=values, features=None)
        if raw.features is None:
            if any(column.categories for column in self.columns):
                raise DataError(f"{raw.origin} must be a table: the federation's has categories")
            values = in_shape(raw.values, (len(self.features),), raw.origin)
            return replace(raw, values=values, features=self.features)
        places = {column_key(name): place for place, name in enumerate(raw.features)}
        raw.require_columns(self.features)
        return raw.select([places[column_key(name)] for name in self.features])

    def _check_range(self, raw: RawData) -> None:
        """Refuse pixels on another scale, such as 0 to 1 in a federation of bytes."""
        low, high = (self.offset[0] + end[0] * self.scale[0] for end in (self.low, self.high))

        def fits(values: NDArray[Any]) -> bool:
            span = float(values.max()) - float(values.min())
            return not span or (high - low) / 32 < span < (high - low) * 32

        if not fits(raw.values) and not fits(without_wild_values(raw.values)):
            raise DataError(
                f"{raw.origin} has values from {raw.values.min():g} to {raw.values.max():g}, "
                f"but the federation's run from {low:g} to {high:g}"
            )


def fit_schema(
    raw: RawData, classes: Sequence[str] | None = None, columns: Dictionary | None = None
) -> Schema:
    """The schema of this data, but for what `columns` says. A number to predict is standardised."""
    target = fit_target(raw, classes).model_copy(update=target_scaling(raw))
    return fit_inputs(raw, target, columns)


def fit_inputs(raw: RawData, target: Target, columns: Dictionary | None = None) -> Schema:
    """Standardise a table column by column, and images as a whole. Wild values are passed over."""
    values, fitted = raw.values if raw.are_tokens else channels_first(raw.values), list[Column]()
    if raw.are_tokens:
        scaling: Scaling = np.array([[0], [1], [0], [_LAST_TOKEN]])
    elif raw.features:
        fitted, scaling = fit_table(raw, columns or {})
    elif _are_bytes(values):
        scaling = _as_a_whole(values)
    elif raw.encoder:
        scaling = standardising(values, alike=True)
    else:
        values = without_wild_values(values)
        scaling = _as_a_whole(values) if values.ndim > 2 else standardising(values)
    offset, scale, low, high = (tuple(map(float, numbers)) for numbers in scaling)
    return Schema(
        version=formats.SCHEMA.version,
        **target.model_dump(),
        features=tuple(column.name for column in fitted) or None,
        shape=(len(offset),) if fitted else values.shape[1:],
        offset=offset,
        scale=scale,
        low=low,
        high=high,
        columns=tuple(fitted),
        encoder=raw.encoder,
    )


def _as_a_whole(values: NDArray[Any]) -> Scaling:
    sample = values[:: max(1, len(values) // _SAMPLE_IMAGES)]
    mean, spread = float(sample.mean(dtype=np.float64)), float(sample.std(dtype=np.float64)) or 1
    low, high = float(values.min()), float(values.max())
    if _are_bytes(values):
        # With a whole offset, each of the 256 levels is exactly one of the integer network's.
        mean, low, high = round(mean), 0, 255
    return np.array([[mean], [spread], [(low - mean) / spread], [(high - mean) / spread or 1]])


def _are_bytes(values: NDArray[Any]) -> bool:
    return bool(values.dtype == np.uint8 and values.max() > 127)
