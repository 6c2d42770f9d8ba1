"""The proof of a sealed evaluation, the statement that it is about, and its verification."""

import hashlib
from dataclasses import dataclass, field
from math import prod
from pathlib import Path

from covey.client.standalone.framing import FileKind, decode_count, encode_count, split
from covey.client.standalone.public_model import PublicModel, same_commitment, within_gas
from covey.client.standalone.sealed.adapter import (
    ValueScaling,
    adapted,
    adapted_numbers,
    require_fit,
)
from covey.client.standalone.sealed.form import PublicData, SealedForm
from covey.client.standalone.tags import EVALUATION_TAG
from covey.prover import domains, formats
from covey.prover.circuit.circuit import Circuit
from covey.prover.circuit.encoding import encode_circuit
from covey.prover.circuit.sealed import compile_sealed
from covey.prover.files import write_public
from covey.prover.kzg.srs import Srs
from covey.prover.layers.base import InvalidNetwork
from covey.prover.layers.input import Input
from covey.prover.layers.linear import Linear
from covey.prover.network.architecture import Architecture
from covey.prover.proof.commitments import ModelCommitment
from covey.prover.proof.slices import series_statements
from covey.prover.proof.statement import InvalidProof, Statement
from covey.prover.proof.verifier import verify_in_turn

Metrics = dict[str, float | None]

_FILE = FileKind(formats.EVALUATION, EVALUATION_TAG, max_bytes=1 << 30)


@dataclass(frozen=True, eq=False)
class Evaluation:
    """A proof as it is handed to others. Nothing in it holds until `verify_evaluation` says so.

    `messages` has its proofs end to end. With a `slice_size` they are several, and share a `carry`.
    """

    model: PublicModel
    data: PublicData
    outputs: bytes
    messages: bytes
    slice_size: int = 0
    carry: bytes = b""
    version: int = formats.EVALUATION.version

    @property
    def metrics(self) -> Metrics:
        """Each metric, or None where the data leaves it undefined, as one class leaves AUC."""
        tallies = self.data.form.scorecard.decode(self.outputs)
        return {str(metric): found.value for metric, found in tallies.items()}

    def encode(self) -> bytes:
        subject = self.model.encode(), self.data.encode()
        slices = encode_count(self.slice_size), self.carry
        return _FILE.encode(self.version, [*subject, *slices, self.outputs, self.messages])

    @classmethod
    def decode(cls, data: bytes) -> "Evaluation":
        version, fields = _FILE.decode(data)
        model, sealed, slice_size, carry, outputs, messages = split(fields, 6)
        subject = PublicModel.decode(model), PublicData.decode(sealed)
        return cls(*subject, outputs, messages, decode_count(slice_size), carry, version)

    def save(self, path: Path | str) -> None:
        write_public(Path(path), [self.encode()])

    @classmethod
    def load(cls, path: Path | str) -> "Evaluation":
        return cls.decode(_FILE.read(path))


@dataclass(frozen=True)
class VerifiedMetrics:
    """The model behind `commitment` has these `metrics` on the data behind `data_commitment`."""

    metrics: Metrics
    examples: int
    commitment: str
    data_commitment: str
    proofs: list[tuple[Statement, bytes]] = field(repr=False)


def verify_evaluation(
    proof: Evaluation, srs: Srs, commitment: str | None = None, data_commitment: str | None = None
) -> VerifiedMetrics:
    """Return only for a valid proof, and of that model and that data where they are given."""
    model, data = proof.model, proof.data
    if not same_commitment(commitment, model.commitment):
        raise InvalidProof(f"the proof is of another model, with commitment {model.commitment}")
    if not same_commitment(data_commitment, data.commitment):
        raise InvalidProof(f"the proof is of other data, with commitment {data.commitment}")
    model.check_setup(srs)
    data.check_setup(srs)
    circuit, weights = on_sealed_cells(model, data.form, proof.slice_size)
    statement = Statement(
        context=context(model, data),
        circuit=encode_circuit(circuit, srs.tau_g2),
        model=weights.stated(circuit.scorecard),
        batch=data.columns,
        outputs=proof.outputs,
    )
    parts = series_statements(circuit, statement, proof.carry)
    bounded = ((within_gas(part), stated) for part, stated in parts)
    proofs = verify_in_turn(bounded, srs.tau_g2, proof.messages)
    commitments = model.commitment, data.commitment
    return VerifiedMetrics(proof.metrics, data.form.examples, *commitments, proofs)


def context(model: PublicModel, data: PublicData) -> bytes:
    both = model.commitment + data.commitment
    return hashlib.sha256(domains.EVALUATION_CONTEXT + both.encode()).digest()


def on_sealed_cells(
    model: PublicModel, form: SealedForm, slice_size: int | None = None
) -> tuple[Circuit, ModelCommitment]:
    """The circuit and the commitment of a model, once it reads cells of this form.

    A model that hides its scales was made for the form. Any other gets the layers that its own
    public scaling implies, so a prover has no choice in them.
    """
    architecture, weights = model.architecture, model.weights
    if not architecture.input.hides_scales:
        require_fit(form, model.input_format)
        own, scaling = architecture, ValueScaling.of(form, model.input_format.schema)
        architecture = adapted(own, form, scaling)
        added = architecture.last - own.last
        numbers = adapted_numbers(added, form, weights.multipliers, weights.scales)
        weights = ModelCommitment(*numbers, weights.columns)
    elif architecture.input.shape != form.layout:
        raise InvalidProof("the model was made for sealed data of another form")
    return sealed_circuit(architecture, form, model.column_power, slice_size), weights


def sealed_circuit(
    architecture: Architecture,
    form: SealedForm,
    weight_power: int | None = None,
    slice_size: int | None = None,
) -> Circuit:
    form.target.task.check_outputs(architecture.shapes[-1][0])
    sizes = form.examples, form.column_power, form.scorecard, weight_power, slice_size
    return within_gas(compile_sealed(architecture, *sizes))


def require_provable(form: SealedForm) -> None:
    """Refuse to seal what not even a model of one layer could be proved on."""
    shape = form.planes if form.grid else (prod(form.shape), 1, 1)
    least = Architecture(Input(shape=shape), (Linear(sources=(0,), neurons=form.target.task.size),))
    try:
        if not form.grid:
            least = adapted(least, form, ValueScaling.of(form, None), hidden=True)
        sealed_circuit(least, form)
    except InvalidNetwork as error:
        raise InvalidNetwork(f"no model could be proved on this seal: {error}") from error
