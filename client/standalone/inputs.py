"""How a file or an array becomes a model's inputs, and what of it a proof is bound to."""

import hashlib
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import prod
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from covey.client.data.arrays import read_npz
from covey.client.data.examples import DataError, RawData
from covey.client.data.labels import Label
from covey.client.data.layout import channels_first, image_shape, in_shape
from covey.client.data.names import column_key
from covey.client.data.sources import announced, is_table, label_names, read_data
from covey.client.standalone.framing import join
from covey.client.standalone.unread import cells_digest, unread_digest
from covey.prover.layers.input import Input
from covey.prover.network.encoding import clipped_inputs
from covey.prover.tallies.task import TaskKind

if TYPE_CHECKING:
    from covey.client.data.schema import Schema

Inputs = NDArray[np.float32]
Data: TypeAlias = "ArrayLike | PathLike[str] | InputBatch"

MAX_AXES = 63  # NumPy has 64, and one is the batch


@dataclass(frozen=True)
class InputFormat:
    """One input's shape and, for a federation's model, its `Schema` as JSON."""

    shape: tuple[int, ...]
    schema_json: str = ""

    @cached_property
    def schema(self) -> "Schema | None":
        if not self.schema_json:
            return None
        from covey.client.data.schema import Schema  # pydantic is slow to import

        try:
            schema = Schema.model_validate_json(self.schema_json)
        except ValueError as error:
            raise DataError("the model's class names and scaling are damaged") from error
        # Images are resized to it, so it must keep within the architecture's limits.
        if len(schema.shape) > MAX_AXES or prod(schema.shape) != prod(self.shape):
            raise DataError("the model's scaling is for inputs of another shape than its own")
        return schema

    @property
    def kind(self) -> TaskKind:
        """The model's task. One without a schema is taken for a classifier."""
        return self.schema.kind if self.schema else TaskKind.CLASS

    def read(
        self, path: PathLike[str] | str, label: Label = None, scaled: bool | None = None
    ) -> "InputBatch":
        """Read a data file. `label` names the columns of a table that are no part of the data."""
        path, schema = Path(path), self.schema
        is_archive = path.suffix.lower() == ".npz" and path.is_file()
        if is_archive:
            raw, unread = announced(read_npz(path)), b""
        else:
            features = schema.features if schema else None
            shape = schema.shape if schema else image_shape(self.shape)
            labels = label_names(path, label or None)
            for name in labels:
                if column_key(name) in map(column_key, features or ()):
                    raise DataError(f"the label column {name!r} is one of the model's inputs")
            ignore = labels if is_table(path) and not features else []
            kinds = schema.kinds if schema else None
            raw = read_data(path, features=features, ignore=ignore, shape=shape, kinds=kinds)
            raw = raw if features else raw.as_numbers()
            unread = unread_digest(path, raw, features or ignore, labels)
            scaled = bool(scaled)
            if schema and raw.features and (not schema.takes_arrays or np.isnan(raw.values).any()):
                return self._encoded(schema, raw, scaled, unread)
        return self._batch(raw.values, scaled, raw.origin, unread)

    def take(self, x: Data, scaled: bool | None = None) -> "InputBatch":
        """The batch for a path, an array, or a batch that `read` gave."""
        if isinstance(x, InputBatch):
            if x.input_format != self or scaled not in (None, x.scaled):
                raise DataError("the batch was read for another model or another scaling")
            return x
        if isinstance(x, str | PathLike):
            return self.read(x, scaled=scaled)
        values = np.atleast_1d(x)
        return self._batch(values if values.dtype.kind in "biuf" else values.astype(float), scaled)

    def _encoded(self, schema: "Schema", raw: RawData, scaled: bool, unread: bytes) -> "InputBatch":
        """The batch of a table with categories or gaps, whose raw values no array can hold."""
        if scaled:
            raise DataError(f"{raw.origin} has categories or gaps, so it holds no scaled inputs")
        schema.check(raw, raw.features or ())
        batch = self._batch(schema.inputs(raw), True, raw.origin, cells_digest(raw) + unread)
        return replace(batch, was_clipped=clipped_inputs(schema.encoding(), schema.unclipped(raw)))

    def _batch(
        self,
        values: NDArray[Any],
        scaled: bool | None,
        origin: str = "the batch",
        unread: bytes = b"",
    ) -> "InputBatch":
        if len(values) == 0:
            raise DataError(f"{origin} is empty")
        if self.schema is None and scaled is False and values.dtype == np.uint8:
            values = channels_first(values) / np.float32(255)  # pixels
        if scaled is None and values.dtype.kind != "f":
            scaled = False
        if self.schema and not self.schema.takes_arrays:
            if scaled is False:
                raise DataError(
                    f"{origin} must be a table or scaled inputs: its model takes categories or gaps"
                )
            scaled = True
        # An array may be laid out for the schema or for the model.
        shape = self.schema.shape if self.schema and values.shape[1:] != self.shape else self.shape
        values = in_shape(values, shape, origin).reshape(len(values), *self.shape)
        limit = np.finfo(np.float32).max
        if not -limit <= values.min() <= values.max() <= limit:
            usable = (np.abs(values) <= limit).reshape(len(values), -1).all(axis=1)
            raise DataError(f"input {usable.argmin() + 1} of {origin} holds NaN or infinity")
        return InputBatch(self, values, scaled, origin, unread)


@dataclass(frozen=True, eq=False)
class InputBatch:
    """Values as their file or array holds them, before the model's schema scales or clips them.

    `scaled` is None for floats of which nobody said whether they are scaled already. `unread` is a
    digest of what the file holds besides. A table with categories or gaps is scaled as it is read,
    and `was_clipped` marks the rows that this cut short.
    """

    input_format: InputFormat
    values: NDArray[Any] = field(repr=False)
    scaled: bool | None
    origin: str
    unread: bytes = field(repr=False)
    was_clipped: NDArray[np.bool_] | bool = field(default=False, repr=False)

    def __len__(self) -> int:
        return len(self.values)

    @cached_property
    def gets_scaling(self) -> bool:
        """Whether the schema is applied. Floats that do not clearly show which are refused."""
        schema = self.input_format.schema
        if schema is None or self.scaled is not None:
            return schema is not None and not self.scaled
        as_scaled, as_raw = self.share_in_range(scaled=True), self.share_in_range()
        if min(as_scaled, as_raw) > 0 or max(as_scaled, as_raw) < 1 / 2:
            raise DataError(
                f"{self.origin} holds floats that could be raw values or scaled inputs. Say which: "
                "--raw applies the federation's scaling, and --scaled takes them as they are "
                "(in Python, scaled=False or scaled=True)"
            )
        return as_raw > 0

    def describe_scaling(self) -> str:
        taken = "raw values, and scaling them" if self.gets_scaling else "scaled inputs"
        return f"{self.origin} for {taken}; --raw or --scaled overrides"

    def share_in_range(self, scaled: bool = False) -> float:
        """The share of inputs within the schema's range, widened by its width each way."""
        schema, rows = self.input_format.schema, self.values.reshape(len(self), -1)
        if schema is None:
            return 1
        rows = rows if scaled else _unclipped(schema, rows)
        low, high = np.array(schema.low), np.array(schema.high)
        return float(((2 * low - high <= rows) & (rows <= 2 * high - low)).all(axis=1).mean())

    @cached_property
    def inputs(self) -> Inputs:
        """What the float model takes."""
        values, schema = self.values, self.input_format.schema
        if schema and self.gets_scaling:
            raw = RawData(values.reshape(len(self), *schema.shape), None, None, self.origin)
            values = schema.inputs(raw).reshape(values.shape)
        return np.ascontiguousarray(values, np.float32)

    def clipped(self, encoding: Input) -> NDArray[np.bool_]:
        """For each input, whether the schema or the encoding cuts a feature short."""
        schema, rows = self.input_format.schema, self.values.reshape(len(self), -1)
        clipped = clipped_inputs(encoding, self.inputs) | self.was_clipped
        if schema and self.gets_scaling:
            clipped |= clipped_inputs(schema.encoding(), _unclipped(schema, rows))
        return clipped

    def digest(self) -> bytes:
        """A hash that is equal for equal numbers of any type, and for nothing else."""
        values = self.values
        with np.errstate(invalid="ignore"):
            for kind in "<f4", "<f8", values.dtype.newbyteorder("<").str:
                numbers = values.astype(kind, order="C", copy=False)
                if numbers is values or np.array_equal(numbers.astype(values.dtype), values):
                    break
        digest = hashlib.sha256(join([bytes([self.gets_scaling]), self.unread, kind.encode()]))
        digest.update((numbers + 0).astype(kind, copy=False).data)  # adding makes -0 into 0
        return digest.digest()


def _unclipped(schema: "Schema", rows: NDArray[Any]) -> NDArray[np.float64]:
    if not schema.only_scales():
        return schema.unclipped(RawData(rows, None, None, "the batch"))
    return np.asarray((rows - np.array(schema.offset)) / schema.scale)
