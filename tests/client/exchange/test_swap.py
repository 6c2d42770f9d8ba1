"""Both ends of the neuron exchange, over real TLS connections and state folders."""

import random
import secrets
import threading
from contextlib import ExitStack
from dataclasses import replace

import numpy as np
import pytest

from covey.client.base.state import StateFolder
from covey.client.exchange import swap_files
from covey.client.exchange.swap import ROUTE, Mate, Swap, SwapRound
from covey.client.peers.client import request
from covey.client.peers.errors import PeerRefused, PeerUnavailable
from covey.client.peers.identity import Identity, Peer
from covey.client.peers.server import PeerServer
from covey.coalition.serving import Quota, Selection, ServingRule
from covey.coalition.transfer import neurons
from covey.coalition.transfer.neurons import TransferTerms
from covey.coalition.transfer.oblivious import Choice, make_request
from covey.coalition.transfer.piece_proof import proof_size
from covey.prover.network.outputs import SignatureRule
from covey.prover.proof.commitments import commit_model
from tests.coalition.models import rows_of
from tests.prover.networks import perceptron, random_model

ARCHITECTURE = perceptron(20, 8, 4)
MISMATCHED = {*range(8), 9}  # the first layer publishes no bits; one later neuron differs
BUDGET = 5  # half of the first layer, and that one; one of them is the spot check
SERVING = ServingRule(ARCHITECTURE, SignatureRule(), 500_000, 1, 500)
FIRST, SECOND = b"\1" * 32, b"\2" * 32


class Party:
    def __init__(self, name, number, folder, srs, registered):
        self.name, self._folder, self._srs, self._registered = name, folder / name, srs, registered
        self.opening = commit_model(
            srs, random_model(ARCHITECTURE, np.random.default_rng(number)), 8
        )
        signature = np.zeros((4, 32), bool)
        signature[1, number] = True
        self.mate = Mate(self.opening.commitment, signature, 900)
        self._running = ExitStack()
        self.restart()

    def stop(self):
        self._running.close()

    def restart(self):
        self.stop()
        state = self._running.enter_context(StateFolder(self._folder))
        self.identity = Identity.load(state, self.name)
        server = self._running.enter_context(PeerServer(self.identity, self._registered.get))
        self.peer = Peer(self.name, f"127.0.0.1:{server.port}", self.identity.fingerprint)
        self._registered[self.name] = self.peer
        self.swap = Swap(server, self.identity, self._registered.get, state, self._srs)

    def round(self, *others, context=FIRST):
        mates = {party.name: party.mate for party in (self, *others)}
        return SwapRound(context[0], context, self.opening, mates, SERVING)

    def offer(self, *others, **options):
        self.swap.offer(self.round(*others, **options))

    def fetch(self, *others, expired=lambda: False, **options):
        return self.swap.fetch(self.round(*others, **options), expired)

    def ask(self, sender, chosen, context=FIRST):
        session = self.round(sender, context=context).terms(sender.name, self.name).session
        body = context + make_request(session, Choice.of(chosen))
        return request(self.identity, sender.peer, ROUTE, body, 1 << 20)

    def gave(self, fetched):
        rows = rows_of(self.opening.model)
        assert all(row.tolist() == rows[neuron] for neuron, row in fetched.rows.items())
        assert fetched.rows.keys() <= MISMATCHED
        return set(fetched.rows)


@pytest.fixture
def parties(tmp_path, srs):
    registered = {}
    parties = [Party(name, at, tmp_path, srs, registered) for at, name in enumerate("abc")]
    yield parties
    for party in parties:
        party.stop()


def spoil(monkeypatch, spoiled):
    """Have senders zero these neurons. Gives the list of the requests that they get."""
    honest, requests = neurons.send_neurons, []

    def send(offer, terms, secret, points):
        requests.append(points)
        openings = [bytes(len(o)) if j in spoiled else o for j, o in enumerate(offer.openings)]
        return honest(replace(offer, openings=openings), terms, secret, points)

    monkeypatch.setattr(neurons, "send_neurons", send)
    return requests


def test_each_takes_its_budget_of_mismatched_neurons_from_each(parties):
    for party in parties:
        party.offer(*parties)
    for receiver in parties:
        fetched = receiver.fetch(*parties)
        senders = [party for party in parties if party is not receiver]
        assert [len(sender.gave(fetched[sender.name])) for sender in senders] == [BUDGET - 1] * 2


def test_no_second_choice_in_a_round_even_after_the_sender_restarts(parties):
    a, b, _ = parties
    a.offer(b)
    b.ask(a, range(BUDGET))
    for _ in range(2):
        with pytest.raises(PeerRefused, match="already made its choice"):
            b.ask(a, range(1, BUDGET + 1))
        a.restart()
        a.offer(b)
    a.offer(b, context=SECOND)
    assert len(a.gave(b.fetch(a, context=SECOND)["a"])) == BUDGET - 1


@pytest.mark.parametrize("points", [BUDGET + 1, 13])
def test_a_receiver_that_asks_for_more_gets_nothing(parties, points):
    a, b, _ = parties
    a.offer(b)
    with pytest.raises(PeerRefused, match=r"exactly 5 points|over the limit"):
        b.ask(a, range(points))


def test_nothing_is_answered_until_the_budget_is_on_disk(parties, monkeypatch):
    a, b, _ = parties
    a.offer(b)

    def full_disk(*_):
        raise OSError("no space left")

    monkeypatch.setattr(StateFolder, "write", full_disk)
    with pytest.raises(PeerUnavailable):
        b.ask(a, range(BUDGET))


def test_a_receiver_that_crashed_gets_the_same_neurons(parties, tmp_path):
    a, b, _ = parties
    a.offer(b)
    first = a.gave(b.fetch(a)["a"])
    assert len(first) == BUDGET - 1

    (tmp_path / "b/swap/answers/a").unlink()  # it died before the answer reached its disk
    a.restart()
    b.restart()
    a.offer(b)
    assert a.gave(b.fetch(a)["a"]) == first

    a.stop()
    b.restart()
    assert a.gave(b.fetch(a)["a"]) == first


def test_serves_nobody_outside_the_coalition_the_round_or_under_the_minimum(parties):
    a, b, c = parties
    b.mate = replace(b.mate, score=499)
    a.offer(b)
    with pytest.raises(PeerRefused, match="not in this party's coalition"):
        c.ask(a, range(BUDGET))
    with pytest.raises(PeerRefused, match="under the minimum"):
        b.ask(a, range(BUDGET))
    assert "under the minimum" in b.fetch(a)["a"].failure
    a.offer(c)
    with pytest.raises(PeerUnavailable):
        c.ask(a, range(BUDGET), context=SECOND)
    a.swap.withdraw()
    with pytest.raises(PeerUnavailable):
        c.ask(a, range(BUDGET))


def served(sender, receiver, number):
    """Both ask. Gives whether the receiver got neurons."""
    context = bytes([number] * 32)
    sender.offer(receiver, context=context)
    receiver.offer(sender, context=context)
    fetched = receiver.fetch(sender, context=context)[sender.name]
    sender.fetch(receiver, context=context)
    return bool(fetched.rows)


def refuse(*_):
    raise PeerRefused("no")


@pytest.mark.parametrize("way", ["refusing", "sending garbage"])
def test_a_peer_that_never_serves_stops_being_served_until_it_does(parties, way, caplog):
    a, b, _ = parties
    honest = b.swap._answer
    proof = proof_size(b.round().cut)

    def garbage(*request):
        answer = honest(*request)
        return answer[:proof] + bytes(len(answer) - proof)

    b.swap._answer = refuse if way == "refusing" else garbage
    assert [served(a, b, number) for number in (1, 2, 3)] == [True, True, False]
    a.restart()
    assert not served(a, b, 4)
    assert "the caller took neurons in 2 rounds" in caplog.text
    b.swap._answer = honest
    b.swap._state.remove("swap/credit/a")  # it knows that its garbage was no service
    assert [served(a, b, number) for number in (5, 6, 7)] == [False, True, True]
    assert served(b, a, 8)


@pytest.mark.parametrize(("spoiled", "repaid"), [({0, 1, 2}, 1), ({7}, 0)])
def test_the_spot_check_alone_decides_whether_a_peer_has_served(
    parties, monkeypatch, spoiled, repaid
):
    a, b, _ = parties
    selection = Selection(asked=[0, 1, 2, 7, 9], wanted=[0, 1, 2, 9], spot_check=7)
    monkeypatch.setattr(swap_files, "select_neurons", lambda _: selection)
    spoil(monkeypatch, spoiled)
    a.offer(b)
    assert a.gave(b.fetch(a)["a"]) == {0, 1, 2, 9} - spoiled
    assert b.swap._credit.of("a").repaid == repaid


def test_a_sender_that_spoils_by_place_in_the_request_learns_nothing_of_what_is_merged(monkeypatch):
    """It serves neuron 1 alone, to the second point. In sorted order the first is then neuron 0."""
    rng = random.Random(0)
    monkeypatch.setattr(secrets, "SystemRandom", lambda: rng)
    terms = TransferTerms(FIRST, FIRST, [Quota(range(8), 4)])
    drawn = [swap_files.ChosenNeurons.draw(terms) for _ in range(6000)]
    stored = [swap_files.ChosenNeurons.decode(each.encode())[0] for each in drawn]
    repaid = [
        each.selection
        for each in stored
        if each.selection.spot_check == 1 == list(each.choice.blinds)[1]
    ]
    assert np.mean([0 in each.wanted for each in repaid]) == pytest.approx(3 / 8, abs=0.1)
    assert len(repaid) == pytest.approx(6000 / 8 / 4, rel=0.2)


def test_a_party_under_the_minimum_holds_nothing_against_its_peers(parties):
    a, b, _ = parties
    a.mate = replace(a.mate, score=499)
    assert all(served(a, b, number) for number in (1, 2, 3))


def test_waits_for_a_late_peer_and_gives_up_on_a_silent_one(parties):
    a, b, c = parties
    c.stop()
    late = threading.Timer(0.3, a.offer, (b, c))
    late.start()
    assert len(a.gave(b.fetch(a)["a"])) == BUDGET - 1
    late.join()
    assert "deadline" in b.fetch(c, expired=lambda: True)["c"].failure


def test_other_weights_than_the_committed_ones_reach_no_model(parties, caplog):
    a, b, c = parties
    a.opening = replace(a.opening, model=c.opening.model)
    a.offer(b)
    fetched = b.fetch(a)["a"]
    assert fetched.rows == {}
    assert "no neurons from a: its neurons are not those of its commitment" in caplog.text


def test_a_spoiled_neuron_is_logged_and_the_sender_sees_no_reaction(parties, caplog, monkeypatch):
    a, b, _ = parties
    requests = spoil(monkeypatch, range(5))
    a.offer(b)
    fetched = b.fetch(a)["a"]
    assert min(a.gave(fetched)) >= 5
    assert fetched.rejected >= 1
    assert (fetched.taken, len(requests)) == (BUDGET, 1)
    assert "not the ones it committed to" in caplog.text
