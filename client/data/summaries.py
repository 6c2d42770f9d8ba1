"""Finding the rows of totals and averages that a spreadsheet's author put among the examples."""

import re
from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

_TOTAL = (
    r"(.{1,40} )?(sub-?)?(totals?|totale|totaal|totaux)( .{1,40})?|sum|summe|somme|suma|gesamt|合计"
)
_SUMMARY = re.compile(rf"(?i)\s*((?P<total>{_TOTAL})|mean|average|avg|mittelwert|moyenne)[\s:]*")


def is_summary_word(cell: str) -> bool:
    return len(cell) < 100 and _SUMMARY.fullmatch(cell) is not None


def summary_row(values: NDArray[np.float64], marked: Mapping[str, list[int]]) -> int | None:
    """The first row that sums up others. `marked` gives the rows that hold each summary word.

    "Total" and "average" also name classes, so the word alone is not enough.
    """
    last = len(values) - 1
    every = np.array(sorted(row for rows in marked.values() for row in rows))
    footer = [rows[0] for rows in marked.values() if len(rows) == 1]
    for word, rows in marked.items():
        found = _SUMMARY.fullmatch(word)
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
    is_bare_total = last > 3 and np.abs(values[last]).max() > np.abs(values[:last]).max()
    return last if is_bare_total and np.allclose(values[last], values[:last].sum(axis=0)) else None


def _sums_up(row: NDArray[np.float64], block: NDArray[np.float64]) -> bool:
    if len(block) < 2:
        return False
    fits = np.isclose(row, [block.sum(axis=0), block.mean(axis=0)], rtol=0.01).any(axis=0)
    return bool(row.any() and fits[row != 0].mean() >= 0.5)
