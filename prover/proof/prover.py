"""Proves what a committed model gives on a batch. The steps are those of docs/proof-system.md."""

from dataclasses import replace

import numpy as np

from covey.prover import domains
from covey.prover.bn254.field import R, random_scalar, random_vector, to_ints
from covey.prover.circuit.circuit import LINEAR_DEGREE, SPARE_PADS_BEFORE, Circuit, Constraints
from covey.prover.circuit.compile import compile_range
from covey.prover.circuit.encoding import encode_circuit
from covey.prover.constraints.builder import Bytes
from covey.prover.constraints.relations import Section
from covey.prover.kzg.srs import Srs
from covey.prover.layers.base import InvalidNetwork
from covey.prover.network.inference import outputs_of, result, run
from covey.prover.network.model import IntegerModel
from covey.prover.network.outputs import encode_signature
from covey.prover.proof import witness
from covey.prover.proof.cell_check import prove_cells
from covey.prover.proof.claims import Challenges, pad_weights
from covey.prover.proof.commitments import (
    ModelCommitment,
    ModelOpening,
    batch_piece,
    commit_batch,
    stated_model,
)
from covey.prover.proof.data import DataOpening
from covey.prover.proof.memory import Memory, Piece
from covey.prover.proof.opening import Committed, OpeningWeights, prove_opening
from covey.prover.proof.product_check import prove_products
from covey.prover.proof.statement import Statement
from covey.prover.proof.transcript import ProofWriter, keccak
from covey.prover.tallies.scorecard import Scorecard


def prove(
    srs: Srs,
    circuit: Circuit,
    opening: ModelOpening,
    batch: Bytes,
    context: bytes,
    batch_commitment: bytes | None = None,
) -> tuple[Statement, bytes]:
    """Run the model on the batch, and return what came out with the proof of it."""
    model = checked_model(srs, circuit, opening)
    if circuit.scorecard:
        raise InvalidNetwork("the circuit is for tallies, not for predictions")
    trace = run(model, batch)
    statement = Statement(
        context=context,
        circuit=encode_circuit(circuit, srs.tau_g2),
        model=opening.commitment.encode(),
        batch=batch_commitment or commit_batch(srs, circuit, batch),
        outputs=outputs_of(circuit.architecture, trace, circuit.signature_rule).encode(),
    )
    memory = witness.assign(circuit, opening, batch_piece(circuit, batch), trace)
    del trace
    return statement, prove_memory(srs, circuit, statement, memory, opening.blinders)


def prove_tallies(
    srs: Srs, circuit: Circuit, opening: ModelOpening, data: DataOpening, context: bytes
) -> tuple[Statement, bytes]:
    """Run the model on the hidden data, and return its tallies with the proof of them."""
    model, scorecard = checked_model(srs, circuit, opening), checked_scorecard(circuit, data)
    if circuit.slice_size:
        raise InvalidNetwork("the batch takes several proofs, not one")
    architecture = circuit.architecture
    trace = run(model, data.inputs)
    logits = result(architecture, architecture.last, trace[architecture.last])
    tallies = scorecard.count(logits.T[data.layout.probes :], data.labels, model.scales[-1])
    signature = outputs_of(architecture, trace, circuit.signature_rule).signature
    statement = Statement(
        context=context,
        circuit=encode_circuit(circuit, srs.tau_g2),
        model=opening.commitment.stated(scorecard),
        batch=data.commitment,
        outputs=scorecard.encode(tallies) + encode_signature(signature),
    )
    batch = replace(data.cells, address=circuit.layout.batch_address)
    memory = witness.assign(circuit, opening, batch, trace)
    del trace
    return statement, prove_memory(srs, circuit, statement, memory, opening.blinders, data.blinders)


def prove_range(srs: Srs, opening: ModelOpening) -> bytes:
    """Prove that every cell of the model's columns is a byte."""
    circuit = compile_range(opening.model.architecture, opening.column_power)
    statement = range_statement(circuit, srs.tau_g2, opening.commitment)
    no_batch = Piece(circuit.layout.batch_address, np.empty(0, np.uint8))
    memory = witness.assign(circuit, opening, no_batch, {})
    return prove_memory(srs, circuit, statement, memory, opening.blinders)


def range_statement(circuit: Circuit, tau_g2: bytes, model: ModelCommitment) -> Statement:
    """What `prove_range` shows. It is a fact about the points, so it has one context for all."""
    context = keccak(domains.WEIGHTS_RANGE)
    return Statement(context, encode_circuit(circuit, tau_g2), model.encode(), b"", b"")


def checked_scorecard(circuit: Circuit, data: DataOpening) -> Scorecard:
    """The circuit's scorecard, if the data was committed for it."""
    shorter = min(data.column_power, circuit.column_power)
    one_column = not data.shards and data.cells.end <= 1 << shorter
    same_columns = data.column_power == circuit.column_power or one_column
    if circuit.scorecard is None or data.layout != circuit.data or not same_columns:
        raise InvalidNetwork("the data was committed for another task, shape or column length")
    return circuit.scorecard


def checked_model(srs: Srs, circuit: Circuit, opening: ModelOpening) -> IntegerModel:
    """The opening's model, if it was committed for this circuit."""
    model = opening.model
    if (model.architecture, opening.column_power) != (circuit.architecture, circuit.weight_power):
        raise InvalidNetwork("the model was committed for another architecture or column length")
    srs.require(circuit.srs_size)
    return model


def prove_memory(
    srs: Srs,
    circuit: Constraints,
    statement: Statement,
    memory: Memory,
    weight_blinders: tuple[int, ...],
    batch_blinders: tuple[int, ...] = (),
) -> bytes:
    """Complete the memory, which holds weights, trace and batch, and prove every relation."""
    transcript = ProofWriter(statement)
    blinders = dict(enumerate(weight_blinders))
    blinders.update(zip(circuit.layout.batch_columns, batch_blinders, strict=False))
    multipliers, _, _ = stated_model(circuit, statement.model)
    witness.derive(circuit, memory, multipliers)

    def send_section(section: Section) -> None:
        columns = circuit.layout.sections[section]
        fresh = [random_scalar() for _ in columns.numbers]
        blinders.update(zip(columns.numbers, fresh, strict=True))
        transcript.send_points(memory.commit(srs, columns, fresh))

    memory.pieces += [*witness.count_pieces(circuit, memory), witness.spare_piece(circuit)]
    send_section(Section.WITNESS)
    pads = Committed(random_vector(circuit.pad_count), random_scalar())
    transcript.send_points([pads.commitment(srs, circuit.strands)])
    challenges = Challenges(multipliers, beta=transcript.challenge())

    memory.pieces += witness.helper_pieces(circuit, memory, challenges.beta)
    memory.pieces += witness.permutation_pieces(circuit, memory, challenges.beta)
    send_section(Section.HELPERS)
    challenges.rho, challenges.lambda_ = transcript.challenge(), transcript.challenge()

    unused_pads = iter(to_ints(pads.coefficients[SPARE_PADS_BEFORE:]))
    prove_products(transcript, circuit, memory, challenges, unused_pads)
    challenges.mu = transcript.challenge()
    scale = prove_cells(transcript, circuit, memory, challenges, unused_pads)
    scale = scale * challenges.cell_rounds.scale**LINEAR_DEGREE % R

    row_point = challenges.cell_point[: circuit.column_power]
    weights = OpeningWeights(scale, row_point, pad_weights(circuit, challenges), circuit.strands)
    columns = _combine_columns(circuit, memory, blinders, challenges)
    prove_opening(transcript, srs, columns, pads, weights)
    return bytes(transcript.messages)


def _combine_columns(
    circuit: Constraints, memory: Memory, blinders: dict[int, int], challenges: Challenges
) -> Committed:
    """The memory with its column variables bound to the cell point."""
    power = circuit.column_power
    numbers = circuit.layout.columns
    shares = {number: challenges.selector(number << power, power) for number in numbers}
    total = memory.combined(shares)
    return Committed(total, sum(shares[number] * found for number, found in blinders.items()) % R)
