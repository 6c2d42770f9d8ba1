"""The lookup argument (logUp), for the range of private bytes, for tables and for sorted copies.

A helper cell holds `key / (beta + key)`, which is zero for the key 0, so padding costs nothing.
The helpers then add up to a sum over the table alone only if every key is in the table.
"""

from dataclasses import dataclass

from covey.prover.circuit.circuit import ROW
from covey.prover.constraints.builder import TableLookup
from covey.prover.constraints.relations import (
    BETA,
    BYTE_VALUES,
    Relation,
    Scalar,
    Section,
    Tensor,
    Value,
    indices_of,
    shifted_product,
    total,
)
from covey.prover.constraints.worksheet import Permutation


def table_keys(table: bytes) -> list[int]:
    """A row as one number: its input, plus 256 times its output counted from the first row's."""
    return [row + BYTE_VALUES * (output - table[0]) for row, output in enumerate(table)]


def range_lookup(name: str, section: Section, cells: int) -> TableLookup:
    """A lookup that shows whole rows of cells to be bytes: its table's outputs are zero."""
    ranged = Value.of_limbs([Tensor(f"{name} cells", section, (-(-cells // ROW), ROW))])
    return TableLookup(name, ranged, Value(()), bytes(BYTE_VALUES))


@dataclass(frozen=True)
class LookupTensors:
    source: Tensor
    helper: Tensor
    counts: Tensor

    @classmethod
    def of(cls, lookup: TableLookup) -> "LookupTensors":
        source = lookup.source.parts[0][0]
        helper = Tensor(f"{lookup.name} helper", Section.HELPERS, source.shape)
        return cls(source, helper, Tensor(f"{lookup.name} counts", Section.WITNESS, (ROW,)))


def lookup_relations(lookup: TableLookup) -> tuple[Relation, Relation]:
    """That each helper is right, and the helpers' sum, from which the table's is still to go."""
    at = indices_of(lookup.source.shape)
    key = lookup.source + BYTE_VALUES * (lookup.output - lookup.table[0])
    helper = Value.of_limbs([LookupTensors.of(lookup).helper])[at]
    # (helper - 1)(key + beta) + beta = helper (key + beta) - key
    inverse = shifted_product((helper, Scalar(-1)), (key[at], Scalar(1, BETA)))
    return (
        Relation(f"{lookup.name} helpers", at, (inverse,)),
        Relation(f"{lookup.name} sum", (), (total(helper, over=at),)),
    )


def permutation_helper(permutation: Permutation) -> Tensor:
    return Tensor(f"{permutation.name} helper", Section.HELPERS, permutation.left.shape)


def permutation_relations(permutation: Permutation) -> tuple[Relation, Relation]:
    """That each helper is `1 / (beta + right) - 1 / (beta + left)`, and each row's sum is 0."""
    left, right, at = permutation.left, permutation.right, indices_of(permutation.left.shape)
    helper, beta = Value.of_limbs([permutation_helper(permutation)])[at], Scalar(1, BETA)
    cleared = shifted_product((helper, Scalar(0)), (left[at], beta), (right[at], beta))
    return (
        Relation(f"{permutation.name} helpers", at, (cleared, total((right - left)[at]))),
        Relation(f"{permutation.name} sum", at[:-1], (total(helper, over=at[-1:]),)),
    )
