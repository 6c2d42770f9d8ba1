"""The verified exchange between two parties: the messages, with no network and no storage.

An answer is the sender's proof, the same for all its peers, then the oblivious transfer of the
neurons' openings.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from covey.coalition.serving import Quota
from covey.coalition.transfer import oblivious
from covey.coalition.transfer.piece_proof import (
    PieceProof,
    Witness,
    proof_size,
    prove_pieces,
    verify_pieces,
)
from covey.coalition.transfer.pieces import BLINDER_BYTES, Cut, commit_pieces, make_opening
from covey.prover.bn254.field import random_scalar
from covey.prover.constraints.builder import Bytes
from covey.prover.kzg.srs import Srs
from covey.prover.network.weights import weight_cells
from covey.prover.proof.commitments import ModelCommitment, ModelOpening


@dataclass(frozen=True)
class TransferTerms:
    """What both ends work out from public data for one sender, one receiver and one round."""

    context: bytes  # the federation and the round
    session: bytes  # those, the sender and the receiver
    quotas: Sequence[Quota]

    @property
    def budget(self) -> int:
        return sum(quota.budget for quota in self.quotas)


@dataclass(frozen=True, repr=False)
class NeuronCommitments:
    """What a sender prepares once a round."""

    proof: bytes
    openings: list[bytes]  # by neuron


def make_offer(srs: Srs, cut: Cut, context: bytes, model: ModelOpening) -> NeuronCommitments:
    cells = weight_cells(model.model, model.column_power)
    blinders = [random_scalar() for _ in cut.addresses]
    openings = [make_opening(cells[at], s) for at, s in zip(cut.addresses, blinders, strict=True)]
    witness = Witness(cells.reshape(-1, 1 << model.column_power), model.blinders, blinders)
    proof = prove_pieces(srs, cut, context, model.commitment, commit_pieces(srs, openings), witness)
    by_neuron = [b"".join(openings[piece].tobytes() for piece in own) for own in cut.pieces]
    return NeuronCommitments(proof.encode(), by_neuron)


def send_neurons(
    offer: NeuronCommitments, terms: TransferTerms, secret: bytes, request: bytes
) -> bytes:
    return offer.proof + oblivious.make_answer(
        terms.session, secret, request, terms.quotas, offer.openings
    )


def answer_size(cut: Cut, terms: TransferTerms) -> int:
    return proof_size(cut) + oblivious.answer_size(terms.budget, _sizes(cut, terms))


def receive_neurons(
    srs: Srs,
    cut: Cut,
    terms: TransferTerms,
    model: ModelCommitment,
    choice: oblivious.Choice,
    answer: bytes,
) -> dict[int, Bytes]:
    """The chosen neurons that are the committed ones, each as its row of `neuron_bytes`.

    Raises `InvalidTransfer` only for a fault that does not depend on the choice.
    """
    proof = PieceProof.decode(cut, answer[: proof_size(cut)])
    verify_pieces(srs, cut, terms.context, model, proof)
    transfer = answer[proof_size(cut) :]
    messages = oblivious.open_answer(terms.session, choice, transfer, _sizes(cut, terms))
    received = {neuron: _split(cut, neuron, message) for neuron, message in messages.items()}
    reopened = iter(commit_pieces(srs, [piece for own in received.values() for piece in own]))
    rows = {}
    for neuron, openings in received.items():
        if [next(reopened) for _ in openings] == [proof.pieces[p] for p in cut.pieces[neuron]]:
            rows[neuron] = row = np.empty(len(cut.orders[neuron]), np.uint8)
            row[cut.orders[neuron]] = np.concatenate([o[BLINDER_BYTES:] for o in openings])
    return rows


def _sizes(cut: Cut, terms: TransferTerms) -> dict[int, int]:
    return {neuron: cut.opening_size(neuron) for quota in terms.quotas for neuron in quota.offered}


def _split(cut: Cut, neuron: int, message: bytes) -> list[Bytes]:
    ends = accumulate(BLINDER_BYTES + len(cut.addresses[piece]) for piece in cut.pieces[neuron])
    return np.split(np.frombuffer(message, np.uint8), list(ends)[:-1])
