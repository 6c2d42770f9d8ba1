"""Every model that can be built is proved, on every batch, at the edges of every range."""

from dataclasses import replace

import numpy as np
import pytest

from covey.prover.constraints.relations import MULTIPLIER_LIMIT
from covey.prover.layers.add import Add
from covey.prover.layers.average_pool import AveragePool
from covey.prover.layers.base import InvalidNetwork
from covey.prover.layers.input import Input
from covey.prover.layers.linear import Linear
from covey.prover.layers.rescale import LARGEST_SCALED
from covey.prover.layers.window import Window
from covey.prover.network.architecture import MAX_SOURCES, Architecture
from covey.prover.network.inference import run
from covey.prover.network.outputs import MAX_PROBES, SignatureRule
from tests.prover.layers import reference
from tests.prover.networks import every_layer, perceptron, random_batch, random_model
from tests.prover.proof.cheats import Cheat, honest, model_of

RULE = SignatureRule(MAX_PROBES, min_inputs=1)
LOWEST, HIGHEST = (-128, -(1 << 23)), (127, (1 << 23) - 1)


def at_the_bound(architecture, parameters):
    """The model with the largest multipliers that it may have."""
    model = model_of(architecture, parameters, 0)

    def largest(node, count):
        layer = architecture.nodes[node]
        bound = layer.largest_sum(architecture.shapes[layer.sources[0]], model.parameters.get(node))
        return (min(LARGEST_SCALED // max(bound * count, 1), MULTIPLIER_LIMIT - 1),) * count

    counts = architecture.multiplier_counts.items()
    return replace(model, multipliers={node: largest(node, count) for node, count in counts})


def accept_on_extreme_inputs(verifiers, srs, model, column_power=10):
    shape = model.architecture.input.shape
    batch = np.stack([np.full(shape, value, np.uint8) for value in (0, 255)])
    proved = honest(srs, model, batch, RULE, column_power)
    verifiers.accept(proved)
    classes = [reference.predicted(reference.results(model, sample)[-1]) for sample in batch]
    assert list(proved.statement.outputs[:2]) == classes
    return run(model, batch)


@pytest.mark.parametrize("zero_point", [0, 255])
@pytest.mark.parametrize("extreme", [LOWEST, HIGHEST, (-128, 0), (127, 0), (0, 0)], ids=str)
def test_every_layer_at_its_bounds(verifiers, srs, extreme, zero_point):
    architecture = every_layer()
    architecture = replace(architecture, input=replace(architecture.input, zero_point=zero_point))
    model = at_the_bound(architecture, dict.fromkeys(architecture.weight_shapes, extreme))
    accept_on_extreme_inputs(verifiers, srs, model)


@pytest.mark.parametrize("zero_point", [0, 255])
@pytest.mark.parametrize("relu", [False, True])
def test_largest_excess_at_both_ends(verifiers, srs, relu, zero_point):
    layers = Add(sources=(0,) * MAX_SOURCES, relu=relu), Linear(sources=(1,), neurons=2)
    architecture = Architecture(Input(shape=(1, 1, 1), zero_point=zero_point), layers)
    model = at_the_bound(architecture, {2: ([[1], [-1]], 0)})
    trace = accept_on_extreme_inputs(verifiers, srs, model)
    assert np.abs(trace[1].wide).max() > 0.99 * 2**32
    with pytest.raises(InvalidNetwork, match="overflow"):
        replace(model, multipliers={1: tuple(by + 1 for by in model.multipliers[1])})


@pytest.mark.parametrize("inputs", [1, 257, 258, 1000])
@pytest.mark.parametrize("zero_point", [0, 255])
def test_logits_as_far_apart_as_they_can_be(verifiers, srs, inputs, zero_point):
    """At 257 inputs a logit's bound is just below 2^24, and its limbs are as full as they get."""
    weights, biases = [[-128], [127], [-128], [127]], [LOWEST[1], HIGHEST[1], HIGHEST[1], LOWEST[1]]
    model = model_of(perceptron(inputs, 4, zero_point=zero_point), {1: (weights, biases)})
    accept_on_extreme_inputs(verifiers, srs, model)


@pytest.mark.parametrize("extreme", [LOWEST, HIGHEST], ids=str)
def test_single_logit_at_its_bound(verifiers, srs, extreme):
    accept_on_extreme_inputs(verifiers, srs, model_of(perceptron(300, 1), {1: extreme}))


@pytest.mark.parametrize(
    ("widths", "batch_size"),
    [
        ((1, 1), 1),
        ((3, *[3] * 40, 2), 2),
        ((5000, 3, 2), 1),
        ((2, 3000, 2), 1),
        ((2, 2, 256), 3),
        ((2, 2, 257), 3),
        ((2, 2, 3), 1000),
    ],
    ids=["least", "deep", "wide input", "wide layer", "256 classes", "257 classes", "large batch"],
)
def test_perceptrons_of_any_depth_and_width(verifiers, srs, widths, batch_size):
    rng, architecture = np.random.default_rng(0), perceptron(*widths)
    batch = random_batch(architecture, batch_size, rng)
    verifiers.accept(honest(srs, random_model(architecture, rng), batch, RULE, 12))


def test_window_with_more_taps_than_the_circuit_has_cells(verifiers, srs):
    pool = AveragePool(sources=(0,), window=Window((1, 4096), padding=(0, 4095, 0, 0)))
    architecture = Architecture(Input(shape=(1, 1, 1)), (pool, Linear(sources=(1,), neurons=2)))
    model = model_of(architecture, {2: ([[-1], [1]], 0)}, 4000)
    cheat = Cheat(model, np.full((1, 1, 1, 1), 255, np.uint8))
    assert cheat.circuit.layout.address_bits < 12
    true = cheat.prove(srs)
    cheat.add_to_sum(1, 0, -255)
    verifiers.reject(cheat.prove(srs))
    verifiers.accept(true)
