"""One small proof and one transfer, which leave every kernel compiled on disk."""

from collections.abc import Callable

import numpy as np

from covey.coalition.transfer import neurons, oblivious
from covey.coalition.transfer.pieces import cut_neurons
from covey.prover.circuit.compile import compile_circuit
from covey.prover.circuit.cost import choose_column_power
from covey.prover.kzg.srs import Srs
from covey.prover.network.model import IntegerModel
from covey.prover.network.outputs import SignatureRule
from covey.prover.proof.commitments import commit_model
from covey.prover.proof.prover import prove

_INPUTS = 2


def rehearse(srs: Srs, model: IntegerModel, announce: Callable[[str], None]) -> None:
    architecture, rule, context = model.architecture, SignatureRule(), bytes(32)
    power = choose_column_power(architecture, _INPUTS, rule, srs.size)
    announce("commitments")
    opening = commit_model(srs, model, power)

    announce("the prover")
    batch = np.zeros((_INPUTS, *architecture.input.shape), np.uint8)
    prove(srs, compile_circuit(architecture, _INPUTS, power, rule), opening, batch, context)

    announce("the transfer")
    cut, terms = cut_neurons(architecture, power), neurons.Terms(context, context, [0], 1)
    choice = oblivious.Choice.of([0])
    offer = neurons.make_offer(srs, cut, context, opening)
    request = oblivious.make_request(terms.session, choice)
    answer = neurons.send_neurons(offer, terms, oblivious.random_secret(), request)
    neurons.receive_neurons(srs, cut, terms, opening.commitment, choice, answer)
