"""Fetching parcels from members that time their answers."""

import threading
from types import SimpleNamespace

from covey.client.relay.courier import Courier
from covey.client.relay.sum_store import parcel_name
from covey.client.relay.sums import SumRecord

DEALER, HOLDER = 0, 9
ROUTE, NAME = (DEALER, HOLDER), parcel_name(1, DEALER, HOLDER)


class Files(dict):
    put = dict.__setitem__

    def __init__(self, answer):
        self.answer = answer

    def fetch(self, _name, sources, *_):
        return self.answer(sources)


def courier(files, expired=lambda: False, **posts):
    hearing = SimpleNamespace(
        round=SimpleNamespace(largest_message=100, free_seats=range(3)),
        is_signed=lambda *_: True,
        disputed=lambda _: [ROUTE],
    )
    record = SumRecord(1, list(range(10)), [48] * 10, bytes(32), 10, **posts)
    return Courier(files, record, hearing, HOLDER, lambda _: expired)


def test_an_answer_held_back_from_the_check_does_not_replace_a_parcel_that_was_vouched_for():
    release, threads = threading.Event(), []

    def held_back(_sources):
        threads.append(threading.current_thread())
        release.wait()
        return b"signed, and wrong"

    files = Files(held_back)
    assert courier(files, expired=lambda: bool(threads)).own_parcels([DEALER]) == {}
    files.answer = lambda _: b"valid"
    assert courier(files).from_dealers([ROUTE]) == {ROUTE: b"valid"}
    release.set()
    threads[0].join()
    assert files == {NAME: b"valid"}


def test_those_who_vouch_first_are_not_always_asked_first():
    asked = []
    fetching = courier(Files(asked.append), vouches=dict.fromkeys(range(9), 1 << DEALER))
    for _ in range(20):
        fetching.sound_parcels([DEALER])
    assert len({sources[0] for sources in asked}) > 1
    assert {sources[-1] for sources in asked} == {DEALER}
