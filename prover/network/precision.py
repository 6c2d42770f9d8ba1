"""Which layers get 8 bits and which 16. A network of plain layers alone is left as it is."""

from collections.abc import Iterable
from dataclasses import replace
from math import prod

from covey.prover.layers.add import Add
from covey.prover.layers.arithmetic import Mean, Sum
from covey.prover.layers.average_pool import AveragePool
from covey.prover.layers.curve import Curve
from covey.prover.layers.gadget import GadgetLayer
from covey.prover.layers.input import Input
from covey.prover.layers.linear import Linear
from covey.prover.layers.lookup import Lookup
from covey.prover.layers.neurons import NeuronLayer
from covey.prover.layers.scaled_linear import ScaledLinear
from covey.prover.network.architecture import Architecture, Layer

_FEW_INPUTS = 32  # such a neuron's weights are few beside its activations, and their errors large


def assemble(encoding: Input, layers: Iterable[Layer]) -> Architecture:
    """The architecture that the layers' structure alone gives, as all parties must agree on it."""
    stack = tuple(layers)
    return Architecture(encoding, stack) if is_plain(encoding, stack) else widened(encoding, stack)


def is_plain(encoding: Input, layers: Iterable[Layer]) -> bool:
    """Whether the network has only bytes, and one scale for each layer."""
    return encoding.width == 1 and not any(isinstance(layer, GadgetLayer) for layer in layers)


def widened(encoding: Input, layers: Iterable[Layer]) -> Architecture:
    """The same function with activations of 16 bits, and a scale for each neuron."""
    wide = Architecture(encoding, tuple(map(_twin, layers)))
    return Architecture(
        encoding,
        tuple(
            replace(layer, weight_bits=16)
            if isinstance(layer, NeuronLayer) and prod(wide.weight_shapes[node][1:]) <= _FEW_INPUTS
            else layer
            for node, layer in wide.nodes.items()
        ),
    )


def _twin(layer: Layer) -> Layer:
    match layer:
        case Linear(sources=sources, relu=relu):
            return ScaledLinear(
                sources=sources, relu=relu, neurons=layer.neurons, window=layer.window
            )
        case Add():
            return Sum(sources=layer.sources, relu=layer.relu)
        case AveragePool():
            return Mean(sources=layer.sources, relu=layer.relu, window=layer.window)
        case Lookup():
            return Curve.of(layer.pointwise, *layer.sources)
    return layer
