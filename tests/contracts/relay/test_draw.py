import brownie
import pytest
from eth_utils import keccak
from py_ecc import optimized_bn128 as reference

from covey.client.relay.draw import committee_of, is_signature, public_key, to_words
from covey.client.relay.moment import RelayPhase
from covey.prover.bn254.field import P
from tests.contracts.relay.driver import NO, SALT, YES, secret_of


@pytest.fixture(scope="module")
def keyed(deploy):
    return deploy(5, keys=True, committee=2)


@pytest.fixture
def relay(keyed, fn_isolation):
    """Four candidates for two seats."""
    return keyed


def lowest(relay, candidates, number=1):
    tickets = {member.address: relay.signature(member, number) for member in candidates}
    return committee_of(tickets, 2)


def seated(relay):
    return {member.address for member in relay.awaited}


def begin(relay, model=b"m" * 32):
    relay.open()
    relay.propose(model)
    return relay.members[1:]


def test_keys_and_signatures_match_the_reference(relay):
    member = relay.members[0]
    x, y = reference.normalize(reference.multiply(reference.G2, secret_of(member)))
    key = public_key(secret_of(member))
    assert to_words(key) == [*reversed(x.coeffs), *reversed(y.coeffs)]
    message = relay.client.draw_message(member.address, 1, SALT)
    assert is_signature(key, message, relay.signature(member, 1))
    assert not is_signature(key, message, relay.signature(member, 2))


def test_only_the_lowest_tickets_vote(relay):
    candidates = begin(relay)
    assert relay.refusal("sealVote", 1, 1, SALT, by=candidates[0]) == "WrongStep"
    relay.post_tickets(candidates)
    committee = lowest(relay, candidates)
    assert seated(relay) == committee
    for member in candidates:
        refused = relay.refusal("sealVote", 1, 1, SALT, by=member)
        assert refused == (None if member.address in committee else "NotAwaited")
    relay.vote(YES)
    assert relay.verdicts() == [True]


def test_neither_the_model_nor_a_retry_nor_time_nor_order_steers_the_draw(relay):
    committee = lowest(relay, relay.members[1:])
    for model, order in [(b"a" * 32, 1), (b"b" * 32, -1)]:
        brownie.chain.revert()
        brownie.chain.mine(2 + order)
        relay.post_tickets(begin(relay, model)[::order])
        assert seated(relay) == committee
    relay.vote(NO)
    relay.propose(b"c" * 32)
    assert (relay.moment, seated(relay)) == ((1, 2, RelayPhase.SEAL), committee)


def test_the_partner_has_no_ticket_and_passing_steers_no_later_draw(relay):
    relay.open()
    relay.send("pass", 1, 1, by=relay.members[0])
    begin(relay)
    partner, candidates = relay.members[1], [relay.members[0], *relay.members[2:]]
    ticket = to_words(relay.signature(partner, 2))
    assert relay.refusal("postTicket", 2, ticket, by=partner) == "NotAwaited"
    relay.post_tickets(candidates)
    assert seated(relay) == lowest(relay, candidates, 2)


def test_the_last_signer_can_only_give_up_its_own_seat(relay):
    candidates = begin(relay)
    committee = lowest(relay, candidates)
    last = next(member for member in candidates if member.address in committee)
    relay.post_tickets(member for member in candidates if member != last)
    relay.time_out()
    assert committee - seated(relay) == {last.address}


def test_a_minority_of_tickets_draws_nobody(relay):
    relay.post_tickets(begin(relay)[:2])
    relay.time_out()
    assert (relay.verdicts(), relay.moment) == ([False], (2, 0, RelayPhase.OPEN))


def test_a_member_has_exactly_one_ticket(relay):
    member, other = begin(relay)[:2]
    x, y = to_words(relay.signature(member, 1))
    for forged in (
        [x, P - y],
        [x + P, y],
        [0, 0],
        to_words(relay.signature(member, 2)),
        to_words(relay.signature(other, 1)),
        to_words(relay.signature(member, 1, secret=5)),
    ):
        assert relay.refusal("postTicket", 1, forged, by=member) == "InvalidSignature"
    relay.post_tickets([member])
    assert relay.refusal("postTicket", 1, [x, y], by=member) == "NotAwaited"


def test_a_key_and_its_salt_are_set_once_even_across_readmission(relay):
    member = relay.members[0]
    relay.send("remove", member)
    relay.send("admit", [member])
    another = relay.key_arguments(member, secret=5)
    assert relay.refusal("registerDrawKey", *another, by=member) == "KeyAlreadySet"
    assert relay.refusal("saltDrawKey", member, keccak(SALT)) == "KeyAlreadySet"


def test_a_key_needs_its_secret_and_counts_only_once_salted(relay, accounts):
    new = accounts[6]
    own = relay.key_arguments(new)
    assert relay.refusal("registerDrawKey", *own, by=new) == "NotMember"
    relay.send("admit", [new])
    assert relay.refusal("saltDrawKey", new, SALT) == "NoKey"
    for key in (relay.key_arguments(relay.members[0]), ([0] * 4, [0, 0])):
        assert relay.refusal("registerDrawKey", *key, by=new) == "InvalidSignature"
    relay.send("registerDrawKey", *own, by=new)
    assert relay.refusal("saltDrawKey", new, SALT, by=new) == "NotOrganizer"
    assert relay.refusal("saltDrawKey", new, bytes(32)) == "InvalidSalt"
    begin(relay)
    assert relay.refusal("saltDrawKey", new, SALT) == "RoundInProgress"
    assert not relay.contract.isAwaited(new)
