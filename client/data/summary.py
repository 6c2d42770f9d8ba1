"""What `covey describe` tells of a site's table. None of it rests on fewer than ten rows."""

from collections import Counter
from datetime import timedelta
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, model_validator

from covey.client.base.settings import StrictModel, parse_json_file
from covey.client.data.dictionary import Value, as_cell
from covey.client.data.examples import FIRST_DAY, Cells, ColumnKind, Content, DataError, RawData
from covey.client.data.percentiles import FEWEST_ROWS, coarse_percentiles
from covey.prover import formats
from covey.prover.limits import MAX_COUNTED_VALUES, MAX_LABELS
from covey.prover.tallies.task import TaskKind

MAX_SUMMARY_BYTES = 1 << 24

Rows = Annotated[int, Field(ge=FEWEST_ROWS, le=2**40)]
Percent = Annotated[int, Field(ge=1, le=99)]


class ColumnSummary(StrictModel):
    """One column. It has only a name if it holds free text, or under ten filled cells.

    Counts of rows are rounded down to tens, and a category with fewer is not named.
    """

    name: str
    kind: ColumnKind | None = None
    missing: int = Field(default=0, ge=0)
    counts: dict[str, Rows] = Field(default_factory=dict, max_length=MAX_COUNTED_VALUES)
    percentiles: dict[Percent, Value] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if any(abs(as_cell(value)) > 1e30 for value in self.percentiles.values()):
            raise ValueError("percentiles keep within 1e30")
        return self


class Summary(StrictModel):
    version: int
    rows: Rows
    task: TaskKind
    labels: tuple[ColumnSummary, ...] = Field(min_length=1, max_length=MAX_LABELS, fail_fast=True)
    columns: tuple[ColumnSummary, ...] = Field(min_length=1, fail_fast=True)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if any(one.missing > self.rows for one in (*self.labels, *self.columns)):
            raise ValueError("no column misses more cells than there are rows")
        count = {TaskKind.SURVIVAL: 2, TaskKind.LABELS: len(self.labels)}.get(self.task, 1)
        if len(self.labels) != count:
            raise ValueError(f"the task {self.task} has {count} labels")
        return self

    def text(self) -> str:
        return self.model_dump_json(indent=2, exclude_defaults=True) + "\n"

    @classmethod
    def load(cls, path: Path) -> Self:
        if path.stat().st_size > MAX_SUMMARY_BYTES:
            raise DataError(f"{path} is over {MAX_SUMMARY_BYTES:,} bytes, too large for a summary")
        return parse_json_file(cls, formats.SUMMARY, path.read_bytes(), str(path))


def summarise(raw: RawData) -> Summary:
    if raw.features is None:
        raise DataError(f"{raw.origin} is no table, and only a table has a summary")
    if len(raw) < FEWEST_ROWS:
        raise DataError(f"{raw.origin} has under {FEWEST_ROWS} rows, too few to tell anything of")
    labels = raw.required_labels().reshape(len(raw), -1)
    if raw.kind is TaskKind.CLASS:
        names, places = np.unique(labels[:, 0], return_inverse=True)
        labels, contents = places[:, None], [Content(ColumnKind.CATEGORY, tuple(names.tolist()))]
    else:
        contents = [Content.of_numbers(cells) for cells in labels.T]
    return Summary(
        version=formats.SUMMARY.version,
        rows=_in_tens(len(raw)),
        task=raw.kind,
        labels=tuple(map(_of_column, raw.label_columns, contents, labels.T)),
        columns=tuple(map(_of_column, raw.features, raw.contents, raw.values.T)),
    )


def _of_column(name: str, content: Content, cells: Cells) -> ColumnSummary:
    filled = cells[~np.isnan(cells)]
    if len(filled) < FEWEST_ROWS:
        return ColumnSummary(name=name)
    told: dict[str, Any]
    if content.kind in (ColumnKind.CATEGORY, ColumnKind.YES_NO):
        names = content.categories or ("no", "yes")
        common = Counter((filled != 0 if not content.categories else filled).astype(int).tolist())
        # In the order of the names, since that of the exact counts would tell of single rows.
        counts = sorted(common.most_common(MAX_COUNTED_VALUES))
        told = {"counts": {names[at]: _in_tens(rows) for at, rows in counts if rows >= FEWEST_ROWS}}
    elif content.kind is ColumnKind.DATE:
        days = coarse_percentiles(filled).items()
        told = {"percentiles": {at: FIRST_DAY + timedelta(round(day)) for at, day in days}}
    else:
        told = {"percentiles": coarse_percentiles(filled)}
    return ColumnSummary(
        name=name, kind=content.kind, missing=_in_tens(len(cells) - len(filled)), **told
    )


def _in_tens(rows: int) -> int:
    return rows - rows % FEWEST_ROWS
