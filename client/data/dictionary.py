"""[data.columns] of covey.toml: what a user says of a table's columns."""

from collections.abc import Mapping
from datetime import date
from typing import Annotated, Any, Self, TypeAlias

from pydantic import Field, model_validator

from covey.client.base.settings import AnyCase, StrictModel
from covey.client.data.examples import FIRST_DAY, MOST_CATEGORIES, Cells, ColumnKind
from covey.client.data.names import category_key, column_key
from covey.client.data.percentiles import spread_like

Value = Annotated[float | date, Field(union_mode="left_to_right")]

_END_PERCENT = 0.2  # of the values lie beyond each end of a typed range


class ColumnSettings(StrictModel):
    """One column. A kind alone may stand for the whole entry.

    `missing` and `format` say how this member's own file is written. The others shape the schema.
    """

    kind: AnyCase[ColumnKind] | None = None
    categories: tuple[str, ...] = Field(default=(), max_length=MOST_CATEGORIES)
    range: tuple[Value, Value] | None = None
    median: Value | None = None
    gaps: bool | None = None
    missing: tuple[str, ...] = ()
    format: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_kind(cls, entry: Any) -> Any:
        return {"kind": entry} if isinstance(entry, str) else entry

    @model_validator(mode="after")
    def _check(self) -> Self:
        kind, ends = self.implied_kind, [as_cell(end) for end in self.range or ()]
        if self.categories and kind is not ColumnKind.CATEGORY:
            raise ValueError(f"a column of the kind {kind} has no categories")
        if len(set(map(category_key, self.categories))) < len(self.categories):
            raise ValueError("a category is named twice")
        if self.format and kind is not ColumnKind.DATE:
            raise ValueError("only dates have a format")
        if self.range and kind not in (ColumnKind.NUMBER, ColumnKind.DATE):
            raise ValueError("only numbers and dates have a range")
        if any(isinstance(end, date) != (kind is ColumnKind.DATE) for end in self.range or ()):
            raise ValueError("a range is two numbers or, for dates, two dates such as 2024-12-31")
        if ends and not -1e30 < ends[0] < ends[1] < 1e30:
            raise ValueError("a range starts at its lower end, and keeps within 1e30")
        if self.median is not None and not (ends and ends[0] < as_cell(self.median) < ends[1]):
            raise ValueError("a median needs a range, and lies inside it")
        return self

    @property
    def implied_kind(self) -> ColumnKind | None:
        if self.kind or self.categories:
            return self.kind or ColumnKind.CATEGORY
        if self.format or (self.range and isinstance(self.range[0], date)):
            return ColumnKind.DATE
        return ColumnKind.NUMBER if self.range else None

    def typical_values(self, count: int) -> Cells | None:
        """Values that fill the range and heap around the median, if a range is given."""
        if self.range is None:
            return None
        low, high = map(as_cell, self.range)
        middle = (low + high) / 2 if self.median is None else as_cell(self.median)
        percentiles = {_END_PERCENT: low, 50: middle, 100 - _END_PERCENT: high}
        return spread_like(percentiles, count).clip(low, high)


Dictionary: TypeAlias = Mapping[str, ColumnSettings]


def entries_for(names: list[str], dictionary: Dictionary) -> list[ColumnSettings]:
    """Each name's entry however it is spelled there, or an empty one."""
    said, nothing = {column_key(name): one for name, one in dictionary.items()}, ColumnSettings()
    return [said.get(column_key(name), nothing) for name in names]


def as_cell(value: float | date) -> float:
    return (value - FIRST_DAY).days if isinstance(value, date) else value
