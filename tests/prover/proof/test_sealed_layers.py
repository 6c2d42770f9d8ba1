"""What lets any model read sealed data: intakes, reshaping and hidden multipliers."""

from dataclasses import replace
from fractions import Fraction
from itertools import product
from math import floor

import numpy as np
import pytest

from covey.prover.layers.base import InvalidNetwork
from covey.prover.layers.input import Input
from covey.prover.layers.intake import Intake
from covey.prover.layers.linear import Linear
from covey.prover.layers.reshape import Reshape
from covey.prover.network.architecture import Architecture
from tests.prover.networks import every_layer, random_architecture, random_batch, random_model
from tests.prover.proof.cheats import Cheat, honest, model_of

SLOPES, STARTS = np.array([0.37, 1e-9, 0.5]), np.array([-20.2, 128.3, 7.0])
LIMITS = np.array([[5, 0, 9], [60, 255, 9]], np.uint8)


def hiding(architecture):
    return replace(architecture, input=replace(architecture.input, hides_scales=True))


def with_intake(width, hidden=False):
    layer = Intake.of(width, 128, SLOPES, STARTS, LIMITS)
    if hidden:
        layer = replace(layer, lines=(), secret_lines=layer.lines)
    architecture = Architecture(
        Input(shape=(3, width, 1)), (layer, Linear(sources=(1,), neurons=2))
    )
    return model_of(architecture, {2: (1, 0)})


def as_batch(numbers, width):
    raised = np.array(numbers, np.int64) + (1 << 8 * width - 1 if width > 1 else 0)
    return (raised[..., None] >> 8 * np.arange(width)).astype(np.uint8)[..., None]


NUMBERS = {
    1: [[0, 0, 0], [100, 9, 255], [255, 255, 3]],
    7: [[-(2**55), -(10**11), 0], [100, 3 * 10**10, 2**55 - 1], [2**55 - 1, 2**50, -1]],
}


@pytest.mark.parametrize(("width", "hidden"), list(product(NUMBERS, (False, True))))
def test_an_intake_rounds_and_clips_each_feature(srs, verifiers, width, hidden):
    model, batch = with_intake(width, hidden), as_batch(NUMBERS[width], width)
    exact = [
        [floor(number * Fraction(a) + Fraction(b) + Fraction(1, 2)) for number, a, b in line]
        for line in (zip(row, SLOPES, STARTS, strict=True) for row in NUMBERS[width])
    ]
    found = model.architecture.layers[0].apply(np.moveaxis(batch, 0, -1))
    assert found[:, 0, 0].T.tolist() == np.clip(exact, *LIMITS).tolist()
    proved = honest(srs, model, batch)
    public = Architecture.from_json(model.architecture.to_json())
    assert not public.layers[0].secret_lines
    known = Cheat(replace(model, architecture=public), batch).circuit
    verifiers.accept(replace(proved, circuit=known))


def lie(cheat, index, output=None, **changes):
    """Set the witness at one cell, leaving all that is not named as it honestly is."""
    names = "number", "gain", "remainder", "over", "under", "to low", "to high"
    values = {name: cheat.get(f"1.{name}", index) for name in names}
    if output is not None:
        cheat.claim_output(1, index, output)
    for name, value in values.items():
        cheat.put(f"1.{name}", index, value + changes.get(name.replace(" ", "_"), 0))
    return cheat


@pytest.mark.parametrize("hidden", [False, True])
def test_each_relation_of_an_intake_stops_a_cheat(srs, verifiers, hidden):
    def cheat():
        return Cheat(with_intake(7, hidden), as_batch(NUMBERS[7], 7))

    inside, below, above, fine = (0, 0, 0, 1), (0, 0, 0, 0), (0, 0, 0, 2), (1, 0, 0, 1)
    assert cheat().trace[1].output[0, 0, 0].tolist() == [5, 17, 60]
    gain = cheat().get("1.gain", fine)
    lies = {
        "number": lie(cheat(), fine, number=1, remainder=gain),
        "gain": lie(cheat(), (1, 0, 0, 2), gain=1, remainder=2**55 + 2**50),
        "line": lie(cheat(), inside, 18, to_low=1, to_high=-1),
        "low": lie(cheat(), below, 6, under=1, to_high=-1),
        "high": lie(cheat(), above, 59, over=1, to_low=-1),
        "under only at low": lie(cheat(), inside, 18, under=1, to_low=1, to_high=-1),
        "over only at high": lie(cheat(), inside, 16, over=1, to_low=-1, to_high=1),
    }
    carried, remainder = divmod(cheat().get("1.remainder", (1, 0, 0, 2)) + 2**55 + 2**50, 2**56)
    lies["gain"].put("1.remainder", (1, 0, 0, 2), remainder)
    lies["gain"].put("1.over", (1, 0, 0, 2), cheat().get("1.over", (1, 0, 0, 2)) + carried)
    for relation, found in lies.items():
        verifiers.stop(found, f"1.{relation}")


def test_a_line_that_the_witness_could_not_hold_is_refused():
    with pytest.raises(InvalidNetwork, match="feature 2 is too narrow"):
        Intake.of(7, 0, np.array([0.5, 2.0, 0.5]), STARTS, LIMITS)


def reshaping(source, target):
    path = Reshape.path(source, target)
    layers = [Reshape(sources=(at,), shape=shape) for at, shape in enumerate(path)]
    return Architecture(Input(shape=source), (*layers, Linear(sources=(len(path),), neurons=3)))


@pytest.mark.parametrize(
    ("source", "target", "layers"),
    [
        ((30, 1, 1), (30, 1, 1), 0),
        ((30, 1, 1), (1, 5, 6), 1),
        ((1, 5, 6), (30, 1, 1), 1),
        ((30, 1, 1), (2, 3, 5), 2),
        ((2, 3, 5), (30, 1, 1), 2),
        ((3, 1, 10), (1, 1, 30), 2),
    ],
)
def test_reshaping_keeps_the_order(srs, verifiers, source, target, layers):
    architecture, rng = reshaping(source, target), np.random.default_rng(0)
    assert (len(architecture.layers), architecture.shapes[-2]) == (layers + 1, target)
    verifiers.accept(
        honest(srs, random_model(architecture, rng), random_batch(architecture, 3, rng))
    )


@pytest.mark.parametrize("shapes", [((30, 1, 1), (1, 5, 6)), ((1, 5, 6), (30, 1, 1))])
def test_rejects_a_reshaping_that_changes_a_byte(verifiers, shapes):
    cheat, last = Cheat.random(reshaping(*shapes)), (-1, -1, -1, 0)
    index = tuple(at % size for at, size in zip(last, cheat.trace[1].output.shape, strict=True))
    cheat.claim_output(1, index, int(cheat.trace[1].output[index]) ^ 1)
    verifiers.stop(cheat, "1.same bytes")


@pytest.mark.parametrize("shape", [(2, 3, 5), (5, 5, 1), (31, 1, 1)])
def test_refuses_a_reshaping_that_no_relation_states(shape):
    with pytest.raises(InvalidNetwork, match="split one axis"):
        Reshape(sources=(0,), shape=shape).output_shape((30, 1, 1))


@pytest.mark.parametrize("seed", range(6))
def test_hidden_multipliers_prove_the_same_classes(srs, verifiers, seed):
    rng = np.random.default_rng(seed)
    architecture = random_architecture(rng) if seed else every_layer()
    cheat = Cheat.random(hiding(architecture), seed=seed)
    cheat.multipliers = {node: (0,) * len(found) for node, found in cheat.multipliers.items()}
    assert cheat.outputs.encode() == Cheat.random(architecture, seed=seed).outputs.encode()
    verifiers.accept(cheat.prove(srs))


def test_rejects_another_multiplier_than_the_committed_one(verifiers):
    cheat = Cheat.random(hiding(every_layer()))
    cheat.put_cell("multiplier.2.0", (0,), (cheat.model.multipliers[1][0] ^ 1) & 255)
    verifiers.stop(cheat, "1.rescale")
