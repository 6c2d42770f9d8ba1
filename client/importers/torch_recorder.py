"""Recording the torch calls that a module makes on one real batch.

Unlike symbolic tracing, that follows any Python which depends on shapes alone.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from covey.client.importers.attention import AttentionScores, Flags
from covey.client.importers.folding import Constant
from covey.client.importers.graph import Graph
from covey.client.importers.operations import Above
from covey.client.importers.recording import MIXES_BATCH
from covey.client.importers.tensors import Activation, BatchTensor, GraphTensor
from covey.client.importers.torch_calls import (
    CALLS,
    MATRIX_CALLS,
    QUESTIONS,
    REARRANGEMENTS,
    RESHAPES,
    ROW_CALLS,
)

_FLAGS = "flags"  # stands for a tensor that is computed from tokens alone


def named_tensors(module: nn.Module) -> dict[str, Tensor]:
    """The module's parameters and buffers, but for those of whole numbers, such as positions."""
    tensors = [*module.named_parameters(), *module.named_buffers()]
    return {name: found for name, found in tensors if found.is_floating_point()}


def _leaves(arguments: Any) -> Iterator[Tensor]:
    if isinstance(arguments, Tensor):
        yield arguments
    elif isinstance(arguments, list | tuple):
        for part in arguments:
            yield from _leaves(part)


def _array(tensor: Tensor) -> NDArray[Any]:
    return (tensor.float() if tensor.is_floating_point() else tensor).cpu().numpy().copy()


def _rearranged(
    func: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any], array: NDArray[Any]
) -> list[NDArray[Any]]:
    """The results of a call that is given `array` as its first operand."""
    results = func(torch.from_numpy(np.require(array, requirements=("C", "W"))), *args, **kwargs)
    return [found.numpy() for found in _leaves(results)]


def _one_of(call: Callable[[NDArray[Any]], Any], index: int, array: NDArray[Any]) -> Any:
    return call(array)[index]


class Recorder(TorchFunctionMode):
    """Describes each torch call to the graph. It knows tensors by id, so it keeps them alive.

    With `keeps_computed`, weights that the module computes as it runs become constants.
    """

    def __init__(self, graph: Graph, module: nn.Module, x: Tensor, *, keeps_computed: bool) -> None:
        super().__init__()
        self.graph = graph
        self.keeps_computed = keeps_computed
        self.input = _array(x)
        self.values: dict[int, tuple[Tensor, int, Any]] = {id(x): (x, x._version, graph.input)}
        self.names = {
            id(found): (found, Constant.whole(name, found.shape))
            for name, found in named_tensors(module).items()
        }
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
        if isinstance(argument, list | tuple) and any(True for _ in _leaves(argument)):
            return [self.meaning(part) for part in argument]
        if not isinstance(argument, Tensor):
            return argument
        if id(argument) in self.values:
            _, version, value = self.values[id(argument)]
            if value is _FLAGS:
                return Flags([self.input], [_array(argument)])
            if version != argument._version:
                raise self.graph.refuse("its operand was changed in place through a view")
            return value
        if id(argument) in self.names:
            return self.names[id(argument)][1]
        if argument.dtype == torch.bool:
            return _array(argument)
        if id(argument) in self.computed and not self.keeps_computed:
            raise self.graph.refuse(
                "its weights are computed while the model runs, so a federation cannot merge "
                "them; keep them as a parameter or a buffer"
            )
        return self.graph.constant(_array(argument))

    def __torch_function__(
        self,
        func: Callable[..., Any],
        _types: Any,
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
    ) -> Any:
        kwargs = dict(kwargs or {})
        # A property arrives as its descriptor's `__get__`.
        source: Any = getattr(func, "__self__", func) if func.__name__ == "__get__" else func
        name = source.__name__.strip("_")
        if name in QUESTIONS:
            return func(*args, **kwargs)
        if "input" in kwargs and not args:
            args = [kwargs.pop("input")]
        operands = list(_leaves([*args, *kwargs.values()]))
        if name.endswith("_as") or name == "to" or name.startswith("new_"):
            operands = operands[: not name.startswith("new_")]  # others lend only their kind
        varying = [found for found in operands if id(found) in self.values]
        if not varying:
            return self._on_constants(name, func, args, kwargs, operands)

        self.graph.place = f"{name} in {self.path[-1] if self.path else 'the model'}"
        is_moved = len(varying) == 1 and args and varying[0] is args[0]
        if is_moved and name in RESHAPES | REARRANGEMENTS and self._kind(args[0]) is not _FLAGS:
            return self._move(name, func, args, kwargs)
        if name != "embedding" and all(map(self._is_from_tokens, varying)):
            result = func(*args, **kwargs)
            self._note(args[0] if name == "setitem" else result, lambda _: _FLAGS)
            return result
        if name not in CALLS:
            raise self.graph.refuse()
        given = [self.meaning(found) for found in args]
        named = {key: self.meaning(found) for key, found in kwargs.items()}
        result = func(*args, **kwargs)
        values = self._describe(name, given, named)
        self._note(result, (values if isinstance(values, tuple) else (values,)).__getitem__)
        return result

    def _kind(self, tensor: Tensor) -> Any:
        return self.values[id(tensor)][2]

    def _is_from_tokens(self, tensor: Tensor) -> bool:
        value = self._kind(tensor)
        return value is _FLAGS or (
            isinstance(value, Activation) and _holds_tokens(tensor) and value.operation.is_input
        )

    def _note(self, result: Any, value_of: Callable[[int], Any]) -> None:
        for index, tensor in enumerate(_leaves(result)):
            value = value_of(index)
            if isinstance(value, Activation) and self.graph.full_shape(value) != tensor.shape:
                raise self.graph.refuse(MIXES_BATCH)
            self.values[id(tensor)] = tensor, tensor._version, value

    def _describe(self, name: str, given: list[Any], named: dict[str, Any]) -> Any:
        def call(*operands: Any) -> Any:
            return CALLS[name](self.graph, *operands, **named)

        try:
            if name in ROW_CALLS:
                return self.graph.by_rows(call, given, has_matrix=name in MATRIX_CALLS)
            if name != "multi_head_attention_forward":
                for operand in given:
                    if isinstance(operand, BatchTensor):
                        self.graph.batch_first(operand)
            return call(*given)
        except (TypeError, AttributeError) as error:
            raise self.graph.refuse("it is called with other arguments than Covey knows") from error

    def _move(
        self, name: str, func: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]
    ) -> Any:
        """Record a call that changes no value."""
        x, was_tokens = self.meaning(args[0]), self._is_from_tokens(args[0])
        result = func(*args, **kwargs)
        if isinstance(x, AttentionScores):
            if name not in RESHAPES or result.shape != args[0].shape:
                raise self.graph.refuse("it rearranges attention's scores")
            self._note(result, lambda _: x)
        elif name in REARRANGEMENTS:
            cells = _rearranged(func, args[1:], kwargs, self.graph.batch_cells(x))
            self._note(result, lambda index: self.graph.tensor_of(x.operation, cells[index]))
        elif was_tokens and not _holds_tokens(result):
            self._note(result, lambda _: _FLAGS)
        elif result.is_floating_point() or _may_be_whole(x, result):
            self._note(result, lambda _: self.graph.reshape(x, result.shape))
        else:
            raise self.graph.refuse("it casts to whole numbers")
        return result

    def _on_constants(
        self,
        name: str,
        func: Callable[..., Any],
        args: Sequence[Any],
        kwargs: Mapping[str, Any],
        operands: list[Tensor],
    ) -> Any:
        result = func(*args, **kwargs)
        results = list(_leaves(result))
        if name == "embedding" and len(args) > 1:
            name, func, args, kwargs = "getitem", Tensor.__getitem__, (args[1], args[0]), {}
        first = self.names.get(id(args[0])) if args else None
        if first and name in REARRANGEMENTS:
            call = partial(_rearranged, func, args[1:], kwargs)
            for index, found in enumerate(results):
                view = first[1].viewed(partial(_one_of, call, index), found.shape)
                self.names[id(found)] = found, view
        elif first and name in RESHAPES and result.is_floating_point():
            self.names[id(result)] = result, first[1].reshaped(result.shape)
        elif any(id(found) in self.names or id(found) in self.computed for found in operands):
            for found in [args[0]] if name == "setitem" else results:
                self.names.pop(id(found), None)  # it may have been changed in place
                self.computed[id(found)] = found
        return result


def _holds_tokens(tensor: Tensor) -> bool:
    return tensor.dtype in (torch.int32, torch.int64)


def _may_be_whole(x: GraphTensor | BatchTensor, result: Tensor) -> bool:
    """Whether a cast keeps these values: those of a comparison, or the input's tokens."""
    return isinstance(x.operation.action, Above) or (x.operation.is_input and _holds_tokens(result))
