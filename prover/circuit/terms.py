"""Turns a circuit's terms into the program that the contract runs.

Under `eq`, a bit of an index weighs `1 - x` or `x`. Here it weighs 1 or the ratio `x / (1 - x)`, so
that a zero bit costs nothing. A reading has each bit of an address once, and a factor each
variable. So each is too large by the same number, which is the scale of its sumcheck's rounds.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import lru_cache
from itertools import accumulate, product
from typing import NamedTuple

from covey.prover.circuit.circuit import (
    ROW,
    ROW_BITS,
    Axis,
    Constraints,
    Factor,
    Product,
    PublicSum,
    Reading,
    Run,
    Source,
    TableSum,
)
from covey.prover.circuit.program import (
    ONE,
    Group,
    Operands,
    Program,
    ProgramOperand,
    Span,
    VectorRecord,
    WindowRecord,
)
from covey.prover.constraints import relations
from covey.prover.constraints.relations import BYTE_VALUES, Scalar, bits_for

_BY_LIMB = ProgramOperand(Group.DOUBLING, 3)  # the ratios under which limb k weighs 256^k
_BETA, _PRODUCTS, _CELLS = (
    ProgramOperand(at, 0) for at in (Group.BETA, Group.PRODUCTS, Group.CELLS)
)


class Results(NamedTuple):
    """What prover/proof/verifier.py works out from the same terms."""

    products: ProgramOperand  # times the scale of the product sumcheck's rounds
    public_total: ProgramOperand  # with the readings' constants
    cell_weight: ProgramOperand


@lru_cache(maxsize=8)
def program_for(circuit: Constraints) -> tuple[Program, Results]:
    terms = _Terms(circuit)
    lists = terms.of_products(), terms.of_public_values(), terms.of_cells()
    return terms.program, Results(*map(terms.program.sum, lists))


def _span(run: Run) -> Span:
    return Span(ProgramOperand(Group[run.source.name], 0).after(run.start), run.size)


def _set_bits(ratios: ProgramOperand, number: int) -> Operands:
    """The weight of one value of an index, from its highest bit down."""
    bits = reversed(range(number.bit_length()))
    return [ratios.after(bit) for bit in bits if number >> bit & 1]


def _with_each_variable(factor: Factor) -> Reading:
    """A factor's reading, repeated along any variables that it does not read, like a multiplier."""
    reading = factor.reading
    runs = [run for axis in reading.axes for run in (axis.outer, axis.inner)]
    own = (range(run.start, run.start + run.bits) for run in runs if run.source is Source.PRODUCTS)
    unread = sorted(set(range(factor.variables)).difference(*own))
    repeats = (Run(Source.PRODUCTS, variable, 2) for variable in unread)
    return replace(reading, repeats=(*reading.repeats, *repeats))


def _weight(term: Product | PublicSum | TableSum) -> ProgramOperand:
    return ProgramOperand(Group.RELATIONS, term.relation)


class _Terms:
    def __init__(self, circuit: Constraints) -> None:
        self._circuit = circuit
        self._readings = [
            (ProgramOperand(Group.RELATIONS, term.relation), term.coefficient, term.reading)
            for term in circuit.linear_terms
        ]
        self._readings += [
            (ProgramOperand(Group.FACTOR_WEIGHTS, number), Scalar(1), _with_each_variable(factor))
            for number, factor in enumerate(circuit.factors)
        ]
        self._shifted_sums: dict[tuple[Span, ProgramOperand, int], ProgramOperand] = {}
        self.program = Program(
            {
                Group.BETA: ROW_BITS,
                Group.ZERO_CHECK: circuit.variables,
                Group.LATER: circuit.variables + 1,
                Group.PRODUCTS: circuit.variables + 1,
                Group.CELLS: circuit.layout.address_bits,
                Group.RELATIONS: len(circuit.relations),
                Group.FACTOR_WEIGHTS: len(circuit.factors),
                Group.FACTORS: len(circuit.factors),
                Group.MULTIPLIERS: circuit.multiplier_count,
            }
        )

    def of_products(self) -> Iterator[Operands]:
        for term in self._circuit.products:
            first, *others = monomials = list(self._multiplied_out(term))
            value = [self.program.sum(monomials)] if others else first
            yield [*self._weights(term), *value, *self._scalars([term.coefficient]), _weight(term)]

    def of_public_values(self) -> Iterator[Operands]:
        for term in self._circuit.public_sums:
            vector, ratio = term.vector, ProgramOperand(Group.ZERO_CHECK, term.run.start)
            value = self.program.vector(
                VectorRecord(ratio, vector.width, vector.in_outputs, vector.offset, term.run.size),
                self._circuit.constants,
            )
            rest = [self.program.constant(term.coefficient), _weight(term), value]
            yield [*self._axes([], term.repeats), *rest]
        alike = Counter[tuple[ProgramOperand, int, tuple[ProgramOperand, ...]]]()
        for weight, coefficient, reading in self._readings:
            if reading.constant:
                live = [axis.over_live_places() for axis in reading.axes]
                axes = sorted(at for at in self._axes(live, reading.repeats) if at != ONE)
                alike[weight, coefficient.variable, tuple(axes)] += (
                    coefficient.constant * reading.constant
                )
        for (weight, variable, shared), constant in alike.items():
            yield [*shared, *self._scalars([Scalar(constant, variable)]), weight]

    def of_cells(self) -> Iterator[Operands]:
        for weight, coefficient, reading in self._readings:
            rest = [self._tensors(reading), *self._scalars([coefficient]), weight]
            yield [*self._axes(reading.axes, reading.repeats), *rest]
        for term in self._circuit.table_sums:
            row = self.program.sum([_set_bits(_CELLS, term.counts)])
            table = self.program.table(self._circuit.constants[term.table :][:BYTE_VALUES])
            counts = self.program.axis(_BETA, _CELLS, ROW)
            yield [counts, self.program.constant(-1), row, table, _weight(term)]

    def _multiplied_out(self, term: Product) -> Iterator[Operands]:
        """The terms of `prod(factor + shift) - prod(shift)`."""
        choices: list[list[ProgramOperand | Scalar]] = [
            [ProgramOperand(Group.FACTORS, factor), *([shift] if shift.constant else [])]
            for factor, shift in zip(term.factors, term.shifts, strict=True)
        ]
        for chosen in product(*choices):
            if factors := [found for found in chosen if isinstance(found, ProgramOperand)]:
                shifts = [found for found in chosen if isinstance(found, Scalar)]
                yield [*factors, *self._scalars(shifts)]

    def _weights(self, term: Product) -> Operands:
        """The weights of a product's variables. Both values weigh 1 in those that have none."""
        axes = term.weights
        if term.pointwise:
            size = 1 << self._circuit.factors[term.factors[0]].variables
            axes = (Axis(Run(Source.ZERO_CHECK, 0, size), Run(Source.PRODUCTS, 0, size)),)
        first = min((axis.cells.start for axis in axes), default=0)
        later = ProgramOperand(Group.LATER, first + sum(axis.cells.bits for axis in axes))
        return [*self._axes(axes, []), self.program.axis(ONE, _PRODUCTS, 1 << first), later]

    def _scalars(self, scalars: Iterable[Scalar]) -> Operands:
        constant, variables = 1, []
        for scalar in scalars:
            constant *= scalar.constant
            if scalar.variable == relations.BETA:
                variables.append(_BETA)
            elif (multiplier := scalar.variable - relations.FIRST_MULTIPLIER) >= 0:
                variables.append(ProgramOperand(Group.MULTIPLIERS, multiplier))
        return [self.program.constant(constant), *variables]

    def _tensors(self, reading: Reading) -> ProgramOperand:
        """The weights of where a reading's tensors lie. The limbs of a stack are one more axis."""
        above = _CELLS.after(reading.bits)
        firsts = (reading.parts[at] for at in accumulate(reading.stacks[:-1], initial=0))
        return self.program.sum(
            [
                *_set_bits(above, address >> reading.bits),
                self.program.axis(_BY_LIMB, above, limbs),
                self.program.constant(by),
            ]
            for (address, by), limbs in zip(firsts, reading.stacks, strict=True)
        )

    def _axes(self, axes: Iterable[Axis], repeats: Iterable[Run]) -> Operands:
        repeated = (Axis(run, Run(Source.ONES, 0, run.size)) for run in repeats)
        return [operand for axis in (*axes, *repeated) for operand in self._axis(axis)]

    def _axis(self, axis: Axis) -> Operands:
        """The twin of `Challenges.axis_sum`."""
        outer, taps, cells = map(_span, (axis.outer, axis.inner, axis.cells))
        self.program.reach(outer, taps)  # a shifted sum names single ratios
        if not (taps.size == axis.stride == 1 and axis.offset >= 0):
            return [self.program.window(WindowRecord(outer, taps, cells, axis.stride, axis.offset))]
        size, offset = min(outer.size, cells.size - axis.offset), axis.offset
        if size <= 0:
            return [self.program.constant(0)]
        if cells.first == ONE or offset % (1 << bits_for(size)) == 0:  # adding it has no carry
            whole = self.program.axis(outer.first, cells.first, size)
            return [*_set_bits(cells.first, offset), whole]
        low = ((size | offset) & -(size | offset)).bit_length() - 1  # the bits that it leaves alone
        higher = Span(outer.first.after(low), size >> low)
        return [
            self.program.axis(outer.first, cells.first, 1 << low),
            self._shifted_sum(higher, cells.first.after(low), offset >> low),
        ]

    def _shifted_sum(self, outer: Span, cells: ProgramOperand, offset: int) -> ProgramOperand:
        """The sum in which value t meets place `t + offset`, split by the lowest bit of t."""
        if outer.size == 1:
            return self.program.sum([_set_bits(cells, offset)])
        if (outer, cells, offset) not in self._shifted_sums:
            halves = []
            for bit in 0, 1:
                higher = Span(outer.first.after(1), (outer.size + 1 - bit) // 2)
                carried, place = divmod(offset + bit, 2)
                rest = self._shifted_sum(higher, cells.after(1), carried)
                halves.append([rest, *_set_bits(outer.first, bit), *_set_bits(cells, place)])
            self._shifted_sums[outer, cells, offset] = self.program.sum(halves)
        return self._shifted_sums[outer, cells, offset]
