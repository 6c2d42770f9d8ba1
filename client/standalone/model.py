"""A model as its owner has it, and how a data file becomes its inputs."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike, NDArray

from covey.client.data.arrays import read_npz
from covey.client.data.examples import DataError
from covey.client.data.layout import in_shape
from covey.client.data.sources import load_inputs
from covey.prover.layers.input import Input
from covey.prover.network.encoding import as_planes
from covey.prover.network.float_model import FloatModel

if TYPE_CHECKING:
    from torch import nn

    from covey.client.data.schema import Schema

Inputs = NDArray[np.float32]

MAX_AXES = 63  # NumPy has 64, and one is the batch
SCHEMA_KEY = "covey.schema"  # in the metadata of the files that `covey export` writes


@dataclass(frozen=True)
class InputFormat:
    """One input's shape and, for a federation's model, its `Schema` as JSON."""

    shape: tuple[int, ...]
    schema_json: str = ""

    @property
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

    def read(self, path: Path | str, label: str | None = None) -> Inputs:
        """An .npz file's floats are taken as they are. Other data gets the model's scaling."""
        path, schema = Path(path), self.schema
        if schema and path.suffix.lower() == ".npz":
            values = read_npz(path, labelled=False).values
            if values.dtype.kind == "f":
                return self.check(values)
        return self.check(load_inputs(path, self.shape, schema=schema, label=label))

    def check(self, x: ArrayLike) -> Inputs:
        with np.errstate(over="ignore"):
            inputs = np.atleast_1d(np.asarray(x, np.float32))
        if len(inputs) == 0:
            raise DataError("the batch is empty")
        inputs = np.ascontiguousarray(in_shape(inputs, self.shape, "the batch"))
        finite = np.isfinite(inputs.reshape(len(inputs), -1)).all(axis=1)
        if not finite.all():
            raise DataError(f"input {finite.argmin() + 1} of the batch holds NaN or infinity")
        return inputs


@dataclass(frozen=True, eq=False)
class Model:
    floats: FloatModel
    input_format: InputFormat

    @classmethod
    def from_onnx(cls, path: Path | str) -> "Model":
        from covey.client.importers.onnx_file import read_onnx
        from covey.client.importers.onnx_model import import_onnx

        file = read_onnx(Path(path))
        return cls(
            import_onnx(file), InputFormat(file.shape[1:], file.metadata.get(SCHEMA_KEY, ""))
        )

    @classmethod
    def from_module(cls, module: "nn.Module", shape: Sequence[int]) -> "Model":
        """`shape` is one input's, without the batch."""
        from covey.client.importers.torch_module import trace_module

        traced = trace_module(module, Input(shape=as_planes(shape)), shape)
        return cls(traced.read(module), InputFormat(tuple(shape)))
