"""Dates as people and programs spell them. A time of day is dropped."""

import re

import numpy as np
import pandas as pd

from covey.client.data.cells import UnreadableCell
from covey.client.data.examples import FIRST_DAY, Cells

_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_SHAPE = re.compile(
    rf"\d{{4}} (\d\d?|{_MONTH}) \d\d?|(\d\d? \d\d?|\d\d? ?{_MONTH}|{_MONTH} \d\d?) ?(\d\d){{1,2}}"
)
_TIDYING = {
    r"(t|,? +)\d\d?:\d\d.*": "",
    r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*": "",
    r"(\d)(st|nd|rd|th)\b": r"\1",
    r"[-./,\s]+": " ",
    r"\bsept\b": "sep",
}
_CLEAR = ["%Y %m %d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%Y %b %d", "%d%b%Y"]
_DAY_FIRST, _MONTH_FIRST, _PACKED = "%d %m %Y", "%m %d %Y", "%Y%m%d"
_SAY_FORMAT = 'write it as 2024-12-31, or give the column a format, such as "%d/%m/%y", in '
_SAY_FORMAT += "[data.columns]"


def look_like_dates(texts: list[str]) -> list[bool]:
    """Which texts have the shape of a date. A column that has no digits costs nothing."""
    if not any(re.search(r"\d\d", text) for text in texts):
        return [False] * len(texts)
    return [
        not text.strip().isdecimal() and _SHAPE.fullmatch(plain) is not None
        for text, plain in zip(texts, _tidied(pd.Index(texts, dtype="str")), strict=True)
    ]


def parse_dates(texts: "pd.Index[str]", date_format: str | None) -> Cells:
    """Each text's days since `FIRST_DAY`. Only the other dates can show if a day comes first."""
    if date_format:
        days = _days(texts.str.strip(), date_format)
        _require(texts, ~np.isnan(days), f"is not a date of the format {date_format!r}")
        return days
    places, plain = _tidied(texts).factorize()
    days = np.full(len(plain), np.nan)
    has_year = plain.str.contains(r"\d{4}")
    for each in [*_CLEAR, _PACKED]:
        rest = np.isnan(days) & (plain.str.fullmatch(r"\d{8}") if each == _PACKED else has_year)
        if rest.any():
            days[rest] = _days(plain[rest], each)
    day_first, month_first = (
        np.where(np.isnan(days) & has_year, _days(plain, each), days)[places]
        for each in (_DAY_FIRST, _MONTH_FIRST)
    )
    is_date = ~np.isnan(day_first) | ~np.isnan(month_first)
    _require(texts, is_date, f"is no date, or its year is ambiguous; {_SAY_FORMAT}")
    whole = [reading for reading in (day_first, month_first) if not np.isnan(reading).any()]
    if len(whole) != 1:
        doubt = (
            f"is ambiguous: the column does not show if days or months come first; {_SAY_FORMAT}"
        )
        _require(texts, day_first == month_first, doubt)
    return np.asarray(whole[0])


def _tidied(texts: "pd.Index[str]") -> "pd.Index[str]":
    texts = texts.str.lower().str.strip()
    for pattern, plain in _TIDYING.items():
        texts = texts.str.replace(pattern, plain, regex=True)
    return texts.str.strip()


def _days(texts: "pd.Index[str]", date_format: str) -> Cells:
    try:
        moments = pd.to_datetime(texts, format=date_format, errors="coerce", utc=True)
    except (ValueError, re.error) as error:
        raise UnreadableCell(f"{date_format!r} is no format of dates: {error}") from None
    since = moments.tz_localize(None).to_numpy("datetime64[D]") - np.datetime64(FIRST_DAY)
    return np.asarray(since / np.timedelta64(1, "D"))


def _require(texts: "pd.Index[str]", holds: np.typing.NDArray[np.bool_], problem: str) -> None:
    if not holds.all():
        place = int(holds.argmin())
        raise UnreadableCell(f"{texts[place][:40]!r} {problem}", place)
