"""Finding a column's kind, and turning its cells into numbers. Each spelling is read only once."""

from collections import Counter
from collections.abc import Callable, Collection
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from covey.client.data.cells import (
    UnreadableCell,
    as_number,
    is_answer,
    is_blank,
    is_measurement,
    is_missing,
    is_number,
    parse_number,
)
from covey.client.data.dates import look_like_dates, parse_dates
from covey.client.data.examples import MOST_CATEGORIES, Cells, ColumnKind, Content, Indices
from covey.client.data.frames import is_numeric, spellings_of
from covey.client.data.names import category_key, class_name

_JUDGED_CELLS = 1000
_COVERED = 0.8  # the share of a column of categories that the most common ones must fill
_LONGEST_CATEGORY = 200


def read_column(
    cells: "pd.Series[Any]",
    mark: str | None,
    kind: ColumnKind | None = None,
    missing: Collection[str] = (),
    date_format: str | None = None,
) -> tuple[Content, Cells]:
    """A column's content and values. `missing` are the site's own codes for a missing cell."""
    if is_numeric(cells) and kind not in (ColumnKind.CATEGORY, ColumnKind.DATE):
        content, values = Content(kind), cells.to_numpy(np.float64, na_value=np.nan)
        if np.isinf(values).any():
            raise UnreadableCell("'inf' is not a number", int(np.isinf(values).argmax()))
    else:
        content, values = _read_spellings(cells, mark, kind, missing, date_format)
    if content.kind in (ColumnKind.CATEGORY, ColumnKind.DATE):
        return content, values
    if codes := [code for code in map(as_number, missing) if code is not None]:
        values = np.where(np.isin(values, codes), np.nan, values)
    return Content(kind) if kind else Content.of_numbers(values), values


def _read_spellings(
    cells: "pd.Series[Any]",
    mark: str | None,
    kind: ColumnKind | None,
    missing: Collection[str],
    date_format: str | None,
) -> tuple[Content, Cells]:
    places, spellings = spellings_of(cells)
    if keys := set(map(category_key, missing)):
        is_code = np.array([category_key(str(one)) in keys for one in spellings], bool)
        spellings = np.where(is_code, "", spellings)
    known, kind = kind, kind or _likely_kind(spellings, places)
    content, values = Content(kind), np.full(len(spellings), np.nan)
    try:
        if kind is ColumnKind.YES_NO and not known:
            kind = ColumnKind.CATEGORY  # if a rare third answer turns up
            with suppress(UnreadableCell):
                kind, values = ColumnKind.YES_NO, _numbers(spellings, mark)
        elif content.is_numeric:
            values = _numbers(spellings, mark)
        elif kind is ColumnKind.DATE:
            values = _dates(spellings, date_format)
        if kind is ColumnKind.CATEGORY:
            content, values = _categories(spellings, places)
    except UnreadableCell as problem:
        raise UnreadableCell(str(problem), int(np.argmax(places == problem.place))) from None
    return content, np.append(values, np.nan).take(places)


def _likely_kind(spellings: NDArray[Any], places: Indices) -> ColumnKind | None:
    """The kind that most cells have, judged on some from all over the column."""
    filled = places[places >= 0]
    if len(filled) > _JUDGED_CELLS:
        filled = np.random.default_rng(0).choice(filled, _JUDGED_CELLS, replace=False)
    seen = Counter(map(str, spellings[filled]))
    counts = {text: count for text, count in seen.items() if not is_missing(text)}
    if all(map(is_answer, counts)):
        return ColumnKind.YES_NO
    solid = {text: count for text, count in counts.items() if not is_blank(text)}

    def holds_for_most(test: Callable[[str], object]) -> bool:
        return 2 * sum(count for text, count in solid.items() if test(text)) >= sum(solid.values())

    if solid and holds_for_most(is_number):
        return ColumnKind.NUMBER
    if solid and holds_for_most(dict(zip(solid, look_like_dates([*solid]), strict=True)).get):
        return ColumnKind.DATE
    categories = Counter[str]()
    for text, count in counts.items():
        categories[category_key(text)] += count
    common = sum(count for _, count in categories.most_common(MOST_CATEGORIES))
    do_repeat = common >= _COVERED * categories.total() and 2 * len(categories) <= common
    if do_repeat and max(map(len, counts)) <= _LONGEST_CATEGORY:
        return ColumnKind.CATEGORY
    # To be refused with the cell: leaving out a column of "5 kg" and "7 kg" would be a loss.
    return ColumnKind.NUMBER if solid and holds_for_most(is_measurement) else None


def _numbers(spellings: NDArray[Any], mark: str | None) -> Cells:
    values = np.full(len(spellings), np.nan)
    with suppress(OverflowError):  # A whole number of 309 digits, whose cell is named below.
        values = np.array(pd.to_numeric(spellings, errors="coerce"), np.float64)
    is_open = ~np.isfinite(values)
    if mark != ".":
        is_open |= np.array([isinstance(one, str) and "." in one for one in spellings], bool)
    for place in np.flatnonzero(is_open).tolist():
        try:
            values[place] = parse_number(str(spellings[place]), mark)
        except UnreadableCell as problem:
            raise UnreadableCell(str(problem), place) from None
    return values


def _dates(spellings: NDArray[Any], date_format: str | None) -> Cells:
    # A date such as 20240131 may have been read as the number 20240131.0.
    texts = pd.Index(spellings).astype(str).str.replace(r"^(\d+)\.0$", r"\1", regex=True)
    is_filled = np.array(texts.str.contains(r"\d"))
    is_filled[~is_filled] = [not is_blank(text) for text in texts[~is_filled]]
    values, filled = np.full(len(texts), np.nan), np.flatnonzero(is_filled)
    try:
        if len(filled):
            values[filled] = parse_dates(texts[filled], date_format)
    except UnreadableCell as problem:
        raise UnreadableCell(str(problem), int(filled[problem.place])) from None
    return values


def _categories(spellings: NDArray[Any], places: Indices) -> tuple[Content, Cells]:
    """The categories in the order of their keys, each in its most common spelling."""
    texts = [str(one) for one in spellings]
    keys = [None if is_missing(text) else category_key(text) for text in texts]
    names: dict[str, str] = {}
    for place in np.argsort(
        -np.bincount(places + np.int64(1), minlength=len(texts) + 1)[1:], kind="stable"
    ).tolist():
        if (key := keys[place]) is not None:
            names.setdefault(key, class_name(texts[place]))
    numbers: dict[str | None, int] = {key: number for number, key in enumerate(sorted(names))}
    content = Content(ColumnKind.CATEGORY, tuple(names[key] for key in sorted(names)))
    return content, np.array([numbers.get(key, np.nan) for key in keys], np.float64)
