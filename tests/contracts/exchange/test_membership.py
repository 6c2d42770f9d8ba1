import pytest

from covey.client.exchange.records import ExchangePhase
from tests.contracts.exchange.driver import PIN, refusal


def test_only_the_organizer_changes_members_or_graph(federation):
    party = federation.parties[0]
    assert federation.refusal("admit", [federation.outsider], by=party) == "NotOrganizer"
    assert federation.refusal("remove", party, by=party) == "NotOrganizer"
    assert federation.refusal("setGraph", federation.graph(), by=party) == "NotOrganizer"


def test_only_the_aggregator_calls_its_part(federation, Partitions):
    part = Partitions.deploy(federation.contract.game(), {"from": federation.outsider})
    for name, *arguments in [
        ("setGraph", federation.graph()),
        ("addMember",),
        ("removeMember", 0),
        ("play", 1, b"", 0),
    ]:
        assert refusal(getattr(part, name), *arguments, by=federation.organizer) == "NotAggregator"


def test_members_and_graph_are_frozen_during_a_round(federation):
    federation.run_to(ExchangePhase.COMMIT)
    assert federation.refusal("admit", [federation.outsider]) == "RoundInProgress"
    assert federation.refusal("remove", federation.parties[0]) == "RoundInProgress"
    assert federation.refusal("setGraph", federation.graph()) == "RoundInProgress"


def test_admits_an_account_once_and_removes_only_members(federation):
    outsider = federation.outsider
    assert federation.refusal("admit", [federation.parties[1]]) == "AlreadyMember"
    assert federation.refusal("admit", [outsider, outsider]) == "AlreadyMember"
    assert federation.refusal("remove", outsider) == "NotMember"
    assert federation.refusal("member", outsider) == "NotMember"


def test_admits_no_more_than_the_game_can_seat(federation):
    crowd = [f"0x{number:040}" for number in range(1, 1022)]
    assert federation.refusal("admit", crowd) == "TooManyMembers"


def test_the_last_member_takes_a_removed_number(federation):
    first, second, third, last = federation.parties
    federation.send("remove", second)
    assert federation.contract.members() == [first, last, third]
    federation.send("remove", last)
    federation.send("remove", third)
    assert federation.contract.members() == [first]
    assert not any(map(federation.contract.isMember, (second, third, last)))


def test_a_readmitted_member_registers_again(federation):
    party = federation.parties[0]
    federation.send("remove", party)
    federation.send("admit", [party])
    assert list(federation.contract.member(party)) == [party, "0x" + "00" * 32, ""]
    federation.send("setGraph", federation.graph())
    federation.run_to(ExchangePhase.COMMIT)
    assert federation.refusal("commit", 1, b"model", by=party) == "NotRegistered"
    federation.send("register", PIN, "elsewhere:2", by=party)
    assert federation.refusal("commit", 1, b"model", by=party) is None


@pytest.mark.parametrize(
    ("fingerprint", "endpoint"), [(bytes(32), "host:1"), (PIN, ""), (PIN, "h" * 273)]
)
def test_refuses_an_unusable_registration(federation, fingerprint, endpoint):
    party = federation.parties[0]
    assert federation.refusal("register", fingerprint, endpoint, by=party) == "InvalidRegistration"


def test_only_members_register(federation):
    assert federation.refusal("register", PIN, "host:1", by=federation.outsider) == "NotMember"


def test_the_directory_comes_in_pages(federation):
    directory = federation.contract.directory
    assert list(map(list, directory(1, 2))) == [
        [party, "0x" + PIN.hex(), "host:1"] for party in federation.parties[1:3]
    ]
    assert len(directory(3, 10)) == 1
    assert len(directory(9, 10)) == 0


@pytest.mark.parametrize("change", ["admit", "remove"])
def test_a_change_of_members_needs_a_new_graph(federation, change):
    old = federation.graph()
    federation.send(change, [federation.outsider] if change == "admit" else federation.parties[0])
    assert federation.status.graph_outdated
    assert federation.refusal("open", *federation.arguments("open", 1)) == "GraphOutdated"
    assert federation.refusal("setGraph", old) == "WrongPartyCount"


def test_refuses_limits_that_seat_too_few(federation):
    assert federation.refusal("setGraph", (1, *federation.graph()[1:])) == "TooManyParties"


def test_only_the_organizer_offers_rounds_and_never_takes_any_back(federation):
    assert federation.refusal("offerRounds", 1, by=federation.parties[0]) == "NotOrganizer"
    assert federation.refusal("offerRounds", 0) == "NoSuchOffer"


def test_a_key_succeeds_only_a_member_and_only_one(federation, accounts):
    (first, second, *_), stranger, key = federation.parties, federation.outsider, accounts[6]
    for named_by in (stranger, first, second):
        federation.send("nameSuccessor", key, by=named_by)
    assert federation.refusal("succeed", stranger, PIN, by=key) == "NotMember"
    federation.send("succeed", first, PIN, by=key)
    assert federation.refusal("succeed", second, PIN, by=key) == "KeyInUse"
