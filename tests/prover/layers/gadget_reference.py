"""The layers of gadgets as docs/proof-system.md defines them, one number at a time."""

from fractions import Fraction
from math import floor, isqrt

import numpy as np

from tests.prover.layers.reference import under_window


def results(model, sample):
    """Every node's integers less their zero point."""
    architecture = model.architecture
    planes = sample.astype(object).reshape(-1, *architecture.shapes[0])
    found = [sum(plane << 8 * at for at, plane in enumerate(planes)) - architecture.zero_points[0]]
    for node, layer in architecture.nodes.items():
        port, sources = architecture.port(node), [found[at] for at in layer.sources]
        numbers = model.parameters.get(node) or model.multipliers.get(node)
        rule = RULES[layer.kind](layer, sources, architecture.source_ports(node), numbers)
        cells = [rule(*cell) for cell in np.ndindex(port.shape)]
        low, high = -port.zero_point, port.top - port.zero_point
        found.append(
            np.array([min(max(at, low), high) for at in cells], object).reshape(port.shape)
        )
    return found


def _rounded(number, shift):
    return (2 * number + 2**shift) // 2 ** (shift + 1)


def _neurons(weighted, weighs_source=True):
    def rule(layer, sources, ports, parameters):
        gain = 2 ** max(layer.bits - ports[0].bits * weighs_source, 0)

        def at(channel, *place):
            weights = parameters.weights[channel].astype(object)
            summed = gain * weighted(layer, weights, sources[0], channel, *place)
            return (summed + int(parameters.bias[channel])) // int(parameters.divisors[channel])

        return at

    return rule


def _convolved(layer, weights, x, channel, row, column):
    if layer.window is None:
        return (weights * x).sum()
    first, summed = channel // (layer.neurons // layer.groups) * len(weights), 0
    for (member, *taps), weight in np.ndenumerate(weights):
        axes = zip((row, column), layer.window.stride, taps, layer.dilation, strict=True)
        y, z = np.subtract(
            [at * by + tap * gap for at, by, tap, gap in axes], layer.window.padding[:2]
        )
        if 0 <= y < x.shape[1] and 0 <= z < x.shape[2]:
            summed += weight * x[first + member, y, z]
    return summed


def _embedded(layer, weights, x, _channel, *place):
    return weights[min(x[0, *place], layer.vocabulary - 1), 0, 0]


def _sloped(_layer, weights, x, *cell):
    return weights[int(x[cell] < 0), 0, 0] * x[cell]


def _cellwise(whole):
    def rule(*arguments):
        found = whole(*arguments)
        return lambda *cell: found[cell]

    return rule


def _shift(layer, ports):
    return 16 + max(port.bits for port in ports) - layer.bits


def _sum(layer, sources, ports, multipliers):
    return _rounded(
        sum(m * x for m, x in zip(multipliers, sources, strict=True)), _shift(layer, ports)
    )


def _multiply(layer, sources, ports, multipliers):
    shift = 8 + ports[0].bits + ports[1].bits - layer.bits
    return _rounded(multipliers[0] * sources[0] * sources[1], shift)


def _concatenate(layer, sources, ports, multipliers):
    scaled = [m * x for m, x in zip(multipliers, sources, strict=True)]
    return _rounded(np.concatenate(scaled, layer.axis), _shift(layer, ports))


def _mean(layer, sources, ports, multipliers):
    def at(*cell):
        summed = sum(under_window(sources[0], layer.window, *cell))
        return _rounded(multipliers[0] * summed, _shift(layer, ports))

    return at


def _max_pool(layer, sources, ports, _):
    zero = ports[0].zero_point
    return lambda *cell: max(under_window(sources[0] + zero, layer.window, *cell)) - zero


def _slice(layer, sources, *_):
    return lambda *cell: sources[0][*(np.multiply(cell, layer.stride) + layer.start)]


def _curve(layer, sources, ports, multipliers):
    shift = 24 + ports[0].bits - layer.bits

    def at(*cell):
        x = sources[0][cell]
        piece = min(max(128 + (multipliers[0] * x >> ports[0].bits + 8), 0), 255)
        summed = multipliers[1] * x * (layer.slopes.table[piece] - layer.slopes.zero)
        if levels := layer.intercepts:
            bits = 16 if max(levels.table) > 255 else 8
            summed += multipliers[2] * (levels.table[piece] - levels.zero) << shift - bits
        return _rounded(summed, shift)

    return at


def _norm(layer, sources, _ports, multipliers):
    (x,), size = sources, len(sources[0]) // layer.groups

    def at(channel, *place):
        group = x[channel // size * size :][:size]
        values = (group if layer.spatial else group[:, *place]).ravel().tolist()
        n, summed = len(values), sum(values) * layer.centres
        spread = n * sum(v * v for v in values) - summed**2 + n * n * multipliers[0] + 1
        gain = 32767 // min(isqrt(n) + 1, 64)
        return gain * (n * x[channel, *place] - summed) // (isqrt(spread - 1) + 1)

    return at


def _attention(layer, sources, ports, multipliers):
    query, key, value = (x.reshape(layer.heads, -1, x.shape[2]) for x in sources[:3])
    is_signed = 2 * ports[2].zero_point == 2 ** ports[2].bits
    gain = Fraction(2**16, 2 ** ports[2].bits * (1 if is_signed else 2))

    def at(channel, _row, asking):
        head, feature = divmod(channel, value.shape[1])
        keys = [at for at in range(key.shape[2]) if at <= asking or not layer.causal]
        keys = [at for at in keys if sources[3:] and sources[3][0, 0, at]] or keys
        scores = [query[head, :, asking] @ key[head, :, at] for at in keys]
        costs = [-multipliers[0] * score >> ports[0].bits + ports[1].bits for score in scores]
        gaps = [cost - min(costs) for cost in costs]
        weights = [floor(65535 * Fraction(47, 49) ** gap) if gap < 255 else 0 for gap in gaps]
        return floor(gain * (value[head, feature, keys] @ np.array(weights, object)) / sum(weights))

    return at


RULES = {
    "scaled_linear": _neurons(_convolved),
    "prelu": _neurons(_sloped),
    "embedding": _neurons(_embedded, weighs_source=False),
    "learned": _neurons(lambda _l, weights, _x, _c, *at: weights[0, *at], weighs_source=False),
    "sum": _cellwise(_sum),
    "multiply": _cellwise(_multiply),
    "concatenate": _cellwise(_concatenate),
    "threshold": _cellwise(lambda _layer, x, *_: 255 * (x[0] > 0).astype(int).astype(object)),
    "transpose": _cellwise(lambda layer, x, *_: x[0].transpose(layer.axes)),
    "reshape": _cellwise(lambda layer, x, *_: x[0].reshape(layer.shape)),
    "mean": _mean,
    "max_pool": _max_pool,
    "slice": _slice,
    "curve": _curve,
    "norm": _norm,
    "attention": _attention,
}
