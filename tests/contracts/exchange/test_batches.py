"""The two-thirds rule, and the limit on batches."""

import pytest

from covey.client.exchange.records import ExchangePhase, Stage


def end_prove(federation, committed, proved, acknowledged=0, number=1):
    parties = federation.parties
    federation.run_to(ExchangePhase.COMMIT, number)
    federation.finish_phase(absent=parties[committed:])
    federation.finish_phase()
    for party in parties[proved : proved + acknowledged]:
        federation.step("acknowledge", party)
    federation.finish_phase(absent=parties[proved:committed])
    return federation.client.round(number)


@pytest.mark.parametrize(
    ("committed", "proved", "acknowledged", "outcome"),
    [
        (3, 2, 0, "scored"),  # one party denies that it got the batch
        (4, 3, 0, "scored"),
        (4, 1, 2, "scored"),
        (2, 1, 1, "scored"),
        (4, 2, 0, "missed"),
        (4, 1, 1, "missed"),
        (3, 1, 0, "missed"),
        (2, 0, 0, "missed"),  # both parties lack it, so there is no dispute
        (2, 1, 0, "void"),
        (1, 0, 0, "void"),
        (3, 0, 2, "void"),
    ],
)
def test_two_thirds_must_hold_the_batch(federation, committed, proved, acknowledged, outcome):
    record = end_prove(federation, committed, proved, acknowledged)
    assert len(record.scores) == (proved if outcome == "scored" else 0)
    assert record.voided_in == (None if outcome == "scored" else ExchangePhase.PROVE)
    assert federation.status.missed == record.charged == (outcome == "missed")


def test_a_party_that_acknowledges_and_proves_counts_once(federation):
    federation.run_to(ExchangePhase.PROVE)
    for party in federation.parties[:2]:
        federation.step("acknowledge", party)
        assert federation.status.stages[party.address] == Stage.ACKNOWLEDGED
        assert federation.refusal("acknowledge", 1, by=party) == "AlreadyActed"
        federation.step("prove", party)
        assert federation.refusal("acknowledge", 1, by=party) == "AlreadyActed"
    federation.check_pending()
    federation.time_out()
    assert federation.client.round(1).charged


def test_holders_are_counted_anew_in_each_round(federation):
    end_prove(federation, 4, 4)
    assert end_prove(federation, 4, 2, number=2).charged


def test_void_rounds_use_up_the_agreed_batches(federation):
    assert federation.status.batches_left == federation.terms.batches == 4
    records = [end_prove(federation, 2, 1, number=number) for number in (1, 2, 3, 4)]
    assert [record.closing for record in records] == [False, False, False, True]
    status = federation.status
    assert (status.phase, status.missed, status.batches_left) == (ExchangePhase.HALTED, 0, 0)


def test_the_spare_batch_makes_good_a_void_closing_round(federation):
    assert end_prove(federation, 4, 1, number=3).closing
    assert end_prove(federation, 4, 4, number=4).closing
    assert federation.position == (4, ExchangePhase.FINISHED)
