"""One small proof and one transfer, which leave every kernel compiled on disk."""

from collections.abc import Callable

from covey.coalition.serving import Quota
from covey.coalition.transfer import neurons, oblivious
from covey.coalition.transfer.pieces import cut_neurons
from covey.prover.kzg.srs import Srs
from covey.prover.proof.warm_up import warm_up


def compile_kernels(srs: Srs, announce: Callable[[str], None]) -> None:
    announce("Compiling the prover (on the first run only)")
    opening, context = warm_up(srs), bytes(32)

    announce("Compiling the transfer (on the first run only)")
    cut = cut_neurons(opening.model.architecture, opening.column_power)
    terms = neurons.TransferTerms(context, context, [Quota([0], 1)])
    choice = oblivious.Choice.of([0])
    offer = neurons.make_offer(srs, cut, context, opening)
    request = oblivious.make_request(terms.session, choice)
    answer = neurons.send_neurons(offer, terms, oblivious.random_secret(), request)
    neurons.receive_neurons(srs, cut, terms, opening.commitment, choice, answer)
