"""What the two ends of the neuron exchange keep in the state folder."""

import threading
from collections.abc import Callable
from typing import Self

from covey.client.base.state import StateFolder, StateRecord
from covey.coalition.reciprocity import Credit
from covey.coalition.serving import Selection, request_order, select_neurons
from covey.coalition.transfer.neurons import TransferTerms
from covey.coalition.transfer.oblivious import Choice


class ServedRequest(StateRecord):
    """The one request that a sender answers for one receiver and round, and its secret for it."""

    request_hash: bytes
    secret: bytes


class KeptAnswer(StateRecord):
    """The round of a sender's latest answer, which is attached."""

    context: bytes


class PeerCredit(StateRecord):
    credit: Credit


class ChosenNeurons(StateRecord):
    """A receiver's secret for one sender and round."""

    selection: Selection
    choice: Choice

    @classmethod
    def draw(cls, terms: TransferTerms) -> Self:
        selection = select_neurons(terms.quotas)
        choice = Choice.of(request_order(terms.quotas, selection.asked))
        return cls(selection=selection, choice=choice)


class Credits:
    """What each peer owes this party, on disk."""

    def __init__(self, state: StateFolder) -> None:
        self._state, self._changing = state, threading.Lock()

    def of(self, peer: str) -> Credit:
        stored = self._state.read(f"swap/credit/{peer}")
        return Credit() if stored is None else PeerCredit.decode(stored)[0].credit

    def note(self, peer: str, event: Callable[[Credit, int], Credit], number: int) -> None:
        with self._changing:
            changed = PeerCredit(credit=event(self.of(peer), number))
            self._state.write(f"swap/credit/{peer}", changed.encode())
