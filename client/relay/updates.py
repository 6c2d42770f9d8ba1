"""A change of a model's weights as the bounded integers of a hidden sum, and a sum as floats.

A tensor's columns are its inputs: each holds the weights of one input into all outputs. A column is
sent in units of its own bound, so the limits that a member proves never change.
"""

import hashlib
import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from covey.client.importers.torch_module import is_frozen
from covey.client.training.loss import TrainingError
from covey.client.training.weights import dump_tensors
from covey.coalition.voting.bounds import SIGNALS, Signals, signals_of
from covey.prover import domains
from covey.prover.circuit.blocks import LARGEST_VALUE, UpdateBlock

Flat = NDArray[np.float32]
"""One number for each weight that members train, column after column."""

STATISTICS = ("running_mean", "running_var")
# An attacker sends every column at its bound, so an honest column is lengthened towards it too.
_MOST_STRETCH = 2
_TALLEST_TO_BLUR = 3


class _Part(NamedTuple):
    """One trained tensor: its names, which are several if layers share it, and its places."""

    names: list[str]
    block: UpdateBlock
    values: slice
    columns: slice


class UpdateLayout:
    """Where each trained weight lies in an update. `module` has the initial weights.

    Frozen weights and constant buffers have no place, so no member can change them.
    """

    def __init__(self, module: nn.Module) -> None:
        self._tensors = {name: one.cpu().clone() for name, one in module.state_dict().items()}
        self._parts: list[_Part] = []
        self.values = self.columns = 0
        for names in _trained_names(module):
            tensor = self._tensors[names[0]]
            height = len(tensor) if tensor.ndim else 1
            block = UpdateBlock.of_weights(tensor.numel() // height, height)
            values = slice(self.values, self.values + block.size)
            columns = slice(self.columns, self.columns + block.columns)
            self._parts.append(_Part(names, block, values, columns))
            self.values, self.columns = values.stop, columns.stop
        if not self._parts:
            raise TrainingError("the model has nothing to train: all its weights are frozen")
        signals = UpdateBlock.of_signals(SIGNALS * self.columns)
        self.blocks = (*(part.block for part in self._parts), signals)
        self.size = self.values + signals.size
        self.initial = self.flatten(self._tensors)

    @property
    def heights(self) -> NDArray[np.int64]:
        """The number of values in each column."""
        blocks = self.blocks[:-1]
        return np.repeat([one.height for one in blocks], [one.columns for one in blocks])

    def places_of(self, *endings: str) -> Iterator[slice]:
        """Where the tensors lie whose names end so."""
        return (part.values for part in self._parts if part.names[0].endswith(endings))

    def flatten(self, tensors: Mapping[str, Tensor]) -> Flat:
        parts = (tensors[part.names[0]].reshape(part.block.height, -1) for part in self._parts)
        return torch.cat([rows.T.flatten().float() for rows in parts]).numpy()

    def weights(self, flat: Flat) -> bytes:
        """The whole model's weights file, with these values for the trained weights."""
        tensors = dict(self._tensors)
        for part in self._parts:
            like = tensors[part.names[0]]
            rows = torch.tensor(flat[part.values]).view(-1, part.block.height).T
            tensors |= dict.fromkeys(part.names, rows.reshape(like.shape).to(like.dtype))
        return dump_tensors(tensors)

    def encode(self, change: Flat, bounds: NDArray[np.float64], weight: int) -> NDArray[np.int8]:
        """Scale each column to its bound, apply the weight, round, and add the signals."""
        update, lengths = np.empty(self.size, np.int8), np.empty(self.columns)
        for _, block, values, columns in self._parts:
            floats = change[values].reshape(-1, block.height).astype(np.float64)
            lengths[columns] = np.linalg.norm(floats, axis=1)
            longest = math.sqrt(block.limit(weight))
            floats *= (
                longest / np.maximum(lengths[columns], bounds[columns] / _MOST_STRETCH)[:, None]
            )
            if block.height <= _TALLEST_TO_BLUR:
                floats *= _secret_factors(change, columns)[:, None]
            update[values] = _rounded(floats, block.limit(weight)).ravel()
        update[self.values :] = signals_of(lengths, bounds).ravel()
        return update

    def decode(
        self, total: NDArray[np.integer[Any]], bounds: NDArray[np.float64], weights: Sequence[int]
    ) -> tuple[NDArray[np.float64], Signals]:
        """From a sum of updates, the weighted mean change and the mean of each signal."""
        change = total[: self.values].astype(np.float64)
        for _, block, values, columns in self._parts:
            units = bounds[columns] / (math.sqrt(block.unit) * sum(weights))
            change[values] *= units.repeat(block.height)
        return change, total[self.values :].reshape(SIGNALS, -1) / len(weights)


def _trained_names(module: nn.Module) -> list[list[str]]:
    """The names of each tensor that training changes: parameters and batch norm's statistics."""
    names = defaultdict(list)
    for name, tensor in module.state_dict(keep_vars=True).items():
        layer, _, own = name.rpartition(".")
        is_statistic = own in STATISTICS and not is_frozen(module.get_submodule(layer))
        if tensor.numel() and (tensor.requires_grad or is_statistic):
            names[id(tensor)].append(name)
    return list(names.values())


def _secret_factors(change: Flat, columns: slice) -> NDArray[np.float64]:
    """A factor from a half to one for each of these columns, which only the change's owner knows.

    Most columns go at their bound. Without this, a sum of columns of one value would be the public
    weights with a sign each, and so show every member's sign. One change gets one set of factors.
    """
    seed = domains.SUM_BLUR + columns.start.to_bytes(8) + change.tobytes()
    draws = hashlib.shake_256(seed).digest(columns.stop - columns.start)
    return (np.frombuffer(draws, np.uint8) + 256.5) / 512


def _rounded(columns: NDArray[np.float64], limit: int) -> NDArray[np.float64]:
    """Round to the nearest, shrinking the columns whose squares then add up to over the limit."""
    columns = columns.clip(-LARGEST_VALUE, LARGEST_VALUE)
    rounded, over = np.rint(columns), np.arange(len(columns))
    while len(over := over[np.square(rounded[over]).sum(axis=1) > limit]):
        columns[over] *= 0.99
        rounded[over] = np.rint(columns[over])
    return rounded
