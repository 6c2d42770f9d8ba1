"""Data in its two states: as a file holds it, and as a model takes it."""

import logging
import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta
from enum import StrEnum
from typing import TYPE_CHECKING, Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from covey.client.data.names import absent_columns, listed, numbered_columns
from covey.client.data.pixels import ScaledPixels
from covey.client.data.strata import strata
from covey.prover.errors import CoveyError
from covey.prover.tallies.task import TaskKind

if TYPE_CHECKING:
    from covey.client.data.encoded import EncoderPin

MAX_VALUES = 2**30
DEFLATE_RATIO = 1032  # the most that one byte of a zip or gzip file unpacks to
MOST_CATEGORIES = 100  # of one column in a schema
FIRST_DAY = date(1970, 1, 1)
_SAMPLE_ROWS = 20_000

Indices = NDArray[np.int64]
Inputs: TypeAlias = "NDArray[np.float32] | ScaledPixels"
Cells = NDArray[np.float64]  # one column of a table

logger = logging.getLogger(__name__)


class DataError(CoveyError):
    """Data that cannot be read, or that does not fit the federation."""


class ColumnKind(StrEnum):
    NUMBER = "number"
    YES_NO = "yes/no"
    DATE = "date"
    CATEGORY = "category"


@dataclass(frozen=True)
class Content:
    """What a table's column holds. One that is empty or holds free text has no kind.

    Its cells are numbers, 1 and 0, days since `FIRST_DAY`, or places in `categories`. A missing
    cell is NaN, and so is every cell of a column without a kind.
    """

    kind: ColumnKind | None
    categories: tuple[str, ...] = ()

    @classmethod
    def of_numbers(cls, cells: NDArray[Any]) -> Self:
        for part in cells[:100], cells:  # The first few usually settle it.
            if ((part != 0) & (part != 1) & ~np.isnan(part)).any():
                return cls(ColumnKind.NUMBER)
        return cls(None if np.isnan(cells).all() else ColumnKind.YES_NO)

    @property
    def is_numeric(self) -> bool:
        return self.kind in (ColumnKind.NUMBER, ColumnKind.YES_NO)


@dataclass(frozen=True)
class RawData:
    """Unscaled values, batch first. Only a table names its features and its labels' columns.

    Classes are text. Other labels are numbers, laid out as `Task` describes. `contents` says how to
    read a table's columns. `encoder` is set where the values are a pretrained encoder's output.
    """

    values: NDArray[Any]
    labels: NDArray[Any] | None
    features: tuple[str, ...] | None
    origin: str
    kind: TaskKind = TaskKind.CLASS
    label_columns: tuple[str, ...] = ()
    contents: tuple[Content, ...] = ()
    encoder: "EncoderPin | None" = None
    are_tokens: bool = False  # a tokenizer's output, which is never scaled

    def __post_init__(self) -> None:
        if self.values.dtype.kind not in "biuf":
            raise DataError(f"{self.origin}: the values are {self.values.dtype}, not numbers")
        if self.values.ndim < 2 or self.values.size == 0:
            raise DataError(f"{self.origin}: no examples (the shape is {self.values.shape})")
        if self.labels is not None and len(self.labels) != len(self):
            raise DataError(f"{self.origin}: {len(self)} examples but {len(self.labels)} labels")
        if self.values.dtype.kind == "f":
            self._check_finite()
        if self.features is None or not self.contents:
            numbers = map(Content.of_numbers, self.values.T) if self.features else ()
            object.__setattr__(self, "contents", tuple(numbers))

    def _check_finite(self) -> None:
        """Refuse infinite values and, except in a table, missing ones."""
        limit = np.finfo(np.float32).max
        least, most = (np.fmin, np.fmax) if self.features else (np.minimum, np.maximum)
        if least.reduce(self.values, None) >= -limit and most.reduce(self.values, None) <= limit:
            return
        rows = self.values.reshape(len(self), -1)
        is_unfit = np.abs(rows) > limit if self.features else ~(np.abs(rows) <= limit)
        for row, column in np.argwhere(is_unfit)[:1]:
            raise DataError(
                f"{self.origin}: row {row + 1}, column {column + 1} is {rows[row, column]}; "
                "fill in or remove missing and infinite values"
            )

    def __len__(self) -> int:
        return len(self.values)

    def columns(self) -> Iterator[tuple[str, NDArray[Any]]]:
        """Each column's name and values, for data with one row to an example."""
        names = self.features or numbered_columns(self.values.shape[1])
        return zip(names, self.values.T, strict=True)

    def numeric_columns(self) -> list[tuple[str, NDArray[Any]]]:
        """The columns that hold numbers or yes and no, with NaN where a table has gaps."""
        if not self.contents:
            return list(self.columns())
        both = zip(self.columns(), self.contents, strict=True)
        return [column for column, content in both if content.is_numeric]

    def cells(self, place: int) -> list[Any]:
        """A table's column as a file would hold it, with None where a cell is missing."""
        content = self.contents[place]

        def written(value: float) -> Any:
            if content.kind is ColumnKind.DATE:
                return FIRST_DAY + timedelta(value)
            return content.categories[int(value)] if content.categories else value

        return [None if math.isnan(one) else written(one) for one in self.values[:, place].tolist()]

    def select(self, places: Sequence[int]) -> Self:
        """The table with only these columns, in this order."""
        if self.features is None or list(places) == list(range(len(self.features))):
            return self
        return replace(
            self,
            values=self.values[:, list(places)],
            features=tuple(self.features[place] for place in places),
            contents=tuple(self.contents[place] for place in places),
        )

    def as_numbers(self) -> Self:
        """The numeric columns, with no gaps, for a model whose schema names no columns."""
        if self.features is None:
            return self
        places = [place for place, content in enumerate(self.contents) if content.is_numeric]
        if not places:
            raise DataError(f"{self.origin} has no column of numbers")
        both = zip(self.features, self.contents, strict=True)
        if others := [name for name, content in both if not content.is_numeric]:
            message = "%s: leaving out what holds no numbers: %s."
            logger.warning(message, self.origin, listed(others))
        numbers = self.select(places)
        for name, values in numbers.columns():
            if np.isnan(values).any():
                raise DataError(
                    f"{self.origin}, example {np.isnan(values).argmax() + 1}, column "
                    f"{listed([name])}: the value is missing, and the model has no schema that "
                    "says what to take in its place; fill it in or remove the row"
                )
        return numbers

    def sample(self) -> Self:
        """Enough of the rows to judge a column by, and the same ones each time."""
        if len(self) <= _SAMPLE_ROWS:
            return self
        return self.take(np.sort(np.random.default_rng(0).choice(len(self), _SAMPLE_ROWS, False)))

    def measured_labels(self) -> list[tuple[str, NDArray[Any]]]:
        """The name and values of the label that is a quantity, if any: a number, or a time."""
        if self.labels is None or self.kind not in (TaskKind.NUMBER, TaskKind.SURVIVAL):
            return []
        return [((*self.label_columns, "y")[0], self.labels.reshape(len(self), -1)[:, 0])]

    def require_columns(self, names: Collection[str]) -> None:
        own = [name for name, _ in self.columns()] if names and self.values.ndim == 2 else []
        if absent := absent_columns(names, own):
            raise DataError(f"{self.origin} has {absent} among its features")

    def take(self, indices: Indices | slice) -> Self:
        labels = None if self.labels is None else self.labels[indices]
        return replace(self, values=self.values[indices], labels=labels)

    def required_labels(self) -> NDArray[Any]:
        if self.labels is None:
            raise no_labels(self.origin)
        return self.labels

    def strata(self) -> Indices:
        return strata(self.kind, self.required_labels())


@dataclass(frozen=True)
class Examples:
    """Scaled inputs, and their labels in the form that `Task.checked` gives.

    Indexing `inputs` gives floats. `x` gives all of them at once, which many images may not fit.
    """

    inputs: Inputs
    y: NDArray[Any]
    kind: TaskKind = TaskKind.CLASS

    @property
    def x(self) -> NDArray[np.float32]:
        return self.inputs[:] if isinstance(self.inputs, ScaledPixels) else self.inputs

    def __len__(self) -> int:
        return len(self.y)

    def take(self, indices: Indices | slice) -> "Examples":
        inputs = self.inputs
        taken = inputs.take(indices) if isinstance(inputs, ScaledPixels) else inputs[indices]
        return Examples(taken, self.y[indices], self.kind)

    def strata(self) -> Indices:
        return strata(self.kind, self.y)

    @staticmethod
    def joined(parts: Sequence["Examples"]) -> "Examples":
        x, y = np.concatenate([one.x for one in parts]), np.concatenate([one.y for one in parts])
        return Examples(x, y, parts[0].kind)


def no_labels(origin: str) -> DataError:
    return DataError(
        f"{origin} has no labels: a table needs its label column named, an .npz an "
        "array y, an IDX file its labels file, and images one folder per class"
    )


def check_size(values: int, origin: object) -> None:
    if values > MAX_VALUES:
        raise DataError(f"{origin} holds {values:,} values; the limit is {MAX_VALUES:,}")


def announced_bytes(shape: tuple[int, ...], dtype: np.dtype[Any], room: int, origin: object) -> int:
    """The size of the array that a header announces, if it is one that `room` bytes can hold."""
    if min((*shape, dtype.itemsize)) < 1:
        raise DataError(f"{origin} has an array with no values (its shape is {shape})")
    check_size(math.prod(shape), origin)
    if (size := math.prod(shape) * dtype.itemsize) > room:
        raise DataError(f"{origin} does not hold the {size:,} bytes that its header announces")
    return size
