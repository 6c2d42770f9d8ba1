"""A circuit as the bytes that contracts/verifier/ reads. Numbers are big-endian.

[tau]G2, the architecture's digest, a header of 32-bit fields, then the lists that it points to.
The lists hold the records of the circuit's program.
"""

import hashlib
import struct
from functools import lru_cache, singledispatch
from itertools import accumulate, chain

from covey.prover import domains
from covey.prover.bn254.curve import SCALAR_BYTES
from covey.prover.bn254.field import R
from covey.prover.circuit.circuit import Columns, Constraints
from covey.prover.circuit.program import (
    ONE,
    AxisRecord,
    Group,
    Operands,
    Program,
    ProgramOperand,
    VectorRecord,
    WindowRecord,
)
from covey.prover.circuit.terms import program_for
from covey.prover.constraints.relations import Section, bits_for
from covey.prover.layers.base import InvalidNetwork

_MAX_COLUMNS = 1 << 15
_MAX_VALUES = (1 << 15) - 1024  # the contract adds its array's own place to one of 15 bits
_GOES_ON = 1 << 15  # set in the first place of each term but a sum's last
_NEGATED = 1


@singledispatch
def encode_circuit(circuit: Constraints, tau_g2: bytes) -> bytes:
    """The circuit's bytes. A circuit of an older format registers its own encoder."""
    return tau_g2 + _after_setup(circuit, len(tau_g2))


@lru_cache(maxsize=8)
def _after_setup(circuit: Constraints, setup_bytes: int) -> bytes:
    layout, (program, results) = circuit.layout, program_for(circuit)
    value_count = sum(map(program.size_of, Group))
    if value_count > _MAX_VALUES or layout.column_count > _MAX_COLUMNS:
        raise InvalidNetwork("the circuit has too many terms or columns: use a larger set-up")
    writer = _Writer(program)
    lists = writer.lists()
    sections = (layout.sections.get(section, Columns(0, 0)) for section in Section)
    fields = [
        layout.column_power,
        bits_for(circuit.strands),
        layout.address_bits,
        max(columns.numbers.stop for columns in layout.sections.values()),
        circuit.variables,
        len(circuit.relations),
        len(circuit.factors),
        circuit.multiplier_count,
        circuit.scale_count,
        circuit.outputs_length,
        program.size_of(Group.ONES),
        program.size_of(Group.DOUBLING),
        value_count,
        *map(writer.place, results),
        *chain(*((columns.start, columns.count) for columns in sections)),
    ]
    digest = hashlib.sha256(domains.ARCHITECTURE_DIGEST + circuit.description).digest()
    start = setup_bytes + len(digest) + 4 * (len(fields) + len(lists))
    fields += accumulate(map(len, lists[:-1]), initial=start)
    return digest + struct.pack(f">{len(fields)}I", *fields) + b"".join(lists)


class _Writer:
    def __init__(self, program: Program) -> None:
        self._program = program
        self._starts = list(accumulate(map(program.size_of, Group), initial=0))
        self._axes = program.chained_axes()
        numbers = program.records[Group.AXES]
        places = accumulate((1 if axis.is_whole else 2 for axis in self._axes), initial=0)
        self._axis_order = dict(zip(map(numbers.get, self._axes), places, strict=False))

    def place(self, operand: ProgramOperand) -> int:
        group, number = operand
        return self._starts[group] + (self._axis_order[number] if group is Group.AXES else number)

    def lists(self) -> list[bytes]:
        records = self._program.records
        _range, *tables = records[Group.TABLES]
        return [
            b"".join(tables),
            b"".join(map(_constant, records[Group.CONSTANTS])),
            b"".join(map(self._vector, records[Group.VECTORS])),
            b"".join(self._cut_axis(axis) for axis in self._axes if not axis.is_whole),
            b"".join(self._whole_axis(axis) for axis in self._axes if axis.is_whole),
            b"".join(map(self._window, records[Group.WINDOWS])),
            b"".join(map(self._sum, records[Group.SUMS])),
            self._program.data,
        ]

    def _vector(self, vector: VectorRecord) -> bytes:
        return struct.pack(">HB?II", self.place(vector.ratio), *vector[1:])

    def _cut_axis(self, axis: AxisRecord) -> bytes:
        return struct.pack(">HHI", self.place(axis.left), self.place(axis.right), axis.size)

    def _whole_axis(self, axis: AxisRecord) -> bytes:
        """The sum to go on from, where the ratios go on, and the bits that are left."""
        start, done = self.place(ONE), 0
        if lower := self._axes[axis]:
            start = self.place(ProgramOperand(Group.AXES, self._program.records[Group.AXES][lower]))
            start, done = start + (not lower.is_whole), lower.bits
        ratios = map(self.place, (axis.left.after(done), axis.right.after(done)))
        return struct.pack(">HHHBB", start, *ratios, *divmod(axis.bits - done, 2))

    def _window(self, window: WindowRecord) -> bytes:
        spans = window.outer, window.taps, window.cells
        packed = (struct.pack(">HI", self.place(span.first), span.size) for span in spans)
        return b"".join(packed) + struct.pack(">Ii", window.stride, window.offset)

    def _sum(self, terms: tuple[Operands, ...]) -> bytes:
        places = [list(map(self.place, term)) for term in terms]
        for term in places[:-1]:
            term[0] |= _GOES_ON
        return b"".join(struct.pack(">HHH", *term) for term in places)


def _constant(number: int) -> bytes:
    """The bits that it lacks of a word, with its sign in the lowest, and then its size."""
    size, sign = min((number, 0), (R - number, _NEGATED))
    length = max(-(-size.bit_length() // 8), 1)
    return bytes([8 * (SCALAR_BYTES - length) | sign]) + size.to_bytes(length)
