"""One way in for every format that Covey reads."""

import os
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from covey.client.data.arrays import read_dataset, read_npz
from covey.client.data.examples import DataError, Examples, RawData
from covey.client.data.idx import idx_images, is_idx, read_idx
from covey.client.data.layout import channels_first, in_shape

if TYPE_CHECKING:
    from torch.utils.data import Dataset

    from covey.client.data.schema import Schema

Source: TypeAlias = "str | os.PathLike[str] | Dataset[Any]"

_TABLES = {".csv", ".tsv", ".tab", ".txt"}


def read_data(
    source: Source,
    *,
    label: str | None = None,
    labels: Path | None = None,
    features: Sequence[str] | None = None,
    ignore: Collection[str] = (),
    shape: tuple[int, ...] | None = None,
) -> RawData:
    """`label`, `features` and `ignore` name a table's columns, and `labels` an IDX file's labels.

    Image files are resized to `shape`.
    """
    if not isinstance(source, str | os.PathLike):
        return read_dataset(source)
    path = Path(source)
    try:
        if path.is_dir():
            return _read_folder(path, labels, shape)
        path.stat()
        if path.suffix.lower() in _TABLES:
            from covey.client.data.tables import read_table

            return read_table(path, label, features, ignore)
        if path.suffix.lower() == ".npz":
            return read_npz(path)
        if is_idx(path) or labels is not None:
            return read_idx(path, labels)
    except OSError as error:
        raise DataError(f"cannot read {error.filename or path}: {error.strerror}") from error
    raise DataError(
        f"{path} is in no format that Covey reads: .csv, .tsv, .npz, IDX or a folder of images"
    )


def load_examples(
    source: Source, schema: "Schema", *, label: str | None = None, labels: Path | None = None
) -> Examples:
    """Labelled data under the federation's class names and scaling."""
    return schema.apply(
        read_data(source, label=label, labels=labels, features=schema.features, shape=schema.shape)
    )


def load_inputs(
    path: Path,
    shape: tuple[int, ...] | None = None,
    *,
    schema: "Schema | None" = None,
    label: str | None = None,
) -> NDArray[np.float32]:
    """Inputs alone. With no schema, pixels of image and IDX files become 0 to 1; the rest stay."""
    is_archive = path.suffix.lower() == ".npz" and path.is_file()
    if is_archive:
        raw = read_npz(path, labelled=False)
    else:
        features, size = (schema.features, schema.shape) if schema else (None, shape)
        raw = read_data(path, features=features, ignore=[label] if label else [], shape=size)
    if schema is not None:
        return schema.inputs(raw)
    values = raw.values
    if not is_archive and values.dtype == np.uint8:
        values = channels_first(values) / np.float32(255)
    if shape is not None:
        values = in_shape(values, tuple(shape), raw.origin)
    return np.ascontiguousarray(values, np.float32)


def _read_folder(folder: Path, labels: Path | None, shape: tuple[int, ...] | None) -> RawData:
    training, test = idx_images(folder)
    if images := training or test:
        return read_idx(images, labels)
    from covey.client.data.images import read_images

    return read_images(folder, shape)
