"""A model's weights as safetensors bytes, which hold numbers and never code."""

import hashlib
import json
from collections.abc import Mapping

import safetensors.torch
from safetensors import SafetensorError
from torch import Tensor, nn

from covey.prover import formats
from covey.prover.errors import CoveyError


class InvalidWeights(CoveyError):
    """Bytes that are not finite weights for this model."""


def dump_weights(module: nn.Module) -> bytes:
    """The module's weights as bytes. Equal weights give equal bytes, and so one hash."""
    return dump_tensors(module.state_dict())


def load_weights(module: nn.Module, data: bytes) -> None:
    assign_weights(module, load_tensors(data))


def weights_hash(data: bytes) -> bytes:
    return hashlib.sha256(data).digest()


def dump_tensors(tensors: Mapping[str, Tensor]) -> bytes:
    # Copies, since safetensors refuses tensors that share memory. One key of metadata, since it
    # writes several in no fixed order.
    copies = {name: tensor.detach().cpu().contiguous().clone() for name, tensor in tensors.items()}
    return bytes(safetensors.torch.save(copies, {"format_version": str(formats.WEIGHTS.version)}))


def load_tensors(data: bytes) -> dict[str, Tensor]:
    try:
        tensors = safetensors.torch.load(data)
    except (SafetensorError, KeyError) as error:
        raise InvalidWeights(f"the weights are not a safetensors file: {error!r:.200}") from error
    header = json.loads(data[8 : 8 + int.from_bytes(data[:8], "little")])
    # Weights saved by other tools carry no version; they are the same format.
    version = (header.get("__metadata__") or {}).get("format_version", 1)
    formats.WEIGHTS.check(version, InvalidWeights)
    return tensors


def assign_weights(module: nn.Module, tensors: Mapping[str, Tensor]) -> None:
    """Load tensors into the module. All are checked first, so a refusal leaves it whole."""
    expected = module.state_dict()
    if odd := sorted(expected.keys() ^ tensors.keys()):
        raise InvalidWeights(f"the weights are another model's: only one has {odd[0][:80]!r}")
    for name, tensor in tensors.items():
        if (tensor.shape, tensor.dtype) != (expected[name].shape, expected[name].dtype):
            raise InvalidWeights(
                f"{name} is {tensor.dtype} of shape {tuple(tensor.shape)}; the model has "
                f"{expected[name].dtype} of shape {tuple(expected[name].shape)}"
            )
        if not tensor.isfinite().all():
            raise InvalidWeights(f"{name} holds NaN or infinity")
    module.load_state_dict(tensors)
