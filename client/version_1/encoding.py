"""A circuit as the bytes that version 1's verifier reads, which its proofs hash.

    [tau]G2, the architecture's digest, a header of 32-bit fields, then the lists that it points to.

That contract keeps one array of values: the challenges' pairs of weights, the relations' and
factors' weights, then every scalar, axis sum and block selector. A term names each by its place.
"""

import hashlib
import struct
from functools import lru_cache
from itertools import accumulate, chain
from typing import NamedTuple

from covey.prover import domains
from covey.prover.bn254.field import R
from covey.prover.circuit.circuit import (
    ROW_BITS,
    UNIT,
    Axis,
    Circuit,
    Product,
    PublicSum,
    Reading,
    Run,
    Source,
    TableSum,
)
from covey.prover.constraints.relations import Scalar, Section
from covey.prover.layers.base import InvalidNetwork

_PAIRS_PER_SOURCE = 32
_FIRST_WEIGHT = 2 * _PAIRS_PER_SOURCE * len(Source)
_ONE = 0  # the first word of the first pair
_MAX_VALUES = 1 << 16


class _Block(NamedTuple):
    """The 2^bits cells whose addresses start with `prefix`."""

    prefix: int
    bits: int


_Value = int | Scalar | Axis | _Block  # an integer is a place that is already known
_Record = list[bytes | _Value]


@lru_cache(maxsize=8)
def encode_version_1(circuit: Circuit, tau_g2: bytes) -> bytes:
    architecture, layout = circuit.architecture, circuit.layout
    digest = hashlib.sha256(domains.ARCHITECTURE_DIGEST + architecture.to_json().encode()).digest()
    lists, value_count, ones_bits = _lists(circuit)
    fields = [
        layout.column_power,
        layout.address_bits,
        circuit.variables,
        circuit.multiplier_count,
        len(architecture.shapes),
        circuit.outputs_length,
        len(circuit.relations),
        len(circuit.factors),
        value_count,
        ones_bits,
        *(columns.count for at, columns in layout.sections.items() if at <= Section.BATCH),
    ]
    start = len(tau_g2) + len(digest) + 4 * (len(fields) + len(lists))
    fields += accumulate(map(len, lists[:-1]), initial=start)
    return tau_g2 + digest + struct.pack(f">{len(fields)}I", *fields) + b"".join(lists)


def _lists(circuit: Circuit) -> tuple[list[bytes], int, int]:
    """The lists in the header's order, how many values they need, and how many pairs of ones."""
    first_factor = _FIRST_WEIGHT + len(circuit.relations)
    readings = [
        *((_FIRST_WEIGHT + at.relation, at.coefficient, at.reading) for at in circuit.linear_terms),
        *((place, Scalar(1), at.reading) for place, at in enumerate(circuit.factors, first_factor)),
    ]
    constants = [_constant(*term) for term in readings if term[2].constant]
    terms: list[_Record] = [
        [*chain(*(_product(circuit, term) for term in circuit.products))],
        [*chain(*map(_public_sum, circuit.public_sums), *constants)],
        [*chain(*(_cells(*term) for term in readings))],
        [*chain(*map(_table_sum, circuit.table_sums))],
        [_Block(column, circuit.column_power) for column in circuit.layout.columns],
    ]

    used = dict.fromkeys(chain(*terms))
    scalars = [value for value in used if isinstance(value, Scalar)]
    axes = [value for value in used if isinstance(value, Axis)]
    public_axes = [axis for axis in axes if axis.cells.source is not Source.CELLS]
    cell_axes = [axis for axis in axes if axis.cells.source is Source.CELLS]
    address_bits = circuit.layout.address_bits
    blocks = _with_ancestors([value for value in used if isinstance(value, _Block)], address_bits)
    values: list[_Value] = [*scalars, *public_axes, *cell_axes, *blocks]
    first_value = first_factor + len(circuit.factors)
    if first_value + len(values) > _MAX_VALUES:
        raise InvalidNetwork("the circuit has too many terms or columns: use a larger set-up")
    places = {value: place for place, value in enumerate(values, first_value)}
    places[_Block(0, address_bits)] = _ONE

    def pack(record: _Record) -> bytes:
        return b"".join(
            item if isinstance(item, bytes) else struct.pack(">H", places.get(item, item))
            for item in record
        )

    lists = [
        bytes(factor.variables for factor in circuit.factors),
        b"".join(at.constant.to_bytes(32) + struct.pack(">H", at.variable) for at in scalars),
        b"".join(map(_axis, public_axes)),
        b"".join(map(_axis, cell_axes)),
        pack([*chain(*map(_block, blocks))]),
        *map(pack, terms),
        circuit.constants,
    ]
    runs = [run for axis in axes for run in (axis.outer, axis.inner, axis.cells)]
    return (
        lists,
        first_value + len(values),
        max(run.bits for run in runs if run.source is Source.ONES),
    )


def _with_ancestors(blocks: list[_Block], address_bits: int) -> list[_Block]:
    """A block's selector is its parent's times one weight, so parents come first."""
    return list(
        dict.fromkeys(
            _Block(block.prefix >> bits - block.bits, bits)
            for block in blocks
            for bits in reversed(range(block.bits, address_bits))
        )
    )


def _block(block: _Block) -> _Record:
    pair = _first_pair(Run(Source.CELLS, block.bits, 2))
    return [_Block(block.prefix >> 1, block.bits + 1), 2 * pair + (block.prefix & 1)]


def _scalar(scalar: Scalar, times: int = 1) -> _Value:
    reduced = Scalar(scalar.constant * times % R, scalar.variable)
    return _ONE if reduced == Scalar(1) else reduced


def _product(circuit: Circuit, term: Product) -> _Record:
    variables = circuit.factors[term.factors[0]].variables if term.pointwise else 0
    head = _operands(_FIRST_WEIGHT + term.relation, _scalar(term.coefficient), [], ())
    factors = zip(term.factors, map(_scalar, term.shifts), strict=True)
    return [*head, bytes([variables, len(term.factors)]), *chain(*factors)]


def _operands(weight: int, scalar: _Value, axes: list[Axis], repeats: tuple[Run, ...]) -> _Record:
    """A count, then values to multiply. Those that are 1 are left out."""
    axes = axes + [Axis(run, Run(Source.ONES, 0, run.size)) for run in repeats]
    sums = [at for at in axes if not (at.is_direct and at.outer == UNIT and at.cells.size == 1)]
    operands = [weight, *([] if scalar == _ONE else [scalar]), *sums]
    return [bytes([len(operands)]), *operands]


def _public_sum(term: PublicSum) -> _Record:
    vector, run = term.vector, term.run
    return [
        *_operands(
            _FIRST_WEIGHT + term.relation, _scalar(Scalar(term.coefficient)), [], term.repeats
        ),
        struct.pack(">B?IIB", vector.width, vector.in_outputs, vector.offset, run.size, run.start),
    ]


def _constant(weight: int, coefficient: Scalar, reading: Reading) -> _Record:
    """A public term with no vector, which a width of zero marks."""
    axes = [axis.over_live_places() for axis in reading.axes]
    return [
        *_operands(weight, _scalar(coefficient, reading.constant), axes, reading.repeats),
        b"\0",
    ]


def _cells(weight: int, coefficient: Scalar, reading: Reading) -> _Record:
    head = _operands(weight, _scalar(coefficient), list(reading.axes), reading.repeats)
    bits = reading.bits
    parts = [(_Block(at >> bits, bits), _scalar(Scalar(by))) for at, by in reading.parts]
    return [*head, bytes([len(parts)]), *chain(*parts)]


def _table_sum(term: TableSum) -> _Record:
    row = _Block(term.counts >> ROW_BITS, ROW_BITS)
    return [b"\2", _FIRST_WEIGHT + term.relation, row, struct.pack(">I", term.table)]


def _axis(axis: Axis) -> bytes:
    def run(found: Run) -> bytes:
        return struct.pack(">BBI", _first_pair(found), found.bits, found.size)

    if axis.is_direct:
        return b"\1" + run(axis.outer) + run(axis.cells)
    window = run(axis.inner) + struct.pack(">Hi", axis.stride, axis.offset)
    return b"\0" + run(axis.outer) + run(axis.cells) + window


def _first_pair(run: Run) -> int:
    return run.source * _PAIRS_PER_SOURCE + run.start
