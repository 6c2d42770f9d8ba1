"""The smallest proof there is, made only so that every kernel is compiled and loaded."""

import numpy as np

from covey.prover.bn254.buckets import sum_by_digit
from covey.prover.bn254.byte_sums import CODE_COUNT, WORD_BYTES
from covey.prover.bn254.coded import add_combined_rows
from covey.prover.bn254.moments import moments
from covey.prover.bn254.vectors import BYTES, zeros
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
    _run_kernels_of_large_proofs(srs)
    return opening


def _run_kernels_of_large_proofs(srs: Srs) -> None:
    codes = np.ones((CODE_COUNT, WORD_BYTES), np.uint8)
    add_combined_rows(zeros(WORD_BYTES), codes, BYTES.copy(), BYTES)
    moments(codes[:1], BYTES, codes[:1], WORD_BYTES, 1, squared=False, ones=False)
    sum_by_digit(srs.span(0, 1), np.ones((1, 1), np.uint16), 1)  # as a pair of columns has them
