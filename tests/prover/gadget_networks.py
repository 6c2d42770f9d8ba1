"""Small networks of the layers that are made of gadgets, with usual and with extreme parameters."""

from dataclasses import replace
from math import prod

import numpy as np

from covey.prover.layers.arithmetic import Mean, Multiply, Sum
from covey.prover.layers.attention import Attention
from covey.prover.layers.base import Parameters
from covey.prover.layers.concatenate import Concatenate
from covey.prover.layers.curve import Curve, Threshold
from covey.prover.layers.embedding import Embedding
from covey.prover.layers.functions import Pointwise
from covey.prover.layers.input import Input
from covey.prover.layers.learned import Learned
from covey.prover.layers.max_pool import MaxPool
from covey.prover.layers.norm import Norm
from covey.prover.layers.prelu import Prelu
from covey.prover.layers.reshape import Reshape
from covey.prover.layers.scaled_linear import ScaledLinear
from covey.prover.layers.selection import Slice, Transpose
from covey.prover.layers.window import Window
from covey.prover.network.architecture import Architecture, output_shape
from covey.prover.network.float_model import FloatModel
from covey.prover.network.model import IntegerModel
from covey.prover.network.quantise import quantise
from tests.prover.networks import random_batch, random_window

EACH_PLACE = Window((1, 1))
FUNCTIONS = Pointwise("gelu"), Pointwise("tanh"), Pointwise("leaky_relu", (0.1,))


class Stack:
    """Collects layers. Each call adds one, and gives its node's number."""

    def __init__(self, encoding):
        self.encoding, self.layers, self.shapes = encoding, [], [encoding.real_shape]

    def __call__(self, kind, *sources, **fields):
        return self.add(kind(sources=sources, **fields))

    def add(self, layer):
        self.layers.append(layer)
        self.shapes.append(output_shape(layer, [self.shapes[at] for at in layer.sources]))
        return len(self.layers)

    def linear(self, source, neurons, **fields):
        return self(ScaledLinear, source, neurons=neurons, **{"window": EACH_PLACE, **fields})

    def ending_in(self, classes):
        self(ScaledLinear, len(self.layers), neurons=classes)
        return Architecture(self.encoding, tuple(self.layers))


def transformer(tokens=5, channels=6, heads=2, vocabulary=300, classes=3, causal=False):
    """One block on tokens and their mask."""
    net = Stack(Input.of_tokens((2, 1, tokens), vocabulary))
    ids, mask = (net(Slice, 0, start=(at, 0, 0), shape=(1, 1, tokens)) for at in (0, 1))
    mask = net(Threshold, mask)
    words = net(Embedding, ids, neurons=channels, vocabulary=vocabulary)
    x = net(Sum, words, net(Learned, 0, shape=(channels, 1, tokens)))
    normed = net(Norm, x, epsilon=1e-5)
    parts = [net.linear(normed, channels) for _ in range(3)]
    x = net(Sum, x, net.linear(net(Attention, *parts, mask, heads=heads, causal=causal), channels))
    hidden = net.linear(net(Norm, x, epsilon=1e-5), 2 * channels)
    x = net(Sum, x, net.linear(net.add(Curve.of(FUNCTIONS[0], hidden)), channels))
    net(Slice, x, start=(0, 0, tokens - 1), shape=(channels, 1, 1))
    return net.ending_in(classes)


def convolutional(classes=3):
    """A depthwise block with a gate on its channels, whose input is joined to its output."""
    net = Stack(Input(shape=(2, 5, 5), zero_point=128, scales=(1 / 64,)))
    padded = Window((3, 3), padding=(1, 1, 1, 1))
    x = net.linear(0, 4, window=padded, relu=True)
    y = net(Prelu, net.linear(x, 4, window=padded, groups=4))
    gate = net.linear(net(Mean, y, window=Window((5, 5))), 4)
    y = net(Multiply, y, net.add(Curve.of(Pointwise("sigmoid"), gate)))
    y = net(Norm, net(Concatenate, x, y), epsilon=1e-5, groups=2, spatial=True)
    net(
        MaxPool,
        net.linear(y, 6, window=Window((2, 2)), groups=2, dilation=(2, 2)),
        window=Window((2, 2)),
    )
    return net.ending_in(classes)


def _random_layer(rng, net, kind):  # noqa: C901 (a case for each kind)
    """Add a layer of this kind on the last node, after whatever it needs."""

    def pick(*options):
        return options[rng.integers(len(options))]

    def parts_of(number):
        return pick(*(at for at in range(1, number + 1) if number % at == 0))

    x = len(net.layers)
    shape = channels, height, width = net.shapes[x]
    bits = {"bits": pick(8, 16)}
    rescaled = {**bits, "relu": pick(False, False, True)}
    neurons = {**rescaled, "weight_bits": pick(8, 16)}
    fitting = [
        at
        for at, other in enumerate(net.shapes)
        if all(length in (1, own) for length, own in zip(other, shape, strict=True))
    ]
    match kind:
        case "scaled_linear":
            groups, size = parts_of(channels), (pick(1, 2), pick(1, 2, 3))
            window = Window(size, (pick(1, 2), pick(1, 2)), (1, 2, 1, 2))
            dilation, count = (pick(1, 2), pick(1, 2)), groups * pick(1, 2, 3)
            net.linear(x, count, window=window, groups=groups, dilation=dilation, **neurons)
        case "learned":
            net(Sum, x, net(Learned, 0, shape=(channels, 1, width), **neurons))
        case "prelu":
            net(Prelu, x, **neurons)
        case "sum":
            net(Sum, x, pick(*fitting), **rescaled)
        case "multiply":
            net(Multiply, pick(*fitting), x, **rescaled)
        case "mean":
            net(Mean, x, window=random_window(rng, shape), **rescaled)
        case "max_pool":
            net(MaxPool, x, window=Window((min(height, 2), min(width, 2))))
        case "concatenate":
            net(Concatenate, x, net.linear(x, channels, **neurons), axis=pick(0, 1, 2), **bits)
        case "slice":
            start, stride = tuple(rng.integers(shape).tolist()), tuple(pick(1, 2) for _ in shape)
            left = np.subtract(shape, start)
            net(Slice, x, start=start, stride=stride, shape=tuple((-(-left // stride)).tolist()))
        case "transpose":
            net(Transpose, x, axes=tuple(rng.permutation(3).tolist()))
        case "curve":
            net.add(replace(Curve.of(pick(*FUNCTIONS), x).with_intercepts(pick(8, 16)), **bits))
        case "threshold":
            net(Multiply, x, net(Threshold, x), **rescaled)
        case "norm":
            options = {"centres": pick(True, False), "spatial": pick(True, False)}
            net(Norm, x, epsilon=pick(0.0, 1e-3), groups=parts_of(channels), **options)
        case "attention":
            if height > 1:
                x = net(Reshape, x, shape=(channels, 1, height * width)) if width > 1 else x
                x = x if width > 1 else net(Transpose, x, axes=(0, 2, 1))
            heads, size = pick(1, 2, 3), pick(1, 2, 3)
            parts = [net.linear(x, heads * at, **neurons) for at in (size, size, pick(1, 2, 3))]
            if pick(True, False):
                parts.append(net(Threshold, net.linear(x, 1)))
            net(Attention, *parts, heads=heads, causal=pick(True, False))


KINDS = (
    *("scaled_linear", "learned", "prelu", "sum", "multiply", "mean", "max_pool", "concatenate"),
    *("slice", "transpose", "curve", "threshold", "norm", "attention"),
)


def random_gadget_architecture(rng, seed):
    """Consecutive seeds go through the kinds in turn, so that a few of them cover all."""
    shape = (int(rng.choice([1, 2, 4, 6])), *rng.integers(1, 4, 2).tolist())
    if seed % 3:
        net = Stack(Input(shape=shape, zero_point=int(rng.integers(256))))
    else:
        vocabulary = int(rng.choice([2, 7, 256, 300]))
        net = Stack(Input.of_tokens((1, *shape[1:]), vocabulary))
        bits = dict(zip(("bits", "weight_bits"), rng.choice([8, 16], 2).tolist(), strict=True))
        net(Embedding, 0, neurons=shape[0], vocabulary=vocabulary, **bits)
    for kind in rng.choice(KINDS), KINDS[seed % len(KINDS)], rng.choice(KINDS):
        _random_layer(rng, net, kind)
    return net.ending_in(int(rng.integers(1, 5)))


def random_floats(architecture, rng):
    def neurons(node, shape):
        is_output = not getattr(architecture.nodes[node], "weighs_source", True)
        inputs = prod(shape[1:])
        rows = rng.normal(size=(shape[0], inputs + 1)) / (1 if is_output else inputs**0.5)
        return rows.astype(np.float32)

    shapes = architecture.weight_shapes.items()
    return FloatModel(architecture, tuple(neurons(node, shape) for node, shape in shapes))


def usual_batch(architecture, size, rng):
    """Random bytes, or tokens of the vocabulary of which about a third are 0."""
    encoding = architecture.input
    if not encoding.vocabulary:
        return random_batch(architecture, size, rng)
    shape = size, *encoding.real_shape
    return encoding.encode(
        rng.integers(encoding.vocabulary, size=shape) * (rng.random(shape) > 0.3)
    )


def usual_model(architecture, rng):
    """A quantised float model. It is calibrated on few inputs, so that later ones saturate."""
    samples = architecture.input.decode(usual_batch(architecture, 2, rng))
    return quantise(random_floats(architecture, rng), samples)


def extreme_model(architecture, rng):
    """Every number is at an end of its range, or anywhere in it."""

    def numbers(low, high, size, kind=np.int64):
        anywhere = rng.integers(low, high, size, endpoint=True)
        return [anywhere, rng.choice([low, high], size), np.full(size, rng.choice([low, high]))][
            rng.integers(3)
        ].astype(kind)

    parameters = {}
    for node, shape in architecture.weight_shapes.items():
        form = architecture.row_format(node)
        parameters[node] = Parameters(
            numbers(-form.weight_offset, form.weight_offset - 1, shape, form.weight_type),
            numbers(-form.bias_offset, form.bias_offset - 1, shape[0]),
            numbers(1, 256**form.divisor, shape[0]),
            form,
        )
    multipliers = {
        node: tuple(
            int(numbers(0, ratio.limit, 1)[0])
            for ratio in architecture.nodes[node].ratios(architecture.source_ports(node))
        )
        for node in architecture.multiplier_counts
    }
    return IntegerModel(architecture, parameters, multipliers, (1.0,) * len(architecture.shapes))
