"""NumPy's .npz archives, and torch datasets."""

import zipfile
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from covey.client.data.examples import MAX_VALUES, DataError, RawData, check_size
from covey.client.data.names import listed


def read_npz(path: Path, *, labelled: bool = True) -> RawData:
    """Inputs from the array `x`, and labels from `y` where there is one."""
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > 8 * MAX_VALUES:
                raise DataError(f"{path} unpacks to more than {8 * MAX_VALUES:,} bytes")
        with np.load(path, allow_pickle=False) as arrays:
            names = {name.casefold(): name for name in arrays.files}
            if "x" not in names:
                raise DataError(f"{path} has no array 'x'; it holds {listed(arrays.files)}")
            values = arrays[names["x"]]
            labels = arrays[names["y"]] if labelled and "y" in names else None
    except (zipfile.BadZipFile, zlib.error, ValueError, EOFError, MemoryError) as error:
        raise DataError(f"{path} is not an .npz file of plain arrays: {error}") from error
    check_size(values.size, path)
    return RawData(values, None if labels is None else as_labels(labels, path), None, str(path))


def read_dataset(dataset: Any) -> RawData:
    """Items are (input, label) pairs or bare inputs. `dataset.classes` names numbered classes."""
    origin = f"the dataset {type(dataset).__name__}"
    iterable = hasattr(dataset, "__iter__")
    items: Iterable[Any] = dataset if iterable else (dataset[i] for i in range(len(dataset)))
    inputs: list[NDArray[Any]] = []
    labels: list[NDArray[Any]] = []
    for item in items:
        value, *label = item if isinstance(item, tuple | list) else (item,)
        inputs.append(np.asarray(value))
        labels.extend(np.asarray(each) for each in label[:1])
        check_size(len(inputs) * inputs[0].size, origin)
        if inputs[-1].shape != inputs[0].shape:
            raise DataError(
                f"{origin}: item {len(inputs) - 1} has shape {inputs[-1].shape}, "
                f"but item 0 has {inputs[0].shape}"
            )
    if not labels:
        return RawData(np.array(inputs), None, None, origin)
    targets = np.array(labels)
    if targets.dtype.kind in "iu" and hasattr(dataset, "classes"):
        targets = np.array(dataset.classes)[targets]
    return RawData(np.array(inputs), as_labels(targets, origin), None, origin)


def as_labels(labels: NDArray[Any], origin: object) -> NDArray[np.str_]:
    """Text labels from numbers, text, a single column of either, or one-hot rows."""
    if labels.ndim == 2 and labels.shape[1] == 1:
        labels = labels[:, 0]
    elif labels.ndim == 2 and np.isin(labels, (0, 1)).all() and (labels.sum(axis=1) == 1).all():
        labels = labels.argmax(axis=1)
    if labels.ndim != 1:
        raise DataError(f"{origin}: the labels have shape {labels.shape}; give one per example")
    if labels.dtype.kind == "f":
        broken = np.flatnonzero(~np.isfinite(labels) | (labels != np.round(labels)))
        if broken.size:
            raise DataError(
                f"{origin}: the label of row {broken[0] + 1} is {labels[broken[0]]}, not a class"
            )
        labels = labels.astype(np.int64)
    names, places = np.unique(labels, return_inverse=True)
    return np.array(names.astype(np.str_).tolist(), dtype=np.str_)[places]
