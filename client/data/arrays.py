"""NumPy's .npz archives, and torch datasets."""

import zipfile
import zlib
from collections.abc import Iterable, Sequence
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from covey.client.data.examples import (
    DEFLATE_RATIO,
    MAX_VALUES,
    DataError,
    RawData,
    announced_bytes,
    check_size,
)
from covey.client.data.names import listed

# What zipfile and NumPy's parser of headers raise for a damaged archive.
_ZIP_FAULTS = (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError)
_NPY_FAULTS = (ValueError, TypeError, SyntaxError, TokenError)


def read_npz(path: Path, *, labelled: bool = True) -> RawData:
    """Inputs from the array `x`, and labels from `y` where there is one."""
    with path.open("rb") as file:
        try:
            archive = zipfile.ZipFile(file)
            members = {
                each.filename.removesuffix(".npy").casefold(): each for each in archive.infolist()
            }
            if "x" not in members:
                raise DataError(f"{path} has no array 'x'; it holds {listed(members)}")
            values = _read_member(archive, members["x"], path)
            has_labels = labelled and "y" in members
            labels = _read_member(archive, members["y"], path) if has_labels else None
        except (*_ZIP_FAULTS, *_NPY_FAULTS) as error:
            raise DataError(
                f"{path} is not an .npz file of plain arrays: {error!s:.200}"
            ) from error
    return RawData(values, None if labels is None else as_labels(labels, path), None, str(path))


def _read_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo, path: Path) -> NDArray[Any]:
    """NumPy sets aside whatever memory a header asks for, so the header is judged first."""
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
        targets = _named(as_labels(targets, origin).astype(np.int64), dataset.classes, origin)
    return RawData(np.array(inputs), as_labels(targets, origin), None, origin)


def _named(numbers: NDArray[np.int64], classes: Sequence[str], origin: str) -> NDArray[np.str_]:
    """Datasets mark an unlabelled item with -1, which NumPy would read as the last class."""
    if (unnamed := np.flatnonzero((numbers < 0) | (numbers >= len(classes)))).size:
        raise DataError(
            f"{origin}: item {unnamed[0]} has the label {numbers[unnamed[0]]}, "
            f"but its classes are numbered 0 to {len(classes) - 1}"
        )
    return np.array(classes)[numbers]


def as_labels(labels: NDArray[Any], origin: object) -> NDArray[np.str_]:
    """Text labels from numbers, text, a single column of either, or one-hot rows."""
    if labels.dtype.kind not in "biufSUO":
        raise DataError(f"{origin}: the labels are {labels.dtype}, not numbers or text")
    if labels.ndim == 2 and labels.shape[1] == 1:
        labels = labels[:, 0]
    elif labels.ndim == 2 and np.isin(labels, (0, 1)).all() and (labels.sum(axis=1) == 1).all():
        labels = labels.argmax(axis=1)
    if labels.ndim != 1:
        raise DataError(f"{origin}: the labels have shape {labels.shape}; give one per example")
    if labels.dtype.kind == "f":
        broken = np.flatnonzero(
            ~(np.abs(labels) < np.float64(2**63)) | (labels != np.round(labels))
        )
        if broken.size:
            raise DataError(
                f"{origin}: the label of row {broken[0] + 1} is {labels[broken[0]]}, not a class"
            )
        labels = labels.astype(np.int64)
    names, places = np.unique(labels, return_inverse=True)
    try:
        text = np.char.decode(names, "utf-8") if names.dtype.kind == "S" else names.astype(np.str_)
        return np.array(text.tolist(), dtype=np.str_)[places]
    except (ValueError, SystemError) as error:  # NumPy's answer to a code past Unicode's last
        raise DataError(f"{origin}: the labels are not UTF-8 text") from error
