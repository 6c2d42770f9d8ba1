"""One way in for every format that Covey reads."""

import logging
import os
import sys
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, TypeGuard

import numpy as np
from numpy.typing import NDArray

from covey.client.data.arrays import from_arrays, read_dataset, read_npz
from covey.client.data.examples import ColumnKind, DataError, Examples, RawData
from covey.client.data.idx import idx_images, is_idx, read_idx
from covey.client.data.labels import Label, Labelling, common_spellings
from covey.client.data.names import listed
from covey.prover.tallies.task import TaskKind

if TYPE_CHECKING:
    import pandas as pd
    from torch.utils.data import Dataset

    from covey.client.data.dictionary import Dictionary
    from covey.client.data.schema import Schema

Source: TypeAlias = "str | os.PathLike[str] | pd.DataFrame | NDArray[Any] | Dataset[Any]"

_TABLES = {".csv", ".tsv", ".tab", ".txt", ".parquet", ".xlsx"}

logger = logging.getLogger(__name__)


def read_data(
    source: Source,
    *,
    label: Label = None,
    time: str | None = None,
    task: str | None = None,
    labels: Path | None = None,
    features: Sequence[str] | None = None,
    ignore: Collection[str] = (),
    not_identifiers: Collection[str] | None = (),
    shape: tuple[int, ...] | None = None,
    classes: Collection[str] = (),
    columns: "Dictionary | None" = None,
    kinds: Mapping[str, ColumnKind] | None = None,
) -> RawData:
    """A source's values, unscaled, with one spelling for each class.

    `label`, `time`, `features` and `ignore` name a table's columns, and `labels` an IDX file's
    labels. Without `task`, a time means survival, several labels mean labels, and one a class.
    Where a labelled table's features are not named, one that looks like an identifier is refused,
    unless `not_identifiers` names it or is None. Image files are resized to `shape`. A label that
    is spelled exactly as one of `classes` stays as it is. `columns` is what a user says of a
    table's columns. `kinds` are a federation's, and hold where the two differ.
    """
    labelling = Labelling.of(task, label_names(source, label), time)
    if classes and labelling.kind is None:
        labelling = replace(labelling, kind=TaskKind.CLASS)
    if isinstance(source, np.ndarray):
        raw = from_arrays(source, None, labelling.kind, "the array")
    elif is_data_frame(source):
        from covey.client.data.tables import read_table

        raw = read_table(source, labelling, features, ignore, columns, kinds, classes)
    elif not isinstance(source, str | os.PathLike):
        raw = read_dataset(source, labelling.kind)
    elif is_table(path := Path(source)) and not path.is_dir():
        from covey.client.data.tables import read_table  # pandas is slow to import

        with readable(path):
            raw = read_table(path, labelling, features, ignore, columns, kinds, classes)
    else:
        with readable(path):
            raw = _read_path(path, labelling, labels, shape)
    if ignore and raw.features is None:
        raise DataError(f"{raw.origin} is no table, so {listed(ignore)} cannot be left out of it")
    if raw.features and labelling.label and features is None and not_identifiers is not None:
        from covey.client.data.identifiers import refuse_identifiers

        refuse_identifiers(raw, not_identifiers)
    return announced(raw if raw.features else in_one_spelling(raw, classes))


def label_names(source: Source, label: Label) -> list[str]:
    """The labels' names. A table's may be given as one text, with commas between them."""
    names = [label] if isinstance(label, str) else list(label or ())
    path = Path(source) if isinstance(source, str | os.PathLike) else None
    if len(names) != 1 or "," not in names[0] or not (path and is_table(path) and path.is_file()):
        return names
    from covey.client.data.tables import label_list

    with suppress(OSError):  # Reading the table will say so.
        return label_list(path, names[0])
    return names


def announced(raw: RawData) -> RawData:
    """Log how many examples were read, so that a user sees if some are missing."""
    logger.info("Read %s example%s from %s.", f"{len(raw):,}", "s" * (len(raw) != 1), raw.origin)
    return raw


def in_one_spelling(raw: RawData, kept: Collection[str]) -> RawData:
    """Give each class its most common spelling, but for the labels that are `kept`."""
    if raw.labels is None or raw.kind is not TaskKind.CLASS:
        return raw
    labels, firsts, places, counts = np.unique_all(raw.labels)
    return replace(raw, labels=common_spellings(labels, firsts, counts, kept)[places])


@contextmanager
def readable(path: Path) -> Iterator[None]:
    """Turn the system's errors in reading a path into a `DataError`."""
    try:
        path.stat()
        yield
    except OSError as error:
        raise DataError(f"cannot read {error.filename or path}: {error.strerror}") from error


def _read_path(
    path: Path, labelling: Labelling, labels: Path | None, shape: tuple[int, ...] | None
) -> RawData:
    if path.is_dir():
        return _read_folder(path, labels, labelling.kind, shape)
    if path.suffix.lower() == ".npz":
        return read_npz(path, labelling)
    if is_idx(path) or labels is not None:
        return read_idx(path, labels, labelling.kind)
    raise DataError(
        f"{path} is in no format that Covey reads: .csv, .tsv, .parquet, .xlsx, .npz, IDX "
        "or a folder of images"
    )


def load_examples(
    source: Source,
    schema: "Schema",
    *,
    label: Label = None,
    time: str | None = None,
    task: str | None = None,
    labels: Path | None = None,
    as_recorded: Collection[str] = (),
    columns: "Dictionary | None" = None,
) -> Examples:
    """Labelled data under the federation's target and scaling.

    A column in other units or with codes for "missing" is refused, unless `as_recorded` names it.
    """
    return schema.apply(read_for(schema, source, label, labels, as_recorded, time, task, columns))


def load_inputs(
    source: Source,
    schema: "Schema",
    *,
    as_recorded: Collection[str] = (),
    columns: "Dictionary | None" = None,
) -> NDArray[np.float32]:
    """The model's inputs for data that needs no labels. It is checked as a site's data is."""
    names_no_label = is_data_frame(source) or (
        isinstance(source, str | os.PathLike) and is_table(Path(source))
    )
    task = None if names_no_label else schema.kind
    return schema.inputs(_read_checked(schema, source, as_recorded, task=task, columns=columns))


def read_for(
    schema: "Schema",
    source: Source,
    label: Label,
    labels: Path | None,
    as_recorded: Collection[str],
    time: str | None = None,
    task: str | None = None,
    columns: "Dictionary | None" = None,
) -> RawData:
    """A site's data, unscaled, once the schema has checked it."""
    labelling = schema.labelling(task, label_names(source, label), time)
    return _read_checked(
        schema,
        source,
        as_recorded,
        label=labelling.label,
        time=labelling.time,
        task=labelling.kind,
        labels=labels,
        classes=schema.classes,
        columns=columns,
    )


def _read_checked(
    schema: "Schema", source: Source, as_recorded: Collection[str], **options: Any
) -> RawData:
    form = {"features": schema.features, "shape": schema.shape, "kinds": schema.kinds}
    raw = read_data(source, **(form | options))
    raw = raw if schema.features else raw.as_numbers()
    schema.check(raw, as_recorded)
    return raw


def is_data_frame(source: object) -> TypeGuard["pd.DataFrame"]:
    """Whether the source is a pandas data frame. One cannot exist before pandas is imported."""
    return "pandas" in sys.modules and isinstance(source, sys.modules["pandas"].DataFrame)


def is_table(path: Path) -> bool:
    return path.suffix.lower() in _TABLES


def _read_folder(
    folder: Path, labels: Path | None, kind: TaskKind | None, shape: tuple[int, ...] | None
) -> RawData:
    training, test = idx_images(folder)
    if images := training or test:
        return read_idx(images, labels, kind)
    if kind not in (None, TaskKind.CLASS):
        raise DataError(f"{folder}: sub-folders give only classes; for the task {kind}, use .npz")
    from covey.client.data.images import read_images

    return read_images(folder, shape)
