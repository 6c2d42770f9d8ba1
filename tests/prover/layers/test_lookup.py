"""Cheating provers whose activation is not the table's."""

import pytest

from covey.prover.layers.input import Input
from covey.prover.layers.linear import Linear
from covey.prover.network.architecture import Architecture
from tests.prover.networks import table
from tests.prover.proof.cheats import Cheat, batch_of, model_of

ENTRIES = [(7 * row + 100) % 256 for row in range(256)]
INPUTS = 0, 1, 255


@pytest.fixture
def cheat():
    """Two tables in a row, of which the second is the first's mirror image."""
    layers = table(0, ENTRIES), table(1, ENTRIES[::-1]), Linear(sources=(2,), neurons=2)
    model = model_of(Architecture(Input(shape=(1, 1, 1)), layers), {3: ([[1], [-1]], 0)})
    return Cheat(model, batch_of(*([value] for value in INPUTS)))


@pytest.mark.parametrize("node", [1, 2])
@pytest.mark.parametrize("sample", [0, 2], ids=["first row", "last row"])
def test_rejects_entry_off_by_one(verifiers, cheat, node, sample):
    cell = 0, 0, 0, sample
    cheat.claim_output(node, cell, cheat.get(f"{node}.output", cell) + 1)
    verifiers.stop(cheat, f"{node}.table sum")


def test_rejects_wrong_entry_with_the_helper_of_the_right_one(verifiers, cheat):
    cheat.claim_output(1, (0, 0, 0, 1), ENTRIES[1] + 1)
    cheat.true_helpers = False
    verifiers.stop(cheat, "1.table helpers")


def test_rejects_entries_swapped_between_cells(verifiers, cheat):
    cheat.claim_output(1, (0, 0, 0, 0), ENTRIES[1])
    cheat.claim_output(1, (0, 0, 0, 1), ENTRIES[0])
    verifiers.stop(cheat, "1.table sum")


def test_rejects_entry_of_the_other_table(verifiers, cheat):
    cheat.claim_output(2, (0, 0, 0, 1), ENTRIES[ENTRIES[1]])
    verifiers.stop(cheat, "2.table sum")
