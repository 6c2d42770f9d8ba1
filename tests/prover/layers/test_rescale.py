"""Cheating provers that round or saturate in their own way."""

import pytest

from tests.prover.networks import perceptron
from tests.prover.proof.cheats import RANGE, Cheat, batch_of, model_of

# The first neuron gives 3 (x - 20) / 2: here -30, 84, 85.5, 87 and 300.
NEGATIVE, WHOLE, HALF, OTHER, LARGE = ((0, 0, 0, sample) for sample in range(5))


@pytest.fixture
def cheat():
    model = model_of(perceptron(1, 1, 2), {1: (3, -60), 2: ([[1], [-1]], [0, 170])}, 1 << 15)
    cheat = Cheat(model, batch_of([0], [76], [77], [78], [220]))
    assert cheat.trace[1].output.ravel().tolist() == [0, 84, 86, 87, 255]
    return cheat


def claim(cheat, cell, output, excess=0, carry=0):
    remainder = cheat.get("1.remainder", cell)
    cheat.claim_output(1, cell, output)
    cheat.put("1.excess", cell, excess)
    cheat.put("1.remainder", cell, remainder + (carry << 16))


@pytest.mark.parametrize(("cell", "output"), [(WHOLE, 85), (HALF, 85)], ids=["up", "half down"])
def test_rejects_rounding_the_other_way(verifiers, cheat, cell, output):
    claim(cheat, cell, output)
    verifiers.stop(cheat, "1.rescale")


def test_rejects_rounding_up_with_a_negative_remainder(verifiers, cheat):
    claim(cheat, WHOLE, 85, carry=-1)
    verifiers.stop(cheat, RANGE)


def test_rejects_rounding_down_with_a_whole_unit_left_over(verifiers, cheat):
    claim(cheat, HALF, 85, carry=1)
    verifiers.stop(cheat, RANGE)


@pytest.mark.parametrize(
    ("cell", "output", "excess"),
    [(WHOLE, 85, 3), (WHOLE, 85, 1), (OTHER, 86, 1), (NEGATIVE, 1, 31), (LARGE, 254, 46)],
)
def test_rejects_excess_beside_an_unsaturated_output(verifiers, cheat, cell, output, excess):
    """The first is what the separator is for: 85 + 3 * (2 * 85 / 255 - 1) is 84."""
    claim(cheat, cell, output, excess)
    verifiers.stop(cheat, "1.rescale")


@pytest.mark.parametrize(("output", "excess"), [(0, -84), (255, 84 - 255)])
def test_rejects_saturation_with_a_negative_excess(verifiers, cheat, output, excess):
    claim(cheat, WHOLE, output, excess)
    verifiers.stop(cheat, RANGE)


@pytest.mark.parametrize(("cell", "output", "excess"), [(NEGATIVE, 255, 30), (LARGE, 0, 45)])
def test_rejects_saturation_at_the_other_end(verifiers, cheat, cell, output, excess):
    claim(cheat, cell, output, excess)
    verifiers.stop(cheat, "1.rescale")


@pytest.mark.parametrize(("cell", "output"), [(NEGATIVE, -30), (LARGE, 300)])
def test_rejects_output_that_does_not_saturate(verifiers, cheat, cell, output):
    claim(cheat, cell, output)
    verifiers.stop(cheat, RANGE)


def test_rejects_output_that_wraps_around(verifiers, cheat):
    claim(cheat, LARGE, 300 - 256, excess=256)
    verifiers.stop(cheat, "1.rescale")


def test_rejects_other_multiplier_than_the_registered_one(verifiers, cheat):
    cheat.multipliers = {1: ((1 << 15) + 1,)}
    verifiers.stop(cheat, "1.rescale")
