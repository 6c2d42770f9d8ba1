"""Excel workbooks. The worksheet that holds the table is then read as any CSV file is."""

import zipfile
from collections.abc import Collection
from pathlib import Path

import pandas as pd
from python_calamine import CalamineError

from covey.client.data.cells import reads_either_way
from covey.client.data.examples import DataError
from covey.client.data.names import column_key, listed
from covey.prover.errors import one_line

_OPENING_ROWS = 100


def worksheet_as_csv(path: Path, expected: Collection[str], most_bytes: int) -> bytes:
    """The worksheet with most of the expected names, with a line for each of its rows."""
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > most_bytes:
                raise DataError(f"{path} unpacks to over {most_bytes:,} bytes; save it as Parquet")
        sheets = pd.read_excel(
            path, None, header=None, dtype=object, na_filter=False, engine="calamine"
        )
    except (zipfile.BadZipFile, CalamineError, ValueError, NotImplementedError) as error:
        raise DataError(f"{path} is not an Excel workbook: {one_line(error)}") from error
    keys = set(map(column_key, expected))
    found = {
        name: len(keys & {column_key(str(cell)) for cell in sheet[:_OPENING_ROWS].to_numpy().flat})
        for name, sheet in sheets.items()
        if not sheet.empty
    }
    best = [name for name, count in found.items() if count == max(found.values())]
    if len(best) > 1:
        raise DataError(
            f"{path} is ambiguous: the table could be on the sheets {listed(best)}; "
            "save the right one as a file of its own"
        )
    return sheets[best[0]].map(_written).to_csv(header=False, index=False).encode() if best else b""


def _written(cell: object) -> str:
    if isinstance(cell, float) and reads_either_way(repr(cell)):
        return f"{cell!r}0"  # A fourth decimal shows that the point separates no thousands.
    return " ".join(str(cell).splitlines())
