"""Which of a table's opening rows is its header, if any is."""

from collections import Counter
from collections.abc import Collection
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from covey.client.data.cells import as_number, is_missing
from covey.client.data.examples import DataError
from covey.client.data.names import column_key, numbered_columns

Row = tuple[int, list[str]]  # the number of its line, and its cells


def find_header(path: Path, rows: list[Row], expected: Collection[str]) -> Row:
    """The row with most of the expected names, or else the first full row unless it is data."""
    keys = set(map(column_key, expected))

    def filled(row: Row) -> int:
        return sum(bool(cell.strip()) for cell in row[1])

    def matches(row: Row) -> int:
        return len(keys.intersection(map(column_key, row[1])))

    if keys and any(map(matches, rows)):
        return max(rows, key=lambda row: (matches(row), filled(row)))
    usual = Counter(map(filled, rows)).most_common(1)[0][0]
    # One cell less allows for a column of row numbers, which has no name.
    line, cells = next(
        row for row in rows if filled(row) >= min(usual, max(2, usual - 1)) or _numbers(row[1])[1:]
    )
    below = [others for at, others in rows if at > line and len(others) == len(cells)]
    match _is_header(cells, below):
        case True:
            return line, cells
        case False:
            ends_empty = not any(row[-1].strip() for row in [cells, *below])
            return line - 1, numbered_columns(len(cells) - ends_empty)
    raise DataError(
        f"{path}, row {line} is ambiguous: it could be a header or an example. "
        "Start the file with a row of names that are not numbers"
    )


def _numbers(cells: list[str]) -> list[int]:
    """The places of the cells that hold numbers."""
    return [at for at, cell in enumerate(cells) if as_number(cell) is not None]


def _is_header(cells: list[str], below: list[list[str]]) -> bool | None:
    """Whether a row is a header, or None where it could be either."""
    numbers = _numbers(cells)
    texts = [
        at for at, cell in enumerate(cells) if as_number(cell) is None and not is_missing(cell)
    ]
    if not numbers or (texts and not below):
        return True
    first, *others = np.array(
        [[as_number(row[at]) for at in numbers] for row in [cells, *below]], np.float64
    )
    rest = np.reshape([row for row in others if not np.isnan(row).any()], (-1, len(first)))
    if [cells[at] for at in numbers] == list(map(str, range(len(first)))):  # as pandas names them
        return bool(len(first) > 3 or (rest % 1).any() or texts) or None
    are_names = _could_name_columns(first, rest)
    if any(as_number(row[at]) is not None for row in below[:3] for at in texts):
        return are_names or len(texts) > len(numbers) or None
    has_own_word = any(all(row[at] != cells[at] for row in below) for at in texts)
    return None if are_names or has_own_word else False


def _could_name_columns(first: NDArray[np.float64], rest: NDArray[np.float64]) -> bool:
    """Whether numbers could name columns, as years do: they are a series, or unlike the data."""
    if len(rest) == 0 or len(set(first)) < len(first):
        return False
    is_even = np.asarray((np.abs(np.diff([first, *rest], n=2)) < 1e-9).all(axis=1))
    is_ordered = abs(np.sign(np.diff(first)).sum()) == len(first) - 1
    is_series = (is_even[0] and is_even[1:].mean() < 0.5) or (
        is_ordered and not (first % 1).any() and (rest % 1).any(axis=0).all()
    )
    is_apart = (np.abs(first - rest.mean()) > 2 * np.ptp(rest)).all()
    return bool((len(first) > 2 and is_series) or (len(rest) > 1 and is_apart))
