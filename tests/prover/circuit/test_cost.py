"""The estimate of gas against receipts. A simulated proof costs what a real one does."""

import numpy as np
import pytest

from covey.prover.circuit.compile import compile_circuit
from covey.prover.circuit.cost import choose_column_power, estimate_gas
from covey.prover.kzg.srs import SetupTooSmall
from covey.prover.limits import MAX_CLASSES
from covey.prover.network.outputs import NO_SIGNATURE, SignatureRule
from covey.prover.tallies.scorecard import Scorecard
from covey.prover.tallies.task import Task
from tests.prover.gadget_networks import convolutional, transformer
from tests.prover.networks import (
    every_layer,
    lenet5,
    perceptron,
    random_architecture,
    random_batch,
    random_model,
    tclearn_cnn,
)
from tests.prover.proof.cheats import honest
from tests.prover.proof.simulator import random_statement, simulate
from tests.prover.tallies.cases import TASKS

MARGIN = 0.04
DEMO, RULE = perceptron(784, 64, 32, 10), SignatureRule()

# The architecture, the batch's size, the rule, the set-up's size, and any scorecard.
CASES = {
    "least": (perceptron(1, 1), 1, NO_SIGNATURE, None),
    "every layer": (every_layer(), 5, SignatureRule(3, 1), None),
    "transformer": (transformer(16, 32, 4, 1000, 1000, causal=True), 4, RULE, None),
    "heads of 12": (transformer(9, 36, 3), 1, NO_SIGNATURE, None),
    "groups and gates": (convolutional(), 5, RULE, None),
    "demo": (DEMO, 256, RULE, None),
    "demo, one input": (DEMO, 1, NO_SIGNATURE, None),
    "demo, many inputs": (DEMO, 16_384, RULE, None),
    "demo, small set-up": (DEMO, 256, RULE, 1 << 10),
    "deep": (perceptron(*[16] * 41), 32, SignatureRule(32, 1), None),
    "wide": (perceptron(784, 4096, 10), 128, SignatureRule(128), None),
    "most classes": (perceptron(2, 2, MAX_CLASSES), 3, RULE, None),
    "LeNet-5": (lenet5(), 64, RULE, None),
    "TCLearn": (tclearn_cnn(), 32, RULE, None),
    **{
        f"random {seed}": (random_architecture(np.random.default_rng(seed)), 100, RULE, None)
        for seed in range(6)
    },
    **{
        f"{name}, {'sealed' if sealed else 'exact'}": (
            perceptron(784, 64, 32, width),
            3000 if sealed else 256,
            NO_SIGNATURE if sealed else RULE,
            None,
            Scorecard(task, task.metrics, sealed),
        )
        for name, (task, width) in TASKS.items()
        for sealed in (False, True)
    },
}


def circuit_for(architecture, batch_size, rule, srs_size, scorecard=None):
    power = choose_column_power(architecture, batch_size, rule, srs_size, scorecard)
    return compile_circuit(architecture, batch_size, power, rule, scorecard)


def receipt(verifiers, tau, circuit):
    tau_g2 = verifiers.srs.tau_g2
    statement = random_statement(circuit, tau_g2, np.random.default_rng(0))
    return verifiers.gas(simulate(circuit, tau, statement))


@pytest.mark.parametrize("case", CASES)
def test_estimate_is_within_its_margin_of_the_receipt(verifiers, tau, case):
    circuit = circuit_for(*CASES[case])
    assert estimate_gas(circuit) == pytest.approx(receipt(verifiers, tau, circuit), rel=MARGIN)


def test_simulated_proof_costs_what_a_real_one_does(verifiers, srs, tau):
    rng, architecture = np.random.default_rng(0), every_layer()
    real = honest(srs, random_model(architecture, rng), random_batch(architecture, 5, rng))
    assert verifiers.gas(real) == pytest.approx(receipt(verifiers, tau, real.circuit), rel=0.002)


def test_headline_proof_is_within_its_target(verifiers, tau):
    assert receipt(verifiers, tau, circuit_for(DEMO, 256, NO_SIGNATURE, None)) <= 480_000


def test_tallies_with_probes_cost_little_more_than_predictions(verifiers, tau):
    scorecard = Scorecard(Task("class", 10), ("balanced_accuracy",))
    tallies = receipt(verifiers, tau, circuit_for(DEMO, 256, RULE, None, scorecard))
    assert tallies < 1.06 * receipt(verifiers, tau, circuit_for(*CASES["demo"]))


def test_smaller_set_up_gives_shorter_columns_until_none_fits(srs_of_size):
    assert circuit_for(DEMO, 256, RULE, 511).srs_size <= 511
    with pytest.raises(SetupTooSmall, match="255 powers of tau, but 256"):
        srs_of_size(255).require(circuit_for(DEMO, 256, RULE, 255).srs_size)
