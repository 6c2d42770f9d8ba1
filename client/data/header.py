"""Which of a table's opening rows is its header, if any is."""

from collections import Counter
from collections.abc import Collection
from pathlib import Path

import numpy as np

from covey.client.data.cells import as_number, is_word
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
    line, cells = next(row for row in rows if filled(row) >= min(usual, max(2, usual - 1)))
    below = [others for at, others in rows if at > line and len(others) == len(cells)]
    match _is_header(cells, below):
        case True:
            return line, cells
        case False:
            return line - 1, numbered_columns(len(cells))
    raise DataError(
        f"{path}, row {line} is ambiguous: it could be a header or an example. "
        "Start the file with a row of names that are not numbers"
    )


def _is_header(cells: list[str], below: list[list[str]]) -> bool | None:
    """None where the row could be either."""
    numbers = {
        at: number for at, cell in enumerate(cells) if (number := as_number(cell)) is not None
    }
    texts = [at for at, cell in enumerate(cells) if at not in numbers and cell.strip()]
    if not numbers or (texts and not below):
        return True
    if any(as_number(row[at]) is not None for row in below[:3] for at in texts):
        return True
    first = np.array(list(numbers.values()))
    rest = np.array([[as_number(row[at]) for at in numbers] for row in below], np.float64)
    rest = rest.reshape(-1, len(first))
    rest = rest[~np.isnan(rest).any(axis=1)]
    has_fractions = bool((rest % 1).any())
    if [cells[at] for at in numbers] == list(map(str, range(len(first)))):  # as pandas names them
        return len(first) > 3 or has_fractions or None
    if any(is_word(cells[at]) and all(row[at] != cells[at] for row in below) for at in texts):
        return None
    if len(rest) == 0 or len(set(first)) < len(first):
        return False
    # Numbers that name columns are wavelengths, years or codes: in a series, or unlike the data.
    gaps = np.diff(first)
    is_even = np.asarray(~(np.abs(np.diff([first, *rest], n=2)) > 1e-9).any(axis=1))
    is_series = len(first) > 2 and (
        (is_even[0] and is_even[1:].mean() < 0.5)
        or (abs(np.sign(gaps).sum()) == len(gaps) and not (first % 1).any() and has_fractions)
    )
    is_apart = len(rest) > 1 and (np.abs(first - rest.mean()) > 2 * np.ptp(rest)).all()
    return None if is_series or is_apart else False
