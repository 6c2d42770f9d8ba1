"""Turns relations into readings, by saying which weights each index of each view gets."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise

from covey.prover.circuit.circuit import (
    UNIT,
    Axis,
    Factor,
    LinearTerm,
    Product,
    PublicSum,
    Reading,
    Run,
    Source,
)
from covey.prover.constraints.relations import (
    BYTE_VALUES,
    Index,
    Joined,
    Position,
    PublicTerm,
    Relation,
    Scalar,
    Slide,
    Tensor,
    Term,
    Value,
    View,
    bits_for,
)

Runs = dict[Index, Run]


@dataclass
class Lowering:
    """The terms of the relations so far. Equal factors are kept once."""

    addresses: dict[Tensor, int]
    names: list[str] = field(default_factory=list)
    factors: dict[Factor, int] = field(default_factory=dict)
    products: list[Product] = field(default_factory=list)
    linear_terms: list[LinearTerm] = field(default_factory=list)
    public_sums: list[PublicSum] = field(default_factory=list)
    variables: int = 0

    def add(self, relation: Relation) -> int:
        """Lower one relation, and return its number."""
        number, free = len(self.names), _stacked(relation.free, Source.ZERO_CHECK)
        self.names.append(relation.name)
        self.variables = max(self.variables, _bits(free))
        for term in relation.terms:
            if isinstance(term, PublicTerm):
                repeats = _repeats(free, {term.index})
                run = free.get(term.index, UNIT)
                self.public_sums.append(
                    PublicSum(number, term.coefficient, term.vector, run, repeats)
                )
            elif len(term.views) == 1:
                self._add_linear(number, free, term)
            else:
                self._add_product(number, free, term)
        return number

    def _add_linear(self, relation: int, free: Runs, term: Term) -> None:
        summed = {
            index: Run(Source.DOUBLING if index.doubling else Source.ONES, 0, index.size)
            for index in term.over
            if index.size > 1
        }
        (view,) = term.views
        reading = self._reading(view, free | summed, _repeats(free, _indices(view)))
        self.linear_terms.append(LinearTerm(relation, term.coefficient, reading))

    def _add_product(self, relation: int, free: Runs, term: Term) -> None:
        """Lower a product. The indices that its views share become the sumcheck's variables.

        A free one among them keeps its weights, by which the verifier multiplies the product.
        """
        pointwise = not term.over and all(_is_whole(view, free) for view in term.views)
        readers = Counter(index for view in term.views for index in _indices(view))
        kept = tuple(index for index in free if readers[index] > 1)
        shared = _stacked((*kept, *term.over), Source.PRODUCTS)
        self.variables = max(self.variables, _bits(shared))
        unread = _repeats(free, set().union(*map(_indices, term.views)))
        readings = [self._reading(view, free | shared) for view in term.views[:-1]]
        readings.append(self._reading(term.views[-1], free | shared, unread))
        factors = [Factor(reading, _bits(shared)) for reading in readings]
        numbers = tuple(self.factors.setdefault(factor, len(self.factors)) for factor in factors)
        shifts = term.shifts or (Scalar(0),) * len(numbers)
        weights = (
            () if pointwise else tuple(Axis(_full(free[at]), _full(shared[at])) for at in kept)
        )
        self.products.append(
            Product(relation, term.coefficient, pointwise, numbers, shifts, weights)
        )

    def _reading(self, view: View, runs: Runs, repeats: tuple[Run, ...] = ()) -> Reading:
        positions, shape = zip(*_split_axes(view), strict=True)
        axes = tuple(
            _axis(position, runs, Run(Source.CELLS, sum(map(bits_for, shape[at + 1 :])), length))
            for at, (position, length) in enumerate(zip(positions, shape, strict=True))
        )
        parts = tuple((self.addresses[tensor], weight) for tensor, weight in view.value.parts)
        return Reading(axes, parts, view.value.constant, repeats, _stacks(view.value, parts))


def _stacked(indices: tuple[Index, ...], source: Source) -> Runs:
    """Give each index of two or more values its own bits of the source, the last the lowest."""
    return {
        index: Run(source, sum(bits_for(later.size) for later in indices[at + 1 :]), index.size)
        for at, index in enumerate(indices)
        if index.size > 1
    }


def _stacks(value: Value, parts: tuple[tuple[int, int], ...]) -> tuple[int, ...]:
    """How many of the parts in a row are limbs of one stack, each 256 times the one before."""
    counts = [1]
    for (tensor, _), ((address, weight), part) in zip(
        value.parts[1:], pairwise(parts), strict=True
    ):
        follows = part == (address + tensor.alignment, weight * BYTE_VALUES)
        if follows and counts[-1] == tensor.stacked:
            counts[-1] += 1
        else:
            counts.append(1)
    return tuple(counts)


def _full(run: Run) -> Run:
    return run._replace(size=1 << run.bits)


def _is_whole(view: View, free: Runs) -> bool:
    """Whether the view's tensor is just the free indices, in their order."""
    axes = zip(view.positions, view.value.shape, strict=True)
    return [axis for axis in axes if axis[1] > 1] == [(index, index.size) for index in free]


def _split_axes(view: View) -> Iterator[tuple[Position, int]]:
    """Each position with its axis's length. Groups of 2^k members make two plain axes."""
    for position, length in zip(view.positions, view.value.shape, strict=True):
        if isinstance(position, Joined) and position.inner.size.bit_count() == 1:
            yield from ((index, index.size) for index in (position.outer, position.inner))
        else:
            yield position, length


def _bits(runs: Runs) -> int:
    return sum(run.bits for run in runs.values())


def _indices(view: View) -> set[Index]:
    found = {position for position in view.positions if isinstance(position, Index)}
    slides = [position for position in view.positions if isinstance(position, Slide)]
    return found | {index for slide in slides for index in (slide.outer, slide.inner)}


def _repeats(free: Runs, used: set[Index]) -> tuple[Run, ...]:
    return tuple(run for index, run in free.items() if index not in used)


def _axis(position: Position, runs: Runs, cells: Run) -> Axis:
    def run(index: Index) -> Run:
        return runs[index] if index.size > 1 else UNIT

    if isinstance(position, int):
        return Axis(UNIT, cells, offset=position)
    if isinstance(position, Index):
        return Axis(run(position), cells)
    if position.outer.size == 1:
        return Axis(run(position.inner), cells, offset=position.offset)
    return Axis(run(position.outer), cells, position.stride, run(position.inner), position.offset)
