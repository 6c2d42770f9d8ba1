"""One party's proof, transfer and checks, on the models and the batch that a demo ended with.

Its peers run in this process, over TLS. Their requests and answers count as its time; their own
proofs and checks do not.
"""

from contextlib import ExitStack
from pathlib import Path
from statistics import median

from covey.client.base.state import StateFolder
from covey.client.chain.connection import Chain
from covey.client.exchange.batches import BATCHES, BlindedBatch
from covey.client.exchange.checkpoint import stored_opening
from covey.client.exchange.contract import ExchangeContract
from covey.client.exchange.plan import Plan
from covey.client.exchange.swap import ROUTE, Mate, Swap, SwapRound
from covey.client.peers.client import request
from covey.client.peers.identity import Identity, Peer
from covey.client.peers.server import PeerServer
from covey.client.project.folder import Project
from covey.coalition.serving import select_neurons
from covey.coalition.transfer.neurons import answer_size
from covey.coalition.transfer.oblivious import Choice, make_request
from covey.prover.proof.commitments import commit_model
from covey.prover.proof.prover import prove_tallies
from scripts.benchmarks.meter import Unfinished
from scripts.benchmarks.timing import Timing, seconds

_ROUNDS = 5


class _Coalition:
    """The largest of the last game, with the first member as the party that is timed."""

    def __init__(self, project: Project, chain: Chain, stack: ExitStack) -> None:
        contract = ExchangeContract(chain, project.deployment().contract)
        self._plan = plan = Plan.read(contract)
        self._srs = srs = plan.load_setup(project)
        played, closing = (contract.round(plan.terms.rounds + later) for later in (0, 1))
        self._me = max(played.coalitions, key=lambda party: len(played.partners(party)))
        self._openings, self._swaps, self._mates, self._identities = {}, {}, {}, {}
        self._peers = peers = dict[str, Peer]()
        for party in self._me, *played.partners(self._me):
            state = stack.enter_context(StateFolder(project.state_path(party)))
            self._identities[party] = identity = Identity.load(state, party)
            server = stack.enter_context(PeerServer(identity, peers.get))
            peers[party] = Peer(party, f"127.0.0.1:{server.port}", identity.fingerprint)
            self._swaps[party] = Swap(server, identity, peers.get, state, srs)
            self._openings[party] = opening = stored_opening(state, plan, srs)
            signature = plan.circuit.signature(closing.outputs[party])
            self._mates[party] = Mate(opening.commitment, signature, closing.scores[party])
        content = closing.batch and BATCHES.get(state, closing.batch.digest)
        self._batch, self._seed = (
            BlindedBatch.decode(plan, content or b""),
            contract.probe_seed(closing),
        )

    def __len__(self) -> int:
        return len(self._mates)

    def time_round(self, context: bytes) -> float:
        me, *peers = self._swaps
        for peer in peers:
            self._swaps[peer].offer(self._round(peer, context))

        def play() -> None:
            plan, srs, opening = self._plan, self._srs, self._openings[me]
            opening = commit_model(srs, opening.model, plan.column_power, opening.blinders)
            data = self._batch.commit(plan, srs, self._seed)
            prove_tallies(srs, plan.circuit, opening, data, context)
            self._swaps[me].offer(self._round(me, context))
            fetched = self._swaps[me].fetch(self._round(me, context), lambda: False)
            if not all(found.rows for found in fetched.values()):
                raise Unfinished("a peer of the demo's coalition gave no neurons")
            for peer in peers:
                self._ask_as(peer, context)

        return seconds(play)

    def _ask_as(self, peer: str, context: bytes) -> None:
        swap = self._round(peer, context)
        terms = swap.terms(self._me, peer)
        choice = Choice.of(select_neurons(terms.quotas).asked)
        body, size = context + make_request(terms.session, choice), answer_size(swap.cut, terms)
        request(self._identities[peer], self._peers[self._me], ROUTE, body, size)

    def _round(self, party: str, context: bytes) -> SwapRound:
        return SwapRound(
            context[0], context, self._openings[party], self._mates, self._plan.serving
        )


def party_round(project: Path, url: str) -> Timing:
    with ExitStack() as stack:
        coalition = _Coalition(Project.load(project), Chain(url), stack)
        times = [coalition.time_round(bytes([number] * 32)) for number in range(_ROUNDS)]
    return f"A party's proof, transfer and checks, in a coalition of {len(coalition)}", median(
        times
    )
