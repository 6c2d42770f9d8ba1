"""Numbers as people and spreadsheets write them in a table's cells."""

import math
import re
from collections.abc import Iterable

from covey.client.data.names import tidy

MISSING = frozenset({"", "na", "n/a", "#n/a", "<na>", "nan", "null", "?"})
_NO_NUMBER = MISSING | {"-", "\u2013", "\u2014", ".", "none", "nat"}  # These could be categories.
_TRUTH = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}
ANSWERS = _TRUTH | {"y": 1.0, "n": 0.0, "1": 1.0, "0": 0.0}
EITHER_WAY = r"[+-]?[1-9]\d{0,2}[.,]\d{3}"
_WITH_UNIT = re.compile(r"[<>\u2264\u2265~$\u20ac\u00a3]? ?[+-]?[\d.,]*\d ?\D{0,8}")
_WITH_MARK = {
    mark: re.compile(
        rf"[+-]?(\d*|[1-9]\d{{0,2}}([{groups} '\u2019]\d{{3}})+)([{mark}]\d*)?(e[+-]?\d+)?"
    )
    for mark, groups in ((".", ","), (",", "."))
}


class UnreadableCell(ValueError):
    """What is wrong with a cell, and its place among those read. The table names its row."""

    def __init__(self, problem: str, place: int = 0) -> None:
        super().__init__(problem)
        self.place = place


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The mark that settles what 1,234 and 1.234 mean, or None where the cells do not agree."""
    marked = (_plain(cell) for cell in cells if "." in cell or "," in cell)
    marks = {fitting[0] for text in marked if len(fitting := _fitting_marks(text)) == 1}
    return marks.pop() if len(marks) == 1 else None


def reads_either_way(cell: str) -> bool:
    """Whether the cell's point or comma could be a decimal mark or a thousands separator."""
    return re.fullmatch(EITHER_WAY, cell.strip()) is not None


def parse_number(cell: str, mark: str | None) -> float:
    """The number in a cell that pandas leaves as text, or NaN if the cell is missing."""
    text = _plain(cell)
    if text in _NO_NUMBER:
        return math.nan
    if text in ANSWERS:
        return ANSWERS[text]
    if not (fitting := _fitting_marks(text)):
        raise UnreadableCell(f"{cell[:40]!r} is not a number; write it without units or text")
    if reads_either_way(text):
        if mark is None:
            raise UnreadableCell(
                f"{cell!r} may have a decimal mark or a thousands separator; "
                "save the file with commas between cells, decimal points and no separators"
            )
        fitting = [mark]
    value = float(re.sub(rf"[^\de+\-{fitting[0]}]", "", text).replace(",", "."))
    if not math.isfinite(value):
        raise UnreadableCell(f"{cell[:40]!r} is too large")
    return value


def as_number(cell: str) -> float | None:
    """The cell's number, taking a point for the decimal mark, or 1 and 0 for yes and no."""
    if not is_number(cell):
        return _TRUTH.get(_plain(cell))
    try:
        return parse_number(cell, ".")
    except UnreadableCell:
        return None


def is_number(cell: str) -> bool:
    return bool(_fitting_marks(_plain(cell)))


def is_measurement(cell: str) -> bool:
    """Whether the cell is a number, perhaps with a unit or a bound, as in "5 kg" and "<0.1"."""
    return len(cell) < 40 and _WITH_UNIT.fullmatch(_plain(cell)) is not None


def is_answer(cell: str) -> bool:
    return _plain(cell) in ANSWERS


def is_missing(cell: str) -> bool:
    return _plain(cell) in MISSING


def is_blank(cell: str) -> bool:
    """Whether the cell is missing, if its column holds numbers or dates."""
    return _plain(cell) in _NO_NUMBER


def _fitting_marks(text: str) -> list[str]:
    """The decimal marks under which the text is a number."""
    if not re.search(r"\d", text.partition("e")[0]):
        return []
    return [mark for mark, pattern in _WITH_MARK.items() if pattern.fullmatch(text)]


def _plain(cell: str) -> str:
    return tidy(cell).casefold().replace("\u2212", "-")
