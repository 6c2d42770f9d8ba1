"""Comparing one column of a site's data with the schema, before the site trains."""

import logging

import numpy as np

from covey.client.data.columns import UNKNOWN, Column
from covey.client.data.examples import Cells, ColumnKind, DataError, RawData
from covey.client.data.measurements import AS_RECORDED, PoolColumn
from covey.client.data.names import listed
from covey.client.data.scaling import WIDEST

_MOST_JUDGED = 20_000
_FEWEST_TO_REFUSE = 10

logger = logging.getLogger(__name__)


def check_column(
    column: Column,
    scaling: tuple[float, float, float, float],
    site: RawData,
    place: int,
    as_recorded: bool,
) -> None:
    """Warn of what the schema loses of the column. Refuse it if it seems to mean something else.

    `scaling` is the offset, scale, low and high of the column's first input.
    """
    cells, where = column.cells_of(site, place), f"{site.origin}: column {listed([column.name])}"
    filled = cells[~np.isnan(cells)]
    if not len(filled):
        if len(cells) >= _FEWEST_TO_REFUSE or not column.flags_gaps:
            logger.warning("%s is empty.", where)
        return
    if len(filled) < len(cells) and not column.flags_gaps:
        taken = "of no category" if column.categories else "the federation's usual value"
        message = (
            "%s has gaps in %s of %s rows, which the schema does not expect; they count as %s."
        )
        logger.warning(message, where, f"{len(cells) - len(filled):,}", f"{len(cells):,}", taken)
    if column.categories:
        unknown = np.unique(site.values[cells == UNKNOWN, place]).astype(np.intp).tolist()
        names = listed(site.contents[place].categories[at] for at in unknown)
        problem = f"{names}, but the federation's categories are {listed(column.categories)}"
        _report_strays(filled == UNKNOWN, where, problem, "of no category", as_recorded)
    elif column.kind is ColumnKind.YES_NO:
        is_stray = (filled != 0) & (filled != 1)
        problem = f"{filled[is_stray.argmax()]:g}, but the federation's holds only yes and no"
        _report_strays(is_stray, where, f"{problem} (1 and 0)", "numbers", as_recorded)
    # A scale of exactly 1 marks a column that never varied in the pool, and tells nothing.
    elif scaling[1] != 1 and not as_recorded:
        _check_numbers(column, scaling, filled[:: -(-len(filled) // _MOST_JUDGED)], where)


def _report_strays(
    is_stray: np.typing.NDArray[np.bool_], where: str, problem: str, taken: str, as_recorded: bool
) -> None:
    """Warn of a few cells that the schema does not know. Many mean other words or codes."""
    count = int(is_stray.sum())
    share = f"in {count:,} of {len(is_stray):,} filled cells"
    if count >= max(_FEWEST_TO_REFUSE, len(is_stray) / 3) and not as_recorded:
        raise DataError(f"{where} holds, {share}, {problem}; recode them. {AS_RECORDED}")
    if count:
        logger.warning("%s holds, %s, %s; they count as %s.", where, share, problem, taken)


def _check_numbers(
    column: Column, scaling: tuple[float, float, float, float], values: Cells, where: str
) -> None:
    mean, spread, *ends = scaling
    low, high = (mean + end * spread for end in ends)
    if bend := column.bend:
        mean, spread, low, high = bend.mean, bend.deviation, bend.undone(low), bend.undone(high)
    is_date = column.kind is ColumnKind.DATE
    clipped = np.mean((values < low) | (values > high))
    # A few values say nothing of their units for as long as the schema's range holds them.
    if not is_date and (clipped or len(values) >= _FEWEST_TO_REFUSE):
        PoolColumn(mean, spread, high if ends[1] < WIDEST else np.inf).require_units(values, where)
    if clipped > 0.25 and not np.isin(values, (0, 1)).all():
        shown = (
            np.datetime64(int(np.clip(end, -1e6, 1e6)), "D") if is_date else f"{end:.4g}"
            for end in (low, high)
        )
        message = "%s has %.0f%% of its values outside %s to %s; they are clipped."
        logger.warning(message, where, 100 * clipped, *shown)
