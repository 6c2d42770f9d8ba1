import pytest
from nacl import bindings as sodium

from covey.coalition.serving import Quota
from covey.coalition.transfer import oblivious
from covey.coalition.transfer.oblivious import (
    Choice,
    InvalidTransfer,
    make_answer,
    make_request,
    open_answer,
    random_secret,
    split_evenly,
)

SESSION = b"a session"
MESSAGES = {j: f"message {j} ".encode() * j for j in (1, 2, 4, 7, 9, 12)}
SIZES = {j: len(message) for j, message in MESSAGES.items()}
ORDER_TWO = (2**255 - 20).to_bytes(32, "little")


def answer_to(request, session=SESSION, quotas=None):
    quotas = quotas or [Quota(list(MESSAGES), len(request) // 32)]
    return make_answer(session, random_secret(), request, quotas, MESSAGES)


def everything_readable(answer, budget, blinds):
    """What a receiver reads by trying each answered point, with each blind, on each message."""
    signed, boxes = split_evenly(answer[: 32 * budget], 32), answer[32 * budget :]
    found = {}
    for point in signed:
        for blind in blinds:
            guess = Choice(dict.fromkeys(MESSAGES, blind))
            found |= open_answer(SESSION, guess, point * len(MESSAGES) + boxes, SIZES)
    return found


@pytest.mark.parametrize("chosen", [[], [1], [12, 2, 7], list(MESSAGES)])
def test_the_receiver_reads_what_it_chose_and_no_more(chosen):
    choice = Choice.of(chosen)
    answer = answer_to(make_request(SESSION, choice))
    expected = {j: MESSAGES[j] for j in chosen}
    assert open_answer(SESSION, choice, answer, SIZES) == expected
    assert everything_readable(answer, len(chosen), choice.blinds.values()) == expected


@pytest.mark.parametrize(
    ("chosen", "readable"),
    [([1, 7, 9], {1, 7, 9}), ([1, 2, 4], {1}), ([7, 9, 12], {9, 12}), ([7, 1, 2], set())],
)
def test_a_point_opens_nothing_outside_the_layer_of_its_place(chosen, readable):
    choice, quotas = Choice.of(chosen), [Quota([1, 2, 4], 1), Quota([7, 9, 12], 2)]
    answer = answer_to(make_request(SESSION, choice), quotas=quotas)
    assert everything_readable(answer, 3, choice.blinds.values()).keys() == readable


def test_a_receiver_that_folds_all_indices_into_its_points_reads_nothing():
    blind = random_secret()
    points = split_evenly(make_request(SESSION, Choice(dict.fromkeys(MESSAGES, blind))), 32)
    request = b"".join(map(sodium.crypto_core_ed25519_add, points[::2], points[1::2]))
    assert everything_readable(answer_to(request), 3, [blind]) == {}


def test_two_points_give_at_most_two_messages_however_they_are_mixed():
    blind = random_secret()
    first, second = split_evenly(make_request(SESSION, Choice({1: blind, 2: blind})), 32)
    answer = answer_to(first + sodium.crypto_core_ed25519_add(first, second))
    unmixed = answer[:32] + sodium.crypto_core_ed25519_sub(answer[32:64], answer[:32]) + answer[64:]
    assert everything_readable(unmixed, 2, [blind]).keys() == {1, 2}


@pytest.mark.parametrize("points", [1, 3, 6])
def test_refuses_any_other_number_of_points(points):
    request = make_request(SESSION, Choice.of(list(MESSAGES)[:points]))
    with pytest.raises(InvalidTransfer, match="exactly 2 points"):
        answer_to(request, quotas=[Quota(list(MESSAGES), 2)])


def test_refuses_points_outside_the_group():
    mixed = sodium.crypto_core_ed25519_add(make_request(SESSION, Choice.of([1])), ORDER_TWO)
    for point in ((1).to_bytes(32, "little"), ORDER_TWO, mixed, b"\xff" * 32):
        with pytest.raises(InvalidTransfer, match="not in the group"):
            answer_to(point)


def test_one_choice_never_gives_the_same_request_twice():
    requests = {make_request(SESSION, Choice.of([1])) for _ in range(20)}
    assert len(requests) == 20
    assert oblivious._point_of(SESSION, 1) not in requests


def test_a_request_of_another_session_reads_nothing():
    choice = Choice.of([1, 2])
    answer = answer_to(make_request(b"another", choice))
    assert open_answer(SESSION, choice, answer, SIZES) == {}


def test_a_spoiled_point_loses_one_message_and_raises_nothing():
    choice = Choice.of([4, 7])
    answer = answer_to(make_request(SESSION, choice))
    assert open_answer(SESSION, choice, bytes(32) + answer[32:], SIZES) == {7: MESSAGES[7]}
    with pytest.raises(InvalidTransfer, match="wrong length"):
        open_answer(SESSION, choice, answer + b"\0", SIZES)
