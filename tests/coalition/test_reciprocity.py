from itertools import product

from covey.coalition.reciprocity import Credit


def test_a_peer_that_never_serves_is_served_twice_and_then_ever_more_rarely():
    credit, served = Credit(), []
    for number in range(1, 101):
        if credit.allows(number):
            credit = credit.after_serving(number)
            assert credit.allows(number)
            served.append(number)
    assert served == [1, 2, 10, 26, 58]
    assert credit.after_being_served(100).allows(100)


def play(books, number, fates):
    """Each direction's request or answer may be lost. Gives how many of the two were served."""
    answered = [fate != "request" and books[at].allows(number) for at, fate in enumerate(fates)]
    for at in 0, 1:
        if answered[at]:
            books[at] = books[at].after_serving(number)
        if answered[at] and fates[at] != "answer":
            books[1 - at] = books[1 - at].after_being_served(number)
    return sum(answered)


def test_honest_peers_find_back_to_each_other_after_any_outage():
    fates = list(product([None, "request", "answer"], repeat=2))
    for outage in product(fates, repeat=4):
        books = [Credit(), Credit()]
        for number, lost in enumerate(outage, start=1):
            play(books, number, lost)
        later = [play(books, number, (None, None)) for number in range(5, 25)]
        answers_were_lost = any("answer" in lost for lost in outage)
        assert set(later[9 if answers_were_lost else 1 :]) == {2}


def test_after_a_long_loss_of_answers_they_wait_about_as_long_again():
    for length in range(1, 60):
        books = [Credit(), Credit()]
        for number in range(1, 2 * length + 9):
            play(books, number, ("answer", "answer") if number <= length else (None, None))
        assert play(books, 2 * length + 9, (None, None)) == 2
