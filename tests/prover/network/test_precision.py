"""Networks of gadgets against their floats: quantising, measuring, and neurons that travel."""

from dataclasses import replace

import numpy as np
import pytest

from covey.coalition.merge.offers import Offer, Standing
from covey.coalition.merge.scales import ScaleFit
from covey.prover.layers.base import InvalidNetwork
from covey.prover.layers.curve import Curve
from covey.prover.layers.functions import FORMULAS, SELU, Pointwise
from covey.prover.layers.input import Input
from covey.prover.layers.linear import Linear
from covey.prover.network.architecture import Architecture
from covey.prover.network.calibrate import quantise_calibrated
from covey.prover.network.dequantise import dequantise, dequantise_neurons
from covey.prover.network.float_model import FloatModel
from covey.prover.network.inference import logits_of, run
from covey.prover.network.precision import assemble, is_plain
from covey.prover.network.quantise import quantise
from covey.prover.network.weights import neuron_addresses, neuron_bytes, weight_cells
from tests.prover.gadget_networks import (
    Stack,
    convolutional,
    random_floats,
    random_gadget_architecture,
    transformer,
    usual_batch,
)
from tests.prover.networks import every_layer, perceptron

NETWORKS = {
    "transformer": lambda: transformer(channels=16),
    "causal transformer": lambda: transformer(channels=16, causal=True),
    "convolutional": convolutional,
}
CONSTANTS = {
    "hard_sigmoid": (1 / 6, 0.5),
    "clip": (0, 6),
    "leaky_relu": (0.01,),
    "elu": SELU,
    "celu": (2,),
}


def drawn(architecture, count=64, seed=0):
    rng = np.random.default_rng(seed)
    samples = architecture.input.decode(usual_batch(architecture, count, rng))
    return random_floats(architecture, rng), samples


def error(floats, integers, x):
    found = logits_of(integers, integers.architecture.input.encode(x)) * integers.scales[-1]
    return (found - floats.logits(x)).std() / floats.logits(x).std()


@pytest.mark.parametrize("network", NETWORKS)
def test_the_integers_follow_the_floats_on_other_inputs(network):
    floats, x = drawn(NETWORKS[network](), 128)
    assert error(floats, quantise(floats, x[:64]), x[64:]) < 0.03


@pytest.mark.parametrize("name", FORMULAS)
@pytest.mark.parametrize(("span", "bits"), [(0.5, 8), (8, 8), (100, 8), (2, 16)])
def test_a_curve_follows_its_function_at_any_scale(name, span, bits):
    function, net = (
        Pointwise(name, CONSTANTS.get(name, ())),
        Stack(Input.of_tokens((1, 1, 1), 2**16)),
    )
    net.add(Curve.of(function, net.linear(0, 1, weight_bits=16)).with_intercepts(bits))
    rows = np.float32([[span / 2**15, -span]]), np.float32([[1, 0]])
    tokens = np.arange(0, 2**16, 7)[:, None]
    model = quantise(FloatModel(net.ending_in(1), rows), tokens)
    trace = run(model, model.architecture.input.encode(tokens), with_hints=False)
    x, y = ((trace[node].output - 2.0**15) * model.scales[node] for node in (1, 2))
    # Softsign's tails never become straight.
    allowed = 0.06 if name == "softsign" else 0.004 if bits == 8 else 0.0005
    assert np.abs(y - function(x)).max() < allowed + 2 * model.scales[2]


@pytest.mark.parametrize("seed", range(26))
def test_any_finite_weights_give_a_model(seed):
    rng = np.random.default_rng(seed)
    floats, x = drawn(random_gadget_architecture(rng, seed), 4, seed)
    sized = (rows * np.float32(rng.choice([0, 1e-9, 1e-3, 1e3])) for rows in floats.neurons)
    floats = FloatModel(floats.architecture, tuple(sized))
    for model in quantise(floats, x), quantise_calibrated(floats, x):
        assert np.isfinite(dequantise(model).logits(x)).all()


def test_neurons_of_very_different_sizes_each_keep_their_precision():
    floats, x = drawn(convolutional())
    sizes = np.float32([1, 0.1, 0.03, 3])[:, None]
    floats = FloatModel(floats.architecture, (floats.neurons[0] * sizes, *floats.neurons[1:]))
    model = quantise(floats, x)
    assert 1 not in model.multipliers
    for ours, theirs in zip(floats.neurons, dequantise(model).neurons, strict=True):
        assert (np.abs(ours - theirs) < 0.02 * np.abs(ours).max(axis=1, keepdims=True)).all()


@pytest.mark.parametrize("network", NETWORKS)
def test_a_peers_rows_come_back_at_their_size_without_its_scales(network):
    floats, x = drawn(NETWORKS[network]())
    model, architecture = quantise(floats, x), floats.architecture
    cells, ones = weight_cells(model, 8), (1.0,) * len(architecture.shapes)
    sent = [cells[addresses] for addresses in neuron_addresses(architecture)]
    for rows, node in zip(sent, architecture.weight_shapes, strict=True):
        assert (rows == neuron_bytes(model.parameters[node])).all()
    halves = tuple(np.arange(0, len(rows), 2) for rows in sent)
    rows = tuple(
        dequantise_neurons(architecture, model.multipliers, ones, layer, sent[layer][half])
        for layer, half in enumerate(halves)
    )
    offer = ScaleFit(floats)(Offer(Standing(1, np.ones(1)), model.multipliers, ones, halves, rows))
    for ours, theirs, half in zip(floats.neurons, offer.rows, halves, strict=True):
        assert np.abs(ours[half] - theirs).max() < 0.02 * np.abs(ours).max()


def test_only_a_network_with_a_gadget_is_widened_by_its_structure():
    plain = every_layer()
    assert assemble(plain.input, plain.layers) == plain
    gated = (*plain.layers, Curve.of(Pointwise("silu"), plain.last))
    assert set(assemble(plain.input, gated).bits[1:]) == {16}
    with pytest.raises(InvalidNetwork, match="only activations of 8 bits"):
        Architecture(plain.input, (*gated, Linear(sources=(len(gated),), neurons=2)))


def test_a_federations_weights_get_16_bits_but_where_that_is_dear():
    net = Stack(Input(shape=(4000, 1, 1)))
    net.linear(net.add(Curve.of(Pointwise("silu"), net.linear(0, 100))), 100)
    first, curve, *rest = assemble(net.encoding, net.ending_in(10).layers).layers
    assert [layer.weight_bits for layer in (first, *rest)] == [8, 16, 16]
    assert curve.intercepts.levels == 1 << 16


def test_logits_far_beyond_the_calibrated_ones_keep_their_order():
    net = Stack(Input(shape=(8, 1, 1), zero_point=128, scales=(1 / 64,)))
    net.linear(0, 16, relu=True)
    floats, x = drawn(net.ending_in(5))
    floats = replace(
        floats, neurons=tuple(np.pad(at[:, :-1], [(0, 0), (0, 1)]) for at in floats.neurons)
    )
    assert error(floats, quantise(floats, x / 3.5), x) < 0.02


def test_a_thousand_close_classes_keep_their_answers():
    floats, x = drawn(convolutional(1000), 600)
    federated = replace(
        floats, architecture=assemble(floats.architecture.input, floats.architecture.layers)
    )
    for model in quantise_calibrated(floats, x[:64]), quantise(federated, x[:64]):
        assert error(floats, model, x[64:]) < 0.001


def test_measuring_keeps_a_plain_network_unless_it_needs_more():
    floats, x = drawn(perceptron(40, 32, 4, zero_point=128), 200)
    kept = quantise_calibrated(floats, x)
    assert is_plain(kept.architecture.input, kept.architecture.layers)

    # The same function, with one neuron a thousand times as large and its readers as small.
    first, second = (rows.copy() for rows in floats.neurons)
    first[0] *= 1000
    second[:, 0] /= 1000
    lopsided = replace(floats, neurons=(first, second))
    widened = quantise_calibrated(lopsided, x)
    assert error(lopsided, widened, x) < 0.05 < 0.2 < error(lopsided, quantise(lopsided, x), x)
    assert [layer.weight_bits for layer in widened.architecture.layers] == [8, 16]


def test_a_plain_network_loses_the_error_that_all_its_inputs_share():
    floats, x = drawn(perceptron(200, 32, 10), 400)
    x = np.rint(200 + 20 * x) / 255
    measured = quantise_calibrated(floats, x[:64])
    assert is_plain(measured.architecture.input, measured.architecture.layers)
    assert error(floats, measured, x[64:]) < 0.8 * error(floats, quantise(floats, x[:64]), x[64:])


def test_tokens_take_the_bytes_of_their_vocabulary_and_no_other_value():
    encoding, tokens = Input.of_tokens((2, 1, 2), 70_000), np.array([[[69_999, 256], [1, 0]]])
    assert encoding.encode(tokens).shape == (1, 6, 1, 2)
    assert encoding.decode(encoding.encode(tokens)).ravel().tolist() == tokens.ravel().tolist()
    for wrong in 70_000, -1, 0.5:
        with pytest.raises(InvalidNetwork, match="whole numbers from 0 to 69999"):
            encoding.encode(np.full((1, 2, 2), wrong))
