"""The smallest proof there is, made only so that every kernel is compiled and loaded."""

import numpy as np

from covey.prover.circuit.compile import MIN_COLUMN_POWER, compile_circuit
from covey.prover.kzg.srs import Srs
from covey.prover.layers.base import Parameters
from covey.prover.layers.input import Input
from covey.prover.layers.linear import Linear
from covey.prover.network.architecture import Architecture
from covey.prover.network.model import IntegerModel
from covey.prover.network.outputs import NO_SIGNATURE
from covey.prover.proof.commitments import ModelOpening, commit_model
from covey.prover.proof.prover import prove
from covey.prover.proof.statement import CONTEXT_BYTES


def warm_up(srs: Srs) -> ModelOpening:
    """Prove a model of one neuron, and give its opening."""
    architecture = Architecture(Input(shape=(1, 1, 1)), (Linear(sources=(0,), neurons=1),))
    parameters = Parameters(np.ones((1, 1, 1, 1), np.int8), np.zeros(1, np.int32))
    model = IntegerModel(architecture, {1: parameters}, {}, (1.0, 1.0))
    opening = commit_model(srs, model, MIN_COLUMN_POWER)
    circuit = compile_circuit(architecture, 1, MIN_COLUMN_POWER, NO_SIGNATURE)
    prove(srs, circuit, opening, np.ones((1, 1, 1, 1), np.uint8), bytes(CONTEXT_BYTES))
    return opening
