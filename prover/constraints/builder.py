"""Collects the tensors and relations of a circuit, with the recipe for each private tensor."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from covey.prover.constraints.relations import (
    FIRST_MULTIPLIER,
    Index,
    PublicTerm,
    PublicVector,
    Relation,
    Section,
    Tensor,
    Term,
    Value,
    byte_count,
    in_stacks,
)

Bytes = NDArray[np.uint8]
Integers = NDArray[np.int64]
Activations = NDArray[np.unsignedinteger[Any]]  # bytes, or numbers of several


@dataclass(frozen=True)
class LayerTrace:
    """What one layer computed on a batch. Arrays are [channels, height, width, batch].

    `wide` is a summing layer's result before it is cut down to the byte `output`. Exact logits
    have only the first, and all other layers only the second. `hints` is the witness of a layer
    that is made of gadgets, by name.
    """

    inputs: list[Activations]
    wide: Integers
    output: Activations
    hints: dict[str, NDArray[np.integer[Any]]] = field(default_factory=dict)


Recipe = Callable[[LayerTrace], NDArray[np.integer[Any]]]


@dataclass(frozen=True)
class Private:
    """A non-negative integer tensor of the witness, kept as bytes, least significant first."""

    name: str
    layer: int
    limbs: tuple[Tensor, ...]
    recipe: Recipe


@dataclass(frozen=True)
class TableLookup:
    """Says that `output = table[source]` in every cell."""

    name: str
    source: Value
    output: Value
    table: bytes


@dataclass
class Builder:
    """A circuit in the making. What is added belongs to the layer numbered `layer`."""

    layer: int = 0
    privates: list[Private] = field(default_factory=list)
    relations: list[Relation] = field(default_factory=list)
    lookups: list[TableLookup] = field(default_factory=list)
    constants: bytearray = field(default_factory=bytearray)
    hidden_multipliers: list[Value] = field(default_factory=list)
    shared: dict[str, Value] = field(default_factory=dict)  # constant tensors, stated only once

    def private(
        self,
        name: str,
        indices: tuple[Index, ...],
        recipe: Recipe,
        largest: int = 255,
        *,
        stacked: bool = False,
    ) -> Value:
        """Add a tensor to the witness, with as many range-checked limbs as `largest` needs."""
        limbs = self.limbs(name, indices, largest)
        if stacked:
            limbs = in_stacks(limbs)
        self.privates.append(Private(self.qualified(name), self.layer, tuple(limbs), recipe))
        return Value.of_limbs(limbs)

    def limbs(self, name: str, indices: tuple[Index, ...], largest: int) -> list[Tensor]:
        name, shape = self.qualified(name), tuple(index.size for index in indices)
        return [Tensor(f"{name}.{at}", Section.WITNESS, shape) for at in range(byte_count(largest))]

    def require(self, name: str, free: tuple[Index, ...], *terms: Term | PublicTerm) -> None:
        self.relations.append(Relation(self.qualified(name), free, terms))

    def multiplied(self, term: Term, multiplier: int) -> Term:
        """The term times a multiplier: the statement's of that number, or else the hidden one."""
        if not self.hidden_multipliers:
            return term.times(1, FIRST_MULTIPLIER + multiplier)
        views = (*term.views, self.hidden_multipliers[multiplier][(0,)])
        return replace(term, views=views, over=term.over or (Index("once", 1),))

    def look_up(self, source: Value, output: Value, table: bytes, name: str = "table") -> None:
        self.lookups.append(TableLookup(self.qualified(name), source, output, table))

    def constant(self, entries: bytes) -> PublicVector:
        """Make a vector of bytes part of the circuit."""
        if entries not in self.constants:
            self.constants += entries
        return PublicVector(in_outputs=False, offset=self.constants.index(entries), width=1)

    def qualified(self, name: str) -> str:
        return f"{self.layer}.{name}"
