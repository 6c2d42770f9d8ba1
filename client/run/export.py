"""Writing a federation's model for use elsewhere, with what its user needs to know inside it."""

import copy
import json
import logging
import warnings
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import Tensor, nn

from covey.client.base.keys import key_address, parse_address
from covey.client.data.schema import Schema
from covey.client.project.folder import Project
from covey.client.run.protocols import readers_at
from covey.client.standalone.model import EXPORT_VERSION_KEY, SCHEMA_KEY
from covey.client.training.weights import dump_weights, load_tensors
from covey.prover import formats
from covey.prover.errors import CoveyError
from covey.prover.files import write_private
from covey.prover.tallies.task import TaskKind

_OUTPUT_MEANINGS = {
    TaskKind.CLASS: "the largest output names the class; a lone output is the second class's",
    TaskKind.LABELS: "one output a label: yes is a logit above 0, or a probability above 0.5",
    TaskKind.NUMBER: "number = output * target_scale + target_offset; see covey.schema",
    TaskKind.SURVIVAL: "the output is a risk: the higher it is, the earlier the event is expected",
}


class ExportFailed(CoveyError):
    """A module that torch cannot write as ONNX, or a folder that holds a model already."""


@dataclass(frozen=True)
class ModelCard:
    """What an exported model says of itself: its chain's score (0 to 1), and where to check it."""

    schema: Schema
    score: float | None
    origin: dict[str, Any]
    metric: str | None = None  # of the score; by default the task's first
    interval: tuple[float, float] | None = None  # the score's, at 95%

    def metadata(self) -> dict[str, str]:
        schema = self.schema
        return {
            "format_version": str(formats.WEIGHTS.version),
            EXPORT_VERSION_KEY: str(formats.EXPORT.version),
            "covey.verified_score": json.dumps(self.score),
            "covey.score_interval": json.dumps(self.interval),
            "covey.classes": json.dumps(schema.classes),
            "covey.task": schema.kind,
            "covey.outputs": json.dumps(schema.output_names),
            "covey.output_meaning": _OUTPUT_MEANINGS[schema.kind],
            "covey.metric": self.metric or schema.task.metrics[0],
            "covey.scaling": "input = clip((value - offset) / scale, low, high); see covey.schema",
            SCHEMA_KEY: schema.model_dump_json(),
            "covey.origin": json.dumps(self.origin),
        }


@dataclass(frozen=True)
class Exported:
    """The files that were written, and what their card says of the model."""

    files: list[Path]
    round: int
    score: float | None
    origin: dict[str, Any]
    interval: tuple[float, float] | None


def export(project: Project, out: Path | str = "export", *, party: str | None = None) -> Exported:
    """Write a party's latest scored model, or a relay's accepted one, into the folder `out`.

    `party` is an address, by default that of the project's key. The party may be running.
    """
    account = key_address(project.key_file) if party is None else parse_address(party)
    chain, address = project.federation()
    readers = readers_at(chain, address)
    model = readers.final_model(project, chain, address, account, project.state_path(account))
    origin = {
        "chain_id": chain.chain_id,
        "contract": address,
        "round": model.round,
        "party": account,
    }
    card = ModelCard(model.schema, model.score, origin, model.metric, model.interval)
    files = export_model(model.module, card, Path(out))
    return Exported(files, model.round, model.score, origin, model.interval)


def export_model(module: nn.Module, card: ModelCard, folder: Path) -> list[Path]:
    """Write model.safetensors and model.onnx, for their owner alone, and over no other file."""
    weights_file, onnx_file = folder / "model.safetensors", folder / "model.onnx"
    for path in weights_file, onnx_file:
        if path.exists():
            raise ExportFailed(f"{path} exists, and is never overwritten; choose another folder")
    tensors = load_tensors(dump_weights(module))
    files = {
        weights_file: safetensors.torch.save(tensors, card.metadata()),
        onnx_file: _onnx(*_in_own_units(module, card)),
    }
    for path, content in files.items():
        write_private(path, content)
    return list(files)


class _InOwnUnits(nn.Module):
    def __init__(self, standardised: nn.Module, offset: float, scale: float) -> None:
        super().__init__()
        self.standardised, self.offset, self.scale = standardised, offset, scale

    def forward(self, x: Tensor) -> Tensor:
        number: Tensor = self.standardised(x) * self.scale + self.offset
        return number


def _in_own_units(module: nn.Module, card: ModelCard) -> tuple[nn.Module, ModelCard]:
    """A number's model that undoes the target's standardisation, with the card that fits it."""
    schema = card.schema
    if schema.kind is not TaskKind.NUMBER:
        return module, card
    plain = schema.model_copy(update={"target_offset": 0.0, "target_scale": 1.0})
    own_units = _InOwnUnits(module, schema.target_offset, schema.target_scale)
    return own_units, replace(card, schema=plain)


def _onnx(module: nn.Module, card: ModelCard) -> bytes:
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            program = torch.onnx.export(
                copy.deepcopy(module).cpu().eval(),
                (torch.zeros(2, *card.schema.shape),),
                input_names=["x"],
                output_names=["output"],
                dynamic_shapes=({0: torch.export.Dim("batch")},),
                dynamo=True,
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        raise ExportFailed(f"torch cannot write this model as ONNX: {error.__cause__}") from error
    if program is None:
        raise ExportFailed("torch gave no ONNX model")
    model = program.model_proto
    for node in model.graph.node:  # these hold stack traces, with paths of the owner's machine
        node.ClearField("metadata_props")
    for key, value in card.metadata().items():
        model.metadata_props.add(key=key, value=value)
    return bytes(model.SerializeToString())
