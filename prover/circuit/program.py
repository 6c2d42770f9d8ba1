"""The arithmetic that the contract does for a circuit, as lists of records.

The contract keeps one array of values, and fills it group by group. The first groups follow from
the challenges and the statement. Each later value has a record, which names earlier values by
their places in the array. Equal records are kept once.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from enum import IntEnum, auto
from itertools import combinations
from typing import Any, NamedTuple

from covey.prover.bn254.field import R
from covey.prover.constraints.relations import BYTE_VALUES, bits_for

_BYTES_A_LOAD = 16  # of a vector, in the contract
_TERM_PLACES = 3
_SEARCHED = 6  # of a long term's operands, for a product that is there already


class Group(IntEnum):
    """The groups of values, in the array's order.

    A ratio is what one bit of an index weighs when it is set. When it is not, it weighs 1.
    """

    ONES = 0
    DOUBLING = auto()  # 2, and its repeated squares
    BETA = auto()  # beta, and its repeated squares
    ZERO_CHECK = auto()  # rho, and its repeated squares
    PRODUCTS = auto()  # the product sumcheck's challenges
    CELLS = auto()  # the cell sumcheck's challenges
    LATER = auto()  # for each k, the product of 1 + ratio over the product variables from k on
    TABLES = auto()  # 1 / prod(beta + key): for the range of bytes, and then for each table
    RELATIONS = auto()  # the relations' weights
    FACTOR_WEIGHTS = auto()
    FACTORS = auto()  # the factors' values, as the prover sent them
    MULTIPLIERS = auto()
    CONSTANTS = auto()
    VECTORS = auto()
    AXES = auto()
    WINDOWS = auto()
    SUMS = auto()


class ProgramOperand(NamedTuple):
    group: Group
    number: int

    def after(self, count: int) -> "ProgramOperand":
        return self if self.group is Group.ONES else ProgramOperand(self.group, self.number + count)


ONE = ProgramOperand(Group.ONES, 0)
Operands = Sequence[ProgramOperand]  # to be multiplied


class Span(NamedTuple):
    """An index of `size` values, whose bits have the ratios from `first` on."""

    first: ProgramOperand
    size: int


class AxisRecord(NamedTuple):
    """The sum, over the values below `size`, of their weights under both ratios."""

    left: ProgramOperand
    right: ProgramOperand
    size: int

    @property
    def bits(self) -> int:
        return bits_for(self.size)

    @property
    def is_whole(self) -> bool:
        """Whether it has all values of its bits. If not, the sum over those follows its own."""
        return self.size == 1 << self.bits


class WindowRecord(NamedTuple):
    """The sum of `outer[t] * taps[k] * cells[stride * t + k + offset]`, within the spans."""

    outer: Span
    taps: Span
    cells: Span
    stride: int
    offset: int


class VectorRecord(NamedTuple):
    """`size` numbers of `width` bytes as a polynomial's coefficients, evaluated at `ratio`."""

    ratio: ProgramOperand
    width: int
    in_outputs: bool
    offset: int
    size: int


class Program:
    """Collects records, and gives an operand for each."""

    def __init__(self, sizes: dict[Group, int]) -> None:
        self._sizes = {Group.ONES: 1, Group.DOUBLING: 0, **sizes}
        self.records: dict[Group, dict[Any, int]] = defaultdict(dict)
        self.data = b""  # the numbers of vectors that are not among the outputs
        self.table(bytes(BYTE_VALUES))

    def constant(self, number: int) -> ProgramOperand:
        return ONE if number % R == 1 else self._add(Group.CONSTANTS, number % R)

    def table(self, outputs: bytes) -> ProgramOperand:
        return self._add(Group.TABLES, outputs)

    def vector(self, record: VectorRecord, constants: bytes) -> ProgramOperand:
        if not record.in_outputs:
            numbers = constants[record.offset :][: record.size * record.width]
            if record.width == 1 and record.size > _BYTES_A_LOAD // 2:  # a whole load costs less
                numbers += bytes(-len(numbers) % _BYTES_A_LOAD)
            if numbers not in self.data:
                self.data += numbers
            record = record._replace(
                offset=self.data.index(numbers), size=len(numbers) // record.width
            )
        return self._add(Group.VECTORS, record)

    def axis(self, left: ProgramOperand, right: ProgramOperand, size: int) -> ProgramOperand:
        if size == 1 or left == right == ONE:
            return self.constant(size)
        left, right = sorted((left, right))
        self.reach(Span(left, size), Span(right, size))
        return self._add(Group.AXES, AxisRecord(left, right, size))

    def window(self, record: WindowRecord) -> ProgramOperand:
        self.reach(record.outer, record.taps, record.cells)
        return self._add(Group.WINDOWS, record)

    def sum(self, terms: Iterable[Operands]) -> ProgramOperand:
        """A sum of products. Give each one's most common operands first: those are shared."""
        kept = [[operand for operand in term if operand != ONE] for term in terms]
        fitted = tuple(map(self._fit, self._factored(kept)))
        if not fitted:
            return self.constant(0)
        if len(fitted) == 1 and fitted[0][1] == ONE:
            return fitted[0][0]
        return self._add(Group.SUMS, fitted)

    def size_of(self, group: Group) -> int:
        if group is Group.AXES:
            return sum(1 if axis.is_whole else 2 for axis in self.records[group])
        return self._sizes.get(group, len(self.records[group]))

    def chained_axes(self) -> dict[AxisRecord, AxisRecord | None]:
        """The axes in the order of their sums. A whole one may go on from one with its low bits."""
        chained: dict[AxisRecord, AxisRecord | None] = {}
        summed: dict[AxisRecord, AxisRecord] = {}  # by the sum over all values of their bits
        for axis in sorted(self.records[Group.AXES], key=lambda at: (at.is_whole, at.size)):
            lower = (axis._replace(size=1 << bits) for bits in range(axis.bits, 0, -1))
            found = (summed[whole] for whole in lower if axis.is_whole and whole in summed)
            chained[axis] = next(found, None)
            summed[axis._replace(size=1 << axis.bits)] = axis
        return chained

    def _factored(self, terms: list[list[ProgramOperand]]) -> list[list[ProgramOperand]]:
        """The same sum, with operands taken out of several terms wherever that spares a record."""
        left = dict(enumerate(terms))
        holders = defaultdict(list)
        for number, term in left.items():
            if len(term) > _TERM_PLACES:
                for operand in dict.fromkeys(term):
                    holders[operand].append(number)
        for holding in sorted(holders.values(), key=len, reverse=True):
            if len(numbers := [number for number in holding if number in left]) < 2:
                continue
            first, *others = group = [left[number] for number in numbers]
            common = [at for at in dict.fromkeys(first) if all(at in term for term in others)]
            rests = [list((Counter(term) - Counter(common)).elements()) for term in group]
            if _record_count([[*common, ONE], *rests]) < _record_count(group):
                for number in numbers:
                    del left[number]
                left[-1 - numbers[0]] = [*common, self.sum(rests)]
        return list(left.values())

    def _fit(self, operands: list[ProgramOperand]) -> tuple[ProgramOperand, ...]:
        """A term's three places. It takes over the products that are there, and adds any others."""
        while len(operands) > _TERM_PLACES:
            triples = [*combinations(operands[:_SEARCHED], _TERM_PLACES)]
            known = (at for at in triples if (tuple(sorted(at)),) in self.records[Group.SUMS])
            for operand in (triple := next(known, triples[0])):
                operands.remove(operand)
            operands.insert(0, self._add(Group.SUMS, (tuple(sorted(triple)),)))
        return (*sorted(operands), *[ONE] * (_TERM_PLACES - len(operands)))

    def _add(self, group: Group, record: Hashable) -> ProgramOperand:
        records = self.records[group]
        return ProgramOperand(group, records.setdefault(record, len(records)))

    def reach(self, *spans: Span) -> None:
        """Make the groups of fixed ratios as long as these spans need."""
        for (group, number), size in spans:
            if group <= Group.DOUBLING:
                self._sizes[group] = max(self._sizes[group], number + bits_for(size))


def _record_count(terms: list[list[ProgramOperand]]) -> int:
    """How many records of three places it takes to multiply out each term."""
    return sum(max(len(term) // 2, 1) for term in terms)
