"""Cheating provers whose cells are not bytes."""

from dataclasses import replace
from math import prod
from unittest.mock import patch

import pytest

from covey.prover.bn254.field import R, to_ints, to_vector
from covey.prover.constraints.relations import MULTIPLIER_LIMIT
from covey.prover.proof import witness
from covey.prover.proof.statement import InvalidProof
from tests.prover.networks import perceptron
from tests.prover.proof.challenges import pinned, some_challenges
from tests.prover.proof.cheats import RANGE, Cheat, batch_of, model_of
from tests.prover.proof.verifiers import MULTIPLIER

CELL = (0, 0, 0, 0)


@pytest.fixture
def cheat():
    model = model_of(perceptron(2, 2, 2), {1: (0, 1000), 2: ([[1, 0], [0, 1]], 0)}, 1000)
    return Cheat(model, batch_of([3, 4], [5, 6]))


def carry(cheat, amount=1):
    """Move value between a remainder's limbs, which keeps their sum."""
    high, low = divmod(cheat.get("1.remainder", CELL), 256)
    cheat.put_cell("1.remainder.0", CELL, low + 256 * amount)
    cheat.put_cell("1.remainder.1", CELL, high - amount)


@pytest.mark.parametrize("amount", [1, -1, pow(2, -1, R)], ids=["large", "negative", "fraction"])
def test_rejects_limb_out_of_range_that_keeps_the_sum(verifiers, cheat, amount):
    carry(cheat, amount)
    verifiers.stop(cheat, RANGE)


def test_rejects_limb_out_of_range_with_the_helper_of_a_byte(verifiers, cheat):
    carry(cheat)
    cheat.true_helpers = False
    verifiers.stop(cheat, "range helpers")


@pytest.mark.parametrize("weight", [128, -129])
def test_rejects_weight_out_of_range(verifiers, cheat, weight):
    cheat.add_to_sum(1, (0, 0, 0), weight * cheat.batch[:, 0, 0, 0].astype(int))
    cheat.put_cell("1.weights", CELL, weight + 128)
    verifiers.stop(cheat, RANGE)


@pytest.mark.parametrize("top_limb", [256, -1])
def test_rejects_bias_out_of_range(verifiers, cheat, top_limb):
    cheat.add_to_sum(2, 1, (top_limb - 128) << 16)
    cheat.put_cell("2.bias.2", (1,), top_limb)
    verifiers.stop(cheat, RANGE)


def test_rejects_last_checked_cell_out_of_range(verifiers, cheat):
    cheat.cells[cheat.circuit.layout.ranged - 1] = 256
    verifiers.stop(cheat, RANGE)


@pytest.mark.parametrize("node", [1, 2])
def test_rejects_multiplier_out_of_range(verifiers, srs, node):
    """Every sum is zero, so the witness fits any multiplier."""
    model = model_of(perceptron(1, 1, 1, 2), dict.fromkeys([1, 2, 3], (0, 0)))
    cheat = Cheat(model, batch_of([1]))
    cheat.multipliers = {**model.multipliers, node: (MULTIPLIER_LIMIT - 1,)}
    verifiers.accept(cheat.prove(srs))
    cheat.multipliers = {**model.multipliers, node: (MULTIPLIER_LIMIT,)}
    verifiers.reject(cheat.prove(srs), MULTIPLIER)


def shortfall(cheat, beta):
    """Put 256 in a cell, and return what the counts' polynomial then lacks at beta."""
    cheat.cells[cheat.circuit.layout.ranged - 1] = 256
    counted = to_ints(cheat.memory().pieces[0].values).index(256)
    fractions = [key * pow(beta + key, -1, R) for key in (256, counted)]
    return (fractions[0] - fractions[1]) * prod(beta + key for key in range(256)) % R


def test_rejects_counts_out_of_range_that_fit_a_guessed_beta(verifiers, cheat, srs):
    """Counts are any scalars, so ones that are chosen after beta make up for any key."""
    challenges, count_pieces = some_challenges(), witness.count_pieces
    lacking = shortfall(cheat, challenges[0])

    def fitted(circuit, memory):
        (piece,) = count_pieces(circuit, memory)
        counts = to_ints(piece.values)
        counts[1] += lacking * pow(challenges[0], -1, R)
        return [replace(piece, values=to_vector(counts))]

    with patch.object(witness, "count_pieces", fitted):
        verifiers.reject(cheat.prove(srs))
        with pinned(challenges):
            verifiers.in_python(cheat.prove(srs))


def test_rejects_count_past_the_table_even_for_a_known_beta(verifiers, cheat, srs):
    """The spare row follows the counts, so its first cell would be the 257th."""
    challenges, spare = some_challenges(), witness.spare_piece(cheat.circuit)
    assert spare.address == cheat.address("range counts", (255,)) + 1
    count = shortfall(cheat, challenges[0]) * pow(challenges[0], -256, R)
    spare.values[spare.codes[0]] = to_vector([count])[0]
    with patch.object(witness, "spare_piece", return_value=spare):
        verifiers.stop(cheat, RANGE)
        with pinned(challenges), pytest.raises(InvalidProof):
            verifiers.in_python(cheat.prove(srs))
