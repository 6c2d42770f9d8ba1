"""Whole relays of one partner a round on anvil, with a thread for each member."""

import copy
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace

import pytest
from eth_account import Account
from eth_utils import keccak

from covey.client.base.state import StateFolder
from covey.client.chain.artifacts import load_artifact
from covey.client.chain.connection import Chain
from covey.client.chain.logs import read_events
from covey.client.chain.membership import Membership
from covey.client.chain.transactions import Sender
from covey.client.devnet.chain import LocalChain
from covey.client.peers.identity import Identity
from covey.client.peers.server import PeerServer
from covey.client.project.relay_settings import RelaySettings
from covey.client.relay import audit as audit_module
from covey.client.relay.audit import audit
from covey.client.relay.contract import RelayContract
from covey.client.relay.learner import RelayLearner
from covey.client.relay.moment import NO_HASH, RelayPhase
from covey.client.relay.organizer import RelayOrganizer
from covey.client.relay.own_site import OwnSite
from covey.client.relay.party import RelayParty
from covey.client.relay.record import Record
from covey.client.relay.sites import Declaration
from covey.client.relay.store import ModelStore, file_name
from covey.client.relay.terms import RelayTerms
from covey.client.report.costs import gas_used
from covey.client.run.observer import Observer
from covey.client.simulation.costs.gas import relay_gas
from covey.client.training.weights import dump_weights, weights_hash
from tests.client.federations import skip_time
from tests.client.relay.bare import MANIFEST
from tests.client.relay.crashes import Crash, Crashes
from tests.client.relay.samples import TRAINING, blobs, network
from tests.client.seeded import injected

NETWORK = network()
INITIAL = dump_weights(NETWORK)
PATIENCE = 600


class Relay:
    """Member 1 trains on flipped labels. The `shy` one has agreed only to hidden sums."""

    shy = None

    def __init__(self, local, folder, members, aggregator=None, criticals=None, **settings):
        self.local, self.folder = local, folder
        self.settings = RelaySettings(lot_size=100, partners="one", **settings)
        self.organizer, *self.accounts = (Account.create() for _ in range(members + 1))
        local.fund(self.organizer.address)
        self.chain = Chain(local.url)
        sender = Sender(self.chain, self.organizer)
        terms = RelayTerms.from_settings(self.settings, weights_hash(INITIAL))
        terms = replace(terms, criticals=criticals or terms.criticals)
        kind = type("Built", (RelayContract,), {"artifact": aggregator or RelayContract.artifact})
        self.contract = kind.deploy(sender, terms, NO_HASH, {}, MANIFEST)
        self.addresses = [account.address for account in self.accounts]
        Membership(self.chain, self.contract.address).admit(sender, self.addresses)

    def start(self, crashing=()):
        pool = ThreadPoolExecutor(len(self.accounts) + 1)
        jobs = [(self.organize, self.organizer)] + [(self.take_part, a) for a in self.accounts]
        self.running = [
            pool.submit(self.keep_running, job, account, place - 1 in crashing)
            for place, (job, account) in enumerate(jobs)
        ]
        pool.shutdown(wait=False)
        return self

    def finish(self):
        for member in self.running:
            member.result(PATIENCE)
        return self

    def keep_running(self, job, account, crashing):
        crashes = Crashes()
        while True:
            with suppress(Crash), StateFolder(self.folder / account.address) as state:
                given = (Chain(self.local.url, patience=5), account, state)
                sender = crashes.sender(*given) if crashing else Sender(*given)
                return job(RelayContract(sender.chain, self.contract.address), sender, state)

    def organize(self, contract, sender, state):
        RelayOrganizer(contract, sender, state, pause=0).run()

    def take_part(self, contract, sender, state):
        number = self.addresses.index(sender.address)
        data = blobs(200, number, flipped=number == 1), blobs(100, 10 + number)
        learner = RelayLearner(copy.deepcopy(NETWORK), *data, TRAINING, self.settings)
        membership = Membership(contract.chain, contract.address)
        identity = Identity.load(state, sender.address)
        with PeerServer(identity, membership.peer) as server:
            membership.register(sender, f"127.0.0.1:{server.port}", identity.fingerprint)
            store = ModelStore(state, identity, server, membership.directory, len(INITIAL))
            store.put(INITIAL)
            site = OwnSite(contract.sites, sender, state, None, Declaration(200, True), data[1])
            parts = sender, state, store, learner, site, None
            RelayParty(
                contract, self.settings.rule, *parts, proposes_alone=number != self.shy
            ).run()

    def findings(self):
        return [str(finding) for finding in audit(self.chain, self.contract.address).findings]


@pytest.fixture(scope="module")
def local():
    with injected(), LocalChain("anvil") as chain:
        yield chain


@pytest.fixture(scope="module")
def finished(local, tmp_path_factory):
    """Two seats for three candidates. The organizer and two members crash at every step."""
    relay = Relay(local, tmp_path_factory.mktemp("relay"), 4, rounds=3, committee=2)
    return relay.start(crashing={-1, 1, 2}).finish()


def test_crashes_lose_no_proposal_ticket_or_vote(finished):
    history = [(d.round, d.attempt, d.accepted) for d in finished.contract.history(0, 9)]
    assert history == [(1, 1, True), (2, 1, False), (2, 2, False), (3, 1, True)]
    result = audit(finished.chain, finished.contract.address)
    assert result.findings == []
    assert result.checked == {
        "rounds": 3,
        "tickets": 9,
        "votes": 8,
        "verdicts": 4,
        "updates": 0,
        "results": 0,
    }


def test_a_turn_with_a_draw_costs_what_inspect_foretells(finished):
    events = read_events(finished.chain, finished.contract.contract, 1)
    third = [one for one in events if one["args"].get("round") == 3]
    sent = {one["transactionHash"] for one in third if one["event"] != "PhaseStarted"}
    foretold = relay_gas(finished.settings.rule, members=4).total
    assert foretold == pytest.approx(gas_used(finished.chain, sent), rel=0.1)


def test_every_member_ends_with_the_accepted_model_and_no_other(finished):
    name = file_name(finished.contract.status().model)
    for address in finished.addresses:
        assert list((finished.folder / address / name).parent.iterdir()) == [
            finished.folder / address / name
        ]


def test_the_report_lists_every_proposal(finished, tmp_path):
    Observer(finished.chain, finished.contract.address).report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert (page.count(">accepted<"), page.count(">refused<")) == (2, 2)
    assert "Audit clean" in page
    assert all(address in page for address in finished.addresses)


def change_vote(turn):
    ballots = turn.proposals[0].ballots
    ballots[0] = ballots[0]._replace(vote=ballots[0].vote + 1)


def replace_voter(turn):
    (undrawn,) = turn.tickets.keys() - turn.committee
    turn.proposals[0].seals.append((undrawn, bytes(32)))


def share_ticket(turn):
    first, second, _ = turn.tickets
    turn.tickets[first] = turn.tickets[second]


@pytest.mark.parametrize(
    ("forge", "cause"),
    [
        (change_vote, "not one that it sealed"),
        (replace_voter, "without being a validator"),
        (share_ticket, "not its signature"),
        (lambda turn: turn.committee.pop(), "lowest tickets"),
        (lambda turn: turn.proposals.append(turn.proposals[0]), "more tries"),
        (lambda turn: turn.proposals[0].seals.append(turn.proposals[0].seals[0]), "voted twice"),
        (lambda turn: setattr(turn.proposals[0], "accepted", True), "accepted against its votes"),
        (lambda turn: setattr(turn, "partner", turn.members[3]), "not the turn of"),
    ],
)
def test_the_audit_names_a_forged_record(finished, monkeypatch, forge, cause):
    record = Record(finished.contract)
    forge(record.turns[1])
    monkeypatch.setattr(audit_module, "Record", lambda *_: record)
    assert any(one.startswith("Round 2") and cause in one for one in finished.findings())


def test_the_audit_names_an_altered_contract(local, tmp_path):
    shipped = load_artifact("RelayAggregator")
    refusal = keccak(text="SealMismatch()")[:4].hex()
    assert refusal in shipped.bytecode
    altered = replace(shipped, bytecode=shipped.bytecode.replace(refusal, "00000000"))
    (finding,) = Relay(local, tmp_path, 2, altered).findings()
    assert "is not the RelayAggregator" in finding


def test_the_audit_names_lenient_critical_values(local, tmp_path):
    (finding,) = Relay(local, tmp_path, 2, criticals=(0, 0), committee=2).findings()
    assert "critical value for 1 validators" in finding


def test_members_finish_without_the_organizer_or_a_member_that_left(local, tmp_path):
    """The second partner shows no model, since it did not agree to that."""
    relay = Relay(local, tmp_path, 4, rounds=2, tries=1)
    relay.shy = 1
    relay.accounts.pop()
    relay.organize = lambda contract, sender, _: contract.open_round(
        sender, contract.status().moment
    )
    relay.start()
    while (status := relay.contract.status()).moment.phase is not RelayPhase.FINISHED:
        busy = any(relay.contract.is_awaited(a.address, status) for a in relay.accounts)
        if status.deadline and not busy and not status.overdue:
            skip_time(local, status.deadline - status.time + 10)
        relay.chain.wait_until(lambda seen=status.block: relay.chain.head().number > seen)
    relay.finish()
    assert [decision.accepted for decision in relay.contract.history(0, 9)] == [True]
    assert relay.findings() == []
