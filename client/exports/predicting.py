"""An exported model's answers for raw rows, images or text."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from pydantic import TypeAdapter

from covey.client.data.dictionary import ColumnSettings, Dictionary
from covey.client.data.examples import DataError
from covey.client.data.idx import idx_images
from covey.client.data.images import image_files
from covey.client.data.schema import Schema
from covey.client.data.sources import Source, is_table, load_inputs
from covey.client.data.tables import read_columns
from covey.client.data.writers import csv_bytes
from covey.client.importers.onnx_file import NETWORK_INPUT_KEY, cut_graph, parse_onnx
from covey.client.importers.operations import InvalidModel
from covey.client.standalone.model import EXPORT_VERSION_KEY, SCHEMA_KEY, Model
from covey.prover import formats
from covey.prover.errors import one_line
from covey.prover.files import write_private
from covey.prover.tallies.task import TaskKind

if TYPE_CHECKING:
    import pandas as pd

ONNX_NAME, COLUMNS_KEY = "model.onnx", "covey.columns"
COLUMNS = TypeAdapter(dict[str, ColumnSettings])
_VALUES_AT_ONCE = 1 << 20

RawInputs: TypeAlias = "Source | pd.DataFrame | NDArray[Any] | Sequence[str]"


@dataclass(frozen=True)
class Answers:
    """A model's answers, one for each example, in the data's order.

    `predictions` are class names, a yes or no for each label, numbers or risks. `outputs` are the
    network's own. `probabilities` are None unless the export is calibrated. The last two have a
    column for each of `names`. `identity` holds the columns that say whose answer a row is.
    """

    names: tuple[str, ...]
    predictions: NDArray[Any]
    outputs: NDArray[np.float32]
    probabilities: NDArray[np.float32] | None
    identity: dict[str, Sequence[Any]]

    def columns(self) -> list[tuple[str, Sequence[Any] | NDArray[Any]]]:
        """The table that `save` writes."""
        if self.predictions.dtype.kind == "f":
            return [*self.identity.items(), (f"predicted {self.names[0]}", self.predictions)]
        if self.predictions.dtype.kind == "b":
            words = np.where(self.predictions.T, "yes", "no")
            decided = [(f"predicted {name}", words[at]) for at, name in enumerate(self.names)]
        else:
            decided = [("prediction", self.predictions)]
        numbers = self.outputs if self.probabilities is None else self.probabilities
        kind = "score" if self.probabilities is None else "probability"
        names = [f"{kind} of {name}" for name in self.names[-numbers.shape[1] :]]
        return [*self.identity.items(), *decided, *zip(names, numbers.T, strict=True)]

    def save(self, path: Path | str) -> None:
        """Write a CSV file, for its owner alone and over no other file."""
        header, columns = zip(*self.columns(), strict=True)
        try:
            write_private(Path(path), csv_bytes(header, zip(*columns, strict=True)), replace=False)
        except FileExistsError:
            raise DataError(f"{path} exists, and is never overwritten") from None


def predict(
    export: Path | str,
    data: RawInputs,
    *,
    keep: Collection[str] = (),
    encoder: str | None = None,
    as_recorded: Collection[str] = (),
) -> Answers:
    """Answer for raw data, which needs no labels. `export` is an export's folder or ONNX file.

    `keep` names columns of a table to repeat beside the answers. `encoder` says where the
    federation's encoder is, if not on the hub.
    """
    path = Path(export) / ONNX_NAME if Path(export).is_dir() else Path(export)
    model = parse_onnx(path)
    metadata = {entry.key: entry.value for entry in model.metadata_props}
    schema, columns = _described(metadata, path)
    if schema.encoder:
        from covey.client.project.encoder_choice import encoded_inputs

        x = encoded_inputs(data, schema, encoder)
    else:
        x = load_inputs(data, schema, as_recorded=as_recorded, columns=columns)
    if start := metadata.get(NETWORK_INPUT_KEY):
        cut_graph(model.graph, start, [output.name for output in model.graph.output])
    outputs, *rest = _run(model, x, path)
    outputs = outputs.reshape(len(x), -1)
    if schema.kind in (TaskKind.NUMBER, TaskKind.SURVIVAL):
        rest = [outputs[:, 0]]
    predictions, probabilities, *_ = *(rest or [_classes_of_version_1(path, schema, x)]), None
    return Answers(
        schema.output_names, predictions, outputs, probabilities, _identity(data, len(x), keep)
    )


def _described(metadata: dict[str, str], path: Path) -> tuple[Schema, Dictionary]:
    """The schema, and how the exporting site writes its columns."""
    if SCHEMA_KEY not in metadata:
        raise InvalidModel(f"{path} was not written by `covey export`, so it has no preprocessing")
    formats.EXPORT.check(metadata.get(EXPORT_VERSION_KEY, 1), InvalidModel, str(path))
    try:
        return (
            Schema.model_validate_json(metadata[SCHEMA_KEY]),
            COLUMNS.validate_json(metadata.get(COLUMNS_KEY, "{}")),
        )
    except ValueError as error:
        raise InvalidModel(f"the description of the inputs in {path} is damaged") from error


def _run(model: Any, x: NDArray[np.float32], path: Path) -> list[NDArray[Any]]:
    import onnxruntime

    onnxruntime.disable_telemetry_events()  # in case a program loaded it before Covey
    at_once = max(1, _VALUES_AT_ONCE // x[0].size)
    try:
        session = onnxruntime.InferenceSession(model.SerializeToString())
        (name,) = (found.name for found in session.get_inputs())
        parts = [
            session.run(None, {name: x[at : at + at_once]}) for at in range(0, len(x), at_once)
        ]
    except Exception as error:  # onnxruntime's errors share no narrower class
        raise InvalidModel(f"{path} does not run: {one_line(error)}") from error
    return [np.concatenate(pieces) for pieces in zip(*parts, strict=True)]


def _classes_of_version_1(path: Path, schema: Schema, x: NDArray[np.float32]) -> NDArray[Any]:
    """Release 0.1.0 exported no prediction, and its output may be logits or probabilities."""
    logits = Model.from_onnx(path).floats.logits(x)
    places = logits.argmax(axis=1) if logits.shape[1] > 1 else (logits[:, 0] > 0).astype(int)
    return np.asarray(np.array(schema.classes, object)[places])


def _identity(data: RawInputs, count: int, keep: Collection[str]) -> dict[str, Sequence[Any]]:
    path = Path(data) if isinstance(data, str | PathLike) else None
    if keep:
        if not (path and is_table(path)):
            raise DataError("only a table in a file has columns to keep")
        return {**read_columns(path, [*dict.fromkeys(keep)])}
    if path and path.is_dir() and not any(idx_images(path)):
        return {"file": [str(file.relative_to(path)) for file in image_files(path)]}
    return {"example": range(1, count + 1)}
