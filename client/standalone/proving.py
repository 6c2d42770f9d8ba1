"""The owner's side: commit to a model, then prove batches through it."""

import logging
from dataclasses import dataclass

import numpy as np

from covey.client.data.labels import Labelling
from covey.client.standalone.agreement import clear_changes, disagreement, unfaithful
from covey.client.standalone.inputs import Data, InputFormat
from covey.client.standalone.model import Model
from covey.client.standalone.opening import Opening
from covey.client.standalone.proof import Proof
from covey.client.standalone.public_model import PublicModel, setup_digest
from covey.prover import formats
from covey.prover.bn254.threads import map_overlapping, side_by_side
from covey.prover.circuit.circuit import Circuit
from covey.prover.circuit.cost import choose_column_power
from covey.prover.circuit.fitting import (
    USUAL_ROOM,
    fit_predictions,
    has_range_proof,
    load_of,
    prediction_circuits,
    predictions_cost,
)
from covey.prover.kzg.srs import Srs
from covey.prover.network.calibrate import quantise_calibrated, saturated_inputs
from covey.prover.network.inference import logits_of, predict
from covey.prover.network.model import IntegerModel
from covey.prover.network.outputs import NO_SIGNATURE
from covey.prover.proof import prover
from covey.prover.proof.commitments import ModelOpening, commit_model
from covey.prover.proof.statement import Statement
from covey.prover.tallies.task import InvalidTask, TaskKind

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Fidelity:
    """How many inputs of a batch the committed integers treat otherwise than the float model."""

    changed_predictions: int
    clipped_inputs: int  # a feature lies outside the range that the model was calibrated for
    saturated_inputs: int  # a layer's output does
    clear_changes: int  # the changed predictions that no near-tie explains


def require_classes(input_format: InputFormat) -> None:
    if (kind := input_format.kind) is not TaskKind.CLASS:
        raise InvalidTask(
            f"the model's task is {kind}, so it has no classes to prove; "
            "`covey seal` and `covey evaluate` prove its metrics"
        )


def quantised(
    model: Model, calibration: Data, scaled: bool | None = None, task: str | None = None
) -> IntegerModel:
    """Quantise for inputs like `calibration`, or refuse if that changes too many of its answers."""
    inputs = model.input_format.take(calibration, scaled).inputs
    integers = quantise_calibrated(model.floats, inputs)
    outputs = logits_of(integers, integers.architecture.input.encode(inputs)) * integers.scales[-1]
    kind = Labelling.of(task, None, None).kind or model.input_format.kind
    if fault := disagreement(kind, model.floats.logits(inputs), outputs):
        raise unfaithful(fault)
    return integers


def commit_quantised(model: Model, integers: IntegerModel, srs: Srs, batch_size: int) -> Opening:
    architecture = integers.architecture
    power = choose_column_power(architecture, batch_size, NO_SIGNATURE, srs.size)
    srs.require(predictions_cost(architecture, batch_size, power).setup_size)
    secrets = commit_model(srs, integers, power)
    public = PublicModel(
        architecture, model.input_format, setup_digest(srs), power, secrets.commitment
    )
    return Opening(public, model.floats, secrets, _range_proof(secrets, srs))


def _range_proof(secrets: ModelOpening, srs: Srs) -> bytes:
    return prover.prove_range(srs, secrets) if has_range_proof(secrets.model.architecture) else b""


def commit(
    model: Model,
    calibration: Data,
    srs: Srs,
    batch_size: int = 256,
    *,
    scaled: bool | None = None,
    task: str | None = None,
) -> Opening:
    """Quantise for inputs like `calibration`, and commit in columns that suit `batch_size`.

    `task` says how to judge the quantisation of a model without a schema, if not by its classes.
    """
    return commit_quantised(model, quantised(model, calibration, scaled, task), srs, batch_size)


def prove(opening: Opening, x: Data, srs: Srs, *, scaled: bool | None = None) -> Proof:
    """Prove the committed model's class for every input of `x`, an array or a data file.

    For a federation's model, `scaled` says whether `x` has had the federation's scaling already.
    """
    public = opening.public
    public.check_setup(srs)
    require_classes(public.input_format)
    batch = public.input_format.take(x, scaled)
    sizes, inputs = (public.architecture, len(batch), public.column_power), batch.inputs
    slice_size, (codes, context) = side_by_side(
        lambda: fit_predictions(*sizes),
        lambda: (public.architecture.input.encode(inputs), public.context(batch)),
    )
    # An opening of version 1 has no range proof.
    outputs, messages = [], [opening.range_proof or _range_proof(opening.secrets, srs)]
    size = slice_size or len(batch)

    def prove_slice(job: tuple[int, Circuit]) -> tuple[Statement, bytes]:
        number, circuit = job
        return prover.prove(srs, circuit, opening.secrets, codes[number * size :][:size], context)

    circuits = [*prediction_circuits(*sizes, slice_size)]
    two_fit = slice_size and load_of(circuits[-1]).cells <= USUAL_ROOM.cells
    for statement, proof in (map_overlapping if two_fit else map)(prove_slice, enumerate(circuits)):
        outputs.append(statement.outputs)
        messages.append(proof)
        if len(outputs) * size < len(batch):
            logger.info("Proved %d of %d inputs.", len(outputs) * size, len(batch))
    return Proof(public, b"".join(outputs), b"".join(messages), formats.PROOF.version, slice_size)


def fidelity(opening: Opening, x: Data, proof: Proof, *, scaled: bool | None = None) -> Fidelity:
    """Compare a proof of `x` with what the float model gives."""
    batch = opening.public.input_format.take(x, scaled)
    logits, predictions = opening.floats.logits(batch.inputs), np.array(proof.predictions)
    return Fidelity(
        changed_predictions=int((predict(logits.T) != predictions).sum()),
        clipped_inputs=int(batch.clipped(opening.public.architecture.input).sum()),
        saturated_inputs=saturated_inputs(
            opening.secrets.model, opening.floats.peaks(batch.inputs)
        ),
        clear_changes=clear_changes(logits, predictions),
    )
