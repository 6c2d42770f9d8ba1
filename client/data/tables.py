"""Tables, from CSV, TSV, Parquet and Excel files or from memory. Columns are found by name."""

import re
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from covey.client.data.cells import UnreadableCell, is_missing
from covey.client.data.contents import read_column
from covey.client.data.examples import Cells, ColumnKind, Content, DataError, RawData, check_size
from covey.client.data.frames import (
    Table,
    TableCells,
    TableSource,
    distinct_text,
    is_numeric,
    open_table,
    read_frame,
    spellings_of,
)
from covey.client.data.identifiers import is_named_as_identifier, refuse_as_identifier
from covey.client.data.labels import (
    Labelling,
    common_spellings,
    numeric_labels,
    refuse_many_numbers,
)
from covey.client.data.names import absent_columns, column_key, listed
from covey.client.data.sheet import Sheet
from covey.client.data.totals import TOTAL_WORD, total_row
from covey.prover.tallies.task import TaskKind

if TYPE_CHECKING:
    from covey.client.data.dictionary import ColumnSettings, Dictionary

_ROW_NUMBERS = re.compile(r"(unnamed:\d+)?")
_LONGEST_LABEL = 200


def read_table(
    source: TableSource,
    labelling: Labelling,
    features: Sequence[str] | None,
    ignore: Collection[str] = (),
    dictionary: "Dictionary | None" = None,
    kinds: Mapping[str, ColumnKind] | None = None,
    classes: Collection[str] = (),
) -> RawData:
    """Read a table. Without `features`, they are all its columns but the labels and `ignore`."""
    table = _opened(source, labelling, features or ignore)
    path, label_places = table.path, _places(table, labelling.columns)
    _refuse_absent(table, [*ignore, *(dictionary or () if kinds is None else ())])
    if features is None:
        features = _other_columns(table, [*labelling.columns, *ignore])
    places = _places(table, features)
    _refuse_two_roles(path, labelling, features, ignore)
    said = {column_key(name): settings for name, settings in (dictionary or {}).items()}
    settings = [said.get(column_key(name)) for name in features]
    known = [
        (kinds or {}).get(name) or (own.implied_kind if own else None)
        for name, own in zip(features, settings, strict=True)
    ]
    as_text = [
        place
        for place, kind in zip(places, known, strict=True)
        if kind in (ColumnKind.CATEGORY, ColumnKind.DATE)
    ]
    kind = labelling.kind or TaskKind.CLASS
    class_places = label_places if kind is TaskKind.CLASS else []
    frame = read_frame(table, places + label_places, as_text + class_places)
    check_size(len(frame.lines) * len(places), path)
    values, contents = np.empty((len(frame.lines), len(places)), order="F"), []
    for at, place in enumerate(places):
        content, values[:, at] = _feature(table, frame, place, known[at], settings[at])
        contents.append(content)
    numbers = {place: values[:, at] for at, place in enumerate(places) if contents[at].is_numeric}
    _refuse_totals(path, frame, numbers)
    labels = _labels(table, frame, label_places, labelling, classes)
    named = tuple(features)
    return RawData(values, labels, named, str(path), kind, labelling.columns, tuple(contents))


def read_text(
    source: TableSource, labelling: Labelling, column: str | None, ignore: Collection[str] = ()
) -> tuple[list[str], str, NDArray[Any] | None]:
    """A column's cells as they are written, its name, and the labels.

    Without a name, the column is the only one that is no label and is not ignored.
    """
    table = _opened(source, labelling, [column] if column else ignore)
    path, label_places = table.path, _places(table, labelling.columns)
    _refuse_absent(table, ignore)
    names = [column] if column else _other_columns(table, [*labelling.columns, *ignore])
    if len(names) > 1:
        raise DataError(f"{path}: the text could be in {listed(names)}; name one as [data] text")
    _refuse_two_roles(path, labelling, names, ignore)
    places = _places(table, names)
    table = table.for_free_text() if isinstance(table, Sheet) else table
    frame = read_frame(table, label_places, [*places, *label_places])
    (texts,) = _as_written(table, frame, places)
    return texts, names[0], _labels(table, frame, label_places, labelling, None)


def read_columns(path: Path, names: Sequence[str]) -> dict[str, list[str]]:
    """The cells of these columns as they are written."""
    table = open_table(path, names)
    places = _places(table, names)
    table = table.for_free_text() if isinstance(table, Sheet) else table
    texts = _as_written(table, read_frame(table, (), places), places)
    return dict(zip(names, texts, strict=True))


def _as_written(table: Table, frame: TableCells, places: Sequence[int]) -> list[list[str]]:
    if not isinstance(table, Sheet):
        return [frame.columns[at].astype(object).astype(str).fillna("").tolist() for at in places]
    rows = ([cells[at] for at in places] for _, cells in table.rows())  # in which "NA" is text
    return [*map(list, zip(*rows, strict=True))]


def label_list(path: Path, label: str) -> list[str]:
    """The columns that a label such as "a,b" names: two, unless one has that very name."""
    names = [name.strip() for name in label.split(",")]
    return names if absent_columns([label], open_table(path, [label, *names]).header) else [label]


def _opened(source: TableSource, labelling: Labelling, expected: Collection[str]) -> Table:
    table = open_table(source, [*labelling.columns, *expected])
    if labelling.kind is TaskKind.SURVIVAL and len(labelling.columns) != 2:
        raise DataError(
            f"{table.path}: the task survival needs two columns: name the event (yes or no) as "
            "`label`, and the time until the event or the end of follow-up as `time`"
        )
    return table


def _other_columns(table: Table, left_out: Sequence[str]) -> list[str]:
    keys = {column_key(name) for name in left_out}
    names = [
        name
        for name in table.header
        if column_key(name) not in keys and not _ROW_NUMBERS.fullmatch(column_key(name))
    ]
    if not names:
        raise DataError(f"{table.path} has no feature columns")
    return names


def _places(table: Table, names: Sequence[str]) -> list[int]:
    found: dict[str, list[int]] = {}
    for place, name in enumerate(table.header):
        found.setdefault(column_key(name), []).append(place)
    _refuse_absent(table, names)
    if repeated := [name for name in names if len(found[column_key(name)]) > 1]:
        raise DataError(f"{table.path} has more than one column named {listed(repeated[:1])}")
    return [found[column_key(name)][0] for name in names]


def _refuse_absent(table: Table, names: Collection[str]) -> None:
    if absent := absent_columns(names, table.header):
        raise DataError(f"{table.path} has {absent}; its columns are {listed(table.header)}")


def _refuse_two_roles(
    path: Path | str, labelling: Labelling, features: Sequence[str], ignore: Collection[str]
) -> None:
    keys, ignored = set(map(column_key, features)), set(map(column_key, ignore))
    if both := [name for name in labelling.columns if column_key(name) in keys]:
        role = "time" if both[0] == labelling.time else "label"
        raise DataError(f"{path}: the {role} column {both[0]!r} cannot also be a feature")
    if both := [name for name in features if column_key(name) in ignored]:
        raise DataError(f"{path}: {listed(both)} cannot be both a feature and ignored")
    if len(keys) < len(features):
        raise DataError(f"{path}: the features name a column twice")


def _feature(
    table: Table,
    frame: TableCells,
    place: int,
    kind: ColumnKind | None,
    said: "ColumnSettings | None",
) -> tuple[Content, Cells]:
    missing, date_format = (said.missing, said.format) if said else ((), None)
    try:
        return read_column(frame.columns[place], frame.mark, kind, missing, date_format)
    except UnreadableCell as problem:
        name, where = table.header[place], _where(table, frame, problem.place, place)
        if kind is None and is_named_as_identifier(name):  # Not to invite tidying it.
            refuse_as_identifier(where.partition(", column")[0], {name: str(problem)})
        other_ways = "; or set the column's `kind` or its `missing` codes in [data.columns]"
        hint = other_ways * (kind is None and "not a number" in str(problem))
        raise DataError(f"{where}: {problem}{hint}") from None


def _labels(
    table: Table,
    frame: TableCells,
    places: Sequence[int],
    labelling: Labelling,
    classes: Collection[str] | None,
) -> NDArray[Any] | None:
    """The labels, if any are named. Without `classes`, those of classes keep their spelling."""
    if not places:
        return None
    if labelling.kind not in (None, TaskKind.CLASS):
        numbers = np.column_stack([_label_numbers(table, frame, place) for place in places])
        return numeric_labels(
            TaskKind(labelling.kind or ""),
            numbers,
            table.path,
            lambda row, at: _where(table, frame, row, places[at]),
        )
    rows, found = spellings_of(frame.columns[places[0]])
    texts = [str(one) for one in found]
    for problem, is_at_fault in (
        ("is missing; fill it in or remove the row", [*map(is_missing, texts), True]),
        (
            f"is over {_LONGEST_LABEL} characters",
            [*(len(t) > _LONGEST_LABEL for t in texts), False],
        ),
    ):
        if (faults := np.array(is_at_fault)[rows]).any():
            where = _where(table, frame, int(faults.argmax()), places[0])
            raise DataError(f"{where}: the label {problem}")
    names = np.array(texts, np.str_)
    if labelling.kind is None:
        refuse_many_numbers(names, f"{table.path}: the label {labelling.columns[0]!r}")
    if classes is not None:
        names = common_spellings(names, np.arange(len(names)), np.bincount(rows), classes)
    return np.asarray(names[rows])


def _label_numbers(table: Table, frame: TableCells, place: int) -> Cells:
    cells = frame.columns[place]
    try:
        _, values = read_column(cells, frame.mark, ColumnKind.NUMBER)
    except UnreadableCell as problem:
        cause, text = str(problem), str(cells.iloc[problem.place])
        if not re.search(r"\d", text):
            cause = f"{text[:40]!r} is neither a number nor yes or no, which this task's labels are"
        raise DataError(f"{_where(table, frame, problem.place, place)}: {cause}") from None
    if np.isnan(values).any():
        where = _where(table, frame, int(np.isnan(values).argmax()), place)
        raise DataError(f"{where}: the value is missing; fill it in or remove the row")
    return values


def _refuse_totals(path: Path | str, frame: TableCells, numbers: Mapping[int, Cells]) -> None:
    others = [
        (cells, distinct_text(cells))
        for place, cells in enumerate(frame.columns)
        if place not in numbers and not is_numeric(cells)
    ]
    every = pd.Index([], dtype=str).append([texts for _, texts in others])
    words = every[every.str.fullmatch(TOTAL_WORD, case=False)].unique()[:100]
    marked: dict[str, set[int]] = {}
    for cells, texts in others:
        for word in texts[texts.isin(words)]:
            marked.setdefault(word.casefold(), set()).update(np.flatnonzero(cells == word))
    rows = {word: sorted(found) for word, found in marked.items()}
    if (found := total_row([*numbers.values()], len(frame.lines), rows)) is not None:
        raise DataError(
            f"{path}, row {frame.lines[found]} sums up other rows and is no example; remove it"
        )


def _where(table: Table, frame: TableCells, row: int, place: int) -> str:
    return f"{table.path}, row {frame.lines[row]}, column {listed([table.header[place]])}"
