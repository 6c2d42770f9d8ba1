"""Plays a round of the hidden sum in one process. A test changes what it likes between phases."""

from functools import cache

import numpy as np

from covey.coalition.summing.dealing import share_out
from covey.coalition.summing.hearing import Hearing
from covey.coalition.summing.keys import SumKey
from covey.coalition.summing.round import Seat, SumRound
from covey.coalition.summing.total import Adding
from covey.prover.proof.update import prove_update
from tests.prover.updates import BLOCKS, random_update

CONTEXT = bytes(32)


def weight_of(seat):
    return 64 - 4 * seat


@cache
def key_of(seat):
    return SumKey(bytes([seat]) * 32)


@cache
def proved_update(srs, seat):
    update = random_update(BLOCKS, weight_of(seat), seat)
    return update, prove_update(srs, BLOCKS, CONTEXT, weight_of(seat), update)


def round_of(srs, members, context=CONTEXT, most_seats=0):
    seats = [Seat(key_of(seat).public, weight_of(seat)) for seat in range(members)]
    return SumRound(srs, BLOCKS, context, seats, most_seats)


class Play:
    """`parcels` is what each dealer serves, by dealer and holder. Only `live` seats act."""

    def __init__(self, round_):
        self.round, self.live = round_, list(range(len(round_.seats)))
        self.posted, self.parcels, self.reports, self.vouches = {}, {}, {}, {}

    def commit(self, seats=None):
        for seat in self.live if seats is None else seats:
            self.deal(seat, proved_update(self.round.srs, seat)[1])
        return self

    def deal(self, seat, proved):
        dealing = share_out(self.round, seat, key_of(seat), proved)
        self.posted[seat] = dealing.posted
        self.parcels |= {(seat, holder): parcel for holder, parcel in enumerate(dealing.parcels)}

    def sign_parcel(self, dealer, holder, body):
        subject = self.posted[dealer].parcel_subject(self.round, dealer, holder)
        return key_of(dealer).sign(subject, body)

    def parcels_for(self, seat):
        return {dealer: at for (dealer, holder), at in self.parcels.items() if holder == seat}

    def check(self):
        self.hearing = Hearing(self.round, self.posted)
        for seat in self.live:
            self.reports[seat] = self.hearing.check(seat, key_of(seat), self.parcels_for(seat))
        return self

    def vouch(self):
        if any(self.reports.values()):
            self.vouches = dict.fromkeys(self.live, self.hearing.vouch(self.reports, self.parcels))
        return self

    def rule(self, earlier=None):
        self.ruling = self.hearing.rule(self.reports, self.vouches, earlier)
        return self.ruling

    def add(self):
        self.adding = Adding(self.hearing, self.rule())
        shares = {at: self.adding.share(at, key_of(at), self.parcels_for(at)) for at in self.live}
        self.shares = {seat: share for seat, share in shares.items() if share}
        return self

    def finishes(self, without=()):
        """Whether the sum opens, and is exactly that of all other seats."""
        self.add()
        seats = tuple(seat for seat in range(len(self.round.seats)) if seat not in without)
        assert self.ruling.contributors == seats
        return np.array_equal(self.adding.open(self.shares), self.sum_of(seats))

    def sum_of(self, seats):
        return np.sum([proved_update(self.round.srs, seat)[0] for seat in seats], axis=0)
