"""Models on tokens, and on inputs of 16 bits, through files: on public and on sealed data."""

import numpy as np
import pytest

from covey.client import api
from covey.client.standalone.inputs import InputFormat
from covey.prover.layers.input import Input
from covey.prover.layers.linear import Linear
from covey.prover.network.architecture import Architecture
from covey.prover.network.float_model import FloatModel
from tests.prover.gadget_networks import random_floats, transformer


def on_tokens(rng):
    x = np.stack([rng.integers(300, size=(12, 3)), rng.random((12, 3)) < 0.8], axis=1)
    return random_floats(transformer(tokens=3, classes=3), rng), x


def on_a_small_difference(rng):
    """Its class is the sign of two features' difference, which 256 levels of each would lose."""
    layers = (Linear(sources=(0,), neurons=1),)
    floats = FloatModel(Architecture(Input(shape=(2, 1, 1)), layers), (np.float32([[1, -1, 0]]),))
    first = rng.uniform(0, 1000, 12)
    return floats, np.column_stack([first, first + rng.choice([-1, 1], 12)])


@pytest.mark.parametrize("make", [on_tokens, on_a_small_difference])
def test_an_opening_proves_public_and_sealed_inputs_of_two_bytes(make, srs, tmp_path):
    floats, x = make(np.random.default_rng(1))
    model, classes = api.Model(floats, InputFormat(x.shape[1:])), floats.predict(x)
    api.commit(model, x, srs, batch_size=12).save(tmp_path / "opening")
    opening = api.Opening.load(tmp_path / "opening", srs)
    assert opening.public.architecture.input.width == 2
    assert len(np.unique(classes)) > 1

    proof = api.Proof.decode(api.prove(opening, x, srs).encode())
    assert api.verify(proof, x, srs, opening.commitment).predictions == classes.tolist()

    data = x, np.where(np.arange(12) < 3, classes == 0, classes)
    seal = api.seal(data, model, srs, tmp_path / "seal")
    for committed in [opening, None] if make is on_tokens else [opening]:
        proof = api.evaluate(model, data, seal, srs, committed).proof
        assert api.verify_evaluation(proof, srs).metrics["accuracy"] == 0.75
