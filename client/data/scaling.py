"""Choosing each column's encoding and scaling from a table."""

import logging
from typing import Any

import numpy as np
from numpy.typing import NDArray

from covey.client.data.columns import Bend, Column
from covey.client.data.dictionary import ColumnSettings, Dictionary, entries_for
from covey.client.data.examples import MOST_CATEGORIES, Cells, ColumnKind, DataError, RawData
from covey.client.data.names import category_key, listed
from covey.prover.network.outliers import without_wild_values

Scaling = NDArray[np.float64]  # the rows offset, scale, low and high, with a column for each input

# A standardised feature keeps 3 to 8 deviations each way: an outlier must not take all 256 levels.
NARROWEST, WIDEST = 3.0, 8.0
# Standardised, a rare flag would be a huge input, which a small table overfits.
_FLAG_SCALE = 0.5
_FEWEST_LEVELS = 16  # of 256, for the middle half of a column that is left straight
_FEWEST_TO_BEND, _MOST_JUDGED, _TYPICAL_VALUES = 20, 5000, 1000

logger = logging.getLogger(__name__)


def fit_table(raw: RawData, dictionary: Dictionary) -> tuple[list[Column], Scaling]:
    """The columns of a table's schema, and their scaling. What the dictionary says holds."""
    names = list(raw.features or ())
    fitted = [_fit(raw, place, said) for place, said in enumerate(entries_for(names, dictionary))]
    if unused := [name for name, found in zip(names, fitted, strict=True) if found is None]:
        logger.warning(
            "%s: leaving out %s, which shows no numbers, dates or categories. To use such a "
            "column, give it a range or categories in [data.columns].",
            raw.origin,
            listed(unused),
        )
    if len(unused) == len(names):
        raise DataError(f"{raw.origin} has no feature columns; free text needs [model] encoder")
    columns, scalings = zip(*filter(None, fitted), strict=True)
    return list(columns), np.hstack(scalings)


def standardising(values: NDArray[Any], *, alike: bool = False) -> Scaling:
    """The scaling that gives each column a mean of 0 and a deviation of 1.

    Where the columns are `alike`, as an encoder's are, one that varies less than usual stays small.
    """
    mean, spread = values.mean(axis=0, dtype=np.float64), values.std(axis=0, dtype=np.float64)
    spread[values.min(axis=0) == values.max(axis=0)] = 0
    spread = spread.clip(spread.mean() if alike else 0)
    spread[spread == 0] = 1
    low = np.floor((values.min(axis=0) - mean) / spread).clip(-WIDEST, -NARROWEST)
    high = np.ceil((values.max(axis=0) - mean) / spread).clip(NARROWEST, WIDEST)
    return np.array([mean, spread, low, high])


def _fit(raw: RawData, place: int, said: ColumnSettings) -> tuple[Column, Scaling] | None:
    name, kind = (raw.features or ())[place], raw.contents[place].kind
    cells = raw.values[:, place].astype(np.float64, copy=False)
    filled = cells[~np.isnan(cells)]
    gaps = 1 - len(filled) / len(cells)
    flags_gaps = gaps > 0 if said.gaps is None else said.gaps
    kind = kind if kind is ColumnKind.CATEGORY else said.implied_kind or kind
    if (typical := said.typical_values(_TYPICAL_VALUES)) is not None:
        filled = typical
    if kind is None or not (len(filled) or said.categories or kind is ColumnKind.YES_NO):
        return None
    column = Column(name=name, kind=ColumnKind.NUMBER, flags_gaps=flags_gaps)
    if kind is ColumnKind.CATEGORY:
        categories = said.categories or _common_categories(raw, place, filled)
        column = column.model_copy(update={"kind": kind, "categories": categories})
        places = column.cells_of(raw, place)
        counts = np.bincount(places[places >= 0].astype(np.intp), minlength=len(categories))
        scaling = _of_flags(counts / len(cells))
    elif kind is ColumnKind.YES_NO:
        share = float(filled.clip(0, 1).mean()) if len(filled) else 0.5
        column, scaling = (
            column.model_copy(update={"kind": kind, "fill": share}),
            _of_flags([share]),
        )
    else:
        usual = without_wild_values(filled[:, None])[:, 0]
        bend = _bend_for(usual)
        scaling = standardising((bend(usual) if bend else usual)[:, None])
        fill = bend.undone(scaling[0, 0]) if bend else float(scaling[0, 0])
        column = column.model_copy(update={"kind": kind, "fill": fill, "bend": bend})
    return column, np.hstack([scaling, _of_flags([gaps] * flags_gaps)])


def _common_categories(raw: RawData, place: int, filled: Cells) -> tuple[str, ...]:
    names, counts = raw.contents[place].categories, np.bincount(filled.astype(np.intp))
    common = np.argsort(-counts, kind="stable")[: min(MOST_CATEGORIES, np.count_nonzero(counts))]
    return tuple(sorted((names[at] for at in common), key=category_key))


def _of_flags(shares: np.typing.ArrayLike) -> Scaling:
    return np.array(np.broadcast_arrays(shares, _FLAG_SCALE, -NARROWEST, NARROWEST), np.float64)


def _bend_for(values: Cells) -> Bend | None:
    """A bend, if the column is so skewed that most of it would share a few of the 256 levels."""
    judged = np.sort(values)[:: -(-len(values) // _MOST_JUDGED)]
    distinct, counts = np.unique_counts(judged)
    # The most common value, often zero, takes one level however the column is bent.
    varying = judged[judged != distinct[counts.argmax()]]
    if len(distinct) < _FEWEST_TO_BEND:
        return None
    least, first, middle, third, most = np.percentile(varying, [1, 25, 50, 75, 99])

    def levels(bend: Bend | None) -> float:
        """How many levels the middle half gets, if no value is to be clipped."""
        bent, ends = (bend(one) if bend else one for one in (judged, np.array([first, third])))
        return float(128 * np.ptp(ends) / np.abs(bent - bent.mean()).max())

    if levels(None) >= _FEWEST_LEVELS:
        return None
    places = [(least, first - least), (most, most - third), (middle, (third - first) / 2)]
    bends = [
        Bend(centre=centre, width=width, mean=values.mean(), deviation=values.std())
        for centre, width in places
        if width > 1e-30
    ]
    best = max(bends, key=levels, default=None)
    return best if levels(best) > 2 * levels(None) else None
