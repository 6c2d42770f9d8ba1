"""Writing data back out, for example projects and for results."""

import csv
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from covey.client.data.examples import DataError, RawData


def write_npz(path: Path, raw: RawData) -> None:
    np.savez_compressed(path, x=raw.values, y=raw.required_labels())


def write_csv(path: Path, raw: RawData, label: str) -> None:
    if raw.features is None:
        raise DataError(f"{raw.origin} is not a table")
    rows = zip(raw.values.tolist(), raw.required_labels().tolist(), strict=True)
    write_rows(path, [*raw.features, label], ([*values, name] for values, name in rows))


def write_rows(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(map(_inert, header))
        writer.writerows(map(_inert, row) for row in rows)


def _inert(cell: object) -> object:
    """Text that a spreadsheet would run as a formula gets the quote that keeps it text."""
    is_formula = isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r"))
    return f"'{cell}" if is_formula and not str(cell)[1:].isdecimal() else cell
