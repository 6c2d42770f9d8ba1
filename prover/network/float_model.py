"""A network in floats, with batch norm folded in: what is quantised, and what peers merge."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from math import prod

import numpy as np

from covey.prover.layers.base import InvalidNetwork, Neurons
from covey.prover.layers.functions import Floats
from covey.prover.network.architecture import Architecture
from covey.prover.network.inference import predict
from covey.prover.network.outputs import Predictions

_ACTIVATIONS_AT_ONCE = 1 << 20


@dataclass(frozen=True, eq=False)
class FloatModel:
    """One matrix of neurons for each linear layer. Inputs are real numbers, batch first.

    `ending` names a last function of the original model that keeps its classes, and is left out.
    """

    architecture: Architecture
    neurons: tuple[Neurons, ...]
    ending: str = ""

    def __post_init__(self) -> None:
        shapes = self.architecture.weight_shapes
        expected = [(shape[0], prod(shape[1:]) + 1) for shape in shapes.values()]
        if (found := [matrix.shape for matrix in self.neurons]) != expected:
            raise InvalidNetwork(f"the neurons have shapes {found}, not {expected}")
        for node, matrix in self.by_node.items():
            if not np.isfinite(matrix).all():
                raise InvalidNetwork(f"the weights of layer {node} hold NaN or infinity")

    @cached_property
    def by_node(self) -> dict[int, Neurons]:
        return dict(zip(self.architecture.weight_shapes, self.neurons, strict=True))

    def logits(self, x: Floats) -> Floats:
        """The logits, as [batch, logits]."""
        return np.concatenate([found[-1][:, 0, 0].T for found in self.activations(x)])

    def predict(self, x: Floats) -> Predictions:
        return predict(self.logits(x).T)

    def peaks(self, x: Floats) -> Floats:
        """The size of each node's largest output, as [nodes, batch]."""
        parts = [
            [np.abs(output).max(axis=(0, 1, 2)) for output in found]
            for found in self.activations(x)
        ]
        return np.concatenate(parts, axis=1)

    def activations(self, x: Floats) -> Iterator[list[Floats]]:
        """Each node's output [channels, height, width, batch], for one slice of `x` at a time."""
        shapes = self.architecture.shapes
        if len(x) == 0 or prod(x.shape[1:]) != prod(shapes[0]):
            raise InvalidNetwork(f"the model takes a batch of {shapes[0]}, not {x.shape}")
        count = self.architecture.inputs_at_once(_ACTIVATIONS_AT_ONCE)
        for start in range(0, len(x), count):
            part = np.asarray(x[start : start + count], np.float32).reshape(-1, *shapes[0])
            found: list[Floats] = [np.moveaxis(part, 0, -1)]
            with np.errstate(over="ignore", invalid="ignore"):
                for node, layer in self.architecture.nodes.items():
                    sources = [found[at] for at in layer.sources]
                    output = layer.floats(sources, self.by_node.get(node))
                    found.append(np.maximum(output, 0) if layer.relu else output)
            yield found
