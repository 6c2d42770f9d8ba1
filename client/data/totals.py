"""Finding the rows of totals and averages that a spreadsheet's author put among the examples."""

import re
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from covey.client.data.examples import Cells

_TOTAL = (
    r"(.{1,40} )?(sub-?)?(totals?|totale|totaal|totaux)( .{1,40})?|sum|summe|somme|suma|gesamt|合计"
)
TOTAL_WORD = rf"\s*((?P<total>{_TOTAL})|mean|average|avg|mittelwert|moyenne)[\s:]*"


def total_row(columns: Sequence[Cells], count: int, marked: Mapping[str, list[int]]) -> int | None:
    """The first row that sums up others. `marked` gives the rows that hold each `TOTAL_WORD`.

    "Total" and "average" also name classes, so the word alone is not enough.
    """
    found = _marked_total(columns, count, marked) if marked else None
    if found is not None or count < 5 or not columns:
        return found
    ends = np.nan_to_num(np.abs([cells[-100:] for cells in columns]))
    is_sum = (np.isclose(np.nan_to_num(cells[-1]), np.nansum(cells[:-1])) for cells in columns)
    return count - 1 if ends[:, -1].max() > ends[:, :-1].max() and all(is_sum) else None


def _marked_total(
    columns: Sequence[Cells], count: int, marked: Mapping[str, list[int]]
) -> int | None:
    last, values = count - 1, np.nan_to_num(np.reshape(columns, (len(columns), count)).T)
    every = np.array(sorted(row for rows in marked.values() for row in rows))
    footer = [rows[0] for rows in marked.values() if len(rows) == 1]
    for word, rows in marked.items():
        found = re.fullmatch(TOTAL_WORD, word)
        if found and found["total"] and rows in ([0], [last]) and last > 1:
            return rows[0]
        starts = [every[at - 1] + 1 if at else 0 for at in np.searchsorted(every, rows)]
        blocks = (values[start:row] for start, row in zip(starts, rows, strict=True))
        if all(map(_sums_up, values[rows], blocks)) or (
            rows[0] in footer
            and min(rows[0], last - rows[0]) < 5
            and _sums_up(values[rows[0]], np.delete(values, footer, axis=0))
        ):
            return rows[0]
    return None


def _sums_up(row: NDArray[np.float64], block: NDArray[np.float64]) -> bool:
    if len(block) < 2:
        return False
    fits = np.isclose(row, [block.sum(axis=0), block.mean(axis=0)], rtol=0.01).any(axis=0)
    return bool(row.any() and fits[row != 0].mean() >= 0.5)
