"""All that is public about sealed data. Its hash is the data commitment that users compare."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from math import prod
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, FailFast, Field, PositiveInt, model_validator

from covey.client.data.examples import DataError
from covey.client.data.target import Target
from covey.client.standalone.framing import InvalidFile, join, split
from covey.client.standalone.inputs import MAX_AXES
from covey.client.standalone.public_model import setup_digest
from covey.prover import domains
from covey.prover.circuit.compile import MAX_BATCH_SIZE, MAX_COLUMN_POWER, MIN_COLUMN_POWER
from covey.prover.constraints.builder import Bytes
from covey.prover.kzg.srs import InvalidSetup, Srs
from covey.prover.layers.base import Shape
from covey.prover.layers.intake import MAX_WIDTH
from covey.prover.network.architecture import MAX_ACTIVATIONS
from covey.prover.tallies.scorecard import Scorecard
from covey.prover.tallies.task import TaskKind

VALUE_UNIT = 2.0**-24
FEWEST_UNITS = 1000  # in the spread of what is rounded to whole units
_FEWEST_PIXELS, _USUAL_GRIDS = 256, ((0.0, 255.0), (0.0, 1.0))
_VALUE_ZERO = 1 << 8 * MAX_WIDTH - 1
_ROUNDING = 4e-6  # of a value's size: what a few operations on 32-bit floats lose
_VALUES_AT_ONCE = 1 << 15


class SealedForm(BaseModel):
    """How to read the sealed cells. None of it is a statistic of the records.

    A value is one of 256 even levels between the ends of `grid`, laid out as `planes`. Without a
    grid it is a whole number of `VALUE_UNIT`s, in seven bytes. A number's label is divided by
    `target.target_scale`.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    examples: int = Field(ge=1, le=MAX_BATCH_SIZE)
    shape: Annotated[tuple[PositiveInt, ...], FailFast(), Field(min_length=1, max_length=MAX_AXES)]
    features: Annotated[tuple[str, ...] | None, FailFast()]
    grid: tuple[float, float] | None
    planes: tuple[PositiveInt, PositiveInt, PositiveInt]
    pixels: bool  # a model without a schema takes the values over 255
    scaled_by: str | None  # the values are scaled inputs: a digest of that scaling, if known
    target: Target
    column_power: int = Field(ge=MIN_COLUMN_POWER, le=MAX_COLUMN_POWER)

    @model_validator(mode="after")
    def _check(self) -> Self:
        size = prod(self.shape)
        if size > MAX_ACTIVATIONS or size != prod(self.planes):
            raise ValueError("the planes must hold the values of one input")
        if self.features is not None and len(self.features) != size:
            raise ValueError("each feature needs one name")
        if self.target.target_offset or (self.grid and self.grid[0] >= self.grid[1]):
            raise ValueError("labels have no offset, and a grid starts at its lower end")
        if self.target.kind is not TaskKind.NUMBER and self.target.target_scale != 1:
            raise ValueError("only a number's labels are divided")
        return self

    @property
    def layout(self) -> Shape:
        """The shape of one example's bytes."""
        return self.planes if self.grid else (prod(self.shape), MAX_WIDTH, 1)

    @property
    def scorecard(self) -> Scorecard:
        task = self.target.task
        return Scorecard(task, task.metrics, sealed=True)

    def cells(self, values: NDArray[Any], origin: str) -> Bytes:
        """The bytes [examples, *layout] that are committed. The form must suit the values."""
        if self.grid:
            levels = on_grid(values, *self.grid)
            if levels is None or (self.grid not in _USUAL_GRIDS and self.grid != grid_of(values)):
                raise DataError(f"{origin} is not the sealed data: its inputs differ")
            return levels.reshape(len(values), *self.layout)
        units = np.rint(values.reshape(len(values), -1).astype(np.float64) / VALUE_UNIT)
        if (too_large := np.abs(units) >= _VALUE_ZERO).any():
            row, column = np.argwhere(too_large)[0]
            raise DataError(
                f"{origin}: value {column + 1} of example {row + 1} is too large to seal; "
                f"the limit is {_VALUE_ZERO * VALUE_UNIT:,.0f}"
            )
        if np.ptp(units) < FEWEST_UNITS and values.min() < values.max():
            raise DataError(
                f"{origin}: the values are too close together to seal, "
                f"which rounds them to the nearest {VALUE_UNIT:.0e}"
            )
        raised = (units.astype(np.int64) + _VALUE_ZERO).astype("<u8", order="C")
        return np.ascontiguousarray(raised[..., None].view(np.uint8)[..., :MAX_WIDTH, None])


def grid_of(values: NDArray[Any]) -> tuple[float, float] | None:
    """The ends of the 256 levels of images, which then take one byte a value.

    The ends become public. So ends of the data's own count only where they are black and white
    after some scaling: many examples hold each, and most levels between them occur.
    """
    if prod(values.shape[1:]) < _FEWEST_PIXELS:
        return None
    for usual in _USUAL_GRIDS:
        if on_grid(values, *usual) is not None:
            return usual
    rows = values.reshape(len(values), -1)
    lows, highs = rows.min(axis=1), rows.max(axis=1)
    low, high = float(lows.min()), float(highs.max())
    holders = min((lows == lows.min()).sum(), (highs == highs.max()).sum())
    if low == high or holders < max(len(rows) / 10, 10):
        return None
    levels = on_grid(values, low, high)
    return (low, high) if levels is not None and len(np.unique(levels[:1000])) > 128 else None


def on_grid(values: NDArray[Any], low: float, high: float) -> Bytes | None:
    """Each value's level, if all lie on the 256 even levels from `low` to `high`."""
    if values.dtype == np.uint8 and (low, high) == (0, 255):
        return values
    exact = np.linspace(low, high, 256)
    slack = np.minimum(_ROUNDING * (abs(exact) + abs(low)), (high - low) / 255 / 100)
    parts = []
    for part in np.array_split(values, -(-values.size // _VALUES_AT_ONCE)):
        levels = np.rint((part - exact[0]) * (255 / (high - low))).clip(0, 255).astype(np.uint8)
        if not (np.abs(part - exact[levels]) <= slack[levels]).all():
            return None
        parts.append(levels)
    return np.concatenate(parts)


@dataclass(frozen=True, eq=False)
class PublicData:
    """What is public of sealed data: `columns`' commitments, and a salted hash of `records`."""

    form_json: bytes
    setup: bytes
    columns: bytes
    records: bytes

    @cached_property
    def form(self) -> SealedForm:
        try:
            return SealedForm.model_validate_json(self.form_json)
        except ValueError as error:
            raise InvalidFile("the file's description of the data is damaged") from error

    @cached_property
    def commitment(self) -> str:
        return "0x" + hashlib.sha256(domains.DATA_COMMITMENT + self.encode()).hexdigest()

    def check_setup(self, srs: Srs) -> None:
        if setup_digest(srs) != self.setup:
            raise InvalidSetup("the data was sealed with another set-up")

    def encode(self) -> bytes:
        return join([self.form_json, self.setup, self.columns, self.records])

    @classmethod
    def decode(cls, data: bytes) -> "PublicData":
        return cls(*split(data, 4))
