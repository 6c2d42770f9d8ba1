"""An encoder that a function in the user's own Python file builds."""

import ast
import hashlib
import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from typing import Any

import torch
from torch import nn

from covey.client.encoders.encoder import BatchEncoder, Encoder, EncoderError, blaming
from covey.client.training.train import on_best_device
from covey.prover import domains

# Editing the network on top does not change the encoder.
_NOT_THE_ENCODER = ("build_model", "training_step")


def from_function(name: str, build: Callable[[], Any], source: bytes) -> Encoder:
    """`build()` gives a module or function for a list of inputs. `source` is its file's text."""
    digest = hashlib.sha256(domains.ENCODER_FUNCTION)
    digest.update(json.dumps([build.__name__, _code_lines(source)]).encode())
    if isinstance(module := _built(name, build), nn.Module):
        for key, tensor in module.state_dict().items():
            digest.update(json.dumps([key, str(tensor.dtype), tensor.shape]).encode())
            digest.update(tensor.cpu().contiguous().view(-1).view(torch.uint8).numpy().data)
    return Encoder(name, digest.hexdigest(), partial(_loaded, name, build))


def _code_lines(source: bytes) -> list[str]:
    """The file's lines, without blank ones, whole-line comments and the network on top."""
    left_out = {
        number
        for node in ast.parse(source).body
        if isinstance(node, ast.FunctionDef) and node.name in _NOT_THE_ENCODER
        for number in range(node.lineno, (node.end_lineno or 0) + 1)
    }
    lines = enumerate(source.removeprefix(b"\xef\xbb\xbf").splitlines(), start=1)
    kept = (line.rstrip() for number, line in lines if number not in left_out)
    return [line.hex() for line in kept if line and not line.lstrip().startswith(b"#")]


def _built(name: str, build: Callable[[], Any]) -> Any:
    with blaming(name, "fails when it is called with no arguments"):
        encode = build()
    if not callable(encode):
        raise EncoderError(
            f"the encoder {name} must return a torch.nn.Module or a function, which takes a list "
            "of images or texts and gives a row of features for each"
        )
    return encode


@contextmanager
def _loaded(name: str, build: Callable[[], Any]) -> Iterator[BatchEncoder]:
    encode = _built(name, build)
    with on_best_device(encode.eval()) if isinstance(encode, nn.Module) else nullcontext():
        yield lambda inputs: encode(list(inputs))
