"""Cheating provers for the layers that sum: dense, convolution, average pool and addition."""

from dataclasses import replace

import numpy as np
import pytest

from covey.prover.layers.add import Add
from covey.prover.layers.average_pool import AveragePool
from covey.prover.layers.base import Parameters
from covey.prover.layers.input import Input
from covey.prover.layers.linear import Linear
from covey.prover.layers.window import Window
from covey.prover.network.architecture import Architecture
from covey.prover.network.inference import run
from tests.prover.networks import perceptron
from tests.prover.proof.cheats import Cheat

IMAGE = Input(shape=(2, 4, 3), zero_point=40)
WINDOW = Window((3, 2), stride=(2, 1), padding=(1, 0, 1, 1))
CONVOLUTION = Linear(sources=(0,), neurons=3, window=WINDOW)
POOL = AveragePool(sources=(0,), window=WINDOW)
FIRST, LAST = (0, 0, 0, 0), (-1, -1, -1, -1)

windowed = pytest.mark.parametrize("layer", [CONVOLUTION, POOL], ids=["convolution", "pool"])


def classified(*layers):
    return Cheat.random(Architecture(IMAGE, (*layers, Linear(sources=(len(layers),), neurons=2))))


def claim_sums_of(cheat, node, model, batch=None):
    """Say that the node's sums are what another model computes there."""
    wide = run(model, cheat.batch if batch is None else batch)[node].wide
    assert (wide != cheat.trace[node].wide).any()
    cheat.claim(node, wide=wide)


def with_first_layer(model, layer, source=IMAGE):
    return replace(
        model, architecture=Architecture(source, (layer, *model.architecture.layers[1:]))
    )


@pytest.mark.parametrize("node", [1, 2, 3])
@pytest.mark.parametrize(("cell", "amount"), [(FIRST, 1), (LAST, -1)], ids=["first", "last"])
def test_rejects_pre_activation_off_by_one(verifiers, node, cell, amount):
    cheat = Cheat.random(perceptron(5, 3, 6, 3))
    cheat.add_to_sum(node, cell, amount)
    verifiers.stop(cheat, "3.leads" if node == 3 else f"{node}.rescale")


def test_rejects_errors_that_cancel_across_cells(verifiers):
    cheat = Cheat.random(perceptron(5, 3, 3))
    cheat.add_to_sum(1, FIRST, 1)
    cheat.add_to_sum(1, LAST, -1)
    verifiers.stop(cheat, "1.rescale")


def test_rejects_errors_that_cancel_across_layers(verifiers):
    cheat = Cheat.random(perceptron(5, 3, 3, 3))
    for node, error in (1, 1), (2, -1):
        cheat.put(f"{node}.remainder", FIRST, cheat.get(f"{node}.remainder", FIRST) + error)
    verifiers.stop(cheat, "1.rescale", "2.rescale")


def test_rejects_bias_left_out(verifiers):
    cheat = Cheat.random(perceptron(5, 3, 3))
    cheat.add_to_sum(1, 2, -int(cheat.model.parameters[1].bias[2]))
    verifiers.stop(cheat, "1.rescale")


@windowed
@pytest.mark.parametrize("cell", [FIRST, LAST], ids=["first", "last"])
def test_rejects_window_sum_off_by_one(verifiers, layer, cell):
    cheat = classified(layer)
    cheat.add_to_sum(1, cell, 1)
    verifiers.stop(cheat, "1.rescale")


@windowed
@pytest.mark.parametrize(
    "window",
    [replace(WINDOW, stride=(1, 1), padding=(0, 0, 0, 1)), replace(WINDOW, padding=(1, 1, 1, 0))],
    ids=["stride", "padding"],
)
def test_rejects_other_window(verifiers, layer, window):
    cheat = classified(layer)
    claim_sums_of(cheat, 1, with_first_layer(cheat.model, replace(layer, window=window)))
    verifiers.stop(cheat, "1.rescale")


@windowed
@pytest.mark.parametrize("value", [0, 200])
def test_rejects_value_in_the_padding_that_reaches_an_output(verifiers, layer, value):
    """A row of three cells is kept as four, and the fourth lies under the last window."""
    cheat = classified(layer)
    unpadded = replace(layer, window=replace(WINDOW, padding=(1, 0, 1, 0)))
    wider = with_first_layer(cheat.model, unpadded, replace(IMAGE, shape=(2, 4, 4)))
    batch = np.pad(cheat.batch, [(0, 0), (0, 0), (0, 0), (0, 1)], constant_values=value)
    claim_sums_of(cheat, 1, wider, batch)
    for channel, row, sample in np.ndindex(2, 4, len(batch)):
        cheat.put_cell("batch", (channel, row, 3, sample), value)
    verifiers.stop(cheat, "1.rescale")


def test_values_in_the_padding_of_weights_and_batch_change_nothing(verifiers, srs):
    cheat = classified(CONVOLUTION)
    cheat.put_cell("batch", (1, 2, 3, 0), 200)
    cheat.put_cell("batch", (1, 2, 0, 3), 200)
    cheat.put_cell("1.weights", (1, 3, 0, 0), 200)
    cheat.put_cell("1.weights", (1, 0, 0, 3), 200)
    verifiers.accept(cheat.prove(srs))


def test_rejects_flipped_filter(verifiers):
    cheat = classified(CONVOLUTION)
    parameters = cheat.model.parameters
    flipped = replace(parameters[1], weights=parameters[1].weights[:, :, ::-1, ::-1].copy())
    claim_sums_of(cheat, 1, replace(cheat.model, parameters={**parameters, 1: flipped}))
    verifiers.stop(cheat, "1.rescale")


def test_rejects_globally_pooled_logit_off_by_one(verifiers):
    head = AveragePool(sources=(1,), window=Window((2, 3)))
    cheat = Cheat.random(Architecture(IMAGE, (CONVOLUTION, head)))
    cheat.add_to_sum(2, LAST, 1)
    verifiers.stop(cheat, "2.leads")


@pytest.fixture
def residual():
    return classified(Linear(sources=(0,), neurons=2, window=Window((1, 1))), Add(sources=(1, 0)))


def test_rejects_addition_off_by_one(verifiers, residual):
    residual.add_to_sum(2, LAST, 1)
    verifiers.stop(residual, "2.rescale")


@pytest.mark.parametrize(
    "change",
    [lambda a, b: (b, a), lambda a, b: (a, a), lambda a, b: (a, 0)],
    ids=["swapped", "first for both", "shortcut left out"],
)
def test_rejects_addition_with_other_multipliers(verifiers, residual, change):
    model = residual.model
    multipliers = {**model.multipliers, 2: change(*model.multipliers[2])}
    claim_sums_of(residual, 2, replace(model, multipliers=multipliers))
    verifiers.stop(residual, "2.rescale")


@pytest.mark.parametrize("weight", [-128, 127])
def test_long_sums_of_the_largest_numbers_are_exact(weight):
    layer = Linear(sources=(0,), neurons=2, window=Window((3, 3)))
    weights, source = np.full((2, 200, 3, 3), weight, np.int8), np.full((200, 9, 5, 30), 255, "i2")
    weights[1, 0, 0, 0], source[0, 8, 4, 0] = 1, 254
    expected = np.einsum("ncij,cijyxb->nyxb", weights.astype(np.int64), layer.patches(source)) + 7
    assert (layer.sum(source, Parameters(weights, np.full(2, 7, np.int32))) == expected).all()
