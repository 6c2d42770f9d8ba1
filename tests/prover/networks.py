"""Small integer networks with random parameters, for tests and benchmarks."""

import numpy as np

from covey.prover.layers.add import Add
from covey.prover.layers.average_pool import AveragePool
from covey.prover.layers.base import Parameters
from covey.prover.layers.input import Input
from covey.prover.layers.linear import Linear
from covey.prover.layers.lookup import Lookup
from covey.prover.layers.max_pool import MaxPool
from covey.prover.layers.rescale import LARGEST_SCALED
from covey.prover.layers.window import Window
from covey.prover.network.architecture import Architecture
from covey.prover.network.model import IntegerModel

HALVING = Window((2, 2), (2, 2))


def perceptron(*widths, zero_point=0):
    last = len(widths) - 2
    layers = [
        Linear(sources=(at,), neurons=width, relu=at < last) for at, width in enumerate(widths[1:])
    ]
    return Architecture(Input(shape=(widths[0], 1, 1), zero_point=zero_point), tuple(layers))


def table(source, entries=None):
    if entries is None:
        entries = np.rint(128 + 127 * np.tanh((np.arange(256) - 128) / 32))
    return Lookup(
        sources=(source,),
        function="tanh",
        table=tuple(map(int, entries)),
        input_scale=1 / 32,
        output_scale=1 / 127,
        zero_point=128,
    )


def every_layer():
    """One of each kind of layer, at sizes that are not powers of two."""
    layers = (
        Linear(sources=(0,), neurons=3, window=Window((3, 2), (1, 2), (1, 0, 1, 1)), relu=True),
        Linear(sources=(1,), neurons=3, window=Window((3, 3), padding=(1, 1, 1, 1))),
        Add(sources=(1, 2)),
        table(3),
        MaxPool(sources=(4,), window=Window((2, 2), (2, 1))),
        AveragePool(sources=(5,), window=Window((2, 1))),
        Linear(sources=(6,), neurons=3),
    )
    return Architecture(Input(shape=(2, 5, 6), zero_point=33), layers)


def random_window(rng, shape):
    padding = tuple(rng.integers(0, 2, 4).tolist())
    size = [int(rng.integers(1, min(3, side) + 1)) for side in shape[1:]]
    return Window(tuple(size), tuple(rng.integers(1, 3, 2).tolist()), padding)


def random_architecture(rng):
    source = Input(shape=tuple(rng.integers(1, 7, 3).tolist()), zero_point=int(rng.integers(256)))
    layers, shapes = [], [source.shape]
    for at in range(rng.integers(0, 5)):
        window, relu = random_window(rng, shapes[at]), bool(rng.integers(2))
        neurons = int(rng.integers(1, 6))
        alike = [node for node, shape in enumerate(shapes) if shape == shapes[at]]
        choices = [
            Linear(sources=(at,), neurons=neurons, window=window, relu=relu),
            Linear(sources=(at,), neurons=neurons, relu=relu),
            MaxPool(sources=(at,), window=window),
            AveragePool(sources=(at,), window=window, relu=relu),
            Add(sources=(at, int(rng.choice(alike))), relu=relu),
            table(at, rng.integers(0, 256, 256)),
        ]
        layers.append(choices[rng.integers(len(choices))])
        shapes.append(layers[-1].output_shape(shapes[at]))
    at, classes = len(layers), int(rng.integers(1, 6))
    pointwise = Linear(sources=(at,), neurons=classes, window=Window((1, 1)))
    whole = Window(shapes[at][1:])
    heads = [
        [Linear(sources=(at,), neurons=classes)],
        [Linear(sources=(at,), neurons=classes), table(at + 1)],
        [pointwise, AveragePool(sources=(at + 1,), window=whole)],
        [pointwise, MaxPool(sources=(at + 1,), window=whole)],
    ]
    return Architecture(source, (*layers, *heads[rng.integers(len(heads))]))


def random_model(architecture, rng):
    """Multipliers such that some activations saturate at each end and most do not."""
    parameters = {
        node: Parameters(
            rng.integers(-128, 128, shape, np.int8),
            rng.integers(-5000, 5000, shape[0], np.int32),
        )
        for node, shape in architecture.weight_shapes.items()
    }
    multipliers = {}
    for node, count in architecture.multiplier_counts.items():
        layer = architecture.nodes[node]
        largest = layer.largest_sum(architecture.shapes[layer.sources[0]], parameters.get(node))
        fan_in = parameters[node].weights[0].size if node in parameters else 1
        fitting = min(int(2**24 * fan_in**0.5), LARGEST_SCALED // count) // largest
        multipliers[node] = tuple(rng.integers(fitting // 2, fitting + 1, count).tolist())
    return IntegerModel(architecture, parameters, multipliers, (1.0,) * len(architecture.shapes))


def random_batch(architecture, size, rng):
    return rng.integers(0, 256, (size, *architecture.input.shape), np.uint8)


def lenet5():
    layers = (
        Linear(sources=(0,), neurons=6, window=Window((5, 5), padding=(2, 2, 2, 2)), relu=True),
        MaxPool(sources=(1,), window=HALVING),
        Linear(sources=(2,), neurons=16, window=Window((5, 5)), relu=True),
        MaxPool(sources=(3,), window=HALVING),
        Linear(sources=(4,), neurons=120, relu=True),
        Linear(sources=(5,), neurons=84, relu=True),
        Linear(sources=(6,), neurons=10),
    )
    return Architecture(Input(shape=(1, 28, 28)), layers)


def tclearn_cnn():
    layers = (
        Linear(sources=(0,), neurons=32, window=Window((3, 3)), relu=True),
        Linear(sources=(1,), neurons=64, window=Window((3, 3)), relu=True),
        MaxPool(sources=(2,), window=HALVING),
        Linear(sources=(3,), neurons=128, relu=True),
        Linear(sources=(4,), neurons=10),
    )
    return Architecture(Input(shape=(1, 28, 28)), layers)
