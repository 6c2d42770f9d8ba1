"""Data in its two states: as a file holds it, and as a model takes it."""

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from covey.client.data.names import absent_columns, numbered_columns
from covey.client.data.strata import strata
from covey.prover.errors import CoveyError
from covey.prover.tallies.task import TaskKind

MAX_VALUES = 2**30
DEFLATE_RATIO = 1032  # the most that one byte of a zip or gzip file unpacks to

Indices = NDArray[np.int64]


class DataError(CoveyError):
    """Data that cannot be read, or that does not fit the federation."""


@dataclass(frozen=True)
class RawData:
    """Unscaled values, batch first. Only a table names its features and its labels' columns.

    Classes are text. Other labels are numbers, laid out as `Task` describes.
    """

    values: NDArray[Any]
    labels: NDArray[Any] | None
    features: tuple[str, ...] | None
    origin: str
    kind: TaskKind = TaskKind.CLASS
    label_columns: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.values.dtype.kind not in "biuf":
            raise DataError(f"{self.origin}: the values are {self.values.dtype}, not numbers")
        if self.values.ndim < 2 or self.values.size == 0:
            raise DataError(f"{self.origin}: no examples (the shape is {self.values.shape})")
        if self.labels is not None and len(self.labels) != len(self):
            raise DataError(f"{self.origin}: {len(self)} examples but {len(self.labels)} labels")
        if self.values.dtype.kind == "f":
            self._check_finite()

    def _check_finite(self) -> None:
        limit = np.finfo(np.float32).max
        if self.values.min() >= -limit and self.values.max() <= limit:
            return
        rows = self.values.reshape(len(self), -1)
        row, column = np.argwhere(~(np.abs(rows) <= limit))[0]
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
            raise DataError(
                f"{self.origin} has no labels: a table needs its label column named, an .npz an "
                "array y, an IDX file its labels file, and images one folder per class"
            )
        return self.labels

    def strata(self) -> Indices:
        return strata(self.kind, self.required_labels())


@dataclass(frozen=True)
class Examples:
    """Scaled inputs, and their labels in the form that `Task.checked` gives."""

    x: NDArray[np.float32]
    y: NDArray[Any]
    kind: TaskKind = TaskKind.CLASS

    def __len__(self) -> int:
        return len(self.y)

    def take(self, indices: Indices | slice) -> "Examples":
        return Examples(self.x[indices], self.y[indices], self.kind)

    def strata(self) -> Indices:
        return strata(self.kind, self.y)

    @staticmethod
    def joined(parts: Sequence["Examples"]) -> "Examples":
        x, y = np.concatenate([one.x for one in parts]), np.concatenate([one.y for one in parts])
        return Examples(x, y, parts[0].kind)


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
