"""Intrinsics on eight elements of Fr at once, and the moves between them and vectors.

Lane i stands for place `start + i * step`. A place outside the array reads as zero and is not
written, so a kernel needs no code for its last entries. All values are fully reduced.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core.cgutils import alloca_once, global_constant, pack_array, unpack_tuple

from covey.prover.bn254 import limbs
from covey.prover.bn254.field import R
from covey.prover.bn254.intrinsics import WORD, emitted
from covey.prover.bn254.lanes import IN_LANES, operation
from covey.prover.bn254.limb_product import product
from covey.prover.bn254.limbs import CELL, ELEMENT_CELLS, LANES, Vectors
from covey.prover.bn254.transpose import load_rows, store_rows

_VECTOR = types.Array(types.uint64, 2, "C")
_ROW = ir.VectorType(CELL, ELEMENT_CELLS)


def _reduced_product(builder: ir.IRBuilder, modulus: int, left: Vectors, right: Vectors) -> Vectors:
    return limbs.reduced(builder, modulus, product(builder, modulus, left, right))


plus = operation(limbs.total, R)
minus = operation(limbs.difference, R)
times = operation(_reduced_product, R)


@emitted(IN_LANES(_VECTOR, types.intp, types.intp))
def load_lanes(
    context: Any, builder: ir.IRBuilder, vector: ir.Value, start: ir.Value, step: ir.Value
) -> ir.Value:
    array = context.make_array(_VECTOR)(context, builder, vector)
    return _from_rows(builder, _addresses(builder, array, start, step, _zero(builder, _ROW)))


@emitted(types.none(_VECTOR, types.intp, types.intp, IN_LANES))
def store_lanes(
    context: Any,
    builder: ir.IRBuilder,
    vector: ir.Value,
    start: ir.Value,
    step: ir.Value,
    value: ir.Value,
) -> None:
    array = context.make_array(_VECTOR)(context, builder, vector)
    rows = _addresses(builder, array, start, step, alloca_once(builder, _ROW))
    store_rows(builder, rows, limbs.to_cells(builder, unpack_tuple(builder, value)))


def _addresses(
    builder: ir.IRBuilder, array: Any, start: ir.Value, step: ir.Value, outside: ir.Value
) -> list[ir.Value]:
    """Each lane's entry of the array, or `outside` if it has none."""
    data, length = builder.bitcast(array.data, outside.type), builder.extract_value(array.shape, 0)
    places = [builder.add(start, builder.mul(step, WORD(lane))) for lane in range(LANES)]
    return [
        builder.select(builder.icmp_unsigned("<", at, length), builder.gep(data, [at]), outside)
        for at in places
    ]


def _zero(builder: ir.IRBuilder, kind: ir.Type) -> ir.Value:
    return global_constant(builder, builder.module.get_unique_name("zero"), kind(None))


def _from_rows(builder: ir.IRBuilder, addresses: list[ir.Value]) -> ir.Value:
    return pack_array(builder, limbs.from_cells(builder, load_rows(builder, addresses)))
