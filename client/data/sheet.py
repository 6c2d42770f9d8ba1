"""The layout of a CSV, TSV or Excel file: its separator, its header and the rows below that.

pandas reads the cells. It counts no lines and accepts an open quotation mark, so `Sheet.rows` goes
through a file whose rows are not simply its lines.
"""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Literal

from covey.client.data.examples import DataError
from covey.client.data.header import Row, find_header
from covey.client.data.names import tidy

MAX_TABLE_BYTES = 2**30
MAX_COLUMNS = 2**16

# Ties go to the first: a file of decimal commas splits as evenly on them as on its semicolons.
_SEPARATORS = "\t;|,"
_OPENING_ROWS = 100
_QUOTED = re.compile(rb'"([^"]|"")*"')
_BARE_NUMBER = re.compile(r'[ "]*[+-]?[.,]?\d[\d.,eE+-]*[ "]*')


@dataclass(frozen=True)
class Sheet:
    path: Path
    text: bytes
    separator: str
    header: list[str]
    header_line: int
    opening: list[Row]  # the first rows below the header
    has_quotes: bool = True  # False takes quotation marks for ordinary characters

    def rows(self) -> Iterator[Row]:
        """Each row of data with its line number, as wide as the header."""
        width = len(self.header)
        for line, cells in _split(self.path, self.text, self.separator, self.has_quotes):
            if line <= self.header_line or self._repeats_header(cells):
                continue
            if "\n" in "".join(cells) and any(map(self._holds_rows, cells)):
                raise DataError(
                    f"{self.path}, row {line}: a quotation mark opens a cell that swallows the "
                    "rows below it; close it or remove it"
                )
            if any(cell.strip() for cell in cells[width:]):
                raise DataError(
                    f"{self.path}, row {line}: {len(cells)} cells, but the header has {width}"
                )
            yield line, cells + [""] * (width - len(cells))

    def for_free_text(self) -> "Sheet":
        """The sheet without quoting, if it is a TSV file whose quotation marks are its text's."""
        if self.separator != "\t":
            return self
        rows = [one.split(b"\t") for one in self.text.splitlines()[self.header_line :] if one]
        opened = (cell for cells in rows for cell in cells if cell.startswith(b'"'))
        is_even = all(len(cells) == len(self.header) for cells in rows)
        return replace(self, has_quotes=not is_even or all(map(_QUOTED.fullmatch, opened)))

    def _holds_rows(self, cell: str) -> bool:
        """Whether a quoted cell has swallowed rows: it has lines, separators and numbers."""
        breaks = len(re.findall("\n+", cell))
        if not breaks or cell.count(self.separator) < max(len(self.header) - 2, breaks - 1, 1):
            return False
        pieces = cell.replace("\n", self.separator).split(self.separator)
        return any(map(_BARE_NUMBER.fullmatch, pieces))

    def _repeats_header(self, cells: list[str]) -> bool:
        return tidy(cells[0]) == self.header[0] and list(map(tidy, cells)) == self.header


def open_sheet(path: Path, expected: Collection[str]) -> Sheet:
    """Find the table in a file. The header is the row that has most of the expected names."""
    if path.stat().st_size > MAX_TABLE_BYTES:
        raise DataError(f"{path} is over {MAX_TABLE_BYTES:,} bytes; save it as Parquet or .npz")
    if path.suffix.lower() == ".xlsx":
        from covey.client.data.workbook import worksheet_as_csv

        text, separators = worksheet_as_csv(path, expected, MAX_TABLE_BYTES), ","
    else:
        text, separators = _utf_8(path), _SEPARATORS
    openings = {separator: _opening(path, text, separator) for separator in separators}
    separator = max(separators, key=lambda each: _evenness(openings[each]))
    if not openings[separator]:
        raise DataError(f"{path} has no rows that read as CSV")
    line, header = find_header(path, openings[separator], expected)
    if len(header) > MAX_COLUMNS:
        raise DataError(f"{path} has {len(header):,} columns; the limit is {MAX_COLUMNS:,}")
    below = [row for row in openings[separator] if row[0] > line]
    return Sheet(path, text, separator, [tidy(name) for name in header], line, below)


def _utf_8(path: Path) -> bytes:
    text = path.read_bytes()
    try:
        if not text.isascii():
            text.decode()
        fault = text.find(b"\0")  # pandas would end the cell there
    except UnicodeDecodeError as error:
        fault = error.start
    if fault >= 0:
        line = text.count(b"\n", 0, fault) + 1
        raise DataError(f"{path}, row {line}: not UTF-8 text; save it as CSV UTF-8")
    return text


def _split(path: Path, text: bytes, separator: str, has_quotes: bool = True) -> Iterator[Row]:
    """Each row that is not empty, with the line on which it starts."""
    lines = io.TextIOWrapper(io.BytesIO(text), encoding="utf-8-sig")
    quoting: Literal[0, 3] = csv.QUOTE_MINIMAL if has_quotes else csv.QUOTE_NONE
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, quoting=quoting)
    line = 1
    try:
        for cells in reader:
            if any(cell.strip(" \t\xa0\x1a") for cell in cells):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise DataError(f"{path}, row {line}: {error}; is a quotation mark left open?") from error


def _opening(path: Path, text: bytes, separator: str) -> list[Row]:
    rows: list[Row] = []
    # Split on the wrong separator, a wide row is one cell too long for the csv module.
    with suppress(DataError):
        rows.extend(islice(_split(path, text, separator), _OPENING_ROWS))
    return rows


def _evenness(rows: list[Row]) -> tuple[int, int]:
    widths = Counter(len(cells) for _, cells in rows if len(cells) > 1)
    return widths.total(), max(widths.values(), default=0)
