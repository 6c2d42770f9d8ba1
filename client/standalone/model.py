"""A model as its owner has it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from covey.client.standalone.framing import InvalidFile
from covey.client.standalone.inputs import InputFormat
from covey.prover import formats
from covey.prover.network.float_model import FloatModel

if TYPE_CHECKING:
    from torch import nn


# In the metadata of the files that `covey export` writes. Release 0.1.0 stated no version.
SCHEMA_KEY, EXPORT_VERSION_KEY = "covey.schema", "covey.export_version"


@dataclass(frozen=True, eq=False)
class Model:
    floats: FloatModel
    input_format: InputFormat

    @classmethod
    def from_onnx(cls, path: Path | str) -> "Model":
        from covey.client.importers.onnx_file import read_onnx
        from covey.client.importers.onnx_model import import_onnx

        file = read_onnx(Path(path))
        formats.EXPORT.check(file.metadata.get(EXPORT_VERSION_KEY, 1), InvalidFile, str(path))
        return cls(
            import_onnx(file), InputFormat(file.shape[1:], file.metadata.get(SCHEMA_KEY, ""))
        )

    @classmethod
    def from_module(cls, module: "nn.Module", shape: Sequence[int]) -> "Model":
        """Read a torch module. `shape` is one input's, without the batch.

        A model of text takes `(tokens,)`, or `(2, tokens)` for ids and their attention mask.
        """
        from covey.client.importers.torch_module import import_module

        return cls(import_module(module, shape), InputFormat(tuple(shape)))
