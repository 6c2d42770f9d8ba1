"""A table's file as pandas reads it, before its columns are given their kinds."""

import csv
import io
import re
import warnings
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import IO, Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import parquet

from covey.client.data.cells import (
    EITHER_WAY,
    MISSING,
    as_number,
    decimal_mark,
    is_blank,
    is_number,
)
from covey.client.data.examples import DataError, check_size
from covey.client.data.names import tidy
from covey.client.data.sheet import MAX_COLUMNS, Sheet, open_sheet
from covey.prover.errors import one_line

_MISSING = {spelled for one in MISSING for spelled in (one, one.upper())} | {"NaN"}
_BLOCK_BYTES = 1 << 18
_TELLING_CELLS = 100  # of each column, to find the decimal mark by


@dataclass(frozen=True)
class TypedTable:
    """A Parquet file, or a data frame in memory. `path` names it in messages."""

    path: Path | str
    header: list[str]
    columns: Callable[[], list["pd.Series[Any]"]]


Table: TypeAlias = Sheet | TypedTable
TableSource: TypeAlias = "Path | pd.DataFrame"


@dataclass(frozen=True)
class TableCells:
    """A table's columns, the file's number for each row, and its decimal mark if that shows."""

    columns: list["pd.Series[Any]"]
    lines: Sequence[int]
    mark: str | None


def open_table(source: TableSource, expected: Collection[str]) -> Table:
    """Find a table's header. The expected names help where other rows stand above it."""
    if not isinstance(source, Path):
        names = [tidy(str(name)) for name in source.columns]
        return TypedTable("the data frame", names, lambda: [cells for _, cells in source.items()])
    if source.suffix.lower() != ".parquet":
        return open_sheet(source, expected)
    with _parquet_errors(source), parquet.ParquetFile(source) as file:
        names, rows = file.schema_arrow.names, file.metadata.num_rows
    if len(names) > MAX_COLUMNS:
        raise DataError(f"{source} has {len(names):,} columns; the limit is {MAX_COLUMNS:,}")
    check_size(rows * len(names), source)
    # pandas stores row numbers under such a name.
    header = ["" if "__index_level_" in name else tidy(name) for name in names]
    return TypedTable(source, header, partial(_parquet_columns, source))


def read_frame(table: Table, places: Collection[int], as_text: Collection[int]) -> TableCells:
    """Read all columns. `places` are those in use, and of them `as_text` keep their spelling."""
    if isinstance(table, Sheet):
        frame = _read_sheet(table, places, as_text)
    else:
        columns = list(map(_as_numbers_or_text, table.columns()))
        texts = [distinct_text(columns[at]) for at in places if not is_numeric(columns[at])]
        frame = TableCells(columns, range(1, len(columns[0]) + 1), _mark_of(texts))
    if not frame.lines:
        raise DataError(f"{table.path}: no examples below the header")
    return frame


def is_numeric(cells: "pd.Series[Any]") -> bool:
    return bool(cells.dtype.kind in "biuf")


def spellings_of(cells: "pd.Series[Any]") -> tuple[NDArray[Any], NDArray[Any]]:
    """Each cell's place among the different ones, or -1 if it is missing, and those."""
    is_coded = cells.dtype == "category"
    places, found = (cells.cat.codes, cells.cat.categories) if is_coded else cells.factorize()
    return np.asarray(places), found.to_numpy(object)


def distinct_text(cells: "pd.Series[Any]") -> "pd.Index[str]":
    found = cells.cat.categories if cells.dtype == "category" else cells.dropna().unique()
    return pd.Index(found).astype(str)


@contextmanager
def _parquet_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, ValueError) as error:
        raise DataError(f"{path} cannot be read as a Parquet file: {one_line(error)}") from error


def _parquet_columns(path: Path) -> list["pd.Series[Any]"]:
    with _parquet_errors(path):
        texts = [one.name for one in parquet.read_schema(path) if "string" in str(one.type)]
        with parquet.ParquetFile(path, read_dictionary=texts) as file:
            table = file.read(use_threads=False)  # A simulation forks its workers.
        return [column.to_pandas(use_threads=False) for column in table.columns]


def _as_numbers_or_text(cells: "pd.Series[Any]") -> "pd.Series[Any]":
    if is_numeric(cells):
        return cells
    if cells.dtype == "category":
        is_used = np.bincount(cells.cat.codes + np.int64(1))[1:].astype(bool)
        is_whole = is_used.sum() == len(cells.cat.categories)
        return cells if is_whole else cells.cat.remove_unused_categories()
    if pd.api.types.infer_dtype(cells) in ("decimal", "floating", "mixed-integer-float"):
        return cells.map(float, na_action="ignore").astype("Float64")
    return _each_text_once(cells.astype(str))


def _read_sheet(sheet: Sheet, places: Collection[int], as_text: Collection[int]) -> TableCells:
    opening = [cells + [""] * len(sheet.header) for _, cells in sheet.opening]
    mark = decimal_mark(cells[at] for cells in opening for at in places)
    # pandas is twice as fast at text that it finds itself, so it is told only where it cannot see.
    words = {at for at in places if any(_is_word(cells[at]) for cells in opening[:10])}
    told = set(as_text) - words
    columns, lines = _columns(sheet, mark, told)
    again = {at for at in words if columns[at].dtype != "category"}
    # pandas takes 1.250 for a fraction. If that is in doubt, only all cells' spelling can tell.
    unsure = [at for at in places if mark is None and columns[at].dtype.kind not in "biu"]
    if unsure and b"." in sheet.text:
        again |= {at for at in unsure if columns[at].dtype != "category"}
    if again:
        columns, lines = _columns(sheet, mark, told | again)
    if mark is None:
        texts = [distinct_text(columns[at]) for at in unsure if not is_numeric(columns[at])]
        mark = _mark_of(texts)
        if mark is None and sheet.separator == "," and all(map(_has_fixed_decimals, texts)):
            mark = "."
    return TableCells(columns, lines, mark)


def _is_word(cell: str) -> bool:
    return as_number(cell) is None and not is_blank(cell) and not is_number(cell)


def _each_text_once(cells: "pd.Series[Any]") -> "pd.Series[Any]":
    if cells.dtype != "str":
        return cells
    places, texts = cells.factorize()
    return pd.Series(pd.Categorical.from_codes(places, texts, validate=False))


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
    # Lines are counted by their line feeds, which old Mac files lack.
    if sheet.opening and sheet.has_quotes and b"\n" in sheet.text:
        first = sheet.opening[0][0]
        text = _from_line(sheet.text, first)
        lines = range(first, _count_lines(sheet.text) + 1)
        widest = max(width, *(len(cells) for _, cells in sheet.opening))
        with suppress(pd.errors.ParserError, pd.errors.ParserWarning):
            columns = _parsed(text, sheet, widest, mark, words)
            if len(columns[0]) == len(lines):
                if empty := _empty_lines_at_the_end(sheet):
                    lines, columns = lines[:-empty], [cells[:-empty] for cells in columns]
                if _are_all_examples(sheet, columns):
                    return columns[:width], lines
    tidied, numbers = io.StringIO(), []
    writer = csv.writer(tidied, delimiter=sheet.separator)
    for line, cells in sheet.rows():
        writer.writerow(cells[:width])
        numbers.append(line)
    tidied.seek(0)
    return _parsed(tidied, sheet, width, mark, words), numbers


def _from_line(text: bytes, line: int) -> IO[bytes]:
    stream, ends = io.BytesIO(text), re.finditer(rb"\r\n?|\n", text)
    stream.seek(max((end.end() for end in islice(ends, line - 1)), default=0))
    return stream


def _empty_lines_at_the_end(sheet: Sheet) -> int:
    ending = sheet.text[-_BLOCK_BYTES:]
    return max(
        len(ending[len(ending.rstrip(f"\r\n{sheet.separator}".encode())) :].splitlines()) - 1, 0
    )


def _count_lines(text: bytes) -> int:
    blocks = np.array_split(np.frombuffer(text, np.uint8), len(text) // _BLOCK_BYTES + 1)
    endings = sum(int(np.count_nonzero(block == ord("\n"))) for block in blocks)
    return endings + (not text.endswith(b"\n"))


def _parsed(
    text: IO[Any], sheet: Sheet, width: int, mark: str | None, words: Collection[int]
) -> list["pd.Series[Any]"]:
    # Skipping spaces slows pandas by half, and only a quotation mark after one depends on it.
    padding = f"{sheet.separator} ".encode()
    is_padded = padding in sheet.text[:_BLOCK_BYTES] or (b'"' in sheet.text and b' "' in sheet.text)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", pd.errors.DtypeWarning)  # Numbers may mix with words.
        warnings.simplefilter("error", pd.errors.ParserWarning)
        frame = pd.read_csv(
            text,
            sep=sheet.separator,
            header=None,
            names=range(width),
            index_col=False,
            dtype=dict.fromkeys(words, str),
            decimal=mark or ".",
            na_values=_MISSING,
            keep_default_na=False,
            skipinitialspace=is_padded,
            skip_blank_lines=False,
        )
    return [_each_text_once(cells) for _, cells in frame.items()]


def _are_all_examples(sheet: Sheet, columns: list["pd.Series[Any]"]) -> bool:
    """Whether surely no row is too long, empty, or the header again."""
    width = len(sheet.header)
    if not all(cells.isna().all() for cells in columns[width:]):
        return False
    empty = np.arange(len(columns[0]))
    for cells in sorted(columns[1:width], key=is_numeric, reverse=True):
        if len(empty):
            is_empty = cells.isna()
            if not is_numeric(cells):
                texts = distinct_text(cells)
                is_empty |= cells.isin(texts[texts.str.isspace()])
            empty = empty[is_empty.to_numpy()[empty]]
    named = [(name, cells) for name, cells in zip(sheet.header, columns, strict=False) if name]
    could_repeat = all(is_number(name) or not is_numeric(cells) for name, cells in named)
    if could_repeat and named:
        name, cells = named[0]
        could_repeat = is_number(name) or name in map(tidy, distinct_text(cells))
    return not len(empty) and not could_repeat
