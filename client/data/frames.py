"""A table's file as pandas reads it, before its columns are given their kinds."""

import csv
import io
import warnings
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import IO, Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import parquet

from covey.client.data.cells import EITHER_WAY, MISSING, decimal_mark, is_missing, is_number
from covey.client.data.examples import DataError, check_size
from covey.client.data.names import tidy
from covey.client.data.sheet import MAX_COLUMNS, Sheet, lines_of, open_sheet

_MISSING = {spelled for one in MISSING for spelled in (one, one.upper())} | {"NaN"}
_TELLING_CELLS = 100  # of each column, to find the decimal mark by


@dataclass(frozen=True)
class ParquetTable:
    path: Path
    header: list[str]


Table: TypeAlias = Sheet | ParquetTable


@dataclass(frozen=True)
class Frame:
    """A table's columns, the file's number for each row, and its decimal mark if that shows."""

    columns: list["pd.Series[Any]"]
    lines: Sequence[int]
    mark: str | None


def is_parquet(path: Path) -> bool:
    return path.suffix.lower() == ".parquet"


def open_table(path: Path, expected: Collection[str]) -> Table:
    """Find a file's header. The expected names help where other rows stand above it."""
    if not is_parquet(path):
        return open_sheet(path, expected)
    try:
        with parquet.ParquetFile(path) as file:
            names, rows = file.schema_arrow.names, file.metadata.num_rows
    except (pa.ArrowException, OSError, ValueError) as error:
        raise DataError(f"{path} is not a Parquet file: {error!s:.200}") from error
    if len(names) > MAX_COLUMNS:
        raise DataError(f"{path} has {len(names):,} columns; the limit is {MAX_COLUMNS:,}")
    check_size(rows * len(names), path)
    # pandas stores row numbers under such a name.
    return ParquetTable(path, ["" if "__index_level_" in name else tidy(name) for name in names])


def read_frame(table: Table, places: Collection[int], as_text: Collection[int]) -> Frame:
    """Read all columns. `places` are those in use, and of them `as_text` keep their spelling."""
    frame = (
        _read_sheet(table, places, as_text)
        if isinstance(table, Sheet)
        else _read_parquet(table.path, places)
    )
    if not frame.lines:
        raise DataError(f"{table.path}: no examples below the header")
    return frame


def is_numeric(cells: "pd.Series[Any]") -> bool:
    return bool(cells.dtype.kind in "biuf")


def distinct_text(cells: "pd.Series[Any]") -> "pd.Index[str]":
    return pd.Index(cells.dropna().unique()).astype(str)


def _read_parquet(path: Path, places: Collection[int]) -> Frame:
    def as_series(column: Any) -> "pd.Series[Any]":
        if pa.types.is_decimal(column.type):
            column = column.cast(pa.string()).cast(pa.float64())  # the nearest, as from a CSV file
        cells = column.to_pandas()
        return cells if is_numeric(cells) or cells.dtype == "category" else cells.astype(str)

    try:
        with parquet.ParquetFile(path) as file:
            table = file.read()
        columns = list(map(as_series, table.columns))
    except (pa.ArrowException, OSError, ValueError) as error:
        raise DataError(f"{path} is a damaged Parquet file: {error!s:.200}") from error
    mark = _mark_of([distinct_text(columns[at]) for at in places if not is_numeric(columns[at])])
    return Frame(columns, range(1, table.num_rows + 1), mark)


def _read_sheet(sheet: Sheet, places: Collection[int], as_text: Collection[int]) -> Frame:
    opening = [cells for _, cells in sheet.opening]
    mark = decimal_mark(cells[at] for cells in opening for at in places if at < len(cells))
    words = {
        at
        for cells in opening[:10]
        for at in places
        if at < len(cells) and not is_number(cells[at]) and not is_missing(cells[at])
    }.union(as_text)
    columns, lines = _columns(sheet, mark, words)
    if mark is None:
        # pandas has taken 1.250 for a fraction. The spelling of all cells must show if it is one.
        unsure = {at for at in places if columns[at].dtype.kind not in "biu"}
        if b"." in sheet.text and unsure - words:
            columns, lines = _columns(sheet, mark, words | unsure)
        texts = [distinct_text(columns[at]) for at in unsure if not is_numeric(columns[at])]
        mark = _mark_of(texts)
        if mark is None and sheet.separator == "," and all(map(_has_fixed_decimals, texts)):
            mark = "."
    return Frame(columns, lines, mark)


def _mark_of(columns: list["pd.Index[str]"]) -> str | None:
    telling = (
        texts[texts.str.contains("[.,]") & ~texts.str.fullmatch(EITHER_WAY)] for texts in columns
    )
    return decimal_mark(cell for texts in telling for cell in texts[:_TELLING_CELLS])


def _has_fixed_decimals(texts: "pd.Index[str]") -> bool:
    """Whether all of a column's numbers have a point or none has, as when a program wrote them."""
    numbers = texts[texts.str.fullmatch(r"[+-]?[.,]?\d[\d.,]*\s*")]
    return not numbers.str.contains(",").any() and len(set(numbers.str.contains(r"\."))) < 2


def _columns(
    sheet: Sheet, mark: str | None, words: Collection[int]
) -> tuple[list["pd.Series[Any]"], Sequence[int]]:
    """The sheet's columns and its rows' lines. Rows that are not simply its lines are tidied."""
    width = len(sheet.header)
    if sheet.opening and sheet.has_quotes:
        first, text = sheet.opening[0][0], lines_of(sheet.text)
        list(islice(text, first - 1))
        lines = range(first, _count_lines(sheet.text) + 1)
        widest = max(width, *(len(cells) for _, cells in sheet.opening))
        with suppress(pd.errors.ParserError, pd.errors.ParserWarning):
            columns = _parsed(text, sheet.separator, widest, mark, words)
            if len(columns[0]) == len(lines) and _are_all_examples(sheet, columns):
                return columns[:width], lines
    tidied, numbers = io.StringIO(), []
    writer = csv.writer(tidied, delimiter=sheet.separator)
    for line, cells in sheet.rows():
        writer.writerow(cells[:width])
        numbers.append(line)
    tidied.seek(0)
    return _parsed(tidied, sheet.separator, width, mark, words), numbers


def _count_lines(text: bytes) -> int:
    ending = b"\n" if b"\n" in text else b"\r"
    return text.count(ending) + (not text.endswith(ending))


def _parsed(
    text: IO[str], separator: str, width: int, mark: str | None, words: Collection[int]
) -> list["pd.Series[Any]"]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", pd.errors.DtypeWarning)  # Numbers may mix with words.
        warnings.simplefilter("error", pd.errors.ParserWarning)
        frame = pd.read_csv(
            text,
            sep=separator,
            header=None,
            names=range(width),
            index_col=False,
            dtype=dict.fromkeys(words, str),
            decimal=mark or ".",
            na_values=_MISSING,
            keep_default_na=False,
            skipinitialspace=True,
            skip_blank_lines=False,
        )
    return [cells for _, cells in frame.items()]


def _are_all_examples(sheet: Sheet, columns: list["pd.Series[Any]"]) -> bool:
    """Whether surely no row is too long, empty, or the header again."""
    width = len(sheet.header)
    if not all(cells.isna().all() for cells in columns[width:]):
        return False
    empty = np.arange(len(columns[0]))
    for cells in columns[1:width]:
        empty = empty[cells.isna().to_numpy()[empty]] if len(empty) else empty
    named = [(name, cells) for name, cells in zip(sheet.header, columns, strict=False) if name]
    could_repeat = all(is_number(name) or not is_numeric(cells) for name, cells in named)
    if could_repeat and named:
        name, cells = named[0]
        could_repeat = is_number(name) or name in map(tidy, distinct_text(cells))
    return not len(empty) and not could_repeat
