"""One ONNX file that goes from raw values, through the network, to answers."""

import copy
import logging
import warnings
from collections.abc import Collection

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper
from torch import Tensor, nn

from covey.client.data.schema import Schema
from covey.client.exports.card import ModelCard
from covey.client.exports.raw_inputs import ML_DOMAIN, ML_OPSET, raw_inputs
from covey.client.importers.onnx_file import NETWORK_INPUT_KEY, NETWORK_OUTPUT_KEY
from covey.client.training.loss import logits_for
from covey.prover.errors import CoveyError
from covey.prover.tallies.task import TaskKind


class ExportFailed(CoveyError):
    """A module that torch cannot write as ONNX, or a folder that holds a model already."""


class _Answering(nn.Module):
    """A network that gives what `names` lists: its output, its prediction, its probabilities."""

    def __init__(self, network: nn.Module, card: ModelCard) -> None:
        super().__init__()
        self.network, self.schema = network, card.schema
        self.shifts = torch.tensor(card.calibration.shifts) if card.calibration else None
        self.logits = logits_for(network, torch.zeros(2, *card.schema.shape), card.schema.kind)
        decides = card.schema.kind in (TaskKind.CLASS, TaskKind.LABELS)
        self.names = ["output", "prediction", "probabilities"][
            : 1 + decides + bool(card.calibration)
        ]

    def forward(self, x: Tensor) -> tuple[Tensor, ...]:
        output, kind = self.network(x), self.schema.kind
        if kind is TaskKind.NUMBER:
            return (output * self.schema.target_scale + self.schema.target_offset,)
        if kind is TaskKind.SURVIVAL:
            return (output,)
        logits, is_class = self.logits(output), kind is TaskKind.CLASS
        answers = output, logits.argmax(dim=1) if is_class else logits > 0
        if self.shifts is None:
            return answers
        shifted = logits + self.shifts
        return *answers, shifted.softmax(dim=1) if is_class else shifted.sigmoid()


def onnx_bytes(module: nn.Module, card: ModelCard) -> bytes:
    answering, schema = _Answering(copy.deepcopy(module).cpu().eval(), card).eval(), card.schema
    columns = schema.features or ()
    prefix = _unlike("covey/", columns)
    model = onnx.compose.add_prefix(_traced(answering), f"{prefix}network/", rename_functions=False)
    graph, network_input = model.graph, model.graph.input.pop()
    outputs = {name: _unlike(name, columns) for name in answering.names}
    network = {NETWORK_INPUT_KEY: network_input.name, NETWORK_OUTPUT_KEY: graph.output[0].name}
    _name_outputs(graph, outputs, schema, prefix)

    front = raw_inputs(schema, card.columns, network_input.name, prefix)
    nodes = [*front.node, *map(copy.deepcopy, graph.node)]
    graph.ClearField("node")
    graph.node.extend(nodes)
    graph.initializer.extend(front.initializer)
    graph.input.extend(front.input)
    graph.value_info.append(network_input)
    model.opset_import.append(helper.make_opsetid(ML_DOMAIN, ML_OPSET))

    if schema.kind is TaskKind.NUMBER:  # The file answers in the target's own units.
        schema = schema.model_copy(update={"target_offset": 0.0, "target_scale": 1.0})
    helper.set_model_props(model, card.metadata(schema) | network)
    return bytes(model.SerializeToString())


def _traced(answering: _Answering) -> onnx.ModelProto:
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            program = torch.onnx.export(
                answering,
                (torch.zeros(2, *answering.schema.shape),),
                input_names=["x"],
                output_names=answering.names,
                dynamic_shapes=({0: torch.export.Dim("batch")},),
                dynamo=True,
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        raise ExportFailed(f"torch cannot write this model as ONNX: {error.__cause__}") from error
    if program is None:
        raise ExportFailed("torch gave no ONNX model")
    model: onnx.ModelProto = program.model_proto
    for node in model.graph.node:  # these hold stack traces, with paths of the owner's machine
        node.ClearField("metadata_props")
    return model


def _name_outputs(
    graph: onnx.GraphProto, names: dict[str, str], schema: Schema, prefix: str
) -> None:
    """Give the outputs their public names, and a predicted class its own."""
    for (role, name), output in zip(names.items(), graph.output, strict=True):
        if role == "prediction" and schema.classes:
            classes = numpy_helper.from_array(np.array(schema.classes, object), f"{prefix}classes")
            graph.initializer.append(classes)
            graph.node.append(helper.make_node("Gather", [classes.name, output.name], [name]))
            output.type.tensor_type.elem_type = onnx.TensorProto.STRING
        else:
            graph.node.append(helper.make_node("Identity", [output.name], [name]))
        output.name = name


def _unlike(name: str, columns: Collection[str]) -> str:
    """The name, with underscores before it while a column has it, or has it as a folder."""
    while any(
        column == name or (name[-1] == "/" and column.startswith(name)) for column in columns
    ):
        name = f"_{name}"
    return name
