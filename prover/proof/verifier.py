"""The Python verifier. contracts/verifier/ takes the same steps, in the same order."""

from collections.abc import Iterable

from covey.prover.bn254.curve import POINT_BYTES, Point
from covey.prover.bn254.field import R, evaluate, product
from covey.prover.bn254.msm import combine
from covey.prover.circuit.circuit import (
    LINEAR_DEGREE,
    PRODUCT_DEGREE,
    ROW,
    ROW_BITS,
    Constraints,
    PublicSum,
    Reading,
    Run,
    Source,
)
from covey.prover.circuit.encoding import encode_circuit
from covey.prover.constraints.relations import MULTIPLIER_LIMIT, Section
from covey.prover.layers.base import InvalidNetwork
from covey.prover.proof.claims import Challenges, count_weights, pad_weights, reading_claims
from covey.prover.proof.commitments import stated_model
from covey.prover.proof.opening import OpeningClaim, OpeningWeights, verify_opening
from covey.prover.proof.rounds import Rounds
from covey.prover.proof.statement import InvalidProof, Statement
from covey.prover.proof.transcript import ProofReader, decode_points


def verify(circuit: Constraints, tau_g2: bytes, statement: Statement, proof: bytes) -> None:
    """Return if the proof shows the statement under this circuit and set-up, or raise."""
    require_circuit(circuit, tau_g2, statement)
    transcript = ProofReader(statement, proof)
    verify_opening(transcript, tau_g2, reduce_to_opening(transcript, circuit, statement))


def require_circuit(circuit: Constraints, tau_g2: bytes, statement: Statement) -> None:
    if statement.circuit != encode_circuit(circuit, tau_g2):
        raise InvalidProof("the statement is about another circuit or set-up")


def reduce_to_opening(
    transcript: ProofReader, circuit: Constraints, statement: Statement, form: type[Rounds] = Rounds
) -> OpeningClaim:
    """Read the commitments and both sumchecks. Nothing is shown until the claim is opened."""
    multipliers, weights, batch = _read_statement(circuit, statement)
    sections = circuit.layout.sections

    *witness, pads = transcript.read_points(sections[Section.WITNESS].count + 1)
    challenges = Challenges(multipliers, beta=transcript.challenge())
    helpers = transcript.read_points(sections[Section.HELPERS].count)
    challenges.rho, challenges.lambda_ = transcript.challenge(), transcript.challenge()

    (total,) = transcript.read_scalars(1)
    rounds = challenges.product_rounds = form(PRODUCT_DEGREE)
    left, point = rounds.read(transcript, total, circuit.variables + 1)
    *challenges.product_point, challenges.t = point
    factors = transcript.read_scalars(len(circuit.factors))
    challenges.mu = transcript.challenge()

    on_linear_terms = -total - _public_total(circuit, statement.outputs, challenges)
    on_products = left - rounds.scale**PRODUCT_DEGREE * _products(circuit, factors, challenges)
    on_factors = (rounds.scale * value for value in factors)
    claim = evaluate([on_linear_terms, on_products, *on_factors], challenges.mu)
    readings = reading_claims(circuit, challenges)
    claim -= _constants(readings, challenges)
    rounds = challenges.cell_rounds = form(LINEAR_DEGREE)
    claim, challenges.cell_point = rounds.read(transcript, claim, circuit.layout.address_bits)

    columns = _combine_columns(circuit, weights + witness + helpers + batch, challenges)
    row_point = challenges.cell_point[: circuit.column_power]
    scale = rounds.scale**LINEAR_DEGREE * _cell_weight(circuit, readings, challenges) % R
    opening = OpeningWeights(scale, row_point, pad_weights(circuit, challenges), circuit.strands)
    return OpeningClaim(columns, pads, opening, claim)


def verify_in_turn(
    parts: Iterable[tuple[Constraints, Statement]], tau_g2: bytes, proofs: bytes
) -> list[tuple[Statement, bytes]]:
    """Verify proofs that lie end to end, and return each with its statement."""
    verified, start = [], 0
    for circuit, statement in parts:
        proof, start = proofs[start : start + circuit.proof_length], start + circuit.proof_length
        verify(circuit, tau_g2, statement, proof)
        verified.append((statement, proof))
    if start != len(proofs):
        raise InvalidProof("the proof has trailing bytes")
    return verified


def _read_statement(
    circuit: Constraints, statement: Statement
) -> tuple[list[int], list[Point], list[Point]]:
    try:
        multipliers, weights, _ = stated_model(circuit, statement.model)
    except InvalidNetwork as error:
        raise InvalidProof(str(error)) from error
    if any(multiplier >= MULTIPLIER_LIMIT for multiplier in multipliers):
        raise InvalidProof("a multiplier does not fit 24 bits")
    if len(statement.batch) != len(circuit.layout.batch_columns) * POINT_BYTES:
        raise InvalidProof("the batch's commitment has the wrong length")
    if len(statement.outputs) != circuit.outputs_length:
        raise InvalidProof("the outputs have the wrong length")
    return multipliers, weights, decode_points(statement.batch)


def _products(circuit: Constraints, factors: list[int], challenges: Challenges) -> int:
    """What the product sumcheck must have left, given the factors' values."""
    zero_check = [1]
    pairs = challenges.pairs(Run(Source.ZERO_CHECK, 0, 1 << circuit.variables))
    for (_, power), coordinate in zip(pairs, challenges.product_point, strict=True):
        zero_check.append(zero_check[-1] * (1 + (power - 1) * coordinate) % R)
    total = 0
    for term in circuit.products:
        shifts = [challenges.scalar(shift) for shift in term.shifts]
        values = [factors[at] + shift for at, shift in zip(term.factors, shifts, strict=True)]
        weight = challenges.of_relation(term.relation) * challenges.scalar(term.coefficient)
        weight *= product([challenges.axis_sum(axis) for axis in term.weights])
        if term.pointwise:
            weight *= zero_check[circuit.factors[term.factors[0]].variables]
        total += weight * (product(values) - product(shifts))
    return total * (1 - challenges.t) % R


def _public_total(circuit: Constraints, outputs: bytes, challenges: Challenges) -> int:
    def value(term: PublicSum) -> int:
        vector = term.vector
        data = (outputs if vector.in_outputs else circuit.constants)[vector.offset :]
        starts = range(0, term.run.size * vector.width, vector.width)
        entries = [int.from_bytes(data[start : start + vector.width]) for start in starts]
        weight = challenges.of_relation(term.relation) * challenges.repeated(term.repeats)
        ratio = pow(challenges.rho, 1 << term.run.start, R)
        return weight * term.coefficient * evaluate(entries, ratio)

    return sum(map(value, circuit.public_sums)) % R


def _constants(readings: list[tuple[int, Reading]], challenges: Challenges) -> int:
    """The part of the linear claim that the readings' constants make up."""

    def live_weight(reading: Reading) -> int:
        return product([challenges.axis_sum(axis.over_live_places()) for axis in reading.axes])

    constant = [(weight, found) for weight, found in readings if found.constant]
    return sum(weight * found.constant * live_weight(found) for weight, found in constant) % R


def _cell_weight(
    circuit: Constraints, readings: list[tuple[int, Reading]], challenges: Challenges
) -> int:
    """The linear claim's weights, extended to the cell point."""
    total = 0
    for weight, reading in readings:
        blocks = sum(by * challenges.selector(at, reading.bits) for at, by in reading.parts)
        total += product([weight, blocks, *map(challenges.axis_sum, reading.axes)])
    within_row = challenges.weights(Run(Source.CELLS, 0, ROW))
    for table_sum in circuit.table_sums:
        pairs = zip(count_weights(circuit, table_sum, challenges), within_row, strict=True)
        row = sum(left * right for left, right in pairs)
        total += row * challenges.selector(table_sum.counts, ROW_BITS)
    return total % R


def _combine_columns(
    circuit: Constraints, commitments: list[Point], challenges: Challenges
) -> Point:
    power = circuit.column_power
    numbers = circuit.layout.columns
    return combine(commitments, [challenges.selector(number << power, power) for number in numbers])
