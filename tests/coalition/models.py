"""Small random models, and what their neurons' rows should be."""

import numpy as np

from covey.prover.circuit.weights import neuron_bytes
from covey.prover.layers.base import Parameters
from covey.prover.layers.input import Input
from covey.prover.layers.linear import Linear
from covey.prover.layers.window import Window
from covey.prover.network.architecture import Architecture
from covey.prover.network.model import IntegerModel


def perceptron(inputs, *widths):
    layers = [
        Linear(sources=(node,), neurons=width, relu=node + 1 < len(widths))
        for node, width in enumerate(widths)
    ]
    return Architecture(Input(shape=(inputs, 1, 1)), tuple(layers))


CONVOLUTIONAL = Architecture(
    Input(shape=(3, 6, 6)),
    (
        Linear(sources=(0,), neurons=5, window=Window((3, 3)), relu=True),
        Linear(sources=(1,), neurons=3),
    ),
)


def random_model(architecture, seed=0):
    rng = np.random.default_rng(seed)
    parameters = {
        node: Parameters(
            rng.integers(-128, 128, shape, np.int8), rng.integers(-5000, 5000, shape[0], np.int32)
        )
        for node, shape in architecture.weight_shapes.items()
    }
    multipliers = {node: (50,) * count for node, count in architecture.multiplier_counts.items()}
    return IntegerModel(architecture, parameters, multipliers, (0.01,) * len(architecture.shapes))


def rows_of(model):
    layers = (neuron_bytes(model.parameters[node]) for node in model.architecture.weight_shapes)
    return [row.tolist() for layer in layers for row in layer]
