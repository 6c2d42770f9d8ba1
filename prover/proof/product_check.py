"""The first sumcheck: from every product in every relation to one masked value for each factor."""

from collections.abc import Iterator
from functools import partial
from itertools import islice, zip_longest

from covey.prover.bn254.coded import BYTES_A_PRODUCT
from covey.prover.bn254.field import R, product, to_ints
from covey.prover.bn254.product_sum import Polynomial, ProductSum, multiply
from covey.prover.bn254.threads import map_by_work
from covey.prover.circuit.circuit import PRODUCT_DEGREE, Constraints, Product
from covey.prover.proof.claims import Challenges
from covey.prover.proof.factors import contracted_table, pointwise_table
from covey.prover.proof.memory import Memory
from covey.prover.proof.transcript import ProofWriter
from covey.prover.proof.weighted_sum import WeightedSum


class _ProductTerm:
    """One product. Past its own variables it is extended with zeros, and its tables are numbers."""

    def __init__(
        self, circuit: Constraints, term: Product, memory: Memory, challenges: Challenges
    ) -> None:
        self._term, self._factors = term, list(dict.fromkeys(term.factors))
        self._shifts = [challenges.scalar(shift) for shift in term.shifts]
        self._weight = challenges.of_relation(term.relation) * challenges.scalar(term.coefficient)
        self._variables = circuit.factors[term.factors[0]].variables
        readings = [circuit.factors[number].reading for number in self._factors]
        slots = [self._factors.index(number) for number in term.factors]
        self._sum: ProductSum | WeightedSum
        if term.pointwise:
            coded = [pointwise_table(memory, found) for found in readings]
            self._sum = ProductSum(coded, slots, self._shifts, challenges.rho)
        else:
            tables = [contracted_table(memory, at, challenges, self._variables) for at in readings]
            self._sum = (
                WeightedSum(tables, slots, _ratios(term, self._variables, challenges))
                if term.weights
                else ProductSum(tables, slots, self._shifts)
            )
        self.values: dict[int, int] = {}
        self.polynomial = self._next_round()

    @property
    def work(self) -> int:
        return self._sum.work if self._variables else 0

    def towards(self, targets: dict[int, int]) -> Polynomial:
        """The term while each factor goes in a line from its value to its target."""
        polynomial = [1]
        for number, shift in zip(self._term.factors, self._shifts, strict=True):
            value = self.values[number]
            polynomial = multiply(polynomial, value + shift, targets[number] - value)
        polynomial[0] -= product(self._shifts)
        return [self._weight * coefficient for coefficient in polynomial]

    def bind(self, challenge: int) -> None:
        if self._variables:
            self._sum.bind(challenge)
            self._variables -= 1
        else:
            self.values = {at: value * (1 - challenge) % R for at, value in self.values.items()}
        self.polynomial = self._next_round()

    def _next_round(self) -> Polynomial:
        if self._variables:
            return [self._weight * coefficient for coefficient in self._sum.polynomial()]
        if not self.values:
            values = [to_ints(self._sum.values(at)[0])[0] for at in range(len(self._factors))]
            self.values = dict(zip(self._factors, values, strict=True))
            self._weight = self._weight * self._sum.bound_weight % R
        return self.towards(dict.fromkeys(self._factors, 0))


def _first_work(circuit: Constraints, term: Product) -> int:
    """About how many products it takes to make a term's tables, and to run its first round."""
    factors = [circuit.factors[number] for number in term.factors]
    cells = sum(len(factor.reading.parts) << factor.reading.bits for factor in factors)
    return cells // BYTES_A_PRODUCT + (1 << factors[0].variables)


def _ratios(term: Product, variables: int, challenges: Challenges) -> list[int]:
    """Each variable's weight at 1 over that at 0: a power of rho if it belongs to a free index."""
    ratios = [1] * variables
    for free, variable, *_ in term.weights:
        for place, (_, power) in enumerate(challenges.pairs(free), variable.start):
            ratios[place] = power
    return ratios


def prove_products(
    transcript: ProofWriter,
    circuit: Constraints,
    memory: Memory,
    challenges: Challenges,
    pads: Iterator[int],
) -> None:
    """Send the products' total, the rounds and the factors' values, and record the point."""
    terms = map_by_work(
        lambda term: _ProductTerm(circuit, term, memory, challenges),
        circuit.products,
        partial(_first_work, circuit),
    )
    total_pad = next(pads)
    round_pads = iter(list(islice(pads, PRODUCT_DEGREE * (circuit.variables + 1))))
    masks = dict(enumerate(islice(pads, len(circuit.factors))))

    def send(polynomial: Polynomial) -> int:
        if not challenges.product_point:
            transcript.send_scalars([polynomial[0] + sum(polynomial) + total_pad])
        return challenges.product_rounds.send(transcript, polynomial, round_pads)

    for _ in range(circuit.variables):
        challenge = send(_add([term.polynomial for term in terms]))
        challenges.product_point.append(challenge)
        map_by_work(partial(_ProductTerm.bind, challenge=challenge), terms, lambda term: term.work)

    # One more variable, where each factor is its mask at 1 and the products count only at 0.
    t = challenges.t = send(_add([multiply(term.towards(masks), 1, -1) for term in terms]))
    values = {number: value for term in terms for number, value in term.values.items()}
    transcript.send_scalars(values[at] + t * (mask - values[at]) for at, mask in masks.items())


def _add(polynomials: list[Polynomial]) -> Polynomial:
    columns = zip_longest([0] * (PRODUCT_DEGREE + 1), *polynomials, fillvalue=0)
    return [sum(column) % R for column in columns]
