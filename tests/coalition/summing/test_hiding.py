"""What a third of the members see is independent of the honest updates, given their sum.

The test plays a round, and then a second with other updates, in which the honest members'
randomness is shifted by amounts that do not depend on it. A shift keeps uniform values uniform. So
if every byte on chain and on the wire is the same in both, the two views have one distribution.
"""

from dataclasses import replace
from functools import cache
from unittest.mock import patch

import numpy as np
import pytest

from covey.coalition.summing import cut, dealing
from covey.coalition.summing.strips import commit_strip, expand_mask, interpolation, weighted_sum
from covey.prover.bn254 import vectors
from covey.prover.bn254.curve import GENERATOR, encode_point
from covey.prover.bn254.field import R, random_vector, to_ints, to_vector
from covey.prover.bn254.msm import multiply
from covey.prover.kzg import commit
from tests.coalition.summing.play import Play, key_of, proved_update, round_of

LOGARITHM = 0x5EED  # of the blinders' base here; the real one's exists, though nobody knows it


@pytest.fixture
def known_base():
    base = multiply(GENERATOR, LOGARITHM)
    multiples = cache(commit.blinding_bases.__wrapped__)
    with (
        patch.multiple(commit, BLINDING_BASE=base, blinding_bases=multiples),
        patch.object(cut, "BLINDING_BASE", base),
    ):
        yield


@pytest.fixture(scope="module")
def updates(srs):
    return [proved_update(srs, seat)[1] for seat in range(7)]


def first_world(round_, updates):
    """A whole round, and each dealer's secrets: its update, its strips and its masks."""
    play, secrets, cut_up, mask = Play(round_), {}, dealing._cut, round_.mask
    for seat in play.live:
        own = updates[seat]
        point = commit_strip(round_.srs, np.concatenate([own.packed, to_vector([own.blinder])]))
        own, strips = replace(own, commitment=encode_point(point)), cut_up(round_, own.packed)
        fresh = dealing.MaskKey()
        with patch.multiple(dealing, _cut=lambda *_, s=strips: s, MaskKey=lambda f=fresh: f):
            play.deal(seat, own)
        masks = [mask(seat, at, fresh.agree(key_of(at).masking.public)) for at in play.live]
        secrets[seat] = own, strips, masks
    return play.check().add(), secrets


def unseen(change, tau):
    """The change as a strip whose commitment is the point at infinity."""
    blinder = -vectors.value_at(change, tau) * pow(LOGARITHM, -1, R)
    return np.concatenate([change, to_vector([blinder])])


def shifted(round_, secrets, change, curious, tau):
    """A dealer's secrets for its update plus `change`, with the same shares at `curious`."""
    own, strips, masks = secrets
    packed = weighted_sum([own.packed, change], [1, 1])
    own = replace(own, packed=packed, blinder=own.blinder + to_ints(unseen(change, tau))[-1])
    changes = [unseen(strip[:-1].copy(), tau) for strip in dealing._cut(round_, change)]
    strips = [weighted_sum(both, [1, 1]) for both in zip(strips, changes, strict=True)]
    rows = interpolation([*round_.strip_places, *curious], range(len(masks)))
    shares = [weighted_sum(changes, row[: len(changes)]) for row in rows]
    signs = [1 if seat in round_.free_seats else -1 for seat in range(len(masks))]
    masks = [weighted_sum([m, s], [1, by]) for m, s, by in zip(masks, shares, signs, strict=True)]
    return own, strips, masks


@pytest.mark.parametrize(
    ("members", "most", "curious"),
    [(3, 3, [0]), (3, 3, [2]), (4, 4, [1]), (6, 6, [0, 5]), (7, 7, [3, 6]), (5, 10, [0, 2, 4])],
)
def test_view_is_the_same_for_other_updates_with_the_same_sum(
    srs, tau, updates, known_base, members, most, curious
):
    first, secrets = first_world(round_of(srs, members, most_seats=most), updates)
    round_, (one, other, *_) = first.round, (at for at in first.live if at not in curious)
    change = random_vector(round_.circuit.packed_length)
    before = dict(secrets)
    secrets[one] = shifted(round_, secrets[one], change, curious, tau)
    secrets[other] = shifted(round_, secrets[other], vectors.scaled(change, -1), curious, tau)
    for dealer in one, other:
        assert not np.array_equal(secrets[dealer][0].packed, before[dealer][0].packed)
        same = map(np.array_equal, secrets[dealer][2], before[dealer][2])
        assert [seat for seat, is_same in enumerate(same) if is_same] == curious

    # The honest members' masks stand for fresh outputs of the generator.
    second = Play(round_of(srs, members, most_seats=most))
    second.round.mask = lambda dealer, holder, _: secrets[dealer][2][holder]
    for seat, (own, strips, _) in secrets.items():
        with patch.object(dealing, "_cut", lambda *_, s=strips: s):
            second.deal(seat, own)
    second.check()
    assert second.reports == first.reports
    for seat, notice in second.hearing.notices.items():
        seen = first.hearing.notices[seat]
        assert (notice.strips, notice.masks) == (seen.strips, seen.masks)
    assert second.hearing.dealers == first.hearing.dealers == tuple(range(members))
    for route, parcel in second.parcels.items():
        assert second.hearing._body(*route, parcel) == first.hearing._body(
            *route, first.parcels[route]
        )
    assert second.add().shares == first.shares


def test_proof_of_the_cut_is_masked_afresh(srs, updates):
    """With tau, three uniform values and a challenge fix the fourth, as in an honest proof.

    So it is enough that those three are fresh in each proof of one claim.
    """
    round_, own = round_of(srs, 4), updates[0]
    strips = dealing._cut(round_, own.packed)
    points = [commit_strip(srs, strip) for strip in strips]
    claim = dealing.cut_claim(round_, 0, own.commitment, points)
    proofs = [cut.prove_cut(srs, claim, own.packed, own.blinder, strips) for _ in range(3)]
    assert cut.false_cuts(srs.tau_g2, {at: (claim, p) for at, p in enumerate(proofs)}) == set()
    assert all(len(set(values)) == 3 for values in zip(*proofs, strict=True))
    challenges = [claim.challenge(proof.quotient, proof.announced) for proof in proofs]
    unmasked = {
        at.for_blinder * pow(c, -1, R) % R for at, c in zip(proofs, challenges, strict=True)
    }
    assert len(unmasked) == 3


def test_masks_fill_the_field_and_differ_by_round_dealer_and_holder(srs):
    rounds = round_of(srs, 3), round_of(srs, 3, b"\1" * 32), round_of(srs, 4)
    subjects = [at.subject(*route) for at in rounds for route in [(0, 1), (1, 0), (0, 2)]]
    scalars = [x for subject in subjects for x in to_ints(expand_mask(subject, bytes(32), 1000))]
    assert len(set(scalars)) == len(scalars)
    stored = np.concatenate([expand_mask(subject, bytes(32), 1000) for subject in subjects])
    tenths = np.bincount(stored[:, 3].astype(int) // ((R >> 192) // 10 + 1), minlength=10)
    assert np.abs(tenths - 900).max() < 120
