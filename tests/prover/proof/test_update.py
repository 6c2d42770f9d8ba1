"""The proof of an update's bounds, before both verifiers."""

from dataclasses import replace
from itertools import pairwise
from unittest.mock import patch

import numpy as np
import pytest

from covey.prover.bn254 import vectors
from covey.prover.bn254.curve import encode_point
from covey.prover.bn254.field import random_scalar, to_ints, to_vector
from covey.prover.circuit.blocks import HEAVIEST, UpdateBlock
from covey.prover.circuit.cost import estimate_gas
from covey.prover.circuit.encoding import encode_circuit
from covey.prover.circuit.update import compile_update
from covey.prover.constraints.relations import Section
from covey.prover.layers.base import InvalidNetwork
from covey.prover.proof import update as updates
from covey.prover.proof import witness
from covey.prover.proof.prover import prove_memory
from covey.prover.proof.statement import InvalidProof
from covey.prover.proof.update import (
    InvalidUpdate,
    prove_update,
    unpack_sum,
    update_statement,
    verify_update,
)
from tests.prover.proof.cheats import CONTEXT, RANGE, _true_helpers, without_relations
from tests.prover.proof.verifiers import Proved
from tests.prover.updates import BLOCKS, random_update

CIRCUIT, WEIGHT = compile_update(BLOCKS), 10
SIZE = sum(block.size for block in BLOCKS)


def honest(srs, blocks, weight, update):
    proved = prove_update(srs, blocks, CONTEXT, weight, update)
    statement = update_statement(srs.tau_g2, blocks, CONTEXT, weight, proved.commitment)
    return Proved(compile_update(blocks), statement, proved.proof)


def sparse(values):
    update = np.zeros(SIZE, np.int8)
    update[list(values)] = list(values.values())
    return update


class UpdateCheat:
    """Takes any update, changes its memory at will, and then follows the protocol."""

    def __init__(self, update):
        with patch.object(updates, "_slack", lambda limit, lengths: limit - lengths):
            cells = updates._witness_cells(CIRCUIT, WEIGHT, update)
        self.memory = updates._assign(CIRCUIT, cells)

    def change(self, piece, code, by):
        """Add to what one code stands for in the witness (0), the squares (1) or the packs (2)."""
        values = to_ints(self.memory.pieces[piece].values)
        values[code] += by
        self.memory.pieces[piece] = replace(self.memory.pieces[piece], values=to_vector(values))

    def prove(self, srs, without=()):
        circuit = without_relations(CIRCUIT, without)
        memory = replace(self.memory, pieces=list(self.memory.pieces))
        columns = circuit.layout.sections[Section.WEIGHTS]
        blinders = [random_scalar() for _ in columns.numbers]
        points = b"".join(map(encode_point, memory.commit(srs, columns, blinders)))
        statement = update_statement(srs.tau_g2, BLOCKS, CONTEXT, WEIGHT, points)
        statement = replace(statement, circuit=encode_circuit(circuit, srs.tau_g2))
        with patch.object(witness, "helper_pieces", _true_helpers):
            proof = prove_memory(srs, circuit, statement, memory, tuple(blinders))
        return Proved(circuit, statement, proof)


@pytest.mark.parametrize(
    ("weight", "update"),
    [
        (HEAVIEST, random_update(BLOCKS, HEAVIEST, 0)),
        (1, np.zeros(SIZE, np.int8)),
        (HEAVIEST, sparse({0: -128, 84: 127, SIZE - 1: -1})),
        (WEIGHT, sparse({12: 12, 23: -16})),
    ],
    ids=["random", "zero", "extremes", "exactly at the bound"],
)
def test_accepts_update_within_bounds(verifiers, srs, weight, update):
    verifiers.accept(honest(srs, BLOCKS, weight, update))


def test_accepts_update_of_split_groups_and_several_packs(verifiers, srs):
    blocks = UpdateBlock.of_weights(260, 70), UpdateBlock.of_weights(60, 33)
    proved = honest(srs, blocks, 32, random_update(blocks, 32, 1))
    assert len(proved.circuit.packs) == len(proved.circuit.groups) == 3
    verifiers.accept(proved)
    assert verifiers.gas(proved) == pytest.approx(estimate_gas(proved.circuit), rel=0.1)


@pytest.mark.parametrize(
    ("values", "group"),
    [({12: 12, 13: 1, 23: -16}, 0), ({164: 21}, 0), ({88: -21}, 1), ({SIZE - 1: 2}, 3)],
    ids=["by one", "in a later block", "transposed", "a signal"],
)
def test_rejects_column_past_its_bound(verifiers, srs, values, group):
    with pytest.raises(InvalidUpdate, match="longer than its bound"):
        prove_update(srs, BLOCKS, CONTEXT, WEIGHT, sparse(values))
    verifiers.stop(UpdateCheat(sparse(values)), f"0.group {group} lengths")


def test_rejects_understated_square(verifiers, srs):
    """The value 21 is committed with the square of 20, which is the bound."""
    cheat = UpdateCheat(sparse({0: 21}))
    slack = [CIRCUIT.layout.addresses[limb] for limb in CIRCUIT.groups[0].slack]
    cheat.memory.pieces[0].codes[np.array(slack) - CIRCUIT.witness_address] = 0
    cheat.change(1, 128 + 21, 20**2 - 21**2)
    verifiers.stop(cheat, "0.squares")


def test_rejects_negative_slack(verifiers, srs):
    """The slack is -41, whose top byte, 255, is made to stand for -1."""
    cheat = UpdateCheat(sparse({0: 21}))
    assert (cheat.memory.pieces[0].codes == 255).sum() == 1
    cheat.change(0, 255, -256)
    verifiers.stop(cheat, RANGE)


def test_rejects_packed_update_other_than_the_bounded_one(verifiers, srs):
    cheat = UpdateCheat(sparse({}))
    cheat.change(2, 1, 100)
    verifiers.stop(cheat, "0.pack 0")


def test_proof_holds_for_one_weight_and_one_context(srs):
    proved = prove_update(srs, BLOCKS, CONTEXT, WEIGHT, random_update(BLOCKS, WEIGHT, 2))
    verify_update(srs.tau_g2, BLOCKS, CONTEXT, WEIGHT, proved.commitment, proved.proof)
    for context, weight in (CONTEXT, WEIGHT - 1), (bytes(32), WEIGHT):
        with pytest.raises(InvalidProof):
            verify_update(srs.tau_g2, BLOCKS, context, weight, proved.commitment, proved.proof)


@pytest.mark.parametrize("seed", range(20))
def test_packed_updates_of_any_shape_add_up_without_a_carry(seed):
    rng = np.random.default_rng(seed)
    shapes = rng.integers(1, 2 ** rng.integers(1, 10, size=(rng.integers(1, 6), 2)) + 1)
    blocks = tuple(UpdateBlock(columns, height, 4 * height) for columns, height in shapes.tolist())
    circuit = compile_update(blocks)
    update = rng.integers(-128, 128, len(circuit.value_cells)).astype(np.int8)
    cells = updates._witness_cells(circuit, HEAVIEST, update)
    packed = vectors.scaled(updates._packed_piece(circuit, cells).values[1:], 255)
    assert len(packed) <= circuit.srs_size
    assert (unpack_sum(circuit, packed, 255) == 255 * update.astype(int)).all()


@pytest.mark.parametrize(
    ("weight", "update"),
    [(0, sparse({})), (65, sparse({})), (1, sparse({})[1:]), (1, sparse({}).astype(int))],
)
def test_refuses_what_is_no_update(srs, weight, update):
    with pytest.raises(InvalidUpdate):
        prove_update(srs, BLOCKS, CONTEXT, weight, update)


@pytest.mark.parametrize("blocks", [(), (UpdateBlock.of_weights(1 << 20, 1 << 20),)])
def test_refuses_shape_past_the_limits(blocks):
    with pytest.raises(InvalidNetwork, match="an update has 1 to"):
        compile_update(blocks)


@pytest.mark.parametrize(
    "widths",
    [(784, 1000, 220, 10), (784, 700, 600, 10), (1030, 1030), (9216, 128, 10), (100_000, 10)],
)
def test_a_million_weights_pack_tightly_and_cost_under_900_000_gas(widths):
    """Ten members each send 3.25 times the packed update."""
    blocks = [UpdateBlock.of_weights(n, to) for of, to in pairwise(widths) for n in (of, 1)]
    signals = UpdateBlock.of_signals(2 * sum(block.columns for block in blocks))
    circuit = compile_update((*blocks, signals))
    assert 3.25 * 32 * circuit.packed_length < 12 * sum(block.size for block in blocks)
    assert estimate_gas(circuit) < 900_000
