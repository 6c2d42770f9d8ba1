"""The verifier's side. Of a proof file it believes nothing: circuit and batch are made anew."""

import logging
from dataclasses import dataclass, field, replace
from os import PathLike

from covey.client.standalone.inputs import Data, InputBatch
from covey.client.standalone.proof import Proof
from covey.client.standalone.public_model import same_commitment, within_gas
from covey.client.version_1.circuits import version_1_circuit
from covey.client.version_1.standalone import UNBOUND, proof_context
from covey.prover.circuit.encoding import encode_circuit
from covey.prover.kzg.srs import Srs
from covey.prover.network.outputs import NO_SIGNATURE
from covey.prover.proof import verifier
from covey.prover.proof.commitments import commit_batch
from covey.prover.proof.statement import InvalidProof, Statement

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Verified:
    """The model behind `commitment` gives these `predictions` on the batch."""

    predictions: list[int]
    commitment: str
    clipped_inputs: int  # inputs with a feature outside the range that the model can tell apart
    unbound: str | None  # for a proof of an old format, what it leaves open
    statement: Statement = field(repr=False)
    messages: bytes = field(repr=False)


def verify(
    proof: Proof, x: Data, srs: Srs, commitment: str | None = None, *, scaled: bool | None = None
) -> Verified:
    """Return only for a valid proof of exactly `x`, and of that `commitment` if one is given."""
    model, is_old = proof.model, proof.version == 1
    if not same_commitment(commitment, model.commitment):
        raise InvalidProof(f"the proof is of another model, with commitment {model.commitment}")
    model.check_setup(srs)
    batch = model.input_format.take(x, scaled)
    if len(batch) != len(proof.outputs):
        raise InvalidProof(f"the proof is of {len(proof.outputs)} inputs, not {len(batch)}")
    if is_old:
        # Version 1 took every array, and an archive's floats, as scaled.
        is_array = not isinstance(x, InputBatch | str | PathLike)
        if batch.scaled is None or (is_array and scaled is None):
            batch = replace(batch, scaled=True)
        old = version_1_circuit(model.architecture, len(batch), model.column_power, NO_SIGNATURE)
        circuit, context = within_gas(old), proof_context(model.commitment, batch.inputs)
    else:
        circuit, context = model.circuit(len(batch)), model.context(batch)
    encoding = model.architecture.input
    statement = Statement(
        context=context,
        circuit=encode_circuit(circuit, srs.tau_g2),
        model=model.weights.encode(),
        batch=commit_batch(srs, circuit, encoding.encode(batch.inputs)),
        outputs=proof.outputs,
    )
    try:
        verifier.verify(circuit, srs.tau_g2, statement, proof.messages)
    except InvalidProof as error:
        raise InvalidProof(
            f"the proof is of other data, or was altered ({error}). It fits only the prover's "
            "numbers and columns, read with the same --label, --raw or --scaled"
        ) from error
    if is_old:
        logger.warning(UNBOUND)
    return Verified(
        predictions=list(proof.outputs),
        commitment=model.commitment,
        clipped_inputs=int(batch.clipped(encoding).sum()),
        unbound=UNBOUND if is_old else None,
        statement=statement,
        messages=proof.messages,
    )
