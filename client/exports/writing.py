"""The files of an export."""

from pathlib import Path

import safetensors.torch
from torch import nn

from covey.client.exports.card import ModelCard
from covey.client.exports.onnx_export import ExportFailed, onnx_bytes
from covey.client.exports.predicting import ONNX_NAME
from covey.client.training.weights import dump_weights, load_tensors
from covey.prover.files import write_private


def export_model(module: nn.Module, card: ModelCard, folder: Path) -> list[Path]:
    """Write the weights, the ONNX file and the card, for their owner alone, over no other file."""
    paths = [folder / name for name in ("model.safetensors", ONNX_NAME, "model-card.md")]
    for path in paths:
        if path.exists():
            raise ExportFailed(f"{path} exists, and is never overwritten; choose another folder")
    contents = (
        safetensors.torch.save(load_tensors(dump_weights(module)), card.metadata(card.schema)),
        onnx_bytes(module, card),
        card.markdown().encode(),
    )
    for path, content in zip(paths, contents, strict=True):
        write_private(path, content)
    return paths
