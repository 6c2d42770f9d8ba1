"""What prover and verifier both derive from the challenges: the weights of cells and of pads."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import accumulate, zip_longest

from covey.prover.bn254.field import Pair, R, product
from covey.prover.bn254.field import eq_pairs as eq_pairs  # noqa: PLC0414
from covey.prover.circuit.circuit import (
    LINEAR_DEGREE,
    PRODUCT_DEGREE,
    SPARE_PADS_AFTER,
    SPARE_PADS_BEFORE,
    Axis,
    Constraints,
    Reading,
    Run,
    Source,
    TableSum,
)
from covey.prover.circuit.lookups import table_keys
from covey.prover.constraints.relations import BYTE_VALUES, Scalar
from covey.prover.proof.rounds import Rounds


def expand(pairs: Sequence[Pair], size: int) -> list[int]:
    """Entry t < size is the product of `pairs[i][bit i of t]`."""
    entries = [1]
    for pair in pairs:
        entries = [entry * weight % R for weight in pair for entry in entries]
    return entries[:size]


def spread(axis: Axis, outer: Sequence[int], inner: Sequence[int]) -> list[int]:
    """The weight that reaches each place of an axis, from the weights of its two indices."""
    weights = [0] * axis.cells.size
    for window, outer_weight in enumerate(outer):
        first = axis.stride * window + axis.offset
        for tap in range(max(0, -first), min(len(inner), len(weights) - first)):
            weights[first + tap] += outer_weight * inner[tap]
    return [weight % R for weight in weights]


@dataclass
class Challenges:
    """The statement's multipliers and the challenges, filled in as the proof goes on."""

    multipliers: Sequence[int]
    beta: int
    rho: int = 0  # its powers weigh the cells of a relation
    lambda_: int = 0  # its powers weigh the relations
    product_point: list[int] = field(default_factory=list)
    t: int = 0  # the product sumcheck's last challenge, which mixes each factor with its pad
    mu: int = 0  # its powers weigh the linear claims
    cell_point: list[int] = field(default_factory=list)
    product_rounds: Rounds = field(default_factory=lambda: Rounds(PRODUCT_DEGREE))
    cell_rounds: Rounds = field(default_factory=lambda: Rounds(LINEAR_DEGREE))

    def scalar(self, scalar: Scalar) -> int:
        return scalar.constant * (1, self.beta, *self.multipliers)[scalar.variable] % R

    def of_relation(self, relation: int) -> int:
        return pow(self.lambda_, relation, R)

    def of_factor(self, number: int) -> int:
        """A factor's weight. Claim 0 is on the linear terms, 1 on the products; factors follow."""
        return pow(self.mu, 2 + number, R) * self.product_rounds.scale % R

    def pairs(self, run: Run) -> list[Pair]:
        """For each bit of the run's index, the weights of its values 0 and 1."""
        if run.source in (Source.PRODUCTS, Source.CELLS):
            point = self.product_point if run.source is Source.PRODUCTS else self.cell_point
            return eq_pairs(point[run.start : run.start + run.bits])
        ratio = {Source.ONES: 1, Source.DOUBLING: 2, Source.ZERO_CHECK: self.rho}[run.source]
        first = pow(ratio, 1 << run.start, R)
        squares = accumulate(range(run.bits), lambda power, _: power * power % R, initial=first)
        return [(1, power) for power in squares][: run.bits]

    def weights(self, run: Run) -> list[int]:
        return expand(self.pairs(run), run.size)

    def axis_weights(self, axis: Axis) -> list[int]:
        return spread(axis, self.weights(axis.outer), self.weights(axis.inner))

    def repeated(self, runs: Sequence[Run]) -> int:
        """What a term is multiplied by for the free indices that it does not depend on."""
        return product([self.axis_sum(Axis(run, Run(Source.ONES, 0, run.size))) for run in runs])

    def axis_sum(self, axis: Axis) -> int:
        """The inner product of the weights that reach an axis with its places' own weights."""
        if not axis.is_direct and axis.inner.size == axis.stride == 1 and axis.offset >= 0:
            return self._shifted_sum(axis)
        if not axis.is_direct:
            pairs = zip(self.axis_weights(axis), self.weights(axis.cells), strict=True)
            return sum(left * right for left, right in pairs) % R
        # From the lowest bit up: `whole` sums over every value, `below` over those under the size.
        outer, whole, below = self.pairs(axis.outer), 1, 1
        for bit, (cell_zero, cell_one) in enumerate(self.pairs(axis.cells)):
            outer_zero, outer_one = outer[bit] if bit < len(outer) else (1, 0)
            zero, one = outer_zero * cell_zero, outer_one * cell_one
            below = (
                whole * zero + below * one if axis.outer.size - 1 >> bit & 1 else below * zero
            ) % R
            whole = whole * (zero + one) % R
        return below

    def _shifted_sum(self, axis: Axis) -> int:
        """`axis_sum` bit by bit, where value t goes to place `t + offset`: an axis may be long."""
        last = min(axis.outer.size, axis.cells.size - axis.offset) - 1
        sums = {(0, True): int(last >= 0)}  # by the carry, and whether t's bits stay within `last`
        bits = zip_longest(self.pairs(axis.outer), self.pairs(axis.cells), fillvalue=(1, 0))
        for bit, (outer, cell) in enumerate(bits):
            earlier, sums, limit = sums, defaultdict(int), last >> bit & 1
            for (carry, within), weight in earlier.items():
                for value in 0, 1:
                    added = value + carry + (axis.offset >> bit & 1)
                    state = added >> 1, within if value == limit else value < limit
                    sums[state] = (sums[state] + weight * outer[value] * cell[added & 1]) % R
        return sums[0, True]

    def selector(self, address: int, bits: int) -> int:
        """The cell point's weight for the block of 2^bits cells at `address`."""
        pairs = eq_pairs(self.cell_point[bits:])
        return product([pair[address >> bit & 1] for bit, pair in enumerate(pairs, bits)])


def reading_claims(circuit: Constraints, challenges: Challenges) -> list[tuple[int, Reading]]:
    """Every reading with its weight in the one linear claim that the cell sumcheck proves."""
    linear = [
        (challenges.of_relation(term.relation) * challenges.scalar(term.coefficient), term.reading)
        for term in circuit.linear_terms
    ]
    # A factor is zero wherever a variable past its own is set, and at the 1 of the last variable.
    unset = [1 - coordinate for coordinate in (*challenges.product_point, challenges.t)]
    factors = [
        (challenges.of_factor(number) * product(unset[factor.variables :]), factor.reading)
        for number, factor in enumerate(circuit.factors)
    ]
    return [
        (weight * challenges.repeated(reading.repeats) % R, reading)
        for weight, reading in linear + factors
    ]


def count_weights(circuit: Constraints, table_sum: TableSum, challenges: Challenges) -> list[int]:
    """The weights that make a table's row of counts add up to the table's side of the lookup."""
    keys = table_keys(circuit.constants[table_sum.table : table_sum.table + BYTE_VALUES])
    denominator = product([challenges.beta + key for key in keys])
    first = -challenges.of_relation(table_sum.relation) * pow(denominator, R - 2, R) % R
    return list(accumulate(keys[1:], lambda weight, _: weight * challenges.beta % R, initial=first))


def pad_weights(circuit: Constraints, challenges: Challenges) -> list[int]:
    """How much of each pad is in the verifier's last claim, which comes from padded numbers."""
    weights = challenges.product_rounds.pad_weights([1])  # from the products' total on
    weights = [weight * challenges.mu % R for weight in weights]
    weights[0] -= 1  # the same total is in the claim on the linear terms
    weights += [challenges.of_factor(at) * challenges.t for at in range(len(circuit.factors))]
    weights = challenges.cell_rounds.pad_weights(weights)
    return [0] * SPARE_PADS_BEFORE + weights + [0] * SPARE_PADS_AFTER
