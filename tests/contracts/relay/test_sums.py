"""The phases of a hidden sum, abstaining, and the closing proofs, with made-up posts."""

import random

import pytest
from eth_utils import keccak, to_checksum_address

from covey.client.chain.errors import Reverted
from covey.client.relay.moment import NO_HASH, RelayPhase
from covey.client.relay.sums import SumOutcome
from covey.coalition.voting.weights import member_weights
from tests.contracts.relay.driver import CIRCUIT, INITIAL, MODEL, NO, YES

SUM = SumOutcome(MODEL, b"c" * 32, 0b1111, moved=True)
DATA, COMMITMENT, PROOF = b"sealed data", b"a commitment", b"a proof"
EXAMPLES = 100, 100, 1000, 10


def enrol(relay, member, examples=100, votes=True):
    seal = (20, keccak(DATA)) if votes else (0, NO_HASH)
    relay.send("enrol", examples, votes, *seal, [NO_HASH] * 2, by=member)


@pytest.fixture(scope="module")
def prepared(deploy):
    """The last of four members abstains."""
    relay = deploy(4, partners=None, circuits=True, patience=2)
    for member, examples in zip(relay.members, EXAMPLES, strict=True):
        enrol(relay, member, examples, votes=examples > 10)
    return relay


@pytest.fixture
def relay(prepared, fn_isolation):
    return prepared


def post(relay, name, *arguments, by=None):
    number = relay.moment.round
    for member in relay.awaited if by is None else by:
        relay.send(name, number, *arguments, by=member)


def commit(relay, by=None):
    post(relay, "commit", CIRCUIT, COMMITMENT, b"a notice", PROOF, by=by)


def up_to_add(relay):
    relay.open()
    commit(relay)
    post(relay, "check", b"")


def weights(relay):
    return relay.client.sums.recent(relay.client.status().block)[-1].weights


def test_only_the_parts_act_for_members_and_only_the_aggregator_ends_their_phases(relay):
    relay.open()
    member, phase = relay.members[0], int(RelayPhase.COMMIT)
    assert relay.refusal("beginAction", member, 1, 1, phase, by=member) == "NotPart"
    assert relay.refusal("endAction", by=member) == "NotPart"
    assert relay.refusal("next", 1, phase) == relay.refusal("agree", 1) == "NotAggregator"


def test_a_member_declares_once_and_commits_once(relay):
    member, stranger = relay.members[0], relay.outsider
    declaration = 1, True, 0, NO_HASH, [NO_HASH] * 2
    assert relay.refusal("enrol", *declaration, by=member) == "AlreadyEnrolled"
    assert relay.refusal("enrol", *declaration, by=stranger) == "NotMember"
    relay.send("admit", [stranger])
    assert relay.refusal("enrol", 1, True, 21, *declaration[3:], by=stranger) == "NoCircuit"
    relay.open()
    enrol(relay, stranger)
    assert weights(relay) == member_weights(EXAMPLES) == [48, 48, 64, 12]
    commit(relay, by=[member])
    update = CIRCUIT, COMMITMENT, b"", PROOF
    assert relay.refusal("commit", 1, *update, by=member) == "NotAwaited"
    assert relay.refusal("commit", 1, *update, by=stranger) == "NotAwaited"
    other = relay.members[1]
    assert relay.refusal("commit", 2, *update, by=other) == "WrongStep"
    assert relay.refusal("commit", 1, *update[:2], bytes(2049), PROOF, by=other) == "PostTooLong"
    assert relay.refusal("commit", 1, b"another", *update[1:], by=other) == "WrongCircuit"
    assert relay.refusal("commit", 1, *update[:3], b"", by=other) == "EmptyProof"
    commit(relay)
    assert relay.refusal("check", 1, bytes(2049), by=other) == "PostTooLong"


def refusal_if(relay, overrides, **transaction):
    """The error of a call, if these accounts had this code or nonce."""
    with pytest.raises(Reverted) as refusal:
        relay.client.chain.rpc.ask("eth_call", transaction, "latest", overrides)
    return refusal.value


def test_an_update_cannot_come_through_code_that_would_hide_it(relay, accounts, chain, Forwarder):
    """The member's account has code, or is that of a contract in the making, which has none yet."""
    sums = relay.client.sums.contract
    call = sums.encode_abi("commit", (1, CIRCUIT, COMMITMENT, b"", PROOF))
    code = "0x" + Forwarder.deploy.encode_input(sums.address, call).removeprefix("0x")
    creation = {"from": relay.outsider.address, "data": code}
    relay.open()
    member = to_checksum_address(refusal_if(relay, {}, **creation).arguments[0])
    chain.revert()
    relay.organizer.transfer(member, "1 ether")
    relay.send("admit", [member])
    enrol(relay, accounts.at(member, force=True))
    relay.open()
    for override, transaction in [
        ({"code": "0x00"}, {"from": member, "to": sums.address, "data": call}),
        ({"nonce": "0x0"}, creation),
    ]:
        assert refusal_if(relay, {member: override}, **transaction).name == "IndirectCall"


def test_a_sum_seats_no_more_than_a_byte_counts(relay):
    """In place of 256 enrolments, code that answers any call with two lists of 256 zeros."""
    crowd = {relay.contract.parts()[1]: {"code": "0x60405f5260406020526101006040526120605ff3"}}
    sums = relay.client.sums.contract
    call = {"from": relay.contract.address, "to": sums.address}
    refusal = refusal_if(relay, crowd, **call, data=sums.encode_abi("next", (1, 0)))
    assert refusal.name == "TooManyForASum"


def test_one_member_cannot_name_the_sum_nor_any_a_sum_of_two(relay):
    up_to_add(relay)
    liar, *honest = relay.members
    small = SUM._replace(contributors=0b11110011)
    assert relay.refusal("add", 1, small, by=liar) == "TooFewContributors"
    post(relay, "add", SUM._replace(model=b"w" * 32), by=[liar])
    post(relay, "add", SUM, by=honest)
    assert (relay.client.status().proposal, relay.awaited) == (MODEL, relay.members[:3])


def test_a_complaint_calls_for_vouching_by_those_who_committed(relay):
    relay.open()
    *dealers, idle = relay.members
    post(relay, "sitOut", by=[idle])
    commit(relay)
    post(relay, "check", b"a complaint")
    assert (relay.moment.phase, relay.awaited) == (RelayPhase.VOUCH, dealers)
    relay.time_out()
    assert (relay.moment.phase, relay.awaited) == (RelayPhase.ADD, dealers)


def test_rounds_are_void_without_a_quorum_and_count_as_no_gain(relay):
    relay.open()
    commit(relay, by=relay.members[:2])
    relay.time_out()
    assert relay.moment == (2, 0, RelayPhase.OPEN)
    relay.open()
    commit(relay)
    post(relay, "check", b"", by=relay.members[:2])
    relay.time_out()
    assert (relay.moment, relay.client.status().model) == ((2, 0, RelayPhase.COLLECT), INITIAL)
    assert relay.refusal("comingRound") == "RoundsOver"


def test_weights_stand_while_a_sum_from_the_model_may_have_been_seen(relay):
    up_to_add(relay)
    post(relay, "add", SUM._replace(moved=False))
    relay.vote(YES)
    relay.send("remove", relay.members[0])
    relay.send("admit", [relay.outsider])
    enrol(relay, relay.outsider, 1000)
    relay.send("remove", relay.members[1])
    relay.open()
    assert sorted(weights(relay)) == [12, 64, 64] != sorted(member_weights([10, 1000, 1000]))


def test_removals_do_not_lower_how_many_may_collude(relay, accounts):
    more = accounts[5:8]
    relay.send("admit", more)
    for member in more:
        enrol(relay, member)
    for member in more:
        relay.send("remove", member)
    relay.open()
    commit(relay)
    post(relay, "check", b"")
    assert relay.refusal("add", 1, SUM._replace(contributors=0b111), by=relay.members[0])
    post(relay, "add", SUM, by=relay.members[:2])
    post(relay, "add", SumOutcome())
    assert (relay.moment, relay.verdicts()) == ((2, 0, RelayPhase.OPEN), [])


def test_two_members_are_never_again_single_partners(relay):
    relay.open()
    relay.time_out()
    for member in relay.members[:2]:
        relay.send("remove", member)
    assert relay.refusal("openRound", 2) == "TooFewValidators"


def test_it_ends_when_votes_show_no_gain_and_takes_results_of_the_agreed_model_only(relay):
    for vote in NO, YES, NO, NO:
        up_to_add(relay)
        post(relay, "add", SUM)
        relay.vote(vote)
    assert relay.moment == (4, 0, RelayPhase.COLLECT)
    first, second, dissenter, small = relay.members
    post(relay, "reportCollected", keccak(b"another"), by=[dissenter])
    post(relay, "reportCollected", keccak(COMMITMENT))
    assert relay.awaited == [first, second]
    result = CIRCUIT, COMMITMENT, DATA, b"metrics", PROOF
    assert relay.refusal("proveResult", 4, *result, by=small) == "NotAwaited"
    assert (
        relay.refusal("proveResult", 4, CIRCUIT, b"another", *result[2:], by=first) == "WrongModel"
    )
    for place, other, error in [
        (0, b"another", "WrongCircuit"),
        (2, b"other data", "WrongData"),
        (4, b"", "EmptyProof"),
    ]:
        changed = *result[:place], other, *result[place + 1 :]
        assert relay.refusal("proveResult", 4, *changed, by=first) == error
    post(relay, "proveResult", *result, by=[first])
    assert relay.refusal("proveResult", 4, *result, by=first) == "NotAwaited"
    post(relay, "withholdResult")
    assert relay.client.status().over


def test_no_result_is_taken_unless_two_thirds_name_one_commitment(relay):
    for _ in range(2):
        relay.open()
        relay.time_out()
    post(relay, "reportCollected", keccak(COMMITMENT), by=relay.members[:2])
    post(relay, "reportCollected", keccak(b"another"))
    assert relay.client.status().over


@pytest.mark.parametrize(("liars", "refusal"), [(None, None), (1, "TooFewValidators")])
def test_with_no_voter_a_sum_passes_unjudged_unless_liars_were_set(deploy, liars, refusal):
    relay = deploy(4, partners="all", circuits=True, patience=1, liars=liars)
    for member in relay.members:
        enrol(relay, member, votes=False)
    assert relay.refusal("openRound", 1) == refusal
    if refusal is None:
        up_to_add(relay)
        post(relay, "add", SUM)
        assert (relay.verdicts(), relay.moment.phase) == ([True], RelayPhase.COLLECT)


def test_weights_are_pythons(module_isolation, accounts, RelayProbe):
    probe, rng = RelayProbe.deploy({"from": accounts[0]}), random.Random(0)
    for count in [1, 2, 3, 3, 4, 5, 8, 20]:
        sizes = [0, 1, 2**32 - 1, *(rng.randrange(10 ** rng.randint(1, 4)) for _ in range(6))]
        declared = rng.choices(sizes, k=count)
        assert list(probe.weights(declared)) == member_weights(declared)
