import pytest

from covey.client.chain.errors import ChainError
from covey.client.chain.membership import Attendance
from covey.client.relay.moment import NO_HASH, RelayPhase
from tests.contracts.relay.driver import MODEL, NO


@pytest.fixture(scope="module")
def prepared(deploy):
    return deploy(2, rounds=9)


@pytest.fixture
def relay(prepared, fn_isolation):
    return prepared


def test_only_the_organizer_starts_and_then_is_not_needed(relay):
    assert relay.refusal("openRound", 1, by=relay.members[0]) == "NotOrganizer"
    assert relay.refusal("advance", 1, 0, int(RelayPhase.OPEN)) == "NoDeadline"
    relay.open()
    assert relay.refusal("openRound", 1) == "WrongStep"
    relay.time_out()
    relay.time_out()
    assert (relay.moment, relay.awaited) == ((2, 1, RelayPhase.PROPOSE), [relay.members[1]])


def test_a_long_wait_ends_no_relay_whose_round_can_open(relay, chain):
    relay.open()
    relay.time_out()
    chain.sleep(10**6)
    relay.pass_deadline()
    advance = relay.contract.advance.encode_input(2, 0, int(RelayPhase.OPEN))
    refusals = set()
    for gas in range(40_000, 120_000, 5000):  # some of these starve only the try to open
        call = {"to": relay.contract.address, "data": advance, "gas": hex(gas)}
        try:
            relay.client.chain.rpc.ask("eth_call", call, "latest")
        except ChainError as error:
            refusals.add(getattr(error, "name", None))
    assert "TooLittleGas" in refusals
    relay.time_out()
    assert relay.moment == (2, 1, RelayPhase.PROPOSE)


def test_no_round_opens_while_all_are_away(relay):
    for member in relay.members:
        relay.send("setAttendance", int(Attendance.PAUSED), by=member)
    assert relay.refusal("openRound", 1) == "TooManyAway"


def test_only_the_partner_proposes_or_passes(relay):
    relay.open()
    assert relay.refusal("propose", 1, 1, MODEL, by=relay.members[1]) == "NotAwaited"
    assert relay.refusal("pass", 1, 1, by=relay.members[1]) == "NotAwaited"


def test_ends_after_a_whole_cycle_without_a_proposal(relay):
    first, second = relay.members
    relay.open()
    relay.send("pass", 1, 1, by=first)
    relay.open()
    relay.propose()
    relay.vote(NO)
    relay.send("pass", 2, 2, by=second)
    for number, partner in [(3, first), (4, second)]:
        relay.open()
        assert relay.refusal("reportCollected", number, NO_HASH, by=partner) == "WrongStep"
        relay.send("pass", number, 1, by=partner)
    relay.send("reportCollected", 4, NO_HASH, by=first)
    assert relay.refusal("reportCollected", 4, NO_HASH, by=first) == "NotAwaited"
    relay.send("reportCollected", 4, NO_HASH, by=second)
    assert relay.moment == (4, 0, RelayPhase.FINISHED)
