"""A made-up table that stands in for a pool, so that a schema is fitted to it as to a real one.

Each column on its own matches the sites' summaries, or the organizer's dictionary.
"""

import logging
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from covey.client.data.dictionary import ColumnSettings, Dictionary, as_cell, entries_for
from covey.client.data.examples import Cells, ColumnKind, Content, DataError, RawData, check_size
from covey.client.data.labels import Labelling
from covey.client.data.measurements import require_same_units
from covey.client.data.names import absent_columns, category_key, column_key, listed
from covey.client.data.percentiles import spread_like
from covey.client.data.summary import ColumnSummary, Summary
from covey.prover.limits import MAX_COUNTED_VALUES
from covey.prover.tallies.task import TaskKind

_ROWS = 2000

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class SiteColumn:
    origin: str
    rows: int
    summary: ColumnSummary

    @property
    def filled(self) -> int:
        return self.rows - self.summary.missing if self.summary.kind else 0


def stand_in_table(
    summaries: Mapping[str, Summary],
    dictionary: Dictionary,
    labelling: Labelling,
    classes: Sequence[str] | None = None,
    features: Sequence[str] | None = None,
    ignore: Collection[str] = (),
    as_recorded: Collection[str] = (),
) -> RawData:
    """The table for these summaries, by their origins. With none, the dictionary must say all."""
    origin = "the sites' summaries" if summaries else "[data.columns]"
    kind, label_columns = _task(summaries, labelling)
    told: dict[str, list[SiteColumn]] = {}
    for site, summary in summaries.items():
        for key, column in {column_key(one.name): one for one in summary.columns}.items():
            told.setdefault(key, []).append(SiteColumn(site, summary.rows, column))
    offered = [sites[0].summary.name for sites in told.values()] or list(dictionary)
    named = [*dictionary, *(features or ())]
    if absent := absent_columns(named, [*offered, *label_columns, *ignore]):
        raise DataError(f"there is {absent} in {origin}")
    unwanted = set(map(column_key, [*label_columns, *ignore]))
    names = [name for name in features or offered if column_key(name) not in unwanted]
    names = _held_by_all(names, told, list(summaries), is_required=features is not None)
    if not names:
        raise DataError(f"there is no feature column in {origin}")
    check_size(_ROWS * len(names), origin)
    for name in names:
        if column_key(name) not in map(column_key, as_recorded):
            sites = told.get(column_key(name), [])
            numeric = (one for one in sites if one.summary.kind is ColumnKind.NUMBER)
            require_same_units(name, {one.origin: _numbers([one], _ROWS) for one in numeric})
    made = [
        _column(name, told.get(column_key(name), []), said)
        for name, said in zip(names, entries_for(names, dictionary), strict=True)
    ]
    contents, cells = zip(*made, strict=True)
    labels = _labels(summaries, dictionary, kind, label_columns, classes)
    values = np.column_stack(cells)
    return RawData(values, labels, tuple(names), origin, kind, label_columns, contents)


def agreed_kind(name: str, kinds: Mapping[str, ColumnKind | None]) -> ColumnKind | None:
    """A column's kind, given each site's. Yes and no may be two of more numbers or categories."""
    sites = {kind: origin for origin, kind in kinds.items() if kind}
    if len(sites) > 1 and ColumnKind.DATE not in sites:
        sites.pop(ColumnKind.YES_NO, None)
    if len(sites) > 1:
        differences = ", but ".join(f"{kind} in {origin}" for kind, origin in sites.items())
        raise DataError(
            f"column {listed([name])} is of the kind {differences}; "
            "have the sites write it alike, or give its kind in [data.columns]"
        )
    return next(iter(sites), None)


def _task(
    summaries: Mapping[str, Summary], labelling: Labelling
) -> tuple[TaskKind, tuple[str, ...]]:
    """The task and the labels' columns: the organizer's, or else the first site's."""
    first = next(iter(summaries.values()), None)
    kind = labelling.kind or (first.task if first else TaskKind.CLASS)
    columns = labelling.columns or tuple(one.name for one in (first.labels if first else ()))
    if not columns or (kind is TaskKind.SURVIVAL and len(columns) != 2):
        raise DataError("name the label, and for survival the time too, under [data]")
    for origin, summary in summaries.items():
        if (summary.task, len(summary.labels)) != (kind, len(columns)):
            own = listed(one.name for one in summary.labels)
            raise DataError(
                f"{origin} is for the task {summary.task} with {own}, "
                f"but the federation's is {kind} with {listed(columns)}"
            )
    return kind, columns


def _held_by_all(
    names: list[str], told: Mapping[str, list[SiteColumn]], origins: list[str], is_required: bool
) -> list[str]:
    """The columns that every site has. A site that lacks one of the schema's could not join."""
    holders = {name: {site.origin for site in told.get(column_key(name), [])} for name in names}
    for origin in origins:
        if lacking := [name for name in names if origin not in holders[name]]:
            problem = f"{origin} has no column {listed(lacking)}"
            if is_required:
                raise DataError(f"{problem}, which [data] features names")
            logger.warning("Leaving out what not every site has: %s.", problem)
            names = [name for name in names if origin in holders[name]]
    return names


def _column(name: str, sites: list[SiteColumn], said: ColumnSettings) -> tuple[Content, Cells]:
    kind = said.implied_kind or agreed_kind(name, {one.origin: one.summary.kind for one in sites})
    missing = sum(one.rows - one.filled for one in sites)
    gaps = min(-(-_ROWS * missing // sum(one.rows for one in sites)), _ROWS // 2) if missing else 0
    categories: tuple[str, ...] = ()
    if kind is ColumnKind.CATEGORY:
        categories, filled = _categories(sites, said.categories, _ROWS - gaps)
    elif kind is ColumnKind.YES_NO:
        filled = _answers(sites, _ROWS - gaps)
    elif (typical := said.typical_values(_ROWS - gaps)) is not None:
        filled = typical
    else:
        filled = _numbers(sites, _ROWS - gaps)
    cells = np.full(_ROWS, np.nan)
    cells[: len(filled)] = filled
    return Content(kind if len(filled) else None, categories), cells


def _categories(
    sites: list[SiteColumn], typed: Sequence[str], count: int
) -> tuple[tuple[str, ...], Cells]:
    names, rows = {category_key(name): name for name in typed}, Counter(map(category_key, typed))
    for site in sites:
        for name, found in site.summary.counts.items():
            if not typed or category_key(name) in names:
                names.setdefault(category_key(name), name)
                rows[category_key(name)] += found
    common = rows.most_common(MAX_COUNTED_VALUES + 1)
    places = np.repeat(np.arange(len(common)), _shares([found for _, found in common], count))
    return tuple(names[key] for key, _ in common), places.astype(np.float64)


def _answers(sites: list[SiteColumn], count: int) -> Cells:
    """Ones and zeros. The rows that a summary's counts leave over go to the rarer answer."""
    no = yes = 1.0
    for site in sites:
        own = [site.summary.counts.get(answer, 0) for answer in ("no", "yes")]
        rest = max(site.filled - sum(own), 0) / 2
        no, yes = no + (own[0] or rest), yes + (own[1] or rest)
    return np.repeat([0.0, 1.0], _shares([no, yes], count))


def _numbers(sites: list[SiteColumn], count: int) -> Cells:
    """Values as all sites' together, or none if the summaries show no spread."""
    told = [one for one in sites if one.filled and (one.summary.percentiles or one.summary.counts)]
    parts = [
        spread_like({at: as_cell(value) for at, value in site.summary.percentiles.items()}, rows)
        if site.summary.percentiles
        else _answers([site], max(rows, 2))
        for site, rows in zip(told, _shares([one.filled for one in told], count), strict=True)
    ]
    values = np.concatenate([np.empty(0), *parts])
    return np.resize(values, count) if len(values) and np.ptp(values) else values[:0]


def _shares(weights: Sequence[float], count: int) -> list[int]:
    """`count` rows, dealt by weight, with at least one for each."""
    if not weights:
        return []
    ends = np.round(np.cumsum(weights) / sum(weights) * max(count - len(weights), 0))
    return [int(rows) + 1 for rows in np.diff(ends, prepend=0)]


def _labels(
    summaries: Mapping[str, Summary],
    dictionary: Dictionary,
    kind: TaskKind,
    names: tuple[str, ...],
    classes: Sequence[str] | None,
) -> NDArray[Any]:
    if kind is TaskKind.LABELS:
        return np.column_stack([_answers([], _ROWS)] * len(names))
    said, *_ = entries_for(list(names), dictionary)
    first, *others = (
        [SiteColumn(origin, one.rows, one.labels[place]) for origin, one in summaries.items()]
        for place in range(len(names))
    )
    if kind is TaskKind.CLASS:
        found, places = _categories(first, classes or said.categories, _ROWS)
        if len(found) < 2:
            raise DataError(f"under two classes of {names[0]!r} are known; set [data] classes")
        return np.array(found)[places.astype(np.intp)]
    numbers = said.typical_values(_ROWS)
    numbers = _numbers(first, _ROWS) if numbers is None else numbers
    if not len(numbers):
        raise DataError(f"the range of {names[0]!r} is not known; give it in [data.columns]")
    return np.column_stack([numbers, _answers(others[0], _ROWS)]) if others else numbers
