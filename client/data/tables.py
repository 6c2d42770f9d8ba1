"""CSV and TSV files. Columns are found by name, and those not asked for are never parsed."""

import logging
import re
from array import array
from collections.abc import Collection, Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from covey.client.data.cells import (
    UnreadableCell,
    decimal_mark,
    is_missing,
    is_word,
    parse_number,
    reads_either_way,
)
from covey.client.data.examples import DataError, RawData
from covey.client.data.identifiers import is_named_as_identifier, refuse_as_identifier
from covey.client.data.labels import Labelling, numeric_labels, refuse_many_numbers
from covey.client.data.names import absent_columns, column_key, listed
from covey.client.data.sheet import Sheet, open_sheet
from covey.client.data.summaries import is_summary_word, summary_row
from covey.prover.tallies.task import TaskKind

_ROW_NUMBERS = re.compile(r"(unnamed:\d+)?")

logger = logging.getLogger(__name__)


def read_table(
    path: Path, labelling: Labelling, features: Sequence[str] | None, ignore: Collection[str] = ()
) -> RawData:
    """Read a table. Without `features`, they are all columns of numbers but labels and `ignore`."""
    kind, labelled = labelling.kind or TaskKind.CLASS, labelling.columns
    if kind is TaskKind.SURVIVAL and len(labelled) != 2:
        raise DataError(
            f"{path}: the task survival needs two columns: name the event (yes or no) as `label`, "
            "and the time until the event or the end of follow-up as `time`"
        )
    sheet = open_sheet(path, [*labelled, *(features or ignore)])
    label_places = _places(sheet, labelled)
    _refuse_absent(sheet, ignore)
    if features is None:
        features = _other_columns(sheet, [*labelled, *ignore])
    places = _places(sheet, features)
    if both := [name for name, at in zip(labelled, label_places, strict=True) if at in places]:
        role = "time" if both[0] == labelling.time else "label"
        raise DataError(f"{path}: the {role} column {both[0]!r} cannot also be a feature")
    if both := [name for name in features if column_key(name) in set(map(column_key, ignore))]:
        raise DataError(f"{path}: {listed(both)} cannot be both a feature and ignored")
    parsed = places if kind is TaskKind.CLASS else places + label_places
    numbers = _plain_numbers(sheet, parsed)
    if numbers is None or _points_may_mark_thousands(sheet, parsed):
        numbers = _written_numbers(sheet, parsed, label_places)
    numbers = numbers.reshape(-1, len(parsed))
    if numbers.size:
        _refuse_summaries(sheet, parsed, numbers)
    labels: NDArray[Any] | None = None
    if labelled and kind is TaskKind.CLASS:
        labels = _labels(sheet, label_places[0])
    elif labelled:
        where = partial(_where_in_labels, sheet, label_places)
        labels = numeric_labels(kind, numbers[:, len(places) :], path, where)
    values = np.ascontiguousarray(numbers[:, : len(places)])
    if labels is not None and labelling.kind is None:
        refuse_many_numbers(labels, f"{path}: the label {labelled[0]!r}")
    return RawData(values, labels, tuple(features), str(path), kind, labelled)


def label_list(path: Path, label: str) -> list[str]:
    """The columns that a label such as "a,b" names: two, unless one has that very name."""
    names = [name.strip() for name in label.split(",")]
    return names if absent_columns([label], open_sheet(path, [label, *names]).header) else [label]


def _other_columns(sheet: Sheet, left_out: Sequence[str]) -> list[str]:
    keys = {column_key(name) for name in left_out}
    names = [
        name
        for name in sheet.header
        if column_key(name) not in keys and not _ROW_NUMBERS.fullmatch(column_key(name))
    ]
    if words := _columns_of_words(sheet, names):
        logger.warning("%s: leaving out %s, which holds no numbers.", sheet.path, listed(words))
        names = [name for name in names if name not in words]
    if not names:
        raise DataError(f"{sheet.path} has no feature columns")
    return names


def _columns_of_words(sheet: Sheet, names: Sequence[str]) -> list[str]:
    """Columns such as remarks, in which every cell that is filled holds words."""
    open_places, seen = dict(zip(_places(sheet, names), names, strict=True)), set[int]()
    for _, cells in sheet.rows():
        for place in [place for place in open_places if not is_missing(cells[place])]:
            seen.add(place)
            if not is_word(cells[place]):
                del open_places[place]
        if not open_places:
            break
    return [name for place, name in open_places.items() if place in seen]


def _places(sheet: Sheet, names: Sequence[str]) -> list[int]:
    found: dict[str, list[int]] = {}
    for place, name in enumerate(sheet.header):
        found.setdefault(column_key(name), []).append(place)
    _refuse_absent(sheet, names)
    if repeated := [name for name in names if len(found[column_key(name)]) > 1]:
        raise DataError(f"{sheet.path} has more than one column named {listed(repeated[:1])}")
    return [found[column_key(name)][0] for name in names]


def _refuse_absent(sheet: Sheet, names: Collection[str]) -> None:
    if absent := absent_columns(names, sheet.header):
        raise DataError(f"{sheet.path} has {absent}; its columns are {listed(sheet.header)}")


def _plain_numbers(sheet: Sheet, places: Sequence[int]) -> NDArray[np.float64] | None:
    """Parse the numbers quickly, or give None unless all are finite and written plainly."""
    numbers = array("d")
    try:
        for _, cells in sheet.rows():
            numbers.extend([float(cells[place]) for place in places])
    except ValueError:
        return None
    values = np.asarray(numbers)
    return values if np.isfinite(values).all() else None


def _points_may_mark_thousands(sheet: Sheet, places: Sequence[int]) -> bool:
    """Whether some cells have a point, and all of those are like 1.250."""
    rows = sheet.rows() if b"." in sheet.text else ()
    pointed = (cells[place] for _, cells in rows for place in places if "." in cells[place])
    return reads_either_way(next(pointed, "")) and all(map(reads_either_way, pointed))


def _has_fixed_decimals(sheet: Sheet, places: Sequence[int]) -> bool:
    """Whether each column has a point in all its cells or in none, as when a program wrote it."""
    with_point, bare = set[int](), set[int]()
    for _, cells in sheet.rows():
        for place in places:
            if "," in cells[place]:
                return False
            (with_point if "." in cells[place] else bare).add(place)
    return not with_point & bare


def _written_numbers(
    sheet: Sheet, places: Sequence[int], label_places: Collection[int]
) -> NDArray[np.float64]:
    mark = decimal_mark(cells[place] for _, cells in sheet.rows() for place in places)
    if mark is None and sheet.separator == "," and _has_fixed_decimals(sheet, places):
        mark = "."
    numbers = array("d")
    for line, cells in sheet.rows():
        for place in places:
            try:
                numbers.append(parse_number(cells[place], mark))
            except UnreadableCell as problem:
                name = sheet.header[place]
                if place in label_places and is_word(cells[place]):
                    raise DataError(
                        f"{_where(sheet, line, place)}: {cells[place][:40]!r} is neither a number "
                        "nor yes or no, which this task's labels must be"
                    ) from None
                if is_named_as_identifier(name):  # Not to invite turning it into numbers.
                    refuse_as_identifier(f"{sheet.path}, row {line}", {name: str(problem)})
                raise DataError(f"{_where(sheet, line, place)}: {problem}") from None
    return np.asarray(numbers)


def _labels(sheet: Sheet, place: int) -> NDArray[np.str_]:
    names = []
    for line, cells in sheet.rows():
        if is_missing(cells[place]):
            raise DataError(
                f"{_where(sheet, line, place)}: the label is missing; fill it in or remove the row"
            )
        if len(cells[place]) > 200:
            raise DataError(f"{_where(sheet, line, place)}: the label is over 200 characters")
        names.append(cells[place])
    return np.array(names, dtype=np.str_)


def _refuse_summaries(sheet: Sheet, places: Sequence[int], values: NDArray[np.float64]) -> None:
    others = set(range(len(sheet.header))).difference(places)
    lines, marked = [], dict[str, list[int]]()
    for row, (line, cells) in enumerate(sheet.rows()):
        lines.append(line)
        for word in {cells[place].casefold() for place in others if is_summary_word(cells[place])}:
            marked.setdefault(word, []).append(row)
    if (found := summary_row(values, marked)) is not None:
        raise DataError(
            f"{sheet.path}, row {lines[found]} sums up other rows and is no example; remove it"
        )


def _where_in_labels(sheet: Sheet, places: Sequence[int], row: int, column: int) -> str:
    line, _ = next(islice(sheet.rows(), row, None))
    return _where(sheet, line, places[column])


def _where(sheet: Sheet, line: int, place: int) -> str:
    return f"{sheet.path}, row {line}, column {listed([sheet.header[place]])}"
