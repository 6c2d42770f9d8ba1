"""The verifier's side. Of a proof file it believes nothing: circuit and batch are made anew."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from io import BytesIO
from os import PathLike

import numpy as np

from covey.client.standalone.inputs import Data, InputBatch
from covey.client.standalone.proof import Proof
from covey.client.standalone.public_model import same_commitment, within_gas
from covey.client.version_1.circuits import version_1_circuit
from covey.client.version_1.proofs import verify_version_1
from covey.client.version_1.standalone import UNBOUND, proof_context
from covey.prover import formats
from covey.prover.circuit.circuit import Circuit
from covey.prover.circuit.compile import compile_range
from covey.prover.circuit.encoding import encode_circuit
from covey.prover.circuit.fitting import has_range_proof, prediction_circuits
from covey.prover.constraints.builder import Bytes
from covey.prover.kzg.srs import Srs
from covey.prover.network.outputs import NO_SIGNATURE
from covey.prover.proof.commitments import commit_batch
from covey.prover.proof.prover import range_statement
from covey.prover.proof.statement import InvalidProof, Statement
from covey.prover.proof.verifier import verify_in_turn

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Verified:
    """The model behind `commitment` gives these `predictions` on the batch."""

    predictions: list[int]
    commitment: str
    clipped_inputs: int  # inputs with a feature outside the range that the model can tell apart
    unbound: str | None  # for a proof of an old format, what it leaves open
    proofs: list[tuple[Statement, bytes]] = field(repr=False)
    version: int = formats.PROOF.version


def verify(
    proof: Proof, x: Data, srs: Srs, commitment: str | None = None, *, scaled: bool | None = None
) -> Verified:
    """Return only for a valid proof of exactly `x`, and of that `commitment` if one is given."""
    model, is_old = proof.model, proof.version == 1
    if not same_commitment(commitment, model.commitment):
        raise InvalidProof(f"the proof is of another model, with commitment {model.commitment}")
    model.check_setup(srs)
    batch = model.input_format.take(x, scaled)
    if len(proof.outputs) != NO_SIGNATURE.outputs_length(model.architecture, len(batch)):
        raise InvalidProof(f"the proof is of {proof.examples} inputs, not {len(batch)}")
    if proof.slice_size >= len(batch):
        raise InvalidProof("the proof's slices are no smaller than its batch")
    if is_old:
        # Version 1 took every array, and an archive's floats, as scaled.
        is_array = not isinstance(x, InputBatch | str | PathLike)
        if batch.scaled is None or (is_array and scaled is None):
            batch = replace(batch, scaled=True)
        context = proof_context(model.commitment, batch.inputs)
    else:
        context = model.context(batch)
    encoding = model.architecture.input
    try:
        parts = _statements(proof, encoding.encode(batch.inputs), context, srs)
        if is_old:
            circuit, statement = next(parts)
            verify_version_1(circuit, srs.tau_g2, statement, proof.messages)
            proofs = [(statement, proof.messages)]
        else:
            proofs = verify_in_turn(parts, srs.tau_g2, proof.messages)
    except InvalidProof as error:
        raise InvalidProof(
            f"the proof is of other data, or was altered ({error}). It fits only the prover's "
            "numbers and columns, read with the same --label, --raw or --scaled"
        ) from error
    if is_old:
        logger.warning(UNBOUND)
    return Verified(
        predictions=proof.predictions,
        commitment=model.commitment,
        clipped_inputs=int(batch.clipped(encoding).sum()),
        unbound=UNBOUND if is_old else None,
        proofs=proofs,
        version=proof.version,
    )


def _statements(
    proof: Proof, batch: Bytes, context: bytes, srs: Srs
) -> Iterator[tuple[Circuit, Statement]]:
    """What each of the file's proofs must show."""
    model, outputs = proof.model, BytesIO(proof.outputs)
    sizes = model.architecture, len(batch), model.column_power
    if proof.version == 1:
        circuits = iter([version_1_circuit(*sizes, NO_SIGNATURE)])
    else:
        circuits = prediction_circuits(*sizes, proof.slice_size)
        if has_range_proof(model.architecture):
            circuit = within_gas(compile_range(model.architecture, model.column_power))
            yield circuit, range_statement(circuit, srs.tau_g2, model.weights)
    for circuit in map(within_gas, circuits):
        own, batch = np.split(batch, [circuit.batch_size])
        statement = Statement(
            context=context,
            circuit=encode_circuit(circuit, srs.tau_g2),
            model=model.weights.encode(),
            batch=commit_batch(srs, circuit, own),
            outputs=outputs.read(circuit.outputs_length),
        )
        yield circuit, statement
