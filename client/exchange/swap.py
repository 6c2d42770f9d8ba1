"""A round's exchange phase: serve neurons to the coalition, and fetch neurons from it.

Each end puts its secret on disk before its message leaves. A sender thus answers one request for
each receiver and round, however often either restarts, and a receiver can always ask it again.
"""

import hashlib
import logging
import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial

from covey.client.base.background import for_each_in_time
from covey.client.base.retry import retrying
from covey.client.base.state import StateFolder
from covey.client.exchange.swap_files import ChosenNeurons, Credits, KeptAnswer, ServedRequest
from covey.client.peers.client import giving_up_once_gone, request
from covey.client.peers.errors import PeerError, PeerRefused, PeerUnavailable
from covey.client.peers.identity import Identity, Peer
from covey.client.peers.server import PeerServer, ServerLimits
from covey.coalition.reciprocity import Credit
from covey.coalition.score import MILLION
from covey.coalition.serving import Bits, ServingRule
from covey.coalition.transfer import neurons, oblivious
from covey.coalition.transfer.neurons import NeuronCommitments, TransferTerms
from covey.coalition.transfer.oblivious import Choice, InvalidTransfer, random_secret
from covey.coalition.transfer.pieces import Cut, cut_neurons
from covey.prover.constraints.builder import Bytes
from covey.prover.kzg.srs import Srs
from covey.prover.proof.commitments import ModelCommitment, ModelOpening

ROUTE = "neurons"
_PREPARATION_SECONDS = 60.0  # what a sender may take for its proof, beyond the time on the wire
_TOO_SLOW = "it did not answer before the deadline"

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Mate:
    """What the chain says of a member of the coalition."""

    commitment: ModelCommitment
    signature: Bits
    score: int


@dataclass(frozen=True)
class SwapRound:
    """One round's exchange. `context` names federation and round; `mates` includes this party."""

    number: int
    context: bytes
    opening: ModelOpening = field(repr=False)
    mates: Mapping[str, Mate]
    serving: ServingRule

    @property
    def cut(self) -> Cut:
        return cut_neurons(self.opening.model.architecture, self.opening.column_power)

    def terms(self, sender: str, receiver: str) -> TransferTerms:
        first, second = (self.mates[party].signature for party in (sender, receiver))
        score = self.mates[receiver].score
        quotas = self.serving.quotas(first, second, score) if sender != receiver else []
        return TransferTerms(self.context, self.context + f"{sender}>{receiver}".encode(), quotas)

    def why_nothing_for(self, receiver: str) -> str:
        """The reason for a budget of zero."""
        score, minimum = self.mates[receiver].score / MILLION, self.serving.minimum_score / MILLION
        if score < minimum:
            return f"a score of {score:.3f} is under the minimum, {minimum:.3f}"
        if not any(self.serving.budgets.values()):
            return "this federation's share of neurons is 0"
        return "the two signatures match, so no neuron is on offer"


@dataclass(frozen=True)
class Fetched:
    """What came from one peer. `rows` are verified; the `rejected` count must stay secret.

    `failure` says why there are none.
    """

    rows: dict[int, Bytes] = field(default_factory=dict, repr=False)
    rejected: int = 0
    taken: int = 0  # the count that may be made public: it does not depend on the choice
    failure: str | None = None


class _Answerer:
    """One round's answering end."""

    def __init__(
        self, me: str, state: StateFolder, credit: Credits, srs: Srs, swap: SwapRound
    ) -> None:
        self._me, self._state, self._credit, self._srs, self.swap = me, state, credit, srs, swap
        self._offer: NeuronCommitments | None = None
        self._preparing = threading.Lock()

    def prepare(self) -> NeuronCommitments:
        with self._preparing:
            if self._offer is None:
                swap = self.swap
                self._offer = neurons.make_offer(self._srs, swap.cut, swap.context, swap.opening)
            return self._offer

    def answer(self, caller: str, points: bytes) -> bytes:
        swap = self.swap
        if caller not in swap.mates:
            raise PeerRefused("the caller is not in this party's coalition")
        terms = swap.terms(self._me, caller)
        if terms.budget == 0:
            raise PeerRefused(swap.why_nothing_for(caller))
        if not (credit := self._credit.of(caller)).allows(swap.number):
            reason = f"took neurons in {len(credit.owed)} rounds and has served none since"
            logger.warning("Round %d: not serving %s, which %s.", swap.number, caller, reason)
            raise PeerRefused(f"the caller {reason}; it is served again once it serves")
        digest = hashlib.sha256(points).digest()
        served, _ = ServedRequest.decode(
            self._state.once(
                f"swap/served/{swap.context.hex()}-{caller}",
                lambda: ServedRequest(request_hash=digest, secret=random_secret()).encode(),
            )
        )
        if served.request_hash != digest:
            logger.warning("%s asked for a second choice of neurons in one round", caller)
            raise PeerRefused("the caller has already made its choice in this round")
        if swap.terms(caller, self._me).budget:
            self._credit.note(caller, Credit.after_serving, swap.number)
        try:
            return neurons.send_neurons(self.prepare(), terms, served.secret, points)
        except InvalidTransfer as error:
            raise PeerRefused(str(error)) from error


class Swap:
    """A party's two ends of the exchange, for as long as its peer service runs."""

    def __init__(
        self,
        server: PeerServer,
        identity: Identity,
        lookup: Callable[[str], Peer | None],
        state: StateFolder,
        srs: Srs,
    ) -> None:
        self._server, self._identity, self._lookup = server, identity, lookup
        self._me, self._state, self._srs = identity.address, state, srs
        self._credit = Credits(state)
        self._answerer: _Answerer | None = None

    def offer(self, swap: SwapRound) -> None:
        """Serve this round from now until the next offer, or until `withdraw`."""
        self._answerer = answerer = _Answerer(self._me, self._state, self._credit, self._srs, swap)
        most = swap.opening.model.architecture.neurons
        self._server.route(ROUTE, self._answer, len(swap.context) + most * oblivious.POINT_BYTES)
        if any(swap.terms(self._me, mate).budget for mate in swap.mates):
            answerer.prepare()

    def withdraw(self) -> None:
        self._answerer = None

    def fetch(self, swap: SwapRound, expired: Callable[[], bool]) -> dict[str, Fetched]:
        """Neurons from every other member of the coalition that answers before `expired()`."""
        senders = [sender for sender in swap.mates if sender != self._me]
        in_time = for_each_in_time(senders, partial(self._fetch_from, swap), expired)
        results = {sender: in_time.get(sender, Fetched(failure=_TOO_SLOW)) for sender in senders}
        for sender, result in results.items():
            if result.failure:
                logger.warning(
                    "Round %d: no neurons from %s: %s.", swap.number, sender, result.failure
                )
            elif result.rejected:
                logger.warning(
                    "%s sent %d neurons that are not the ones it committed to; they are left out. "
                    "Telling it how many would show it what was chosen",
                    sender,
                    result.rejected,
                )
        return results

    def _answer(self, caller: str, body: bytes) -> bytes:
        answerer = self._answerer
        if answerer is None or not body.startswith(answerer.swap.context):
            raise PeerUnavailable("that round is not being served now")
        return answerer.answer(caller, body.removeprefix(answerer.swap.context))

    def _fetch_from(self, swap: SwapRound, sender: str, stop: threading.Event) -> Fetched:
        terms = swap.terms(sender, self._me)
        if terms.budget == 0:
            return Fetched(failure=swap.why_nothing_for(self._me))
        name = f"swap/chosen/{swap.context.hex()}-{sender}"
        chosen, _ = ChosenNeurons.decode(
            self._state.once(name, lambda: ChosenNeurons.draw(terms).encode())
        )
        selection, choice = chosen.selection, chosen.choice
        try:
            answer = self._answer_of(swap, sender, terms, choice, stop)
            model = swap.mates[sender].commitment
            rows = neurons.receive_neurons(self._srs, swap.cut, terms, model, choice, answer)
        except (PeerError, InvalidTransfer) as error:
            return Fetched(failure=str(error))
        if selection.spot_check is None or selection.spot_check in rows:
            self._credit.note(sender, Credit.after_being_served, swap.number)
        wanted = {neuron: rows[neuron] for neuron in selection.wanted if neuron in rows}
        return Fetched(wanted, terms.budget - len(rows), terms.budget)

    def _answer_of(
        self,
        swap: SwapRound,
        sender: str,
        terms: TransferTerms,
        choice: Choice,
        stop: threading.Event,
    ) -> bytes:
        """Get a sender's answer, and keep it: the sender may be gone when this party restarts."""
        name = f"swap/answers/{sender}"
        if stored := self._state.read(name):
            kept, answer = KeptAnswer.decode(stored)
            if kept.context == swap.context:
                return answer
        body = swap.context + oblivious.make_request(terms.session, choice)
        retry = retrying(PeerUnavailable, growth=1.3, longest_pause=2)
        ask = partial(self._ask, sender, body, neurons.answer_size(swap.cut, terms), stop)
        answer = retry(giving_up_once_gone(ask))
        self._state.write(name, KeptAnswer(context=swap.context).encode(answer))
        return answer

    def _ask(self, sender: str, body: bytes, size: int, stop: threading.Event) -> bytes:
        if stop.is_set():
            raise PeerRefused(_TOO_SLOW)
        # Looked up each time: a peer that restarts may register another endpoint.
        if (peer := self._lookup(sender)) is None:
            raise PeerRefused("it has registered no endpoint")
        timeout = _PREPARATION_SECONDS + ServerLimits().seconds_for(size)
        return request(self._identity, peer, ROUTE, body, size, timeout)
