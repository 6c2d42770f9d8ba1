import pytest

from covey.client.relay.moment import RelayPhase
from covey.coalition.voting.ballot import VoteRange
from tests.contracts.relay.driver import INITIAL, MODEL, NO, SALT, YES


@pytest.fixture(scope="module")
def proposed(deploy):
    relay = deploy(7, rounds=3)
    relay.open()
    relay.propose()
    return relay


@pytest.fixture
def relay(proposed, fn_isolation):
    """Six validators, one of whom may lie, about to seal their votes."""
    return proposed


def seal_all(relay, vote=YES):
    for voter in relay.awaited:
        relay.seal(voter, vote)


def test_an_accepted_model_replaces_the_old_and_ends_the_turn(relay):
    relay.vote(YES)
    assert list(relay.client.history(0, 9)) == [(1, 1, relay.members[0], True, MODEL)]
    assert (relay.client.status().model, relay.moment) == (MODEL, (2, 0, RelayPhase.OPEN))
    relay.open()
    assert relay.awaited == [relay.members[1]]


def test_a_refused_partner_tries_again_up_to_the_cap(relay):
    relay.vote(NO)
    assert (relay.moment, relay.awaited) == ((1, 2, RelayPhase.PROPOSE), [relay.members[0]])
    relay.propose()
    relay.vote(NO)
    assert (relay.client.status().model, relay.moment) == (INITIAL, (2, 0, RelayPhase.OPEN))


def test_cannot_vote_twice(relay):
    voter = relay.members[1]
    relay.seal(voter, NO)
    assert relay.refusal("sealVote", 1, 1, relay.seal_of(voter, YES), by=voter) == "NotAwaited"
    seal_all(relay)
    relay.reveal(voter, NO)
    assert relay.refusal("revealVote", 1, 1, NO, SALT, by=voter) == "NotAwaited"


def test_neither_partner_nor_organizer_nor_stranger_votes(relay):
    for caller in (relay.members[0], relay.organizer, relay.outsider):
        assert relay.refusal("sealVote", 1, 1, SALT, by=caller) == "NotAwaited"


def test_cannot_open_a_copied_seal(relay):
    author, copier = relay.members[1:3]
    relay.send("sealVote", 1, 1, relay.seal_of(author, YES), by=copier)
    seal_all(relay)
    relay.reveal(author, YES)
    assert relay.refusal("revealVote", 1, 1, YES, SALT, by=copier) == "SealMismatch"


def test_cannot_reuse_a_seal_from_an_earlier_try_of_the_same_model(relay):
    voter = relay.members[1]
    earlier = relay.seal_of(voter, NO)
    relay.vote(NO)
    relay.propose()
    assert relay.refusal("sealVote", 1, 1, earlier, by=voter) == "WrongStep"
    relay.send("sealVote", 1, 2, earlier, by=voter)
    seal_all(relay)
    assert relay.refusal("revealVote", 1, 2, NO, SALT, by=voter) == "SealMismatch"


def test_cannot_change_a_vote_after_seeing_others(relay):
    _, first, *others, waiting = relay.members
    for voter in (first, *others):
        relay.seal(voter, YES)
    assert relay.refusal("revealVote", 1, 1, YES, SALT, by=first) == "WrongStep"
    relay.time_out()
    relay.reveal(first, YES)
    assert relay.refusal("revealVote", 1, 1, NO, SALT, by=others[0]) == "SealMismatch"
    assert relay.refusal("sealVote", 1, 1, relay.seal_of(waiting, NO), by=waiting) == "WrongStep"
    assert relay.refusal("revealVote", 1, 1, NO, SALT, by=waiting) == "NotAwaited"


@pytest.mark.parametrize(
    "vote", [VoteRange.NORMAL_SCORE.highest + 1, VoteRange.NORMAL_SCORE.lowest - 1]
)
def test_a_vote_out_of_range_cannot_be_revealed(relay, vote):
    seal_all(relay, vote)
    assert relay.refusal("revealVote", 1, 1, vote, SALT, by=relay.members[1]) == "VoteOutOfRange"


@pytest.mark.parametrize(
    ("votes", "accepted"),
    [([YES] * 4, True), ([YES] * 3, False), ([YES // 3] * 5, True), ([YES // 3] * 4, False)],
    ids=["quorum", "no quorum", "one missing is trimmed", "a second counts against"],
)
def test_missing_votes(relay, votes, accepted):
    voters = relay.awaited
    for voter, vote in zip(voters, votes + [YES] * 6, strict=False):
        relay.seal(voter, vote)
    for voter, vote in zip(voters, votes, strict=False):
        relay.reveal(voter, vote)
    relay.time_out()
    assert relay.verdicts() == [accepted]


def test_too_few_seals_refuse_at_once(relay):
    relay.seal(relay.members[1], YES)
    relay.time_out()
    assert (relay.verdicts(), relay.moment) == ([False], (1, 2, RelayPhase.PROPOSE))


def test_a_deadline_binds_both_ways(relay):
    assert relay.refusal("advance", 1, 1, int(RelayPhase.SEAL)) == "DeadlineNotReached"
    relay.pass_deadline()
    assert relay.refusal("sealVote", 1, 1, SALT, by=relay.members[1]) == "DeadlinePassed"
    assert relay.refusal("advance", 1, 1, int(RelayPhase.REVEAL)) == "WrongStep"
