"""Random architectures: inference is the reference's, and its proof alone is accepted."""

from itertools import product

import numpy as np
import pytest

from covey.prover.network.architecture import Architecture
from covey.prover.network.inference import infer, run
from covey.prover.network.outputs import Outputs, SignatureRule
from tests.prover.gadget_networks import (
    KINDS,
    extreme_model,
    random_gadget_architecture,
    usual_model,
)
from tests.prover.layers import gadget_reference, reference
from tests.prover.networks import random_architecture, random_batch, random_model
from tests.prover.proof.cheats import Cheat, honest


def draw(seed):
    rng = np.random.default_rng(seed)
    architecture = random_architecture(rng)
    rule = SignatureRule(int(rng.integers(10)), min_inputs=int(rng.integers(1, 8)))
    batch = random_batch(architecture, int(rng.integers(1, 11)), rng)
    return rng, random_model(architecture, rng), batch, rule


def draw_gadgets(seed):
    """Each kind comes first with a usual model, then with an extreme one on extreme inputs."""
    rng = np.random.default_rng(seed)
    architecture = random_gadget_architecture(rng, seed)
    rule = SignatureRule(int(rng.integers(4)), min_inputs=int(rng.integers(1, 8)))
    batch = random_batch(architecture, int(rng.integers(1, 4)), rng)
    if seed // len(KINDS) % 2 == 0:
        return rng, usual_model(architecture, rng), batch, rule
    batch[0] = rng.choice([0, 255], batch[0].shape)
    return rng, extreme_model(architecture, rng), batch, rule


@pytest.mark.parametrize("seed", range(8 * len(KINDS)))
def test_gadgets_match_their_plain_reference(seed):
    _, model, batch, _ = draw_gadgets(seed)
    architecture, trace = model.architecture, run(model, batch)
    assert Architecture.from_json(architecture.to_json()) == architecture
    for number, sample in enumerate(batch):
        results = gadget_reference.results(model, sample)
        for node, found in trace.items():
            centred = found.output.astype(int) - architecture.zero_points[node]
            assert centred[..., number].tolist() == results[node].tolist()


@pytest.mark.parametrize("seed", range(60))
def test_inference_matches_the_plain_reference(seed):
    _, model, batch, rule = draw(seed)
    architecture, trace, outputs = model.architecture, run(model, batch), infer(model, batch, rule)
    for number, sample in enumerate(batch):
        results = reference.results(model, sample)
        for node, found in trace.items():
            centred = found.output.astype(int) - architecture.zero_points[node]
            result = found.wide if architecture.is_exact(node) else centred
            assert result[..., number].tolist() == results[node].tolist()
        assert outputs.predictions[number] == reference.predicted(results[-1])
        if number < rule.probes:
            nodes = rule.publishing_nodes(architecture)
            bits = [bit for node in nodes for bit in reference.fires(results[node])]
            assert outputs.signature[:, number].tolist() == bits


@pytest.mark.parametrize(
    ("drawn", "seed"),
    [*product([draw], range(24)), *product([draw_gadgets], range(2 * len(KINDS)))],
)
def test_true_proof_is_accepted_and_a_changed_cell_is_not(verifiers, srs, drawn, seed):
    rng, model, batch, rule = drawn(seed)
    proved = honest(srs, model, batch, rule, column_power=int(rng.integers(8, 12)))
    verifiers.accept(proved)
    stated = Outputs.decode(model.architecture, len(batch), rule, proved.statement.outputs)
    assert stated.encode() == infer(model, batch, rule).encode()

    cheat = Cheat(model, batch, rule)
    cheat.true_helpers = False  # one byte for another needs no helper of its own
    limbs = [limb for private in cheat.circuit.privates for limb in private.limbs]
    limb = limbs[rng.integers(len(limbs))]
    address = cheat.address(limb.name, tuple(rng.integers(limb.shape)))
    cheat.cells[address] = int(cheat.memory().pieces[0].codes[address]) ^ 1 << int(rng.integers(8))
    verifiers.reject(cheat.prove(srs))
