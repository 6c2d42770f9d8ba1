"""Giving a peer's integers a size, without the scales that it claims.

The integers and multipliers fix what a network computes, but not how large each layer is: a layer
can be doubled, and the next one halved. No proof covers that choice, so the receiver makes it.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from covey.coalition.merge.offers import Offer, Rows
from covey.prover.constraints.relations import MULTIPLIER_LIMIT
from covey.prover.layers.gadget import GadgetLayer, Ratio
from covey.prover.network.architecture import Architecture
from covey.prover.network.dequantise import weighed_source
from covey.prover.network.float_model import FloatModel
from covey.prover.network.quantise import quantise_within, scale_fixers

# How much more an equation counts when the architecture dictates it.
_EXACT = 1e3
_PRECISE_MULTIPLIER = 256  # rounding says too little of a smaller one

_Equation = tuple[
    NDArray[np.float64], float, float
]  # each scale's power, the logarithm, the weight


def at_scales(offer: Offer, architecture: Architecture, scales: NDArray[np.float64]) -> Offer:
    """The offer as real weights, given each node's scale. Rows that overflow are dropped."""
    layers = []
    with np.errstate(over="ignore", invalid="ignore"):
        for node, rows in zip(architecture.weight_shapes, offer.rows, strict=True):
            source = weighed_source(architecture, node)
            scaled = rows * np.float32(scales[node] / (scales[source] if source else 1))
            scaled[:, -1] = rows[:, -1] * scales[node]
            layers.append(scaled)
    finite = [np.isfinite(rows).all(axis=1) for rows in layers]
    return replace(offer, rows=tuple(layers)).only(finite)


class ScaleFit:
    """Finds the scales at which a peer's layers are as large as those of the party's `model`.

    Each layer gives an equation in the logarithms of its own scale and its source's. Residual
    connections and activation tables add more equations than there are scales, so they are solved
    by least squares.
    """

    def __init__(self, model: FloatModel) -> None:
        self._architecture = architecture = model.architecture
        self._lengths = [lengths(rows[:, :-1]) for rows in model.neurons]
        self._integers = quantise_within(model, [1.0] * len(architecture.shapes))

    def __call__(self, offer: Offer) -> Offer:
        architecture, ours = self._architecture, np.log(self._integers.scales)
        nodes, fitted = np.eye(len(ours)), self._fitted_ratios(offer)
        fixed = [0, *scale_fixers(architecture)]
        equations: list[_Equation] = [(nodes[node], ours[node], _EXACT) for node in fixed]
        for node, layer in architecture.nodes.items():
            if isinstance(layer, GadgetLayer):
                equations += self._gadget_equations(offer, node, layer, fitted)
                continue
            for place, source in enumerate(layer.sources):
                if node in fitted:
                    ratio = fitted[node] - (0 if source else ours[0])
                else:
                    ratio = ours[node] - ours[source] + self._multiplier_ratio(offer, node, place)
                weight = 1 if node in architecture.weight_shapes else _EXACT
                equations.append((nodes[node] - nodes[source], ratio, weight))
        left, right, weights = map(np.array, zip(*equations, strict=True))
        logarithms = np.linalg.lstsq(left * weights[:, None], right * weights)[0]
        with np.errstate(over="ignore"):
            return at_scales(offer, architecture, np.exp(logarithms))

    def _gadget_equations(
        self, offer: Offer, node: int, layer: GadgetLayer, fitted: dict[int, float]
    ) -> Iterator[_Equation]:
        """What the rows' lengths say of such a layer's scales, and what its multipliers do."""
        architecture, ports = self._architecture, self._architecture.source_ports(node)

        def equation(ratio: Ratio, number: float) -> _Equation:
            powers = np.zeros(len(architecture.shapes))
            np.add.at(powers, [layer.sources[place] for place in ratio.places], ratio.power)
            powers[node] -= ratio.per_output
            return powers, float(np.log(number / ratio.factor)), _EXACT

        if node in fitted:
            rows = Ratio(1, (0,) if weighed_source(architecture, node) else ())
            yield equation(rows, 1)[0], -fitted[node], 1
        if own := layer.own_scale(ports):
            yield equation(own, 1)
        for ratio, number in zip(layer.ratios(ports), offer.multipliers.get(node, ()), strict=True):
            if ratio.factor and _PRECISE_MULTIPLIER <= number < MULTIPLIER_LIMIT - 1:
                yield equation(ratio, number)

    def _fitted_ratios(self, offer: Offer) -> dict[int, float]:
        """For each layer that has rows, the median logarithm of our lengths over theirs."""
        ratios = {}
        layers = (self._architecture.weight_shapes, self._lengths, offer.indices, offer.rows)
        for node, ours, indices, rows in zip(*layers, strict=True):
            pairs = np.array([ours[indices], lengths(rows[:, :-1])])
            if (pairs := pairs[:, pairs.all(axis=0)]).size:
                ratios[node] = float(np.median(np.log(pairs[0]) - np.log(pairs[1])))
        return ratios

    def _multiplier_ratio(self, offer: Offer, node: int, place: int) -> float:
        """The log of our multiplier over the peer's: the larger belongs to the finer scale."""
        if node not in offer.multipliers:
            return 0.0
        ours, theirs = (max(one.multipliers[node][place], 1) for one in (self._integers, offer))
        return float(np.log(ours / theirs))


def lengths(rows: Rows) -> Rows:
    found: Rows = np.sqrt(np.einsum("ij,ij->i", rows, rows))
    return found
