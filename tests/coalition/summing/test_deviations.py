"""The hidden sum against dealers, holders and adders that deviate. Each member is all three."""

from dataclasses import replace
from unittest.mock import patch

import numpy as np
import pytest

from covey.coalition.summing import dealing
from covey.coalition.summing.cut import prove_cut
from covey.coalition.summing.hearing import Hearing, encode_report
from covey.coalition.summing.keys import DISCLOSURE_BYTES, SIGNATURE_BYTES, MaskKey
from covey.coalition.summing.notice import encode_notice
from covey.coalition.summing.round import Seat, SumRound
from covey.coalition.summing.strips import commit_strip, decode_strip
from covey.coalition.summing.total import Adding
from covey.prover import domains
from covey.prover.bn254 import vectors
from covey.prover.bn254.curve import encode_point
from covey.prover.bn254.field import random_vector, to_vector
from covey.prover.errors import CoveyError
from covey.prover.kzg.srs import Srs
from tests.coalition.summing.play import CONTEXT, Play, key_of, proved_update, round_of
from tests.prover.updates import BLOCKS


@pytest.fixture
def play(srs):
    """Seven seats, of which two may deviate. Seats 0 and 1 need no parcels."""
    return Play(round_of(srs, 7))


def off_by_one(message, length, at=0):
    """The body of a signed strip, with 1 added to one scalar."""
    strip = decode_strip(message[SIGNATURE_BYTES:], length)
    vectors.add_scaled(strip[at:], to_vector([1]), 1)
    return strip.tobytes()


@pytest.mark.parametrize("members", [3, 4, 5, 6, 10])
def test_honest_round_opens_the_exact_sum_from_any_two_thirds(srs, members):
    play = Play(round_of(srs, members)).commit().check()
    assert not any(play.reports.values())
    assert play.finishes()
    needed, shares = play.round.needed, list(play.shares.items())
    assert np.array_equal(play.adding.open(dict(shares[-needed:])), play.sum_of(range(members)))
    assert play.adding.open(dict(shares[: needed - 1])) is None


def test_deal_proves_and_shares_with_fresh_masks_each_time(play, srs):
    update = proved_update(srs, 3)[0]
    one, other = (dealing.deal(play.round, 3, key_of(3), update, CONTEXT) for _ in range(2))
    notices = [Hearing(play.round, {3: at.posted}).notices[3] for at in (one, other)]
    assert not {*notices[0].masks, *notices[0].strips} & {*notices[1].masks, *notices[1].strips}
    # A member that deals anew after a crash cannot be framed with its first parcels.
    assert not Hearing(play.round, {3: other.posted}).is_signed(3, 4, one.parcels[4])


@pytest.mark.parametrize("killed", [(0, 1), (2, 6)])
@pytest.mark.parametrize("after", ["opening", "posting", "serving", "checking"])
def test_round_finishes_when_a_third_is_killed(play, killed, after):
    survivors = [seat for seat in play.live if seat not in killed]
    play.commit(survivors if after == "opening" else None)
    if after == "posting":
        play.parcels = {route: at for route, at in play.parcels.items() if route[0] not in killed}
    if after != "checking":
        play.live = survivors
    play.check().live = survivors
    left_out = killed if after in ("opening", "posting") else ()
    assert play.vouch().finishes(without=left_out)
    assert (tuple(sorted(play.ruling.absent)), play.ruling.cheats) == (left_out, {})


@pytest.mark.parametrize(("members", "left"), [(3, 2), (4, 2), (7, 4), (10, 6)])
def test_round_is_void_under_three_members_or_two_thirds(srs, members, left):
    play = Play(round_of(srs, members)).commit(range(left)).check()
    assert play.rule().contributors == ()
    with pytest.raises(CoveyError, match=f"{left} updates are left"):
        Adding(play.hearing, play.ruling)


def test_round_is_void_if_too_few_check(play):
    play.commit().live = [0, 1, 2, 3]
    assert "4 members checked" in play.check().rule().void


def test_names_dealer_whose_update_is_unlike_its_commitment(play, srs):
    own, other = proved_update(srs, 2)[1], proved_update(srs, 3)[1]
    play.commit().deal(2, replace(own, packed=other.packed))
    assert play.check().finishes(without=[2])
    assert play.ruling.cheats == {2: "it dealt something other than the update that it proved"}


def test_coefficients_past_the_proved_length_do_not_reach_the_sum(play, srs):
    """The bounds' proof gives such coefficients no weight, so the sharing must catch them."""
    own = proved_update(srs, 2)[1]
    longer = vectors.resized(own.packed, len(own.packed), 2000)
    longer[-1] = random_vector(1)
    point = commit_strip(srs, np.concatenate([longer, to_vector([own.blinder])]))
    play.commit().deal(2, replace(own, commitment=encode_point(point), packed=longer))
    assert play.check().finishes(without=[2])
    assert list(play.ruling.cheats) == [2]


def test_strips_that_overlap_pass_the_cut_and_fit_no_parcel(play, srs):
    """The first strip's commitment has one coefficient too many, which the second strip lacks."""
    strips = dealing._cut(play.round, proved_update(srs, 2)[1].packed)
    vectors.add_scaled(strips[1], to_vector([1]), -1)
    extra = [to_vector([at == 0]) for at in range(len(strips))]
    longer = [np.concatenate([at[:-1], x, at[-1:]]) for at, x in zip(strips, extra, strict=True)]
    play.commit()
    with patch.multiple(
        dealing,
        _cut=lambda *_: strips,
        commit_strip=lambda _, at: commit_strip(srs, longer[0] if at is strips[0] else at),
        prove_cut=lambda *known: prove_cut(*known[:-1], longer),
    ):
        play.commit([2])
    assert 2 in play.check().hearing.dealers
    assert play.vouch().finishes(without=[2])
    assert play.hearing.convicts(2, 4, play.parcels[2, 4])


def test_names_dealer_that_proved_another_weight(play):
    play.posted[5] = play.commit().posted[5]._replace(weight=64)
    assert play.check().finishes(without=[5])
    assert list(play.ruling.cheats) == [5]


@pytest.mark.parametrize("at", [0, -1], ids=["value", "blinder"])
def test_names_dealer_of_a_wrong_parcel_with_evidence(play, at):
    good = play.commit().parcels[3, 5]
    bad = play.sign_parcel(3, 5, off_by_one(good, play.round.strip_length, at))
    play.parcels[3, 5] = bad
    assert play.check().hearing.disputed(play.reports) == [(3, 5)]
    play.vouch().vouches |= {3: 0xFF, 4: 0xFF}  # the dealer and its accomplice
    assert play.finishes(without=[3])
    assert play.hearing.convicts(3, 5, bad)
    assert not play.hearing.convicts(3, 5, good)


@pytest.mark.parametrize("body", [b"", b"\1" * 31, None], ids=["empty", "short", "not reduced"])
def test_malformed_parcel_is_evidence(play, body):
    body = b"\xff" * 32 * play.round.strip_length if body is None else body
    assert play.commit([3]).check().hearing.convicts(3, 5, play.sign_parcel(3, 5, body))


def test_nobody_can_frame_a_dealer(play):
    play.commit().check()
    good = play.parcels[3, 5]
    changed = good[:SIGNATURE_BYTES] + off_by_one(good, play.round.strip_length)
    for junk in b"", changed, good[:-1], play.parcels[3, 6], play.parcels[2, 5]:
        assert not play.hearing.convicts(3, 5, junk)
        assert not play.hearing.valid({(3, 5): junk})


def test_withheld_parcel_reaches_its_holder_through_those_who_vouch(play):
    withheld = play.commit().parcels.pop((3, 5))
    play.check().parcels[3, 5] = withheld
    assert play.vouch().finishes()
    assert 5 in play.shares


@pytest.mark.parametrize("victim", [0, 4])
def test_names_dealer_of_a_wrong_mask(play, victim):
    """Its parcels fit its commitments, so that only the victim can tell."""
    mask = play.commit().round.mask

    def wrong(dealer, holder, agreed):
        return mask(dealer, holder, bytes(32) if holder == victim else agreed)

    with patch.object(play.round, "mask", wrong):
        play.commit([2])
    assert play.check().hearing.disputed(play.reports) == []
    assert play.vouch().finishes(without=[2])
    assert play.ruling.cheats == {2: "it committed to a wrong mask"}

    # A victim that was too late to complain gives no share, rather than one that convicts it.
    play.reports[victim] = b""
    assert play.finishes()
    assert victim not in play.shares


def test_false_claims_that_members_dropped_out_change_nothing(play):
    play.commit().check()
    play.reports |= dict.fromkeys([5, 6], encode_report(dict.fromkeys(range(5), b"")))
    play.live = [0, 1, 2, 3, 4]
    play.vouch().vouches |= {5: 0, 6: 0}
    assert play.finishes()
    assert play.ruling.cheats == play.ruling.absent == {}


def test_names_false_accusers_and_not_the_accused(play):
    point = play.commit().check().hearing.notices[2].point
    subject = play.round.subject(2, 6)
    play.reports[5] = encode_report({2: MaskKey().disclose(point, play.round.subject(2, 5))})
    play.reports[6] = encode_report({2: key_of(6).masking.disclose(point, subject)})
    assert play.vouch().finishes(without=[5, 6])
    assert play.ruling.cheats == {
        5: "it accused a dealer without proof",
        6: "it accused a dealer whose mask is right",
    }


@pytest.mark.parametrize(
    "report",
    [b"\2", b"\2\0\2\0", b"\x09\0", b"\2\1\0", b"\2\x60", b"\2\x60" + bytes(DISCLOSURE_BYTES)],
)
def test_malformed_report_names_its_author(srs, report):
    play = Play(round_of(srs, 4)).commit().check()
    play.reports[3] = report
    assert list(play.rule().cheats) == [3]
    assert play.ruling.contributors == (0, 1, 2)


def test_dealer_cannot_have_anothers_masks_disclosed(play):
    """With a copy of seat 2's point, seat 6 would draw complaints that uncover seat 2's shares."""
    notice = play.commit().check().hearing.notices[6]
    copied = play.posted[2].notice[SIGNATURE_BYTES:][:DISCLOSURE_BYTES]
    forged = encode_notice(play.round, 6, key_of(6), copied, notice)
    play.posted[6] = play.posted[6]._replace(notice=forged)
    assert not any(play.check().reports.values())
    assert list(play.rule().cheats) == [6]


def test_malformed_notices_name_their_dealers(play):
    body = play.commit().posted[0].notice[SIGNATURE_BYTES:]
    subject = domains.SUM_NOTICE + play.round.subject(0)
    off_curve = body[:DISCLOSURE_BYTES] + b"\1" * 64 + body[DISCLOSURE_BYTES + 64 :]
    for wrong in b"", body[:-1], body + b"\0", off_curve, bytes(len(body)):
        posted = {0: play.posted[0]._replace(notice=key_of(0).sign(subject, wrong))}
        assert list(Hearing(play.round, posted).rule({}, {}, None).cheats) == [0]


@pytest.mark.parametrize("point", range(8))
def test_any_other_point_in_a_notice_leaves_its_dealer_out(srs, point):
    """Two strips, four masks and the cut's two points: each in turn is made infinity."""
    play = Play(round_of(srs, 4)).commit()
    body, at = bytearray(play.posted[1].notice[SIGNATURE_BYTES:]), DISCLOSURE_BYTES + 64 * point
    body[at : at + 64] = bytes(64)
    notice = key_of(1).sign(domains.SUM_NOTICE + play.round.subject(1), bytes(body))
    play.posted[1] = play.posted[1]._replace(notice=notice)
    for holder in play.live:
        strip = play.parcels[1, holder][SIGNATURE_BYTES:]
        play.parcels[1, holder] = play.sign_parcel(1, holder, strip)
    assert play.check().vouch().finishes(without=[1])
    assert list(play.ruling.cheats) == [1]


def test_wrong_sums_are_passed_over_and_are_evidence(play):
    assert play.commit().check().finishes()
    good = dict(play.shares)
    for adder in 0, 3:
        body = off_by_one(good[adder], play.round.strip_length)
        play.shares[adder] = key_of(adder).sign(play.adding._subject(adder), body)
    assert np.array_equal(play.adding.open(play.shares), play.sum_of(range(7)))
    assert [at for at, share in play.shares.items() if play.adding.convicts(at, share)] == [0, 3]
    del play.shares[6]
    assert play.adding.open(play.shares) is None
    assert not play.adding.convicts(1, good[2])


def test_replays_from_another_round_or_seat_count_for_nothing(play, srs):
    old = Play(round_of(srs, 7, b"\1" * 32)).commit().check().add()
    play.commit()
    play.posted[5] = old.posted[5]
    play.posted[6] = play.posted[4]._replace(weight=play.posted[6].weight)
    assert play.check().finishes(without=[5, 6])
    assert sorted(play.ruling.cheats) == [5, 6]
    assert not play.hearing.is_signed(2, 3, old.parcels[2, 3])
    assert play.adding.open(old.shares) is None
    assert not play.adding.convicts(0, old.shares[0])


@pytest.mark.parametrize("key", [bytes(64), b"\xff" * 64, key_of(3).public])
def test_seat_with_an_invalid_or_copied_key_stops_nobody(srs, key):
    """An organizer can admit such a member."""
    seats = [*round_of(srs, 4).seats, Seat(key, 1)]
    play = Play(SumRound(srs, BLOCKS, CONTEXT, seats))
    play.live.remove(4)
    assert play.commit().check().finishes(without=[4])


def test_one_model_has_one_set_of_contributors_and_weights(play, srs):
    """An organizer or a member cannot get a second sum that lacks, adds or reweighs one member."""
    earlier = Play(round_of(srs, 7, b"\1" * 32)).commit(range(6)).check().rule().weights
    assert play.commit().check().rule(earlier).contributors == (0, 1, 2, 3, 4, 5)
    assert "would differ" in play.rule(earlier | {key_of(0).public: 1}).void
    del play.posted[2]
    assert "would differ" in play.check().rule(earlier).void


def test_ruling_without_accusations_needs_no_powers_of_tau(play, srs):
    ruling = play.commit().check().rule()
    outsider = round_of(Srs(srs.powers[:0], srs.tau_g2), 7)
    assert Hearing(outsider, play.posted).rule(play.reports, {}, None) == ruling


@pytest.mark.parametrize("members", [2, 256])
def test_refuses_too_few_or_too_many_seats(srs, members):
    with pytest.raises(CoveyError, match="takes 3 to 255 members"):
        SumRound(srs, BLOCKS, CONTEXT, [Seat(bytes(64), 1)] * members)


@pytest.mark.parametrize("members", [5, 7, 8])
def test_organizer_cannot_weaken_the_sum_by_removing_members(srs, members):
    """Three of ten may collude, and they may be among those who are left."""
    play = Play(round_of(srs, members, most_seats=10))
    assert (play.round.tolerated, len(play.round.free_seats)) == (3, 3)
    assert play.round.quorum >= 5
    assert play.commit().check().finishes()
    with pytest.raises(CoveyError, match="takes 5 to 255 members, not 4"):
        round_of(srs, 4, most_seats=10)
