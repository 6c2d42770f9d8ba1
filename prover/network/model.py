"""A party's quantised network. One that exists can be proved on every batch."""

from dataclasses import dataclass
from math import inf

import numpy as np

from covey.prover.layers.base import InvalidNetwork, Parameters, SumLayer
from covey.prover.layers.linear import BIAS_OFFSET
from covey.prover.layers.rescale import LARGEST_SCALED, MULTIPLIER_LIMIT
from covey.prover.network.architecture import Architecture

Multipliers = dict[int, tuple[int, ...]]


@dataclass(frozen=True, eq=False)
class IntegerModel:
    """Private parameters and public multipliers, by node.

    A rescaled node gives `round(sum(multiplier * sum of a source) / 2^16)`, saturated to a byte.
    `scales` holds the real value of one unit of each node's output, the input's first. Inference
    never reads them: they are public so that a peer can turn neurons back into floats.
    """

    architecture: Architecture
    parameters: dict[int, Parameters]
    multipliers: Multipliers
    scales: tuple[float, ...]

    def __post_init__(self) -> None:
        check_scales(self.architecture, self.multipliers, self.scales)
        self._check_parameters()
        for node, layer in self.architecture.nodes.items():
            if isinstance(layer, SumLayer) and node in self.multipliers:
                source = self.architecture.shapes[layer.sources[0]]
                largest = layer.largest_sum(source, self.parameters.get(node))
                if largest * sum(self.multipliers[node]) > LARGEST_SCALED:
                    raise InvalidNetwork(
                        f"some input would overflow layer {node}: its scale is too small"
                    )

    def _check_parameters(self) -> None:
        shapes = {node: found.weights.shape for node, found in self.parameters.items()}
        if shapes != self.architecture.weight_shapes:
            raise InvalidNetwork(
                f"the weights have shapes {shapes}, not {self.architecture.weight_shapes}"
            )
        for node, found in self.parameters.items():
            if found.weights.dtype != np.int8 or found.bias.dtype != np.int32:
                raise InvalidNetwork(f"layer {node} needs int8 weights and an int32 bias")
            if found.bias.shape != shapes[node][:1]:
                raise InvalidNetwork(f"layer {node} needs one bias for each neuron")
            if found.bias.min() < -BIAS_OFFSET or found.bias.max() >= BIAS_OFFSET:
                raise InvalidNetwork(f"a bias of layer {node} does not fit 24 bits")


def check_scales(
    architecture: Architecture, multipliers: Multipliers, scales: tuple[float, ...]
) -> None:
    """Refuse public numbers that are not one model's for this architecture."""
    if {node: len(found) for node, found in multipliers.items()} != architecture.multiplier_counts:
        raise InvalidNetwork("each rescaled layer needs one multiplier for each of its sources")
    for node, found in multipliers.items():
        if min(found) < 0 or max(found) >= MULTIPLIER_LIMIT:
            raise InvalidNetwork(f"a multiplier of layer {node} does not fit 24 bits")
    if len(scales) != len(architecture.shapes) or not all(0 < scale < inf for scale in scales):
        raise InvalidNetwork("the input and each layer need one positive, finite scale")
