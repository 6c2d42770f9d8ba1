"""The verifier's side. Of a proof file it believes nothing: circuit and batch are made anew."""

from dataclasses import dataclass, field

from numpy.typing import ArrayLike

from covey.client.standalone.proof import Proof
from covey.prover.circuit.encoding import encode_circuit
from covey.prover.kzg.srs import Srs
from covey.prover.network.encoding import clipped_inputs
from covey.prover.proof import verifier
from covey.prover.proof.commitments import commit_batch
from covey.prover.proof.statement import InvalidProof, Statement


@dataclass(frozen=True)
class Verified:
    """The model behind `commitment` gives these `predictions` on the batch."""

    predictions: list[int]
    commitment: str
    clipped_inputs: int  # inputs with a feature outside the range that the model can tell apart
    statement: Statement = field(repr=False)
    messages: bytes = field(repr=False)


def verify(proof: Proof, x: ArrayLike, srs: Srs, commitment: str | None = None) -> Verified:
    """Return only for a valid proof of exactly `x`, and of that `commitment` if one is given."""
    model = proof.model
    if commitment is not None and _plain(commitment) != _plain(model.commitment):
        raise InvalidProof(f"the proof is of another model, with commitment {model.commitment}")
    model.check_setup(srs)
    inputs = model.input_format.check(x)
    if len(inputs) != len(proof.outputs):
        raise InvalidProof(f"the proof is of {len(proof.outputs)} inputs, not {len(inputs)}")
    circuit, encoding = model.circuit(len(inputs)), model.architecture.input
    statement = Statement(
        context=model.context(inputs),
        circuit=encode_circuit(circuit, srs.tau_g2),
        model=model.weights.encode(),
        batch=commit_batch(srs, circuit, encoding.encode(inputs)),
        outputs=proof.outputs,
    )
    try:
        verifier.verify(circuit, srs.tau_g2, statement, proof.messages)
    except InvalidProof as error:
        raise InvalidProof(f"the proof is of other data, or was altered ({error})") from error
    clipped = int(clipped_inputs(encoding, inputs).sum())
    return Verified(list(proof.outputs), model.commitment, clipped, statement, proof.messages)


def _plain(commitment: str) -> str:
    return commitment.strip().lower().removeprefix("0x")
