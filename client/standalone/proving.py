"""The owner's side: commit to a model, then prove batches through it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from covey.client.standalone.model import Model
from covey.client.standalone.opening import Opening
from covey.client.standalone.proof import Proof
from covey.client.standalone.public_model import PublicModel, fitting_circuit, setup_digest
from covey.prover.bn254.threads import side_by_side
from covey.prover.circuit.cost import choose_column_power
from covey.prover.kzg.srs import Srs
from covey.prover.network.calibrate import quantise_calibrated, saturated_inputs
from covey.prover.network.encoding import clipped_inputs
from covey.prover.network.model import IntegerModel
from covey.prover.network.outputs import NO_SIGNATURE
from covey.prover.proof import prover
from covey.prover.proof.commitments import commit_model


@dataclass(frozen=True)
class Fidelity:
    """How many inputs of a batch the committed integers treat otherwise than the float model."""

    changed_predictions: int
    clipped_inputs: int  # a feature lies outside the range that the model was calibrated for
    saturated_inputs: int  # a layer's output does


def quantised(model: Model, calibration: ArrayLike) -> IntegerModel:
    return quantise_calibrated(model.floats, model.input_format.check(calibration))


def commit_quantised(model: Model, integers: IntegerModel, srs: Srs, batch_size: int) -> Opening:
    architecture = integers.architecture
    power = choose_column_power(architecture, batch_size, NO_SIGNATURE, srs.size)
    fitting_circuit(architecture, batch_size, power)
    secrets = commit_model(srs, integers, power)
    public = PublicModel(
        architecture, model.input_format, setup_digest(srs), power, secrets.commitment
    )
    return Opening(public, model.floats, secrets)


def commit(model: Model, calibration: ArrayLike, srs: Srs, batch_size: int = 256) -> Opening:
    """Quantise for inputs like `calibration`, and commit in columns that suit `batch_size`."""
    return commit_quantised(model, quantised(model, calibration), srs, batch_size)


def prove(opening: Opening, x: ArrayLike, srs: Srs) -> Proof:
    """Prove the committed model's class for every input of `x`."""
    public = opening.public
    public.check_setup(srs)
    inputs = public.input_format.check(x)
    circuit = public.circuit(len(inputs))
    batch, context = side_by_side(
        lambda: public.architecture.input.encode(inputs), lambda: public.context(inputs)
    )
    statement, messages = prover.prove(srs, circuit, opening.secrets, batch, context)
    return Proof(public, statement.outputs, messages)


def fidelity(opening: Opening, x: ArrayLike, proof: Proof) -> Fidelity:
    """Compare a proof of `x` with what the float model gives."""
    inputs = opening.public.input_format.check(x)
    predictions = np.frombuffer(proof.outputs, np.uint8)
    return Fidelity(
        changed_predictions=int((opening.floats.predict(inputs) != predictions).sum()),
        clipped_inputs=int(clipped_inputs(opening.public.architecture.input, inputs).sum()),
        saturated_inputs=saturated_inputs(opening.secrets.model, opening.floats.peaks(inputs)),
    )
