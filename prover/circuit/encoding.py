"""A circuit as the bytes that contracts/verifier/Circuit.sol reads. Numbers are big-endian.

    [tau]G2, the architecture's digest, a header of 32-bit fields, then the lists that it points to.

Scalars and axes are listed once and named by their place, so the contract evaluates each once.
"""

import hashlib
import struct
from functools import lru_cache
from itertools import accumulate

from covey.prover import domains
from covey.prover.bn254.field import R
from covey.prover.circuit.circuit import (
    UNIT,
    Axis,
    Circuit,
    Product,
    PublicSum,
    Reading,
    Run,
    Source,
)
from covey.prover.circuit.relations import Scalar
from covey.prover.layers.base import InvalidNetwork

_BITS_PER_SOURCE = 32
_NO_VECTOR = struct.pack(">?IBIB", False, 0, 0, 0, 0)


@lru_cache(maxsize=8)
def encode_circuit(circuit: Circuit, tau_g2: bytes) -> bytes:
    architecture, layout = circuit.architecture, circuit.layout
    digest = hashlib.sha256(domains.ARCHITECTURE_DIGEST + architecture.to_json().encode()).digest()
    fields = [
        layout.column_power,
        layout.address_bits,
        circuit.variables,
        circuit.multiplier_count,
        len(architecture.shapes),
        circuit.outputs_length,
        len(circuit.relations),
        len(circuit.factors),
        *(field for found in layout.sections.values() for field in (found.start, found.count)),
    ]
    try:
        lists = _Encoder(circuit).lists()
    except struct.error as error:
        raise InvalidNetwork("the architecture has too many terms for the verifier") from error
    start = len(tau_g2) + len(digest) + 4 * (len(fields) + len(lists))
    fields += accumulate(map(len, lists[:-1]), initial=start)
    return tau_g2 + digest + struct.pack(f">{len(fields)}I", *fields) + b"".join(lists)


class _Encoder:
    def __init__(self, circuit: Circuit) -> None:
        self._circuit = circuit
        self._scalars: dict[Scalar, int] = {}
        self._axes: dict[Axis, int] = {}

    def lists(self) -> list[bytes]:
        circuit = self._circuit
        # A term's weight is a place in one list: the relations' weights, then the factors'.
        readings = [
            (term.relation, term.coefficient, term.reading) for term in circuit.linear_terms
        ]
        readings += [
            (number, Scalar(1), factor.reading)
            for number, factor in enumerate(circuit.factors, len(circuit.relations))
        ]
        products = b"".join(map(self._product, circuit.products))
        public_terms = b"".join(map(self._public_sum, circuit.public_sums))
        public_terms += b"".join(self._constant(*term) for term in readings if term[2].constant)
        cell_terms = b"".join(self._cells(*term) for term in readings)
        return [
            b"".join(
                at.constant.to_bytes(32) + struct.pack(">H", at.variable) for at in self._scalars
            ),
            b"".join(map(_axis, self._axes)),
            bytes(factor.variables for factor in circuit.factors),
            products,
            public_terms,
            cell_terms,
            b"".join(
                struct.pack(">HII", at.relation, at.counts, at.table) for at in circuit.table_sums
            ),
            circuit.constants,
        ]

    def _scalar(self, scalar: Scalar, times: int = 1) -> int:
        reduced = Scalar(scalar.constant * times % R, scalar.variable)
        return self._scalars.setdefault(reduced, len(self._scalars))

    def _product(self, term: Product) -> bytes:
        variables = self._circuit.factors[term.factors[0]].variables if term.pointwise else 0
        head = term.relation, self._scalar(term.coefficient), variables, len(term.factors)
        factors = zip(term.factors, map(self._scalar, term.shifts), strict=True)
        return struct.pack(">HHBB", *head) + b"".join(struct.pack(">HH", *pair) for pair in factors)

    def _term(self, weight: int, scalar: int, axes: list[Axis], repeats: tuple[Run, ...]) -> bytes:
        """A weight, times a scalar, times the sum of each axis. Sums that are 1 are left out."""
        axes = axes + [Axis(run, Run(Source.ONES, 0, run.size)) for run in repeats]
        numbers = [
            self._axes.setdefault(axis, len(self._axes))
            for axis in axes
            if not (axis.is_direct and axis.outer == UNIT and axis.cells.size == 1)
        ]
        return struct.pack(f">HHB{len(numbers)}H", weight, scalar, len(numbers), *numbers)

    def _public_sum(self, term: PublicSum) -> bytes:
        head = self._term(term.relation, self._scalar(Scalar(term.coefficient)), [], term.repeats)
        vector, run = term.vector, term.run
        return head + struct.pack(
            ">?IBIB", vector.in_outputs, vector.offset, vector.width, run.size, run.start
        )

    def _constant(self, weight: int, coefficient: Scalar, reading: Reading) -> bytes:
        axes = [axis.over_live_places() for axis in reading.axes]
        scalar = self._scalar(coefficient, reading.constant)
        return self._term(weight, scalar, axes, reading.repeats) + _NO_VECTOR

    def _cells(self, weight: int, coefficient: Scalar, reading: Reading) -> bytes:
        head = self._term(weight, self._scalar(coefficient), list(reading.axes), reading.repeats)
        parts = [struct.pack(">IH", at, self._scalar(Scalar(by))) for at, by in reading.parts]
        return head + struct.pack(">BB", reading.bits, len(parts)) + b"".join(parts)


def _axis(axis: Axis) -> bytes:
    runs = b"".join(map(_run, (axis.outer, axis.inner, axis.cells)))
    return runs + struct.pack(">?Hi", axis.is_direct, axis.stride, axis.offset)


def _run(run: Run) -> bytes:
    first_pair = list(Source).index(run.source) * _BITS_PER_SOURCE + run.start
    return struct.pack(">BBI", first_pair, run.bits, run.size)
