"""Writing data back out, for example projects and for results."""

import csv
import io
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from covey.client.base.token_inputs import TOKEN_INPUTS
from covey.client.data.examples import DataError, RawData


def write_npz(path: Path, raw: RawData) -> None:
    arrays: dict[str, Any] = {"x": raw.values}
    if raw.are_tokens:
        rows = raw.values.reshape(len(raw), -1, raw.values.shape[-1]).swapaxes(0, 1)
        arrays = dict(zip(TOKEN_INPUTS, rows, strict=False))
    np.savez_compressed(path, **arrays, y=raw.required_labels())


def write_csv(path: Path, raw: RawData, label: str) -> None:
    """Write a table. `label` heads the labels' column if the data has no name for it."""
    if raw.features is None:
        raise DataError(f"{raw.origin} is not a table")
    labels = raw.required_labels().reshape(len(raw), -1)
    rows = zip(*map(raw.cells, range(len(raw.features))), *labels.T.tolist(), strict=True)
    write_rows(path, [*raw.features, *(raw.label_columns or [label])], rows)


def write_rows(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    path.write_bytes(csv_bytes(header, rows))


def csv_bytes(header: Sequence[str], rows: Iterable[Sequence[object]]) -> bytes:
    writer = csv.writer(text := io.StringIO())
    writer.writerow(map(_inert, header))
    writer.writerows(map(_inert, row) for row in rows)
    return text.getvalue().encode()


def _inert(cell: object) -> object:
    """Put a quote before text that a spreadsheet would run as a formula."""
    is_formula = isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r"))
    return f"'{cell}" if is_formula and not str(cell)[1:].isdecimal() else cell
