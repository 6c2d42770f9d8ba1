"""Layer, RMS and group norm, without their gain and shift, which are other layers' weights."""

from dataclasses import dataclass
from math import inf, isqrt, prod
from typing import Literal

import numpy as np

from covey.prover.constraints.calculation import Calculation, Clipping, constant_term, largest_of
from covey.prover.constraints.relations import Value, total
from covey.prover.layers.base import Cell, InvalidNetwork, Operand, Shape
from covey.prover.layers.functions import Floats
from covey.prover.layers.gadget import GadgetLayer, Groups, Ports, Ratio

_WIDEST_SPAN = 64  # in standard deviations


@dataclass(frozen=True, kw_only=True)
class Norm(GadgetLayer):
    """Takes off the mean if it `centres`, and divides by the root of the variance plus `epsilon`.

    Both are taken over each group of channels: at each place or, if `spatial`, over all places.
    """

    kind: Literal["norm"] = "norm"
    epsilon: float
    centres: bool = True
    groups: int = 1
    spatial: bool = False
    bit_choices = (16,)
    takes_relu = False

    def output_shape(self, source: Shape, *_others: Shape) -> Shape:
        if self.groups < 1 or source[0] % self.groups or not 0 <= self.epsilon < inf:
            raise InvalidNetwork(
                f"a norm of {source[0]} channels cannot have {self.groups} groups and an epsilon "
                f"of {self.epsilon}"
            )
        return source

    def ratios(self, _ports: Ports) -> list[Ratio]:
        return [Ratio(self.epsilon, (0,), per_output=False, power=-2)]

    def own_scale(self, ports: Ports) -> Ratio:
        return Ratio(1 / self._gain(ports[0].shape))

    def calculate(self, sheet: Calculation, sources: list[Operand], cell: Cell) -> Value:
        """For n values x that sum to s, each gives `gain (n x - s) / root`.

        The root is that of `n sum(x^2) - s^2 + n^2 epsilon + 1`, so of n^2 times the variance.
        """
        (source,), groups = sources, Groups.of(cell, self.groups)
        count, gain = self._count(source.port.shape), self._gain(source.port.shape)
        places = cell.row, cell.column
        over = (groups.member, *places) if self.spatial else (groups.member,)
        each = (groups.group, *(() if self.spatial else places), cell.sample)
        x = source.centred[groups.channel, *cell[1:]]
        spread = [
            total(x, x, over=over).times(count),
            sheet.multiplied(constant_term(source.raw, count**2), 0),
            constant_term(source.raw, 1),
        ]
        deviations = [total(x).times(gain * count)]
        if self.centres:
            summed = [total(x, over=over)]
            sums = sheet.define("sum", each, summed, -largest_of(summed), largest_of(summed))[each]
            spread.append(total(sums, sums).times(-1))
            deviations.append(total(sums).times(-gain))
        root = sheet.square_root("root", each, spread)
        # No value lies more than sqrt(n) standard deviations from the mean.
        clipping = Clipping.BOTH if count >= _WIDEST_SPAN**2 else Clipping.NONE
        return groups.output(
            sheet,
            lambda name: sheet.quotient(
                name,
                groups.at,
                deviations,
                root[each],
                top=self.top,
                zero_point=self.zero_point,
                clipping=clipping,
            ),
        )

    def floats(self, sources: list[Floats], _neurons: object) -> Floats:
        x = sources[0].reshape(self.groups, -1, *sources[0].shape[1:])
        axes = (1, 2, 3) if self.spatial else (1,)
        if self.centres:
            x = x - x.mean(axes, keepdims=True)
        root = np.sqrt(np.square(x).mean(axes, keepdims=True) + self.epsilon)
        return np.reshape(x / np.where(root > 0, root, 1), sources[0].shape)

    def describe(self) -> str:
        if self.spatial or self.groups > 1:
            return f"norm in {self.groups} groups"
        return "layer norm" if self.centres else "RMS norm"

    def _count(self, source: Shape) -> int:
        return (prod(source) if self.spatial else source[0]) // self.groups

    def _gain(self, source: Shape) -> int:
        """The output for one standard deviation."""
        return (self.zero_point - 1) // min(isqrt(self._count(source)) + 1, _WIDEST_SPAN)
