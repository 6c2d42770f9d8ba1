"""Honest proofs of tallies, before both verifiers."""

from dataclasses import replace

import numpy as np
import pytest

from covey.prover.circuit.compile import compile_circuit
from covey.prover.circuit.sealed import compile_sealed
from covey.prover.layers.average_pool import AveragePool
from covey.prover.layers.base import InvalidNetwork
from covey.prover.layers.input import Input
from covey.prover.layers.linear import Linear
from covey.prover.layers.window import Window
from covey.prover.network.architecture import Architecture
from covey.prover.network.inference import logits_of, signature_of
from covey.prover.network.outputs import NO_SIGNATURE, SignatureRule
from covey.prover.proof.commitments import ModelCommitment, commit_model
from covey.prover.proof.data import commit_data
from covey.prover.proof.prover import prove_tallies
from covey.prover.tallies.probes import draw_probes
from covey.prover.tallies.scorecard import Scorecard
from covey.prover.tallies.task import InvalidTask, Task
from tests.prover.networks import every_layer, perceptron, random_batch, random_model
from tests.prover.proof.cheats import CONTEXT, batch_of, model_of
from tests.prover.proof.verifiers import Proved
from tests.prover.tallies.cases import TASKS, random_labels, reference

RULE = SignatureRule(3, min_inputs=1)


def proved_on(srs, circuit, model, data):
    opening = commit_model(srs, model, circuit.weight_power)
    return Proved(circuit, *prove_tallies(srs, circuit, opening, data, CONTEXT))


def check(verifiers, model, inputs, labels, card, rule=NO_SIGNATURE):
    """Prove, verify, and compare the metrics and the signature with their references."""
    srs, architecture = verifiers.srs, model.architecture
    probes = draw_probes(b"seed", architecture.input, rule.probes)
    circuit = compile_circuit(architecture, len(inputs), 10, rule, card)
    data = commit_data(srs, card.task, inputs, labels, 10, probes)
    proved = proved_on(srs, circuit, model, data)
    verifiers.accept(proved)
    outputs = logits_of(model, inputs) * model.scales[-1]
    for metric, found in card.decode(proved.statement.outputs).items():
        expected = reference(card.task, metric, outputs, labels)
        if card.sealed and expected is not None:
            assert found.value == pytest.approx(max(expected, -10), abs=0.005 + 1e-9)
        else:
            assert found.value == pytest.approx(expected, rel=1e-6, abs=1e-9)
    signature = circuit.signature(proved.statement.outputs)
    assert np.array_equal(signature, signature_of(model, probes, rule))


def scaled(model, scale=2.0**-14):
    return replace(model, scales=(*model.scales[:-1], scale))


@pytest.mark.parametrize("sealed", [False, True], ids=["exact", "sealed"])
@pytest.mark.parametrize("case", ["ties", "absent", "constant"])
@pytest.mark.parametrize("name", TASKS)
def test_proved_metrics_match_their_references(verifiers, name, case, sealed):
    (task, width), rng = TASKS[name], np.random.default_rng([len(name), len(case), sealed])
    architecture, count = perceptron(3, 4, width, zero_point=128), 8 if case == "absent" else 13
    model = random_model(architecture, rng)
    if case == "constant":
        model = model_of(architecture, {1: (0, 0), 2: (0, 0)})
    inputs = random_batch(architecture, 6, rng)[rng.integers(0, 6, count)]
    labels = random_labels(task, count, rng, absent=case == "absent")
    card = Scorecard(task, task.metrics, sealed)
    check(verifiers, scaled(model), inputs, labels, card, NO_SIGNATURE if sealed else RULE)


@pytest.mark.parametrize("name", ["two classes, two logits", "number", "survival"])
@pytest.mark.parametrize("count", [1, 300])
def test_extreme_logits_targets_and_sizes_are_proved(verifiers, name, count):
    (task, width), rng = TASKS[name], np.random.default_rng(count)
    weights, bias = np.array([[-128], [127]][:width]), np.array([-(2**23), 2**23 - 1][:width])
    model = scaled(model_of(perceptron(2, width), {1: (weights, bias)}), 255.0)
    inputs = rng.choice(np.array([0, 255], np.uint8), (count, 2, 1, 1))
    labels = random_labels(task, count, rng)
    if name == "number":
        labels = rng.choice([-1, 1, 1], count) * (2.0**23 - 2.0**-24)
    check(verifiers, model, inputs, labels, Scorecard(task, task.metrics, count == 1))
    check(verifiers, model, inputs, labels, Scorecard(task, task.metrics, count > 1))


def test_widest_spread_of_targets_is_proved_beside_the_narrowest_logits(verifiers):
    layers = Linear(sources=(0,), neurons=1), AveragePool(sources=(1,), window=Window((1, 1)))
    model = model_of(Architecture(Input(shape=(1, 1, 1)), layers), {1: (1, 0)})
    targets, card = np.array([1, -1]) * (2.0**23 - 1), Scorecard(Task("number"), ("r2",), True)
    check(verifiers, model, batch_of(*[[1]] * 16), np.tile(targets, 8), card)


def test_every_layer_with_probes(verifiers):
    rng, architecture, task = np.random.default_rng(0), every_layer(), Task("class", 3)
    inputs, labels = random_batch(architecture, 4, rng), random_labels(task, 4, rng)
    model = random_model(architecture, rng)
    check(verifiers, model, inputs, labels, Scorecard(task, task.metrics), RULE)


@pytest.mark.parametrize("count", [5, 150], ids=["part of a column", "two columns"])
def test_one_seal_serves_other_architectures_and_earlier_commitments(verifiers, srs, count):
    rng, task = np.random.default_rng(0), Task("class", 2)
    card = Scorecard(task, ("accuracy",), sealed=True)
    inputs = random_batch(perceptron(20, 1), count, rng)
    data = commit_data(srs, task, inputs, random_labels(task, count, rng), 12)
    for widths, weight_power in ((1,), None), ((2,), 8), ((20, 2), 8):
        model = random_model(perceptron(20, *widths), rng)
        circuit = compile_sealed(model.architecture, count, 12, card, weight_power)
        proved = proved_on(srs, circuit, model, data)
        verifiers.accept(proved)
        assert proved.statement.batch == data.commitment


def test_refuses_a_model_in_longer_columns_than_the_seal():
    card = Scorecard(Task("class", 2), ("accuracy",), sealed=True)
    with pytest.raises(InvalidNetwork, match="commit it again"):
        compile_sealed(perceptron(300, 2), 5, 8, card, 9)


def test_commitment_hides_the_data_and_binds_inputs_labels_and_probes(srs):
    task, inputs, labels = Task("class", 3), np.ones((2, 200, 1, 1), np.uint8), np.array([0, 1])
    data = commit_data(srs, task, inputs, labels, 8, inputs)

    def again(inputs=inputs, labels=labels, probes=inputs, blinders=data.blinders):
        return commit_data(srs, task, inputs, labels, 8, probes, blinders).commitment

    assert again() == data.commitment
    assert data.commitment not in (again(inputs * 2), again(labels=labels[::-1]))
    assert data.commitment != again(probes=inputs * 2)
    fresh = again(blinders=None)
    assert all(fresh[at : at + 64] not in data.commitment for at in range(0, len(fresh), 64))
    with pytest.raises(InvalidTask, match="bytes"):
        again(inputs.astype(int))
    with pytest.raises(InvalidTask, match="columns"):
        again(blinders=[1])


def test_proof_is_bound_to_the_data_and_to_the_output_multiplier(verifiers, srs):
    rng, architecture, task = np.random.default_rng(0), perceptron(2, 1), Task("number")
    card, model = Scorecard(task, task.metrics), scaled(random_model(architecture, rng))
    inputs, labels = random_batch(architecture, 3, rng), random_labels(task, 3, rng)
    circuit = compile_circuit(architecture, 3, 8, NO_SIGNATURE, card)
    proved = proved_on(srs, circuit, model, commit_data(srs, task, inputs, labels, 8))
    stated = proved.statement.model
    other = card.model_prefix(2.0**-13) + stated[8:]
    verifiers.reject(proved.stating(model=other))
    verifiers.reject(proved.stating(batch=commit_data(srs, task, inputs, labels, 8).commitment))
    assert ModelCommitment.decode(architecture, 8, stated, card).scales == model.scales
    with pytest.raises(InvalidNetwork, match="not that of its scale"):
        ModelCommitment.decode(architecture, 8, other, card)
    with pytest.raises(InvalidNetwork, match="another task, shape or column length"):
        proved_on(srs, circuit, model, commit_data(srs, task, inputs[:2], labels[:2], 8))
