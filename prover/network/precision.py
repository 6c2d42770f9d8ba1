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
_CELLS_PER_ACTIVATION = 10
# A second byte for weights may add a fifth to the cells of a batch of 32, up to this many.
_SPARE_SHARE, _SMALL_BATCH, _MOST_SPARE_CELLS = 0.2, 32, 1 << 24


def assemble(encoding: Input, layers: Iterable[Layer]) -> Architecture:
    """The architecture that the layers' structure alone gives, as all parties must agree on it."""
    stack = tuple(layers)
    if is_plain(encoding, stack):
        return Architecture(encoding, stack)
    wide = _with_spare_bytes(widened(encoding, stack))
    fine = (at.with_intercepts(bits=16) if isinstance(at, Curve) else at for at in wide.layers)
    return replace(wide, layers=tuple(fine))


def is_plain(encoding: Input, layers: Iterable[Layer]) -> bool:
    """Whether the network has only bytes, and one scale for each layer."""
    return encoding.width == 1 and not any(isinstance(layer, GadgetLayer) for layer in layers)


def widened(encoding: Input, layers: Iterable[Layer]) -> Architecture:
    """The same function with activations of 16 bits, and a scale for each neuron.

    Weights have 8 bits, but for those of neurons with few inputs, and so have curves' tables.
    """
    wide = Architecture(encoding, tuple(map(_twin, layers)))
    few = {node for node, shape in wide.weight_shapes.items() if prod(shape[1:]) <= _FEW_INPUTS}
    return _with_wide_weights(wide, few)


def activation_cells(architecture: Architecture) -> int:
    """About how many cells the activations of one input take in a widened network's proof."""
    return _CELLS_PER_ACTIVATION * sum(map(prod, architecture.shapes[1:]))


def _with_spare_bytes(architecture: Architecture) -> Architecture:
    """Give the weights 16 bits wherever that costs little, the smallest layers first.

    Nothing can be measured before a federation trains, and 8 bits often change over 1% of classes.
    """
    spare = min(_SPARE_SHARE * _SMALL_BATCH * activation_cells(architecture), _MOST_SPARE_CELLS)
    sizes = {node: prod(shape) for node, shape in architecture.weight_shapes.items()}
    chosen = {node for node in sizes if architecture.row_format(node).weight > 1}
    for node in sorted(sizes.keys() - chosen, key=lambda node: (sizes[node], node)):
        if (spare := spare - sizes[node]) >= 0:
            chosen.add(node)
    return _with_wide_weights(architecture, chosen)


def _with_wide_weights(architecture: Architecture, nodes: set[int]) -> Architecture:
    layers = (
        replace(layer, weight_bits=16 if node in nodes else 8)
        if isinstance(layer, NeuronLayer)
        else layer
        for node, layer in architecture.nodes.items()
    )
    return replace(architecture, layers=tuple(layers))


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
        case Curve():
            return layer.with_intercepts(bits=8)
    return layer
