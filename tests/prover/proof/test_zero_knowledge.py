"""The simulator of docs/proof-system.md, and that the real prover's masks are all there."""

import random
from unittest.mock import patch

import numpy as np
import pytest

from covey.prover.bn254.curve import GENERATOR, negate
from covey.prover.bn254.field import R, evaluate, to_ints, to_vector
from covey.prover.bn254.msm import combine, multiply
from covey.prover.circuit.circuit import Constraints
from covey.prover.circuit.compile import compile_circuit
from covey.prover.network.outputs import NO_SIGNATURE, SignatureRule
from covey.prover.proof import prover, witness
from covey.prover.proof.commitments import commit_model
from covey.prover.proof.data import commit_data
from covey.prover.proof.transcript import decode_points
from covey.prover.tallies.scorecard import Scorecard
from covey.prover.tallies.task import Task
from tests.prover.networks import every_layer, perceptron, random_batch, random_model
from tests.prover.proof.challenges import pinned, some_challenges
from tests.prover.proof.cheats import CONTEXT, Cheat, batch_of, model_of
from tests.prover.proof.simulator import (
    POINT,
    SCALAR,
    combined,
    cross_terms,
    divided,
    offsets,
    random_statement,
    simulate,
    steps,
)
from tests.prover.tallies.cases import TASKS

RULE = SignatureRule(3, min_inputs=1)
CHALLENGES = some_challenges()


def points_of(circuit, proof):
    return [decode_points(proof[at : at + POINT])[0] for at in offsets(circuit, POINT)]


def scalars_of(circuit, proof):
    return [int.from_bytes(proof[at : at + SCALAR]) for at in offsets(circuit, SCALAR)]


@pytest.mark.parametrize(
    ("architecture", "power"), [(perceptron(5, 3, 1), 22), (every_layer(), 9)], ids=["dense", "all"]
)
def test_simulator_with_tau_and_no_weights_is_accepted(verifiers, srs, tau, architecture, power):
    circuit = compile_circuit(architecture, 3, power, RULE)
    statement = random_statement(circuit, srs.tau_g2, np.random.default_rng(0))
    verifiers.accept(simulate(circuit, tau, statement))
    verifiers.reject(simulate(circuit, tau + 1, statement))


@pytest.mark.parametrize("sealed", [False, True], ids=["exact", "sealed"])
@pytest.mark.parametrize("name", ["five classes", "three labels", "number", "survival"])
def test_simulator_with_neither_weights_nor_data_is_accepted(verifiers, srs, tau, name, sealed):
    task, width = TASKS[name]
    circuit = compile_circuit(
        perceptron(5, width), 3, 11, RULE, Scorecard(task, task.metrics, sealed)
    )
    statement = random_statement(circuit, srs.tau_g2, np.random.default_rng(0))
    verifiers.accept(simulate(circuit, tau, statement))


def test_two_proofs_on_one_data_commitment_share_no_scalar_or_point(srs):
    """Not even for data and a model of zeros, whose sorted copy has only zeros as helpers."""
    task, architecture = Task("class", 2), perceptron(2, 1)
    circuit = compile_circuit(architecture, 2, 9, NO_SIGNATURE, Scorecard(task, task.metrics, True))
    opening = commit_model(srs, model_of(architecture, {1: (0, 0)}), 9)
    data = commit_data(srs, task, batch_of([0, 0], [0, 0]), np.zeros(2), 9)
    with pinned(CHALLENGES):
        proofs = [prover.prove_tallies(srs, circuit, opening, data, CONTEXT)[1] for _ in range(2)]
    words = [proof[at : at + 32] for proof in proofs for at in range(0, len(proof), 32)]
    assert len(set(words)) == len(words)


@pytest.mark.parametrize("zero", [False, True], ids=["random model", "zero model"])
def test_two_proofs_of_one_statement_share_no_scalar_or_point(verifiers, srs, zero):
    rng, architecture = np.random.default_rng(0), every_layer()
    model = random_model(architecture, rng)
    if zero:
        model = model_of(architecture, dict.fromkeys(architecture.weight_shapes, (0, 0)), 0)
    circuit, batch = compile_circuit(architecture, 3, 9, RULE), random_batch(architecture, 3, rng)
    opening = commit_model(srs, model, circuit.column_power)
    with pinned(CHALLENGES):
        (statement, first), (same, second) = (
            prover.prove(srs, circuit, opening, batch, CONTEXT) for _ in range(2)
        )
    words = [proof[at : at + 32] for proof in (first, second) for at in range(0, len(proof), 32)]
    assert statement == same
    assert len(set(words)) == len(words)


def test_two_commitments_to_one_model_differ_by_a_blinder_for_each_column(srs):
    model = model_of(perceptron(256, 4), {1: (0, 0)})
    first, second = (commit_model(srs, model, 8).commitment.columns for _ in range(2))
    assert len({*first, *second}) == 2 * len(first) > 2


def with_masks(cheat, srs, masks):
    """Prove with pinned challenges, and with these spare cells and pads. Blinders stay random."""
    cells, pads = np.split(to_vector(masks), [cheat.circuit.spare_cells])
    with (
        pinned(CHALLENGES),
        patch.object(witness, "random_vector", return_value=cells),
        patch.object(prover, "random_vector", return_value=pads),
        patch.object(prover, "prove_opening", wraps=prover.prove_opening) as opening,
    ):
        return cheat.prove(srs).proof, opening.call_args.args[2:]


def random_masks(circuit):
    rng = random.Random(1)
    return [rng.randrange(R) for _ in range(circuit.spare_cells + circuit.pad_count)]


def test_each_commitment_of_a_proof_has_a_blinder_of_its_own(srs):
    cheat = Cheat.random(perceptron(5, 9, 3), 8)
    masks = random_masks(cheat.circuit)
    first, second = (points_of(cheat.circuit, with_masks(cheat, srs, masks)[0]) for _ in range(2))
    *changes, quotient, last_quotient = (
        combine([a, negate(b)], [1, 1]) for a, b in zip(first, second, strict=True)
    )
    assert quotient == last_quotient == (0, 0)
    assert len({(0, 0), *changes}) == 1 + len(changes) > 5


def rank(rows):
    found = 0
    while rows:
        pivot, *rows = rows
        column = next((at for at, entry in enumerate(pivot) if entry % R), None)
        if column is not None:
            found, inverse = found + 1, pow(pivot[column], -1, R)
            factors = [row[column] * inverse % R for row in rows]
            rows = [
                [(entry - by * above) % R for entry, above in zip(row, pivot, strict=True)]
                for row, by in zip(rows, factors, strict=True)
            ]
    return found


def test_masks_have_full_rank_on_all_that_a_proof_reveals(srs, tau, monkeypatch):
    """It reveals its scalars and, by the combined blinder, F(tau). Each mask is moved in turn."""
    monkeypatch.setattr(Constraints, "strands", 4)  # as longer columns have
    cheat = Cheat(model_of(perceptron(1, 1), {1: (3, -5)}), batch_of([7]))
    circuit, masks = cheat.circuit, random_masks(cheat.circuit)
    alpha, gamma, *_ = CHALLENGES[: len(steps(circuit))][-4:]

    def revealed(masks):
        proof, (columns, pads, weights) = with_masks(cheat, srs, masks)
        columns, pads = to_ints(columns.coefficients), to_ints(pads.coefficients)
        whole = quotient = combined(cross_terms(columns, pads, weights), pads, columns, 4, gamma)
        for root in alpha, pow(alpha, -1, R):
            quotient = divided(quotient, root, 4)
        assert points_of(circuit, proof)[-2] == multiply(GENERATOR, evaluate(quotient, tau))
        return [*scalars_of(circuit, proof)[:-1], evaluate(whole, tau)]

    base = revealed(masks)
    moved = [revealed([*masks[:at], masks[at] + 1, *masks[at + 1 :]]) for at in range(len(masks))]
    changes = [[after - before for after, before in zip(row, base, strict=True)] for row in moved]
    assert rank(changes) == len(base)
