"""Sums, products and averages of activations, in 8 or 16 bits."""

from dataclasses import dataclass
from functools import reduce
from typing import Literal

import numpy as np

from covey.prover.constraints.calculation import Calculation
from covey.prover.constraints.relations import Value, View, total
from covey.prover.layers.base import Cell, InvalidNetwork, Operand, Shape
from covey.prover.layers.functions import Floats
from covey.prover.layers.gadget import GadgetLayer, Ports, Ratio
from covey.prover.layers.window import Window


def _common_shape(*shapes: Shape) -> Shape:
    try:
        channels, height, width = np.broadcast_shapes(*shapes)
    except ValueError as error:
        raise InvalidNetwork(f"layers of shapes {shapes} do not fit each other") from error
    return channels, height, width


def _repeated(source: Operand, cell: Cell) -> View:
    """The source at the cell. An axis of length 1 is the same at every place."""
    axes = zip(cell, source.raw.shape, strict=True)
    return source.centred[tuple(index if index.size == length else 0 for index, length in axes)]


@dataclass(frozen=True, kw_only=True)
class Sum(GadgetLayer):
    """Adds its sources. Each has a multiplier, which brings it to the common scale."""

    kind: Literal["sum"] = "sum"
    source_counts = None

    def output_shape(self, source: Shape, *others: Shape) -> Shape:
        return _common_shape(source, *others)

    def ratios(self, ports: Ports) -> list[Ratio]:
        return [Ratio(self._divisor(ports), (place,)) for place in range(len(ports))]

    def calculate(self, sheet: Calculation, sources: list[Operand], cell: Cell) -> Value:
        terms = [
            sheet.multiplied(total(_repeated(source, cell)), place)
            for place, source in enumerate(sources)
        ]
        return self.rescaled(sheet, cell, terms, self._divisor([one.port for one in sources]))

    def floats(self, sources: list[Floats], _neurons: object) -> Floats:
        return reduce(np.add, sources)

    def describe(self) -> str:
        return "add" if len(self.sources) > 1 else "rescale"

    def _divisor(self, ports: Ports) -> int:
        return self.divisor(max(port.bits for port in ports))


@dataclass(frozen=True, kw_only=True)
class Multiply(GadgetLayer):
    """Multiplies two sources, cell by cell."""

    kind: Literal["multiply"] = "multiply"
    source_counts = (2,)

    def output_shape(self, source: Shape, *others: Shape) -> Shape:
        return _common_shape(source, *others)

    def ratios(self, ports: Ports) -> list[Ratio]:
        return [Ratio(self._divisor(ports), (0, 1))]

    def calculate(self, sheet: Calculation, sources: list[Operand], cell: Cell) -> Value:
        product = sheet.multiplied(total(*(_repeated(source, cell) for source in sources)), 0)
        return self.rescaled(sheet, cell, [product], self._divisor([one.port for one in sources]))

    def floats(self, sources: list[Floats], _neurons: object) -> Floats:
        return sources[0] * sources[1]

    def _divisor(self, ports: Ports) -> int:
        # A product seldom comes near its bound, so a byte less will do.
        return self.divisor(sum(port.bits for port in ports) - 8)


@dataclass(frozen=True, kw_only=True)
class Mean(GadgetLayer):
    """Averages each window, with padding as zeros. One as large as the source pools globally."""

    kind: Literal["mean"] = "mean"
    window: Window

    def output_shape(self, source: Shape, *_others: Shape) -> Shape:
        return source[0], *self.window.output_size(source)

    def ratios(self, ports: Ports) -> list[Ratio]:
        return [Ratio(self._divisor(ports[0].bits) / self.window.area, (0,))]

    def calculate(self, sheet: Calculation, sources: list[Operand], cell: Cell) -> Value:
        patch = sources[0].centred[(cell.channel, *self.window.slides(cell), cell.sample)]
        sums = sheet.multiplied(total(patch, over=self.window.taps), 0)
        return self.rescaled(sheet, cell, [sums], self._divisor(sources[0].port.bits))

    def floats(self, sources: list[Floats], _neurons: object) -> Floats:
        return np.asarray(self.window.patches(sources[0]).mean(axis=(1, 2)))

    def describe(self) -> str:
        return f"average pool {self.window.describe()}"

    def _divisor(self, source_bits: int) -> int:
        return self.divisor(source_bits + self.window.area.bit_length() // 8 * 8)
