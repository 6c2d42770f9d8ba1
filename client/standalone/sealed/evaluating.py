"""The owner's side: prove a model's metrics on its sealed data."""

import logging
from dataclasses import dataclass, replace

import numpy as np

from covey.client.data.examples import DataError
from covey.client.data.labels import Label
from covey.client.importers.operations import RANKING, InvalidModel
from covey.client.standalone.agreement import disagreement, unfaithful
from covey.client.standalone.inputs import InputBatch, InputFormat
from covey.client.standalone.model import Model
from covey.client.standalone.opening import Opening
from covey.client.standalone.public_model import PublicModel, setup_digest
from covey.client.standalone.sealed.adapter import (
    ValueScaling,
    adapted,
    adapted_numbers,
    require_fit,
)
from covey.client.standalone.sealed.evaluation import (
    Evaluation,
    Metrics,
    context,
    on_sealed_cells,
    sealed_circuit,
)
from covey.client.standalone.sealed.form import SealedForm
from covey.client.standalone.sealed.records import Labelled, Records
from covey.client.standalone.sealed.seal import Seal
from covey.prover.kzg.srs import Srs
from covey.prover.layers.functions import Floats
from covey.prover.layers.input import Input
from covey.prover.network.architecture import Architecture
from covey.prover.network.calibrate import is_fitted_to, quantise_discreetly
from covey.prover.network.encoding import encoding_for_range
from covey.prover.network.inference import logits_of
from covey.prover.network.model import IntegerModel
from covey.prover.proof.commitments import ModelCommitment, ModelOpening, commit_model
from covey.prover.proof.slices import prove_series
from covey.prover.tallies.counting import measure
from covey.prover.tallies.task import TaskKind

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Evaluated:
    """An evaluation's result. Only `proof` is for others; `float_metrics` are unquantised."""

    proof: Evaluation
    float_metrics: Metrics
    clipped_inputs: int
    evaluations: int  # of this seal, with this one


def evaluate(
    model: Model,
    data: Labelled,
    seal: Seal,
    srs: Srs,
    opening: Opening | None = None,
    *,
    label: Label = None,
    time: str | None = None,
) -> Evaluated:
    """Prove the model's metrics on the sealed data, and count the evaluation in the seal's file.

    Without an opening the model is quantised for the data, and all that would tell of it is hidden.
    """
    form, task = seal.public.form, seal.public.form.target.task
    input_format = opening.public.input_format if opening else model.input_format
    if opening and not opening.is_of(model):
        raise InvalidModel("the opening is of another model")
    require_fit(form, input_format)
    _require_outputs(form, model)
    with seal.counting() as number:
        records, sealed = seal.open(data, srs, label, time)
        batch = _batch(records, input_format)
        if opening:
            public, secrets, encoding = _committed(opening, form, batch, srs)
        else:
            public, secrets, encoding = _hidden(model, form, batch, srs)
        floats = model.floats.logits(batch.inputs) / np.float64(form.target.target_scale)
        _compare(records, floats, secrets.model, is_committed=opening is not None)
        circuit = sealed_circuit(secrets.model.architecture, form, secrets.column_power)
        series = prove_series(srs, circuit, secrets, sealed, context(public, seal.public))
    proven = series.statement.outputs, b"".join(series.proofs), circuit.slice_size, series.carry
    # Through its bytes, so that it keeps none of the prover's secrets.
    proof = Evaluation.decode(Evaluation(public, seal.public, *proven).encode())
    unrounded = {str(name): found for name, found in measure(task, floats, records.labels).items()}
    return Evaluated(proof, unrounded, int(batch.clipped(encoding).sum()), number[0])


def _require_outputs(form: SealedForm, model: Model) -> None:
    task, ending = form.target.task, model.floats.ending
    task.check_outputs(model.floats.architecture.shapes[-1][0])
    if (task.kind is TaskKind.NUMBER and ending) or (task.kind, ending) == (
        TaskKind.LABELS,
        RANKING,
    ):
        raise InvalidModel(
            f"the model ends in {ending}, which a proof leaves out. That keeps its classes, "
            f"but not its answers to the task {task.kind}"
        )


def _batch(records: Records, input_format: InputFormat) -> InputBatch:
    """The values as this model takes them. `ValueScaling` tells the circuit the same."""
    form, schema = records.form, input_format.schema
    values = records.values.astype(np.uint8, copy=False) if form.pixels else records.values
    is_raw = form.scaled_by is None and (schema is not None or form.pixels)
    batch = input_format.take(values.reshape(len(values), *input_format.shape), scaled=not is_raw)
    batch = replace(batch, origin=records.origin)
    if schema and is_raw and batch.share_in_range() < 1 / 2:
        raise DataError(
            f"most of {records.origin} lies far outside the range of the model's federation. "
            "A seal serves an export only if it holds raw values, in the federation's units"
        )
    return batch


def _committed(
    opening: Opening, form: SealedForm, batch: InputBatch, srs: Srs
) -> tuple[PublicModel, ModelOpening, Input]:
    public, own = opening.public, opening.secrets.model
    public.check_setup(srs)
    encoding = own.architecture.input
    if len(encoding.scales) > 1 and is_fitted_to(encoding, opening.floats, batch.inputs):
        logger.warning(
            "The opening was committed on this very data, so the proof shows each feature's rough "
            "range. Commit on a sample that may be known, or evaluate without the opening."
        )
    circuit, weights = on_sealed_cells(public, form)
    integers = _moved(own, circuit.architecture, form)
    return public, replace(opening.secrets, model=integers, commitment=weights), encoding


def _hidden(
    model: Model, form: SealedForm, batch: InputBatch, srs: Srs
) -> tuple[PublicModel, ModelOpening, Input]:
    scaling, known = ValueScaling.of(form, model.input_format.schema), None
    if form.grid and len(scaling.scale) == 1:
        low, high = scaling(np.array(form.grid))
        known = encoding_for_range(model.floats.architecture.input.real_shape, low, high)
    own = quantise_discreetly(model.floats, batch.inputs, known)
    architecture = adapted(own.architecture, form, scaling, hidden=True)
    integers = _moved(own, architecture, form)
    power = sealed_circuit(architecture, form).weight_power
    secrets = commit_model(srs, integers, power)
    blank = {node: (0,) * count for node, count in architecture.multiplier_counts.items()}
    weights = ModelCommitment(blank, (1.0,) * len(integers.scales), secrets.commitment.columns)
    public = PublicModel(architecture, InputFormat(form.layout), setup_digest(srs), power, weights)
    return public, replace(secrets, commitment=weights), own.architecture.input


def _moved(own: IntegerModel, architecture: Architecture, form: SealedForm) -> IntegerModel:
    added = architecture.last - own.architecture.last
    parameters = {node + added: found for node, found in own.parameters.items()}
    numbers = adapted_numbers(added, form, own.multipliers, own.scales)
    return IntegerModel(architecture, parameters, *numbers)


def _compare(records: Records, floats: Floats, integers: IntegerModel, is_committed: bool) -> None:
    """Compare with the float model. An existing commitment is proved whatever it gives."""
    task = records.form.target.task
    outputs = logits_of(integers, records.cells) * integers.scales[-1]
    spread = float(records.labels.var()) if task.kind is TaskKind.NUMBER else 0
    if fault := disagreement(task.kind, floats, outputs, bool(task.binary_labels), spread):
        if not is_committed:
            raise unfaithful(fault)
        logger.warning(
            "The committed model differs from the float model %s. The proof is of the committed "
            "one; for the float model's metrics, commit again on data like this.",
            fault,
        )
