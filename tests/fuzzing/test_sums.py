"""A member of a hidden sum signs what it likes. No change counts, and none stops the others."""

import pytest

from covey.coalition.summing.hearing import Hearing, encode_report
from covey.coalition.summing.keys import SIGNATURE_BYTES
from covey.prover import domains
from covey.prover.errors import CoveyError
from tests.coalition.summing.play import Play, key_of, round_of
from tests.fuzzing.harness import fuzz
from tests.fuzzing.mutations import after, either, of_bytes

LAST = 3  # a seat that needs parcels


def of_any_bytes(rng, data):
    return after(rng.randrange(len(data)), of_bytes)(rng, data)


def require(holds):
    if not holds:
        raise CoveyError("it does not count")


@pytest.fixture(scope="module")
def play(srs):
    return Play(round_of(srs, LAST + 1)).commit().check().add()


def test_notices(play):
    """A wrong mask passes at first, and its holder then has a complaint that stands."""

    def read(body):
        notice = key_of(0).sign(domains.SUM_NOTICE + play.round.subject(0), body)
        hearing = Hearing(play.round, {0: play.posted[0]._replace(notice=notice)})
        require(hearing.dealers)
        require(hearing.notices[0].masks == play.hearing.notices[0].masks)

    fuzz(read, play.posted[0].notice[SIGNATURE_BYTES:], of_any_bytes, 30, may_read=False)


def test_parcels(play):
    def read(body):
        require(not play.hearing.convicts(0, LAST, play.sign_parcel(0, LAST, body)))

    fuzz(read, play.parcels[0, LAST][SIGNATURE_BYTES:], of_any_bytes, 20, may_read=False)
    valid = lambda parcel: require(play.hearing.valid({(0, LAST): parcel}))  # noqa: E731
    fuzz(valid, play.parcels[0, LAST], of_bytes, 20, may_read=False)


def test_no_report_makes_a_cheat_of_another_member(play):
    subject = play.round.subject(0, LAST)
    disclosure = key_of(LAST).masking.disclose(play.hearing.notices[0].point, subject)
    good = encode_report({0: disclosure, 1: b""})

    def read(report):
        reports = play.reports | {LAST: report}
        vouches = dict.fromkeys(play.live, play.hearing.vouch(reports, play.parcels))
        ruling = play.hearing.rule(reports, vouches, None)
        assert ruling.cheats.keys() <= {LAST}
        assert not ruling.absent
        require("malformed" not in ruling.cheats.get(LAST, ""))

    fuzz(read, good, either(of_bytes, of_any_bytes), 30)


def test_shares(play):
    def read(body):
        share = key_of(0).sign(play.adding._subject(0), body)
        opened = play.adding.open({0: share} | {at: play.shares[at] for at in play.live[1:]})
        assert (opened == play.sum_of(play.live)).all()
        require(not play.adding.convicts(0, share))

    fuzz(read, play.shares[0][SIGNATURE_BYTES:], of_any_bytes, 15, may_read=False)
