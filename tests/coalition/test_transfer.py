"""The verified exchange, honest and with each way in which a sender can cheat."""

from dataclasses import replace

import numpy as np
import pytest
from py_ecc import optimized_bn128 as reference

from covey.coalition.serving import Quota
from covey.coalition.transfer import piece_proof
from covey.coalition.transfer.neurons import (
    NeuronCommitments,
    TransferTerms,
    answer_size,
    make_offer,
    receive_neurons,
    send_neurons,
)
from covey.coalition.transfer.oblivious import Choice, InvalidTransfer, make_request, random_secret
from covey.coalition.transfer.piece_proof import PieceProof, Witness, prove_pieces
from covey.coalition.transfer.pieces import commit_pieces, cut_neurons, make_opening
from covey.prover.bn254.curve import GENERATOR
from covey.prover.bn254.field import R, random_scalar, to_ints
from covey.prover.bn254.msm import combine
from covey.prover.kzg.commit import BLINDING_BASE
from covey.prover.network.weights import weight_cells
from covey.prover.proof.commitments import commit_model
from tests.coalition.models import rows_of
from tests.prover.networks import every_layer, perceptron, random_model

CONTEXT = bytes(32)


class Exchange:
    def __init__(self, srs, architecture, column_power):
        self.srs, self.model = srs, random_model(architecture, np.random.default_rng(0))
        self.opening = commit_model(srs, self.model, column_power)
        self.cut = cut_neurons(architecture, column_power)
        self.offer = make_offer(srs, self.cut, CONTEXT, self.opening)
        self.cells = weight_cells(self.model, column_power)

    def take(self, chosen, offer=None, context=CONTEXT):
        quota = Quota(range(self.model.architecture.neurons), len(chosen))
        terms = TransferTerms(context, b"session", [quota])
        choice = Choice.of(chosen)
        request = make_request(terms.session, choice)
        answer = send_neurons(offer or self.offer, terms, random_secret(), request)
        assert len(answer) == answer_size(self.cut, terms)
        rows = receive_neurons(self.srs, self.cut, terms, self.opening.commitment, choice, answer)
        return {neuron: row.tolist() for neuron, row in rows.items()}

    def forge(self, handed, proven):
        """Commit the pieces to `handed`, and then prove faithfully with `proven` as the witness."""
        cut, opening = self.cut, self.opening
        blinders = [random_scalar() for _ in cut.addresses]
        openings = list(map(make_opening, (handed[at] for at in cut.addresses), blinders))
        witness = Witness(proven.reshape(-1, 1 << opening.column_power), opening.blinders, blinders)
        pieces = commit_pieces(self.srs, openings)
        proof = prove_pieces(self.srs, cut, CONTEXT, opening.commitment, pieces, witness)
        by_neuron = [b"".join(openings[piece].tobytes() for piece in own) for own in cut.pieces]
        return NeuronCommitments(proof.encode(), by_neuron)


@pytest.fixture(scope="module")
def exchange(srs):
    """Its first layer spans three columns, of which two are cut alike."""
    exchange = Exchange(srs, perceptron(300, 8, 3), 10)
    assert [0, 1] in [pattern.columns for pattern in exchange.cut.patterns]
    return exchange


@pytest.mark.parametrize(
    ("architecture", "column_power"),
    [
        (perceptron(300, 8, 3), 10),
        (perceptron(70, 33, 17, 2), 8),
        (perceptron(2, 300, 2), 8),
        (perceptron(1, 1), 12),
        (every_layer(), 8),
    ],
)
def test_every_neuron_arrives_as_it_was_committed(srs, architecture, column_power):
    exchange = Exchange(srs, architecture, column_power)
    rows = rows_of(exchange.model)
    assert exchange.take(range(len(rows))) == dict(enumerate(rows))


@pytest.mark.parametrize(("cells", "blinder"), [([0, 0], 0), ([255] * 9, R - 1), ([7, 0, 128], 5)])
def test_a_piece_commitment_matches_py_ecc(srs, tau, cells, blinder):
    value = sum(cell * tau**power for power, cell in enumerate(cells)) % R
    base = (*map(reference.FQ, BLINDING_BASE), reference.FQ.one())
    point = reference.add(
        reference.multiply(reference.G1, value), reference.multiply(base, blinder)
    )
    expected = (0, 0) if reference.is_inf(point) else tuple(map(int, reference.normalize(point)))
    assert commit_pieces(srs, [make_opening(np.array(cells, np.uint8), blinder)]) == [expected]


def test_a_forger_who_changes_nothing_is_accepted(exchange):
    offer = exchange.forge(exchange.cells, exchange.cells)
    assert exchange.take([2], offer) == {2: rows_of(exchange.model)[2]}


@pytest.mark.parametrize("witness", ["committed", "handed"])
def test_rejects_one_other_byte_in_any_piece(exchange, witness):
    """The committed witness fails the pieces' equation only, and the handed one the columns'."""
    for addresses in exchange.cut.addresses:
        handed = exchange.cells.copy()
        handed[addresses[-1]] ^= 1
        offer = exchange.forge(handed, handed if witness == "handed" else exchange.cells)
        with pytest.raises(InvalidTransfer, match="not those of its commitment"):
            exchange.take([0], offer)


@pytest.mark.parametrize("hidden_in", ["a row not chosen", "another column"])
def test_rejects_an_offset_that_cancels(exchange, hidden_in):
    cut, cells = exchange.cut, exchange.cells
    chosen = cut.addresses[cut.pieces[0][0]]
    other = cut.addresses[cut.pieces[1][0] if hidden_in == "a row not chosen" else cut.pieces[0][1]]
    place = np.flatnonzero((cells[chosen] < 255) & (cells[other] > 0))[0]
    handed = cells.copy()
    handed[chosen[place]] += 1
    handed[other[place]] -= 1
    assert (handed[chosen] + handed[other] == cells[chosen] + cells[other]).all()
    with pytest.raises(InvalidTransfer, match="not those of its commitment"):
        exchange.take([0], exchange.forge(handed, cells))


def test_rejects_pieces_that_are_shifted_after_the_challenges(exchange):
    """Were the pieces not in the transcript, this shift would leave their combination as it is."""
    proof, pattern = PieceProof.decode(exchange.cut, exchange.offer.proof), exchange.cut.patterns[0]
    commitment = exchange.opening.commitment
    statement = piece_proof._statement(exchange.srs, CONTEXT, commitment, proof.pieces)
    first, second, *_ = piece_proof._slot_weights(statement, pattern)
    for piece, shift in zip(pattern.pieces[0], (second, -first), strict=False):
        proof.pieces[piece] = combine([proof.pieces[piece], GENERATOR], [1, shift])
    with pytest.raises(InvalidTransfer, match="not those of its commitment"):
        exchange.take([5], replace(exchange.offer, proof=proof.encode()))


def test_rejects_two_neurons_in_each_others_place(exchange):
    handed, cut = exchange.cells.copy(), exchange.cut
    for first, second in zip(cut.pieces[0], cut.pieces[1], strict=True):
        handed[cut.addresses[first]] = exchange.cells[cut.addresses[second]]
        handed[cut.addresses[second]] = exchange.cells[cut.addresses[first]]
    with pytest.raises(InvalidTransfer):
        exchange.take([0], exchange.forge(handed, exchange.cells))


def test_rejects_the_proof_of_another_model_or_round(exchange, srs):
    other = commit_model(
        srs, random_model(exchange.model.architecture, np.random.default_rng(1)), 10
    )
    with pytest.raises(InvalidTransfer):
        exchange.take([0], make_offer(srs, exchange.cut, CONTEXT, other))
    with pytest.raises(InvalidTransfer):
        exchange.take([0], context=b"\1" * 32)


@pytest.mark.parametrize("byte", [0, 40, -1], ids=["blinder", "weight", "last"])
def test_a_neuron_that_does_not_reopen_is_left_out_quietly(exchange, byte):
    openings = [bytearray(opening) for opening in exchange.offer.openings]
    openings[3][byte] ^= 1
    offer, rows = (
        replace(exchange.offer, openings=list(map(bytes, openings))),
        rows_of(exchange.model),
    )
    assert exchange.take([1, 3, 9], offer) == {1: rows[1], 9: rows[9]}


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda proof: proof[:-1], "wrong length"),
        (lambda proof: b"\1" * 64 + proof[64:], "not on the curve"),
        (lambda proof: proof[:-32] + R.to_bytes(32, "little"), "not below the modulus"),
    ],
)
def test_refuses_a_malformed_proof(exchange, spoil, cause):
    with pytest.raises(InvalidTransfer, match=cause):
        PieceProof.decode(exchange.cut, spoil(exchange.offer.proof))


def test_with_challenges_pinned_two_proofs_share_no_value(exchange, monkeypatch):
    monkeypatch.setattr(
        "covey.coalition.transfer.piece_proof._challenges", lambda _, count: range(2, count + 2)
    )

    def values():
        offer = make_offer(exchange.srs, exchange.cut, CONTEXT, exchange.opening)
        proof = PieceProof.decode(exchange.cut, offer.proof)
        found = set(proof.pieces)
        for part in proof.patterns:
            found |= {part.column_mask, part.piece_mask, *to_ints(part.responses)}
        return found

    assert values().isdisjoint(values())
