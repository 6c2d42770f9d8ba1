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

VALUE_UNIT = 2.0**-24
_VALUE_ZERO = 1 << 8 * MAX_WIDTH - 1
_OFF_GRID = 0.01  # of a level, far above what 32-bit floats lose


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
        """The bytes [examples, *layout] that are committed."""
        if self.grid:
            if (levels := on_grid(values, *self.grid)) is None:
                raise DataError(f"{origin} is not the sealed data: its inputs differ")
            return levels.reshape(len(values), *self.layout)
        units = np.rint(values.reshape(len(values), -1).astype(np.float64) / VALUE_UNIT)
        if (too_large := np.abs(units) >= _VALUE_ZERO).any():
            row, column = np.argwhere(too_large)[0]
            raise DataError(
                f"{origin}: value {column + 1} of example {row + 1} is too large to seal; "
                f"the limit is {_VALUE_ZERO * VALUE_UNIT:,.0f}"
            )
        raised = (units.astype(np.int64) + _VALUE_ZERO).astype("<u8", order="C")
        return np.ascontiguousarray(raised[..., None].view(np.uint8)[..., :MAX_WIDTH, None])


def on_grid(values: NDArray[Any], low: float, high: float) -> Bytes | None:
    """Each value's level, if all lie on the 256 even levels from `low` to `high`."""
    if values.dtype == np.uint8 and (low, high) == (0, 255):
        return values
    for part in values[:1], values:  # most data fails at once
        levels = (part.astype(np.float32) - np.float32(low)) * np.float32(255 / (high - low))
        nearest = np.rint(levels).clip(0, 255)
        if not np.abs(levels - nearest).max() <= _OFF_GRID:
            return None
    return np.asarray(nearest, np.uint8)


@dataclass(frozen=True, eq=False)
class PublicData:
    """`columns` are the hiding commitments, and `records` a salted hash of the exact numbers."""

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
