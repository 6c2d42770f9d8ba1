"""CSV and TSV files. Columns are found by name, and those not asked for are never parsed."""

import logging
import re
from array import array
from collections import Counter
from collections.abc import Collection, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from covey.client.data.cells import MISSING, UnreadableCell, decimal_mark, is_word, parse_number
from covey.client.data.examples import DataError, RawData
from covey.client.data.names import class_key, class_name, column_key, listed
from covey.client.data.sheet import Sheet, open_sheet

_ROW_NUMBERS = re.compile(r"(unnamed:\d+)?")
_IDENTIFIER = re.compile(r"(?i:(.*[ _.-])?(id|uuid|mrn|ssn)|index)|.*[a-z](Id|ID)")

logger = logging.getLogger(__name__)


def read_table(
    path: Path, label: str | None, features: Sequence[str] | None, ignore: Collection[str] = ()
) -> RawData:
    """Without `features`, every named column of numbers is one, but the label and `ignore`."""
    labelled = [] if label is None else [label]
    sheet = open_sheet(path, [*labelled, *(features or ())])
    label_place = _places(sheet, labelled)
    if features is None:
        features = _other_columns(sheet, [*labelled, *ignore])
    places = _places(sheet, features)
    if set(label_place) & set(places):
        raise DataError(f"{path}: the label column {label!r} cannot also be a feature")
    values = _plain_numbers(sheet, places)
    if values is None:
        values = _written_numbers(sheet, places)
    labels = _labels(sheet, label_place[0]) if label_place else None
    return RawData(values.reshape(-1, len(places)), labels, tuple(features), str(path))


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
    # Features of a test pool are published for good, so an identifier must not slip in as one.
    if identifiers := [name for name in names if _IDENTIFIER.fullmatch(name)]:
        raise DataError(
            f"{sheet.path}: column {listed(identifiers)} looks like an identifier; "
            "remove it, or name the feature columns"
        )
    return names


def _columns_of_words(sheet: Sheet, names: Sequence[str]) -> list[str]:
    """Columns such as remarks, in which every cell that is filled holds words."""
    open_places, seen = dict(zip(_places(sheet, names), names, strict=True)), set[int]()
    for _, cells in sheet.rows():
        for place in [place for place in open_places if class_key(cells[place]) not in MISSING]:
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
    if absent := [name for name in names if column_key(name) not in found]:
        raise DataError(
            f"{sheet.path} has no column {listed(absent)}; its columns are {listed(sheet.header)}"
        )
    if repeated := [name for name in names if len(found[column_key(name)]) > 1]:
        raise DataError(f"{sheet.path} has more than one column named {listed(repeated[:1])}")
    return [found[column_key(name)][0] for name in names]


def _plain_numbers(sheet: Sheet, places: Sequence[int]) -> NDArray[np.float64] | None:
    """The quick way, for a table whose every cell is a finite number as programs write it."""
    numbers = array("d")
    try:
        for _, cells in sheet.rows():
            numbers.extend([float(cells[place]) for place in places])
    except ValueError:
        return None
    values = np.asarray(numbers)
    return values if np.isfinite(values).all() else None


def _written_numbers(sheet: Sheet, places: Sequence[int]) -> NDArray[np.float64]:
    mark = decimal_mark(cells[place] for _, cells in sheet.rows() for place in places)
    numbers = array("d")
    for line, cells in sheet.rows():
        for place in places:
            try:
                numbers.append(parse_number(cells[place], mark))
            except UnreadableCell as problem:
                raise DataError(f"{_where(sheet, line, place)}: {problem}") from None
    return np.asarray(numbers)


def _labels(sheet: Sheet, place: int) -> NDArray[np.str_]:
    """The label column, each class under its most common spelling."""
    names = []
    for line, cells in sheet.rows():
        if class_key(cells[place]) in MISSING:
            raise DataError(
                f"{_where(sheet, line, place)}: the label is missing; fill it in or remove the row"
            )
        if len(cells[place]) > 200:
            raise DataError(f"{_where(sheet, line, place)}: the label is over 200 characters")
        names.append(class_name(cells[place]))
    spelling = {name.casefold(): name for name, _ in reversed(Counter(names).most_common())}
    return np.array([spelling[name.casefold()] for name in names], dtype=np.str_)


def _where(sheet: Sheet, line: int, place: int) -> str:
    return f"{sheet.path}, row {line}, column {listed([sheet.header[place]])}"
