"""Reading a `torch.nn.Module`, and writing merged neurons back into it.

The module runs once on a real batch while its calls are recorded. Unlike symbolic tracing, that
follows any Python which depends on shapes alone.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from covey.client.importers.graph import Constant, Graph, GraphTensor
from covey.client.importers.lowering import Network, lower
from covey.client.importers.operations import InvalidModel
from covey.client.importers.torch_calls import CALLS, QUESTIONS, RESHAPES
from covey.prover.layers.functions import Floats
from covey.prover.layers.input import Input
from covey.prover.network.architecture import Architecture
from covey.prover.network.float_model import FloatModel

_BATCH = 3  # not 1, which `squeeze` would take away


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
        return tuple(folding.weight not in learned for folding in self.network.foldings)

    def write(self, module: nn.Module, model: FloatModel) -> None:
        """Make the module compute `model`, as far as it can with its frozen tensors unchanged."""
        known = {**self.network.constants, **_arrays(module)}
        learned = _learned(module)
        statistics = {
            name
            for prefix, part in module.named_modules()
            if not is_frozen(part)
            for name, _ in part.named_buffers(prefix, recurse=False)
        }
        changed: dict[str, Floats] = {}
        for folding, neurons in zip(self.network.foldings, model.neurons, strict=True):
            changed |= folding.unfold(neurons, known, learned, statistics)
        tensors = _tensors(module)
        with torch.no_grad():
            for name, values in changed.items():
                tensors[name].copy_(torch.from_numpy(values).reshape(tensors[name].shape))


def trace_module(
    module: nn.Module, encoding: Input, sample_shape: Sequence[int] | None = None
) -> TracedModule:
    """Find a module's layers. `sample_shape` is one input's shape, by default the encoding's."""
    channels, height, width = encoding.shape
    if sample_shape is None:
        sample_shape = [channels, height, width][: 1 if width == height == 1 else 3]
        sample_shape = [channels, width] if height == 1 < width else sample_shape
    graph = Graph(sample_shape, _BATCH)
    like = next(module.parameters(), torch.empty(0))
    x = torch.zeros(_BATCH, *sample_shape, dtype=like.dtype, device=like.device)
    recorder = _Recorder(graph, module, x)
    try:
        with torch.no_grad(), _evaluating(module), recorder.following(module), recorder:
            output = module(x)
    except (RuntimeError, ValueError, IndexError) as error:
        raise InvalidModel(
            f"the model does not run on inputs of shape {tuple(sample_shape)}: {error}"
        ) from error
    if not isinstance(output, Tensor) or not isinstance(
        logits := recorder.meaning(output), GraphTensor
    ):
        raise InvalidModel("the model must return one tensor of logits, computed from its input")
    return TracedModule(lower(graph, logits, encoding))


def is_frozen(layer: nn.Module) -> bool:
    """Whether the layer has parameters of its own, and trains none of them."""
    return {parameter.requires_grad for parameter in layer.parameters(recurse=False)} == {False}


def _learned(module: nn.Module) -> set[str]:
    return {name for name, parameter in module.named_parameters() if parameter.requires_grad}


def _tensors(module: nn.Module) -> dict[str, Tensor]:
    return dict([*module.named_parameters(), *module.named_buffers()])


def _arrays(module: nn.Module) -> dict[str, Floats]:
    return {name: found.detach().float().cpu().numpy() for name, found in _tensors(module).items()}


@contextmanager
def _evaluating(module: nn.Module) -> Iterator[None]:
    modes = [(part, part.training) for part in module.modules()]
    module.eval()
    try:
        yield
    finally:
        for part, training in modes:
            part.training = training


def _leaves(arguments: Any) -> Iterator[Tensor]:
    if isinstance(arguments, Tensor):
        yield arguments
    elif isinstance(arguments, list | tuple):
        for part in arguments:
            yield from _leaves(part)


class _Recorder(TorchFunctionMode):
    """Describes each torch call to the graph. It knows tensors by id, so it keeps them alive."""

    def __init__(self, graph: Graph, module: nn.Module, x: Tensor) -> None:
        super().__init__()
        self.graph = graph
        self.values = {id(x): (x, x._version, graph.input)}
        self.names = {id(found): (found, name) for name, found in _tensors(module).items()}
        self.computed: dict[int, Tensor] = {}  # from the module's tensors, without the input
        self.path: list[str] = []

    @contextmanager
    def following(self, module: nn.Module) -> Iterator[None]:
        """Keep track of the submodule that is running, for messages."""

        def leave(*_: Any) -> None:
            self.path.pop()

        with ExitStack() as hooks:
            for name, part in module.named_modules():
                label = f"{name} ({type(part).__name__})" if name else type(part).__name__
                enter = part.register_forward_pre_hook(lambda *_, at=label: self.path.append(at))
                hooks.enter_context(enter)
                hooks.enter_context(part.register_forward_hook(leave))
            yield

    def meaning(self, argument: Any) -> Any:
        if not isinstance(argument, Tensor):
            return argument
        if id(argument) in self.values:
            _, version, value = self.values[id(argument)]
            if version != argument._version:
                raise self.graph.refuse("its operand was changed in place through a view")
            return value
        if id(argument) in self.names:
            return Constant(self.names[id(argument)][1], tuple(argument.shape))
        if id(argument) in self.computed:
            raise self.graph.refuse("its weights are computed while the model runs")
        return self.graph.constant(argument.float().cpu().numpy())

    def __torch_function__(
        self,
        func: Callable[..., Any],
        _types: Any,
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
    ) -> Any:
        kwargs = kwargs or {}
        # A property arrives as its descriptor's `__get__`.
        source: Any = getattr(func, "__self__", func) if func.__name__ == "__get__" else func
        name = source.__name__.strip("_")
        operands = [id(found) for found in _leaves([*args, *kwargs.values()])]
        if name in QUESTIONS:
            return func(*args, **kwargs)
        if not any(operand in self.values for operand in operands):
            result = func(*args, **kwargs)
            self._note_constant(name, operands, result)
            return result

        self.graph.place = f"{name} in {self.path[-1] if self.path else 'the model'}"
        if name not in CALLS and name not in RESHAPES:
            raise self.graph.refuse()
        given = [self.meaning(found) for found in args]
        named = {key: self.meaning(found) for key, found in kwargs.items()}
        if "input" in named:
            given.insert(0, named.pop("input"))
        result = func(*args, **kwargs)
        value = self._describe(name, given, named, result)
        self.values[id(result)] = result, result._version, value
        return result

    def _describe(
        self, name: str, given: list[Any], named: dict[str, Any], result: Any
    ) -> GraphTensor:
        if not (isinstance(result, Tensor) and result.is_floating_point()):
            raise self.graph.refuse("it does not give one tensor of floats")
        try:
            value = given[0] if name in RESHAPES else CALLS[name](self.graph, *given, **named)
            return self.graph.reshape(value, result.shape)
        except (TypeError, AttributeError) as error:
            raise self.graph.refuse("it is called with other arguments than Covey knows") from error

    def _note_constant(self, name: str, operands: list[int], result: Any) -> None:
        if name in RESHAPES and operands[0] in self.names:
            self.names[id(result)] = result, self.names[operands[0]][1]
        elif any(operand in self.names or operand in self.computed for operand in operands):
            self.computed |= {id(found): found for found in _leaves(result)}
