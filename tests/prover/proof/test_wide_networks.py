"""Whole networks of gadgets in each kind of statement, and more classes than a byte holds."""

from dataclasses import replace

import numpy as np
import pytest

from covey.prover.circuit.compile import compile_circuit
from covey.prover.circuit.slices import compile_last
from covey.prover.network.inference import infer, logits_of, signature_of
from covey.prover.network.outputs import Outputs, SignatureRule
from covey.prover.proof.commitments import commit_model
from covey.prover.proof.data import commit_data
from covey.prover.proof.prover import prove_tallies
from covey.prover.proof.slices import prove_series, series_statements
from covey.prover.proof.stored_model import decode_opening, encode_opening
from covey.prover.tallies.probes import draw_probes
from covey.prover.tallies.scorecard import Scorecard
from covey.prover.tallies.task import Task
from tests.prover.gadget_networks import convolutional, transformer, usual_batch, usual_model
from tests.prover.networks import perceptron
from tests.prover.proof.cheats import CONTEXT, Cheat, batch_of, honest, model_of
from tests.prover.proof.verifiers import Proved

RULE, POWER = SignatureRule(2, min_inputs=1), 11


@pytest.mark.parametrize("network", [transformer, convolutional])
def test_hidden_multipliers_prove_the_same_classes(verifiers, srs, network):
    rng, architecture = np.random.default_rng(0), network()
    model, batch = usual_model(architecture, rng), usual_batch(architecture, 2, rng)
    hiding = replace(architecture, input=replace(architecture.input, hides_scales=True))
    proved = honest(srs, replace(model, architecture=hiding), batch, column_power=POWER)
    verifiers.accept(proved)
    assert proved.statement.outputs == infer(model, batch).encode()


def test_a_language_model_proves_tallies_and_its_signature_in_slices(verifiers, srs):
    rng, architecture = np.random.default_rng(0), transformer(classes=300, causal=True)
    model, inputs = usual_model(architecture, rng), usual_batch(architecture, 2, rng)
    stored = encode_opening(commit_model(srs, model, POWER))
    opening, task = decode_opening(stored, architecture, POWER, srs), Task("class", 300)
    labels, card = logits_of(model, inputs).argmax(axis=1) - [0, 1], Scorecard(task, task.metrics)
    probes = draw_probes(b"", architecture.input, RULE.probes)
    data = commit_data(srs, task, inputs, labels, POWER, probes, shard_size=2)
    circuit = compile_last(architecture, data.layout, 2, POWER, RULE, card)
    series = prove_series(srs, circuit, opening, data, CONTEXT)
    parts = series_statements(circuit, series.statement, series.carry)
    for part, proof in zip(parts, series.proofs, strict=True):
        verifiers.accept(Proved(*part, proof))
    assert card.decode(series.statement.outputs)["accuracy"].value == 0.5
    assert (circuit.signature(series.statement.outputs) == signature_of(model, probes, RULE)).all()


@pytest.fixture
def many_classes():
    """Classes 3 and 259, whose low bytes are equal, tie on the input 0. On 1, class 259 wins."""
    weights, bias = np.zeros((300, 1)), np.zeros(300)
    weights[259], bias[[3, 259]] = 1, 5
    return model_of(perceptron(1, 300), {1: (weights, bias)})


def test_a_class_past_255_takes_two_bytes(verifiers, srs, many_classes):
    proved = honest(srs, many_classes, batch_of([0], [1]), RULE)
    verifiers.accept(proved)
    assert proved.statement.outputs[:4] == bytes([0, 3, 1, 3])
    stated = Outputs.decode(many_classes.architecture, 2, RULE, proved.statement.outputs)
    assert stated.predictions.tolist() == [3, 259]
    assert (proved.circuit.signature(proved.statement.outputs) == stated.signature).all()


@pytest.mark.parametrize(("value", "claimed"), [(0, 259), (1, 3)])
def test_rejects_a_class_that_differs_in_its_high_byte(verifiers, many_classes, value, claimed):
    cheat = Cheat(many_classes, batch_of([value]))
    cheat.outputs = replace(cheat.outputs, predictions=np.uint16([claimed]))
    verifiers.stop(cheat, "1.leads")


def test_rejects_a_tie_that_another_numbering_of_the_classes_breaks(verifiers, many_classes):
    cheat = Cheat(many_classes, batch_of([0]))
    cheat.put("1.classes", (259,), 3)
    cheat.put("1.lead", (259, 0), 0)
    verifiers.stop(cheat, "1.classes rises")


def test_tallies_count_classes_past_255(verifiers, srs, many_classes):
    task = Task("class", 300)
    card, rule = Scorecard(task, ("accuracy",)), SignatureRule(0)
    data = commit_data(srs, task, batch_of([0], [1], [1]), np.array([3, 259, 3]), POWER)
    circuit = compile_circuit(many_classes.architecture, 3, POWER, rule, card)
    statement, proof = prove_tallies(
        srs, circuit, commit_model(srs, many_classes, POWER), data, CONTEXT
    )
    verifiers.accept(Proved(circuit, statement, proof))
    assert card.decode(statement.outputs)["accuracy"].misses == (1,)
