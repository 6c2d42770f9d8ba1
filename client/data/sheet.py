"""The layout of a CSV or TSV file: its separator, its header and the rows below that."""

import csv
import io
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from covey.client.data.cells import UnreadableCell, parse_number
from covey.client.data.examples import DataError
from covey.client.data.names import column_key, tidy

MAX_TABLE_BYTES = 2**30
MAX_COLUMNS = 2**16

# Ties go to the first: a file of decimal commas splits as evenly on them as on its semicolons.
_SEPARATORS = "\t;|,"
_OPENING_ROWS = 100

Row = tuple[int, list[str]]


@dataclass(frozen=True)
class Sheet:
    path: Path
    text: bytes
    separator: str
    header: list[str]
    header_line: int

    def rows(self) -> Iterator[Row]:
        """Each row of data with its line number, as wide as the header."""
        width = len(self.header)
        for line, cells in _split(self.path, self.text, self.separator):
            if line <= self.header_line or self._repeats_header(cells):
                continue
            if any(cell.strip() for cell in cells[width:]):
                raise DataError(
                    f"{self.path}, row {line}: {len(cells)} cells, but the header has {width}"
                )
            yield line, cells + [""] * (width - len(cells))

    def _repeats_header(self, cells: list[str]) -> bool:
        return tidy(cells[0]) == self.header[0] and list(map(tidy, cells)) == self.header


def open_sheet(path: Path, expected: Collection[str]) -> Sheet:
    """Find the table in a file. The header is the row that has most of the expected names."""
    if path.stat().st_size > MAX_TABLE_BYTES:
        raise DataError(f"{path} is over {MAX_TABLE_BYTES:,} bytes; save it as .npz")
    text = path.read_bytes()
    try:
        text.decode()
    except UnicodeDecodeError as error:
        line = text.count(b"\n", 0, error.start) + 1
        raise DataError(f"{path}, row {line}: not UTF-8 text; save it as CSV UTF-8") from error
    openings = {separator: _opening(path, text, separator) for separator in _SEPARATORS}
    separator = max(_SEPARATORS, key=lambda each: _evenness(openings[each]))
    if not openings[separator]:
        raise DataError(f"{path} has no rows that read as CSV")
    line, header = _find_header(openings[separator], {column_key(name) for name in expected})
    if len(header) > MAX_COLUMNS:
        raise DataError(f"{path} has {len(header):,} columns; the limit is {MAX_COLUMNS:,}")
    return Sheet(path, text, separator, [tidy(name) for name in header], line)


def _split(path: Path, text: bytes, separator: str) -> Iterator[Row]:
    lines = io.TextIOWrapper(io.BytesIO(text), encoding="utf-8-sig", newline="")
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    try:
        for cells in reader:
            if any(cell.strip(" \t\xa0\x1a") for cell in cells):
                yield reader.line_num, cells
    except csv.Error as error:
        raise DataError(f"{path}, row {reader.line_num}: {error}") from error


def _opening(path: Path, text: bytes, separator: str) -> list[Row]:
    try:
        return list(islice(_split(path, text, separator), _OPENING_ROWS))
    except DataError:
        # Split on the wrong separator, a wide row is one cell too long for the csv module.
        return []


def _evenness(rows: list[Row]) -> tuple[int, int]:
    widths = Counter(len(cells) for _, cells in rows if len(cells) > 1)
    return widths.total(), max(widths.values(), default=0)


def _find_header(rows: list[Row], expected: set[str]) -> Row:
    def filled(row: Row) -> int:
        return sum(bool(cell.strip()) for cell in row[1])

    def matches(row: Row) -> int:
        return len(expected.intersection(map(column_key, row[1])))

    if expected and any(map(matches, rows)):
        return max(rows, key=lambda row: (matches(row), filled(row)))
    usual = Counter(map(filled, rows)).most_common(1)[0][0]
    # One cell less allows for a column of row numbers, which has no name.
    line, cells = next(row for row in rows if filled(row) >= min(usual, max(2, usual - 1)))
    if all(map(_is_number, cells)) and cells != [str(place) for place in range(len(cells))]:
        return line - 1, [f"column {place + 1}" for place in range(len(cells))]
    return line, cells


def _is_number(cell: str) -> bool:
    try:
        parse_number(cell, ".")
    except UnreadableCell:
        return False
    return True
