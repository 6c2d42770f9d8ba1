"""NumPy's .npz archives, and torch datasets."""

import zipfile
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import takewhile
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from covey.client.base.token_inputs import TOKEN_INPUTS
from covey.client.data.examples import (
    DEFLATE_RATIO,
    MAX_VALUES,
    DataError,
    RawData,
    announced_bytes,
    check_size,
)
from covey.client.data.labels import Labelling, numeric_labels, refuse_many_numbers, text_labels
from covey.client.data.names import listed
from covey.prover.errors import one_line
from covey.prover.tallies.task import TaskKind

# What zipfile and NumPy's parser of headers raise for a damaged archive.
_ZIP_FAULTS = (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError)
_NPY_FAULTS = (ValueError, TypeError, SyntaxError, TokenError)


def read_npz(path: Path, labelling: Labelling | None = None) -> RawData:
    """Inputs from the array `x` and, given a labelling, labels from `y` where there is one.

    Times are the first column of `y`, or the array that the labelling names. In place of `x`, a
    tokenizer's arrays become the rows of each input.
    """
    with path.open("rb") as file:
        try:
            archive = zipfile.ZipFile(file)
            members = {
                each.filename.removesuffix(".npy").casefold(): each for each in archive.infolist()
            }
            if "x" not in members and TOKEN_INPUTS[0] not in members:
                raise DataError(f"{path} has no array 'x'; it holds {listed(members)}")
            inputs = ["x"] if "x" in members else [*takewhile(members.__contains__, TOKEN_INPUTS)]
            rows = [_read_member(archive, members[name], path) for name in inputs]
            values = np.stack(rows, axis=1) if len(rows) > 1 else rows[0]
            names = [(labelling.time or "").casefold(), "y"] if labelling and "y" in members else []
            parts = [
                _read_member(archive, members[name], path) for name in names if name in members
            ]
            labels = np.column_stack(parts) if len(parts) > 1 else next(iter(parts), None)
        except (*_ZIP_FAULTS, *_NPY_FAULTS) as error:
            raise DataError(
                f"{path} is not an .npz file of plain arrays: {one_line(error)}"
            ) from error
    raw = from_arrays(values, labels, labelling.kind if labelling else None, str(path))
    return raw if "x" in members else replace(raw, are_tokens=True)


def from_arrays(
    values: NDArray[Any], labels: NDArray[Any] | None, kind: TaskKind | None, origin: str
) -> RawData:
    """Inputs with the labels of this task. With no task they are classes, unless in doubt."""
    if labels is not None and kind in (None, TaskKind.CLASS):
        is_numbered = _are_class_numbers(labels)
        labels = text_labels(labels, origin)
        if kind is None and not is_numbered:
            refuse_many_numbers(labels, f"{origin}: the label")
    elif labels is not None and kind is not None:
        labels = numeric_labels(
            kind, labels, origin, lambda row, at: f"{origin}: label {at + 1} of row {row + 1}"
        )
    return RawData(values, labels, None, origin, kind or TaskKind.CLASS)


def _are_class_numbers(labels: NDArray[Any]) -> bool:
    """Whether labels are one-hot rows, or integers from 0 with no gap and none rare."""
    if labels.dtype.kind not in "iu" or not labels.ndim or labels.size != len(labels):
        return labels.ndim == 2 and labels.shape[1] > 1
    numbers, counts = np.unique_counts(labels)
    is_even = counts.min(initial=len(labels)) * 4 >= counts.max(initial=0) > 1
    return bool(is_even and np.array_equal(numbers, np.arange(len(numbers))))


def _read_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo, path: Path) -> NDArray[Any]:
    """Read one array, once its header is checked: NumPy allocates whatever a header asks for."""
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise DataError(f"{path} is not packed as numpy.savez or numpy.savez_compressed packs it")
    if member.file_size > 8 * MAX_VALUES:
        raise DataError(f"{path} unpacks to more than {8 * MAX_VALUES:,} bytes")
    with archive.open(member) as file:
        is_first_version = npy.read_magic(file) == (1, 0)
        read_header = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
        shape, _, dtype = read_header(file)
        if not dtype.hasobject:
            room = min(member.file_size, DEFLATE_RATIO * path.stat().st_size)
            announced_bytes(shape, dtype, room, path)
        file.seek(0)
        return npy.read_array(file, allow_pickle=False)


def read_dataset(dataset: Any, kind: TaskKind | None = None) -> RawData:
    """Read a dataset of inputs, of (input, label), or for survival of (input, time, event).

    `dataset.classes` names numbered classes.
    """
    origin = f"the dataset {type(dataset).__name__}"
    iterable = hasattr(dataset, "__iter__")
    items: Iterable[Any] = dataset if iterable else (dataset[i] for i in range(len(dataset)))
    inputs: list[NDArray[Any]] = []
    labels: list[NDArray[Any]] = []
    for item in items:
        value, *label = item if isinstance(item, tuple | list) else (item,)
        inputs.append(np.asarray(value))
        if label:
            is_in_two = kind is TaskKind.SURVIVAL and np.asarray(label[0]).size == 1
            labels.append(np.hstack(label[:2]) if is_in_two else np.asarray(label[0]))
        check_size(len(inputs) * inputs[0].size, origin)
        for parts in inputs, labels:
            if parts and parts[-1].shape != parts[0].shape:
                raise DataError(
                    f"{origin}: item {len(inputs) - 1} has shape {parts[-1].shape}, "
                    f"but item 0 has {parts[0].shape}"
                )
    if not labels:
        return from_arrays(np.array(inputs), None, kind, origin)
    targets = np.array(labels)
    if (
        kind in (None, TaskKind.CLASS)
        and targets.dtype.kind in "iu"
        and hasattr(dataset, "classes")
    ):
        numbers = text_labels(targets, origin).astype(np.int64)
        targets, kind = _named(numbers, dataset.classes, origin), TaskKind.CLASS
    return from_arrays(np.array(inputs), targets, kind, origin)


def _named(numbers: NDArray[np.int64], classes: Sequence[str], origin: str) -> NDArray[np.str_]:
    """The names of numbered classes. It refuses -1, which datasets use for no label."""
    if (unnamed := np.flatnonzero((numbers < 0) | (numbers >= len(classes)))).size:
        raise DataError(
            f"{origin}: item {unnamed[0]} has the label {numbers[unnamed[0]]}, "
            f"but its classes are numbered 0 to {len(classes) - 1}"
        )
    return np.array(classes)[numbers]
