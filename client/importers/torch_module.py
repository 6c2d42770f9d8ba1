"""Reading a `torch.nn.Module`, and writing merged neurons back into it."""

import inspect
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from covey.client.base.token_inputs import TOKEN_INPUTS
from covey.client.importers.graph import Graph
from covey.client.importers.lowering import Network, lower
from covey.client.importers.operations import InvalidModel
from covey.client.importers.tensors import Activation, GraphTensor
from covey.client.importers.torch_recorder import Recorder, named_tensors
from covey.prover.layers.functions import Floats
from covey.prover.layers.input import Input
from covey.prover.network.architecture import Architecture
from covey.prover.network.encoding import as_planes
from covey.prover.network.float_model import FloatModel
from covey.prover.network.precision import is_plain

_BATCH = 3  # not 1, which `squeeze` would take away
_TOLERANCE = 2e-3  # of the largest logit, between the module and the network


@dataclass(frozen=True, eq=False)
class TracedModule:
    """A module's structure. It reads and writes any module that is built the same way."""

    network: Network

    @property
    def architecture(self) -> Architecture:
        return self.network.architecture

    def read(self, module: nn.Module) -> FloatModel:
        return self.network.fold(_arrays(module))

    def frozen_layers(self, module: nn.Module) -> tuple[bool, ...]:
        """For each linear layer, whether training leaves its weights as they are."""
        learned = _learned(module)
        return tuple(folding.weight.name not in learned for folding in self.network.foldings)

    def write(self, module: nn.Module, model: FloatModel) -> None:
        """Make the module compute `model`, as far as it can with its frozen tensors unchanged."""
        known = {**self.network.constants, **_arrays(module)}
        learned, tensors = _learned(module), named_tensors(module)
        statistics = {
            name
            for prefix, part in module.named_modules()
            if not is_frozen(part)
            for name, _ in part.named_buffers(prefix, recurse=False)
        }
        changed: dict[str, Floats] = {}
        pairs = zip(self.network.foldings, model.neurons, strict=True)
        # A norm's gain may be a layer and be folded into others too, so such layers come first.
        for folding, neurons in sorted(pairs, key=lambda pair: pair[0].weight.name in tensors):
            changed |= folding.unfold(neurons, known | changed, learned, statistics)
        with torch.no_grad():
            for name, values in changed.items():
                tensors[name].copy_(torch.from_numpy(values).reshape(tensors[name].shape))


def trace_module(
    module: nn.Module,
    encoding: Input,
    sample_shape: Sequence[int] | None = None,
    *,
    full_kernels: bool = False,
) -> TracedModule:
    """Find a module's layers. `sample_shape` is one input's shape, by default the encoding's.

    With `full_kernels`, groups and dilation become zero weights, as in files of version 1.
    """
    channels, height, width = encoding.real_shape
    if sample_shape is None:
        sample_shape = [channels, height, width][: 1 if width == height == 1 else 3]
        sample_shape = [channels, width] if height == 1 < width else sample_shape
    graph, logits, _ = _record(module, sample_shape, is_final=False)
    return TracedModule(lower(graph, logits, encoding, full_kernels=full_kernels))


def import_module(module: nn.Module, sample_shape: Sequence[int]) -> FloatModel:
    """Read a module as it is now. Unlike a trace, it may compute its weights as it runs."""
    graph, logits, like = _record(module, sample_shape, is_final=True)
    model = lower(graph, logits, Input(shape=as_planes(sample_shape))).fold(_arrays(module))
    if not is_plain(model.architecture.input, model.architecture.layers):
        _compare(module, model, like)
    return model


def _record(
    module: nn.Module, shape: Sequence[int], *, is_final: bool
) -> tuple[Graph, GraphTensor, Tensor]:
    """Run the module on real numbers or else on tokens. Gives its graph, logits and input."""
    like = next(module.parameters(), torch.empty(0))
    kinds = [like.dtype]  # which is all that a federation's training gives a module
    if is_final and _token_arguments(module, shape):
        kinds = [torch.int64]
    elif is_final and any(isinstance(part, nn.Embedding) for part in module.modules()):
        kinds.append(torch.int64)
    bits = np.random.default_rng(0).integers(2, size=(_BATCH, *shape))
    bits[..., :1] = 1  # as a mask, they leave each query a key
    arrays, errors = _arrays(module), []
    for kind in kinds:
        graph = Graph(shape, _BATCH, sum(found.size for found in arrays.values()), arrays)
        x = torch.tensor(bits, dtype=kind, device=like.device)
        recorder = Recorder(graph, module, x, keeps_computed=is_final)
        try:
            with torch.no_grad(), _evaluating(module), recorder.following(module), recorder:
                output = _run(module, x)
        except (RuntimeError, ValueError, IndexError, TypeError) as error:
            errors.append(error)
            continue
        if not isinstance(logits := recorder.meaning(output), Activation):
            raise InvalidModel("the model must return a tensor of logits, computed from its input")
        return graph, graph.logits(logits), x
    raise InvalidModel(
        f"the model does not run on inputs of shape {tuple(shape)}: {errors[-1]}"
    ) from errors[-1]


def _token_arguments(module: nn.Module, shape: Sequence[int]) -> list[str]:
    """The arguments of `forward` that take the rows of an input, if it does not take it whole."""
    parameters = inspect.signature(module.forward).parameters
    rows = prod(shape[:-1])
    if TOKEN_INPUTS[0] in parameters:
        names = [name for name in TOKEN_INPUTS if name in parameters]
        if len(shape) > 2 or rows > len(names):
            raise InvalidModel(
                f"the model takes shape (tokens,) or up to {len(names)} rows of tokens, for "
                f"{', '.join(names)}; not {tuple(shape)}"
            )
        return names[:rows]
    required = [
        name
        for name, found in parameters.items()
        if found.default is found.empty and found.kind is found.POSITIONAL_OR_KEYWORD
    ]
    return required if len(shape) == 2 and len(required) == rows > 1 else []


def _run(module: nn.Module, x: Tensor) -> Any:
    if names := _token_arguments(module, x.shape[1:]):
        output = module(**dict(zip(names, x.unbind(1) if x.ndim > 2 else [x], strict=True)))
    else:
        output = module(x)
    return getattr(output, "logits", output)


def _compare(module: nn.Module, model: FloatModel, like: Tensor) -> None:
    """Refuse a network that differs from the module on inputs other than the recorded ones."""
    random, shape = np.random.default_rng(1), (2, *like.shape[1:])
    if vocabulary := model.architecture.input.vocabulary:
        samples = random.integers(1, vocabulary, shape).astype(np.float32)
        samples.reshape(2, -1, shape[-1])[:, 1:] = 1  # masks and kinds of token
        samples[0, ..., shape[-1] // 2 + 1 :] = 0
    else:
        samples = random.random(shape, np.float32)
    with torch.no_grad(), _evaluating(module):
        output = _run(module, torch.from_numpy(samples).to(like)).float().cpu().numpy()
    logits = model.logits(samples)
    output, slack = output.reshape(2, -1)[:, -logits.shape[1] :], _TOLERANCE * np.abs(logits).max()
    if model.ending:  # which keeps only the order of the classes
        chosen = np.take_along_axis(output, logits.argmax(axis=1)[:, None], axis=1)
        differs = (chosen[:, 0] < output.max(axis=1) - slack).any()
    else:
        differs = np.abs(output - logits).max() > slack + 1e-5
    if differs:
        raise InvalidModel(
            "the module gives other outputs than its recorded calls do. Use it in 32-bit floats, "
            "and take out any branch on the input's values"
        )


def is_frozen(layer: nn.Module) -> bool:
    """Whether the layer has parameters of its own, and trains none of them."""
    return {parameter.requires_grad for parameter in layer.parameters(recurse=False)} == {False}


def _learned(module: nn.Module) -> set[str]:
    return {name for name, parameter in module.named_parameters() if parameter.requires_grad}


def _arrays(module: nn.Module) -> dict[str, Floats]:
    return {
        name: found.detach().float().cpu().numpy() for name, found in named_tensors(module).items()
    }


@contextmanager
def _evaluating(module: nn.Module) -> Iterator[None]:
    modes = [(part, part.training) for part in module.modules()]
    module.eval()
    try:
        yield
    finally:
        for part, training in modes:
            part.training = training
