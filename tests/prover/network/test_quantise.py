from math import log2, prod

import numpy as np
import pytest

from covey.prover.layers.add import Add
from covey.prover.layers.average_pool import AveragePool
from covey.prover.layers.base import InvalidNetwork
from covey.prover.layers.functions import Pointwise
from covey.prover.layers.linear import Linear
from covey.prover.layers.lookup import Lookup
from covey.prover.layers.rescale import LARGEST_SCALED
from covey.prover.layers.window import Window
from covey.prover.network.architecture import Architecture
from covey.prover.network.calibrate import quantise_calibrated, saturated_inputs
from covey.prover.network.dequantise import dequantise, dequantise_neurons
from covey.prover.network.encoding import clipped_inputs, encoding_for_range
from covey.prover.network.float_model import FloatModel
from covey.prover.network.inference import infer, run
from covey.prover.network.outliers import without_wild_values
from covey.prover.network.quantise import quantise
from covey.prover.network.weights import neuron_bytes


def perceptron(encoding):
    return Architecture(
        encoding, (Linear(sources=(0,), neurons=16, relu=True), Linear(sources=(1,), neurons=4))
    )


def mixed():
    layers = (
        Linear(sources=(0,), neurons=3, window=Window((3, 3), padding=(1, 1, 1, 1))),
        Lookup.of(Pointwise("tanh"), 1, 128),
        Linear(sources=(2,), neurons=3, window=Window((1, 1)), relu=True),
        Add(sources=(2, 3)),
        Lookup.of(Pointwise("gelu"), 4, 128),
        AveragePool(sources=(5,), window=Window((2, 2), (2, 2))),
        Linear(sources=(6,), neurons=4),
    )
    return Architecture(encoding_for_range((2, 4, 4), -1, 3), layers)


def random_floats(architecture, rng, size=lambda: 0.3):
    shapes = [(shape[0], prod(shape[1:]) + 1) for shape in architecture.weight_shapes.values()]
    return FloatModel(
        architecture, tuple(np.float32(rng.normal(size=at) * size()) for at in shapes)
    )


def agreement(floats, integers, x):
    return (
        infer(integers, integers.architecture.input.encode(x)).predictions == floats.predict(x)
    ).mean()


@pytest.mark.parametrize("seed", range(60))
@pytest.mark.parametrize("quantiser", [quantise, quantise_calibrated])
def test_no_weights_and_no_calibration_let_an_input_overflow(quantiser, seed):
    rng = np.random.default_rng(seed)
    floats = random_floats(mixed(), rng, lambda: rng.choice([0, 1e-12, 1e-3, 1, 1e3, 1e9]))
    for neurons in floats.neurons:
        neurons[:, -1] *= rng.choice([0, 1, 1e6])
    model = quantiser(floats, rng.normal(size=(2, 2, 4, 4)) * rng.choice([0, 1e-6, 1]))
    extremes = rng.integers(
        2, size=(32, *model.architecture.input.shape), dtype=np.uint8
    ) * np.uint8(255)
    extremes[0], extremes[1] = 0, 255
    trace = run(model, extremes)
    rescaled = filter(model.architecture.is_rescaled, model.multipliers)
    assert all(np.abs(trace[node].wide).max() < LARGEST_SCALED + (256 << 16) for node in rescaled)


def test_dequantised_weights_are_within_half_a_unit():
    rng = np.random.default_rng(0)
    floats = random_floats(perceptron(encoding_for_range((20,), -1.3, 2)), rng)
    restored = dequantise(quantise(floats, rng.uniform(-1, 2, (50, 20))))
    for found, expected in zip(restored.neurons, floats.neurons, strict=True):
        assert np.abs(found - expected).max() < np.abs(expected).max() / 200


def test_a_peers_absurd_scales_are_refused():
    floats = random_floats(perceptron(encoding_for_range((5,), 0, 1)), np.random.default_rng(0))
    model = quantise(floats, np.ones((1, 5)))
    rows = neuron_bytes(model.parameters[1])
    with pytest.raises(InvalidNetwork, match="make its weights infinite"):
        dequantise_neurons(model.architecture, model.multipliers, (1.0, 1e300, 1.0), 0, rows)


def test_public_scales_are_whole_quarter_octaves():
    rng = np.random.default_rng(1)
    floats = random_floats(perceptron(encoding_for_range((20,), 0, 1)), rng)
    _, hidden, last = quantise(floats, rng.random((50, 20))).scales
    assert [log2(hidden * 255) * 4 % 1, log2(last) * 4 % 1] in [
        pytest.approx([a, b], abs=1e-9) for a in (0, 1) for b in (0, 1)
    ]


def test_features_of_very_different_sizes_each_get_a_range():
    rng = np.random.default_rng(2)
    sizes, centres = 10.0 ** np.arange(-3, 4), np.float32([0, 0, 1, -5, 2000, 0, 0])
    floats = random_floats(perceptron(encoding_for_range((7,), 0, 1)), rng)
    first = floats.neurons[0]
    first[:, :-1] /= sizes
    first[:, -1] -= first[:, :-1] @ centres
    x = rng.normal(size=(2000, 7)) * sizes + centres
    model = quantise_calibrated(floats, x[:200])
    assert len(model.architecture.input.scales) == 7
    assert agreement(floats, model, x) > 0.98


@pytest.mark.parametrize("wild", [-999, 1e6])
def test_one_wild_sample_sets_no_range(wild):
    rng = np.random.default_rng(2)
    floats = random_floats(perceptron(encoding_for_range((7,), 0, 1)), rng)
    x = rng.normal(size=(2000, 7))
    x[0, 3] = wild
    model = quantise_calibrated(floats, x[:200])
    assert len(np.unique(model.architecture.input.encode(x).reshape(len(x), -1)[:, 3])) > 100
    assert agreement(floats, model, x[1:]) > 0.97


def test_a_large_sample_is_judged_and_encoded_as_its_parts_are():
    x = np.random.default_rng(2).normal(size=(3000, 200))
    x[5, [0, 100, 199]] = 1e6
    usual = without_wild_values(x)
    assert np.argwhere(usual != x).tolist() == [[5, 0], [5, 100], [5, 199]]
    assert (usual == np.hstack([without_wild_values(column[:, None]) for column in x.T])).all()
    encoding = encoding_for_range((200,), -3, 3)
    assert (encoding.encode(x) == np.concatenate([encoding.encode(row[None]) for row in x])).all()


def test_pixels_keep_their_own_levels():
    rng = np.random.default_rng(3)
    pixels = rng.integers(256, size=(40, 2, 4, 4), dtype=np.uint8)
    x = np.float32((pixels / 255 - 0.1307) / 0.3081)
    encoding = quantise_calibrated(random_floats(mixed(), rng), x).architecture.input
    assert (encoding.encode(x) == pixels).all()


def test_later_inputs_that_pass_the_calibrated_ranges_are_counted():
    rng = np.random.default_rng(4)
    floats = random_floats(perceptron(encoding_for_range((20,), 0, 1)), rng)
    x = rng.normal(size=(30, 20))
    model, later = quantise_calibrated(floats, x), np.concatenate([x, 50 * x[:3]])
    assert clipped_inputs(model.architecture.input, later).tolist() == [False] * 30 + [True] * 3
    assert [saturated_inputs(model, floats.peaks(batch)) for batch in (x, later)] == [0, 3]


@pytest.mark.parametrize("zero_point", [0, 128])
@pytest.mark.parametrize(
    "function",
    [
        Pointwise("tanh"),
        Pointwise("sigmoid"),
        Pointwise("elu", (1.0,)),
        Pointwise("leaky_relu", (0.1,)),
    ],
    ids=str,
)
def test_a_table_is_its_function_to_half_a_level(function, zero_point):
    layer = Lookup.of(function, 1, zero_point)
    expected = layer.pointwise((np.arange(256) - zero_point) * layer.input_scale)
    found = (np.array(layer.table) - layer.zero_point) * layer.output_scale
    assert np.abs(found - expected).max() <= 0.501 * layer.output_scale
    assert max(layer.table) - min(layer.table) > 120


def test_refuses_calibration_that_is_not_finite():
    floats = random_floats(perceptron(encoding_for_range((2,), 0, 1)), np.random.default_rng(0))
    with pytest.raises(InvalidNetwork, match="inputs hold NaN"):
        quantise(floats, np.array([[0, np.nan]]))
