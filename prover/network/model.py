"""A party's quantised network. One that exists can be proved on every batch."""

from dataclasses import dataclass
from math import inf

import numpy as np

from covey.prover.constraints.relations import MULTIPLIER_LIMIT
from covey.prover.layers.base import InvalidNetwork, Parameters, SumLayer
from covey.prover.layers.gadget import GadgetLayer
from covey.prover.layers.rescale import LARGEST_SCALED
from covey.prover.network.architecture import Architecture

Multipliers = dict[int, tuple[int, ...]]


@dataclass(frozen=True, eq=False)
class IntegerModel:
    """Private parameters and public multipliers, by node.

    A rescaled node gives `round(sum(multiplier * sum of a source) / 2^16)`, saturated to a byte.
    A layer of gadgets says what its own multipliers are for.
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
            if isinstance(layer, GadgetLayer):
                ratios = layer.ratios(self.architecture.source_ports(node))
                pairs = zip(self.multipliers.get(node, ()), ratios, strict=True)
                if any(multiplier > ratio.limit for multiplier, ratio in pairs):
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
            form = self.architecture.row_format(node)
            types = found.row_format, found.weights.dtype, found.bias.dtype
            if types != (form, form.weight_type, form.bias_type):
                raise InvalidNetwork(
                    f"layer {node} needs {form.weight_type} weights and an {form.bias_type} bias"
                )
            if found.bias.shape != shapes[node][:1]:
                raise InvalidNetwork(f"layer {node} needs one bias for each neuron")
            if found.bias.min() < -form.bias_offset or found.bias.max() >= form.bias_offset:
                raise InvalidNetwork(f"a bias of layer {node} does not fit {8 * form.bias} bits")
            if form.divisor and not _are_divisors(found):
                raise InvalidNetwork(
                    f"each neuron of layer {node} needs a divisor from 1 to 2^{8 * form.divisor}"
                )


def _are_divisors(parameters: Parameters) -> bool:
    found, most = parameters.divisors, 1 << 8 * parameters.row_format.divisor
    if found is None or found.shape != parameters.bias.shape or found.dtype != np.int64:
        return False
    return bool(1 <= found.min() <= found.max() <= most)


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
