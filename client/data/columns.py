"""How one column of a table becomes values, which the schema then scales into inputs."""

from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, FailFast, Field, PositiveFloat, model_validator

from covey.client.data.examples import MOST_CATEGORIES, Cells, ColumnKind, DataError, RawData
from covey.client.data.names import category_key, listed

UNKNOWN = -1  # the place of a category that the schema lacks


class Bend(BaseModel):
    """`asinh((value - centre) / width)`: straight near the centre, and a logarithm far from it.

    `mean` and `deviation` are the column's before the bend. They serve only to check sites' units.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    centre: float
    width: PositiveFloat
    mean: float
    deviation: PositiveFloat

    def __call__(self, values: Cells) -> Cells:
        # Rounded, since processors differ in the last bit and members must get the same inputs.
        bent = np.arcsinh((values - self.centre) / self.width)
        return np.asarray(bent.astype(np.float32), np.float64)

    def undone(self, value: float) -> float:
        return float(self.centre + self.width * np.sinh(np.clip(value, -700, 700)))


class Column(BaseModel):
    """A column's encoding.

    A category gives a 1 or a 0 for each of `categories`. Any other cell gives one number: `fill` if
    it is missing, and then bent if there is a `bend`. With `flags_gaps`, one more value is 1 where
    the cell is missing.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    name: str
    kind: ColumnKind
    categories: Annotated[tuple[str, ...], FailFast(), Field(max_length=MOST_CATEGORIES)] = ()
    fill: float = 0
    bend: Bend | None = None
    flags_gaps: bool = False

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.kind is ColumnKind.CATEGORY) != bool(self.categories):
            raise ValueError("a column has categories if, and only if, its kind is category")
        if len(set(map(category_key, self.categories))) < len(self.categories):
            raise ValueError("a category is named twice")
        return self

    @property
    def width(self) -> int:
        """How many values a cell gives."""
        return (len(self.categories) or 1) + self.flags_gaps

    @property
    def input_names(self) -> list[str]:
        names = [f"{self.name} = {category}" for category in self.categories] or [self.name]
        return names + [f"{self.name} is missing"] * self.flags_gaps

    def cells_of(self, raw: RawData, place: int) -> Cells:
        """The cells at that place of a site's table, with categories numbered as the schema's."""
        cells = raw.values[:, place].astype(np.float64, copy=False)
        own = raw.contents[place] if raw.contents else None
        is_category = own is not None and own.kind is ColumnKind.CATEGORY
        if is_category != bool(self.categories) and not np.isnan(cells).all():
            raise DataError(
                f"{raw.origin}: column {listed([self.name])} was read as {own and own.kind}, "
                f"but the federation's kind is {self.kind}"
            )
        if own is None or not is_category:
            return cells
        numbers = {category_key(name): number for number, name in enumerate(self.categories)}
        places = [numbers.get(category_key(name), UNKNOWN) for name in own.categories]
        return np.array([*places, np.nan])[np.nan_to_num(cells, nan=-1).astype(np.intp)]

    def values(self, cells: Cells) -> NDArray[Any]:
        """The values [width, rows] of cells that `cells_of` gave."""
        is_gap = np.isnan(cells)
        if self.categories:
            values = cells == np.arange(len(self.categories))[:, None]
        else:
            filled = np.where(is_gap, self.fill, cells)
            values = (self.bend(filled) if self.bend else filled)[None]
        return np.vstack([values, is_gap], dtype=np.float64) if self.flags_gaps else values + 0.0
