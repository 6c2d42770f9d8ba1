"""Pauses, new keys and added rounds on the shipped aggregators, in rounds that need no proof."""

import itertools
from functools import partial

import networkx as nx
import pytest
from eth_account import Account
from eth_utils import keccak

from covey.client.base.background import in_background
from covey.client.chain.connection import Chain
from covey.client.chain.errors import ChainError, Reverted
from covey.client.chain.manifest import describe
from covey.client.chain.membership import Attendance, HasLeft, RetiredKey, visitor_account
from covey.client.chain.transactions import Sender
from covey.client.devnet.chain import LocalChain
from covey.client.exchange.contract import ExchangeContract
from covey.client.exchange.records import ExchangePhase
from covey.client.federation.audit import Audit
from covey.client.federation.changes import MemberChanges, standing_facts
from covey.client.project.relay_settings import SEALED_SIZES, RelaySettings
from covey.client.relay.audit import audit
from covey.client.relay.contract import RelayContract
from covey.client.relay.moment import NO_HASH, RelayPhase
from covey.client.relay.sites import Declaration
from covey.client.relay.terms import RelayTerms
from covey.coalition.game.rules import Limits
from covey.coalition.voting.ballot import UNIT
from tests.client.federations import skip_time
from tests.client.relay.bare import MANIFEST
from tests.contracts.exchange.terms import TERMS

PIN = b"p" * 32


@pytest.fixture(scope="module")
def local():
    with LocalChain() as local:
        yield local


def senders(local, count):
    chain = Chain(local.url)
    made = [Sender(chain, Account.create()) for _ in range(count)]
    local.fund(made[0].address)
    return made


def exchange_of(local, count):
    organizer, *parties = senders(local, count + 1)
    contract = ExchangeContract.deploy(organizer, TERMS, b"a circuit", b"a manifest")
    contract.membership.admit(organizer, [party.address for party in parties])
    for party in parties:
        contract.membership.register(party, "host:1", PIN)
    contract.set_graph(organizer, nx.complete_graph(count), Limits(1, count))
    return contract, organizer, parties


def relay_of(local, count, **settings):
    organizer, *members = senders(local, count + 1)
    terms = RelayTerms.from_settings(RelaySettings(**settings), b"i" * 32)
    contract = RelayContract.deploy(
        organizer, terms, NO_HASH, dict.fromkeys(SEALED_SIZES, PIN), MANIFEST
    )
    contract.membership.admit(organizer, [member.address for member in members])
    return contract, organizer, members


def moved(contract, member):
    key = Account.create()
    contract.membership.move_key(member, Sender(member.chain, key), b"q" * 32)
    return Sender(member.chain, key, acts_for=member.address)


def time_out(local, contract, sender):
    skip_time(local, 10**5)
    contract.advance(sender, contract.status())


def awaited(contract, members):
    status = contract.status()
    return [member for member in members if contract.is_awaited(member.address, status)]


def test_a_pause_holds_from_the_next_round_and_costs_the_organizer_nothing(local):
    contract, organizer, (a, b, c) = exchange_of(local, 3)
    membership = contract.membership
    membership.set_attendance(a, Attendance.PAUSED)
    contract.open_round(organizer, 1)
    membership.set_attendance(a, Attendance.PRESENT)
    membership.set_attendance(b, Attendance.LEAVING)
    membership.require_staying(b.address)
    assert contract.status().awaited == [b.address, c.address]
    with pytest.raises(Reverted, match="SittingOut"):
        contract.commit(a, 1, b"model")
    for party in (b, c):
        contract.commit(party, 1, b"model")
    assert contract.status().phase is ExchangePhase.CHALLENGE

    time_out(local, contract, a)
    with pytest.raises(HasLeft):
        membership.require_staying(b.address)
    membership.set_attendance(c, Attendance.PAUSED)
    with pytest.raises(Reverted, match="TooManyAway"):
        contract.open_round(organizer, 2)
    time_out(local, contract, a)
    assert (contract.status().round, contract.status().missed) == (3, 1)
    facts = standing_facts(contract.chain, contract.address, {})
    assert (facts["paused"], facts["leaving"]) == ([c.address], [b.address])

    membership.remove_leavers(organizer)
    membership.set_attendance(c, Attendance.PRESENT)
    contract.set_graph(organizer, nx.complete_graph(2), Limits(1, 2))
    contract.open_round(organizer, 3)
    assert contract.status().awaited == [a.address, c.address]


def test_a_new_key_goes_on_in_the_round_and_the_old_one_can_do_nothing(local):
    contract, organizer, (old, other) = exchange_of(local, 2)
    membership, functions = contract.membership, contract.contract.functions
    contract.open_round(organizer, 1)
    with pytest.raises(Reverted, match="NotSuccessor"):
        organizer.send("seize", functions.succeed(old.address, PIN))
    old.send("name", functions.nameSuccessor(other.address))
    with pytest.raises(Reverted, match="KeyInUse"):
        other.send("two seats", functions.succeed(old.address, PIN))

    new = moved(contract, old)
    assert membership.peer(old.address).fingerprint == b"q" * 32
    old.send("name again", functions.nameSuccessor(organizer.address))
    attempts = [
        (old, functions.commit(1, b"model")),
        (old, functions.register(PIN, "thief:1")),
        (old, functions.setAttendance(2)),
        (old, functions.acceptRounds(0)),
        (organizer, functions.succeed(old.address, PIN)),
    ]
    for sender, call in attempts:
        with pytest.raises(Reverted, match="KeyRetired"):
            sender.send("attempt", call)
    with pytest.raises(RetiredKey):
        membership.require_member(old.address)
    keys = (one.account.address for one in (old, new, organizer))
    visitors = [visitor_account(contract.chain.rpc.relay, contract.address, key) for key in keys]
    assert visitors == [None, old.address, organizer.address]

    newer = moved(contract, new)
    assert membership.member_of(new.account.address) is None
    contract.commit(newer, 1, b"model")
    assert [*contract.round(1).commitments] == [old.address]
    time_out(local, contract, other)
    time_out(local, contract, other)
    with pytest.raises(Reverted, match="KeyInUse"):
        membership.admit(organizer, [newer.account.address])


def test_rounds_and_batches_are_added_only_once_all_accept_and_before_the_close(local):
    contract, organizer, (a, b) = exchange_of(local, 2)
    membership = contract.membership
    membership.offer_rounds(organizer, 3)
    membership.accept_rounds(a, 3)
    membership.offer_rounds(organizer, 5)
    with pytest.raises(Reverted, match="NoSuchOffer"):
        membership.accept_rounds(b, 3)
    membership.accept_rounds(b, 5)
    assert membership.yet_to_accept() == [a.address]
    assert contract.status().batches_left == TERMS.batches
    membership.accept_rounds(a, 5)
    assert contract.status().batches_left == TERMS.batches + 5

    changes, clean, forged = MemberChanges.read(contract.chain, contract.address), Audit(), Audit()
    changes.check(clean)
    assert (clean.findings, clean.checked) == ([], {"extensions": 1})
    MemberChanges([*changes.events[:-2], changes.events[-1]]).check(forged)
    assert [a.address in finding.cause for finding in forged.findings] == [True]
    assert "accepted 5 added rounds" in changes.sections()[0].itertext()

    contract.open_round(organizer, 1, close_early=True)
    with pytest.raises(ChainError, match="begun to close"):
        membership.offer_rounds(organizer, 6)


def test_a_relay_skips_a_paused_turn_keeps_its_bar_and_plays_added_rounds(local):
    contract, organizer, members = relay_of(local, 5, partners="one", rounds=1)
    membership, (paused, partner, *voters) = contract.membership, members
    membership.offer_rounds(organizer, 1)
    for member in members:
        membership.accept_rounds(member, 1)
    for member in (paused, voters[0]):
        membership.set_attendance(member, Attendance.PAUSED)
    with pytest.raises(Reverted, match="TooManyAway"):
        contract.open_round(organizer, contract.status().moment)
    membership.set_attendance(voters[0], Attendance.PRESENT)
    contract.open_round(organizer, contract.status().moment)
    contract.propose(partner, contract.status().moment, b"m" * 32)
    assert awaited(contract, members) == voters

    # Among three validators, the one high vote would pass the proposal. Among four it is dropped.
    votes = [6 * UNIT, -UNIT, -UNIT]
    for voter, vote in zip(voters, votes, strict=True):
        contract.seal_vote(voter, contract.status(), vote, PIN)
    voters[0] = moved(contract, voters[0])
    for voter, vote in zip(voters, votes, strict=True):
        contract.reveal_vote(voter, contract.status().moment, vote, PIN)
    assert [one.accepted for one in contract.history(0, 1)] == [False]
    contract.pass_turn(partner, contract.status().moment)
    assert contract.status().moment == (2, 0, RelayPhase.OPEN)
    contract.open_round(organizer, contract.status().moment)
    contract.pass_turn(voters[0], contract.status().moment)
    assert contract.status().moment.phase is RelayPhase.COLLECT
    assert paused not in awaited(contract, members)
    assert audit(contract.chain, contract.address).findings == []


def test_a_paused_member_keeps_its_seat_in_a_sum(local):
    # The largest terms, which must still fit the limit on a creation's size.
    contract, organizer, members = relay_of(local, 4, partners="all", committee=64)
    members[3] = moved(contract, members[3])
    for member in members:
        contract.sites.enrol(member, Declaration(100, member is not members[1]), bytes(64))
    for member in members[:2]:
        contract.membership.set_attendance(member, Attendance.PAUSED)
    with pytest.raises(Reverted, match="TooManyAway"):
        contract.open_round(organizer, contract.status().moment)
    contract.membership.set_attendance(members[1], Attendance.PRESENT)
    contract.open_round(organizer, contract.status().moment)
    assert awaited(contract, members) == members[1:]
    assert len(contract.sums.recent(contract.status().block)[-1].roster) == 4


def test_a_pausing_minority_cannot_keep_a_relay_from_its_end(local, caplog):
    contract, organizer, members = relay_of(local, 3, partners="all")
    first, second, last = members
    for member in members:
        contract.sites.enrol(member, Declaration(100, True), bytes(64))
    contract.open_round(organizer, contract.status().moment)
    time_out(local, contract, first)
    terms, advance = contract.terms(), contract.contract.functions.advance(2, 0, RelayPhase.OPEN)
    longest = terms.deadlines.open + terms.patience * terms.deadlines.propose

    def attend(member, attendance):
        contract.membership.set_attendance(member, attendance)

    def refused_after(seconds):
        skip_time(local, seconds)
        with pytest.raises(Reverted, match="TooManyAway"):
            organizer.send("advance", advance)

    # While most are away, nobody is held up, and the wait starts with their return.
    for member in (second, last):
        attend(member, Attendance.PAUSED)
    refused_after(2 * longest)
    attend(second, Attendance.PRESENT)
    refused_after(longest - 600)
    attend(last, Attendance.LEAVING)

    waiting = in_background(partial(contract.outlast, first, contract.status().moment))
    contract.chain.wait_until(lambda: "waiting for the members to change" in caplog.text)
    skip_time(local, 1200)
    waiting.result(timeout=60)
    assert contract.status().moment == (2, 0, RelayPhase.COLLECT)
    assert awaited(contract, members) == [first, second]
    assert audit(contract.chain, contract.address).findings == []


def test_no_absence_lowers_the_liars_that_a_bar_withstands():
    terms = RelayTerms.from_settings(RelaySettings(), PIN)
    for present, away in itertools.product(range(1, 22), range(8)):
        assert terms.bar_for(present, away).liars == terms.bar_for(present + away).liars
    assert [terms.bar_for(*each).validators for each in [(2, 1), (4, 2), (7, 2)]] == [2, 4, 9]


def test_blocks_are_numbered_as_arbitrums_system_contract_says(bare_engines):
    engine, system = bare_engines("anvil"), f"0x{100:040x}"
    organizer = Sender(Chain(f"http://{engine.host}"), Account.create())
    engine.ask("anvil_setBalance", organizer.address, hex(10**21))
    engine.ask("anvil_setCode", system, "0x436103e8015f5260205ff3")  # the block's number + 1,000
    try:
        addresses = (organizer.deploy(name, name).address for name in ("Verifier", "Game"))
        terms = TERMS.to_settings(keccak(b""))
        contract = organizer.deploy("it", "ExchangeAggregator", *addresses, terms, PIN, 1)
    finally:
        engine.ask("anvil_setCode", system, "0x")
    expected = organizer.chain.head().number + 1000
    assert describe(organizer.chain, contract.address).deployment_block == expected
    assert organizer.chain.call(contract.functions.firstBlock(1)) == expected
