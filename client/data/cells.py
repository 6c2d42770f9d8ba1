"""Numbers as people and spreadsheets write them in a table's cells."""

import math
import re
from collections.abc import Iterable

from covey.client.data.names import tidy

_MISSING = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "?"})
_TRUTH = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}
_EITHER_WAY = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_WITH_MARK = {
    mark: re.compile(
        rf"[+-]?(\d*|[1-9]\d{{0,2}}([{groups} '\u2019]\d{{3}})+)([{mark}]\d*)?(e[+-]?\d+)?"
    )
    for mark, groups in ((".", ","), (",", "."))
}


class UnreadableCell(ValueError):
    """What is wrong with a cell. The table adds where it is."""


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The mark that settles what 1,234 and 1.234 mean, or None where the cells do not agree."""
    marks = set()
    for cell in cells:
        text = _plain(cell)
        fitting = [mark for mark, pattern in _WITH_MARK.items() if pattern.fullmatch(text)]
        if len(fitting) == 1:
            marks.add(fitting[0])
    return marks.pop() if len(marks) == 1 else None


def reads_either_way(cell: str) -> bool:
    """Whether the cell's point or comma could be a decimal mark or a thousands separator."""
    return _EITHER_WAY.fullmatch(cell.strip()) is not None


def parse_number(cell: str, mark: str | None) -> float:
    text = _plain(cell)
    if text in _MISSING or text in {"-", ".", "none"}:
        raise UnreadableCell("the value is missing; fill it in or remove the row")
    if text in _TRUTH:
        return _TRUTH[text]
    fitting = [each for each, pattern in _WITH_MARK.items() if pattern.fullmatch(text)]
    if not fitting or not re.search(r"\d", text.partition("e")[0]):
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
    try:
        return parse_number(cell, ".")
    except UnreadableCell:
        return None


def is_missing(cell: str) -> bool:
    return _plain(cell) in _MISSING


def is_word(cell: str) -> bool:
    """Whether the cell holds text that cannot be meant as a number."""
    text = _plain(cell)
    return text not in _MISSING and text not in _TRUTH and re.search(r"\d", text) is None


def _plain(cell: str) -> str:
    return tidy(cell).casefold().replace("\u2212", "-")
