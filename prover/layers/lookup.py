"""Any pointwise activation, as a table from byte to byte."""

from dataclasses import dataclass, field
from math import inf
from typing import Literal

import numpy as np

from covey.prover.constraints.builder import Builder, Bytes
from covey.prover.constraints.relations import BYTE_VALUES, Value
from covey.prover.layers.base import ByteLayer, Cell, InvalidNetwork, Shape


@dataclass(frozen=True, kw_only=True)
class Lookup(ByteLayer):
    """The table belongs to the architecture, and so do the two scales that it was made for."""

    kind: Literal["lookup"] = "lookup"
    function: str
    table: tuple[int, ...]
    input_scale: float = field(metadata={"alias": "input_step"})
    output_scale: float = field(metadata={"alias": "output_step"})
    zero_point: int

    def __post_init__(self) -> None:
        entries = (*self.table, self.zero_point)
        if len(self.table) != BYTE_VALUES or min(entries) < 0 or max(entries) > 255:
            raise InvalidNetwork("a table must hold 256 bytes, and its zero point be a byte")
        if not (0 < self.input_scale < inf and 0 < self.output_scale < inf):
            raise InvalidNetwork("a table's scales must be positive and finite")

    def output_zero_point(self, _source_zero_point: int) -> int:
        return self.zero_point

    def output_shape(self, source: Shape) -> Shape:
        return source

    def apply(self, source: Bytes) -> Bytes:
        return np.array(self.table, np.uint8)[source]

    def constrain(self, builder: Builder, source: Value, output: Value, _cell: Cell) -> None:
        builder.look_up(source, output, bytes(self.table))
