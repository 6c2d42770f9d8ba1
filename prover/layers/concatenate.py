"""Joins its sources along one axis, at one scale."""

from dataclasses import dataclass
from itertools import accumulate
from typing import Literal

import numpy as np

from covey.prover.constraints.calculation import Calculation
from covey.prover.constraints.evaluation import Array, HintValues
from covey.prover.constraints.relations import MULTIPLIER_LIMIT, Position, Value, shifted, total
from covey.prover.layers.base import Cell, InvalidNetwork, Operand, Port, Shape
from covey.prover.layers.functions import Floats
from covey.prover.layers.gadget import GadgetLayer, Ports, Ratio


@dataclass(frozen=True, kw_only=True)
class Concatenate(GadgetLayer):
    """Rescales each source into its stretch of the output.

    Nothing saturates: a model's multipliers must be small enough for all of a source's range.
    """

    kind: Literal["concatenate"] = "concatenate"
    axis: Literal[0, 1, 2] = 0
    source_counts = None
    takes_relu = False

    def output_shape(self, source: Shape, *others: Shape) -> Shape:
        shapes = np.array([source, *others])
        if (np.delete(shapes != source, self.axis, axis=1)).any():
            raise InvalidNetwork(f"{(source, *others)} cannot be joined along axis {self.axis}")
        shapes[0, self.axis] = shapes[:, self.axis].sum()
        return tuple(shapes[0].tolist())

    def ratios(self, ports: Ports) -> list[Ratio]:
        divisor = self._divisor(ports)

        def limit(port: Port) -> int:
            ends = (
                (self.zero_point, port.zero_point),
                (self.zero_point - 1, port.top - port.zero_point),
            )
            return min(MULTIPLIER_LIMIT - 1, *(divisor * room // end for room, end in ends if end))

        return [Ratio(divisor, (place,), limit=limit(port)) for place, port in enumerate(ports)]

    def calculate(self, sheet: Calculation, sources: list[Operand], cell: Cell) -> Value:
        divisor = self._divisor([source.port for source in sources])
        raised = self.zero_point * divisor + divisor // 2
        cells = [Cell.over(source.port.shape, cell.sample.size) for source in sources]
        terms = [
            sheet.multiplied(total(source.centred[at]), place)
            for place, (source, at) in enumerate(zip(sources, cells, strict=True))
        ]

        def sums(read: HintValues) -> Array:
            parts = [read.terms(at, [term]) for at, term in zip(cells, terms, strict=True)]
            return np.concatenate(parts, self.axis) + raised

        output = sheet.hint("output", cell, lambda read: sums(read) // divisor, self.top)
        remainder = sheet.hint(
            "remainder", cell, lambda read: sums(read) - divisor * read.value(output), divisor - 1
        )
        rest = -divisor * output - remainder + raised
        starts = accumulate((at[self.axis].size for at in cells), initial=0)
        for place, (at, term, start) in enumerate(zip(cells, terms, starts, strict=False)):
            stretch: list[Position] = list(at)
            stretch[self.axis] = shifted(at[self.axis], start)
            sheet.builder.require(f"source {place}", at, term, total(rest[tuple(stretch)]))
        return output

    def floats(self, sources: list[Floats], _neurons: object) -> Floats:
        return np.concatenate(sources, self.axis)

    def _divisor(self, ports: Ports) -> int:
        return self.divisor(max(port.bits for port in ports))
