"""A member's part as a dealer: it commits to its update, proves the bounds, and shares it out."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from covey.coalition.summing.cut import prove_cut
from covey.coalition.summing.keys import MaskKey, SumKey
from covey.coalition.summing.notice import Notice, cut_claim, encode_notice
from covey.coalition.summing.notice import Posted as Posted  # noqa: PLC0414
from covey.coalition.summing.round import SumRound
from covey.coalition.summing.strips import commit_strip, weighted_sum
from covey.prover.bn254 import vectors
from covey.prover.bn254.field import Vector, random_vector
from covey.prover.bn254.threads import map_parallel
from covey.prover.proof.update import ProvedUpdate, Update, prove_update


@dataclass(frozen=True)
class Dealing:
    """All that a dealer must keep of a round: its post, and a parcel for each seat.

    None of it is secret, since each parcel is a share plus a mask that its holder alone can make.
    """

    posted: Posted
    proof: bytes
    parcels: tuple[bytes, ...]


def deal(round_: SumRound, seat: int, key: SumKey, update: Update, proof_context: bytes) -> Dealing:
    """Prove and share an update. Each call has fresh blinders and masks."""
    weight = round_.seats[seat].weight
    proved = prove_update(round_.srs, round_.circuit.blocks, proof_context, weight, update)
    return share_out(round_, seat, key, proved)


def share_out(round_: SumRound, seat: int, key: SumKey, proved: ProvedUpdate) -> Dealing:
    """Cut a proved update into strips, and give each seat a masked share of them."""
    fresh, holders = MaskKey(), range(len(round_.seats))
    masks = [round_.mask(seat, at, fresh.agree(round_.masking_points[at])) for at in holders]
    strips = _cut(round_, proved.packed)

    points = map_parallel(partial(commit_strip, round_.srs), [*strips, *masks])
    claim = cut_claim(round_, seat, proved.commitment, points[: len(strips)])
    cut = prove_cut(round_.srs, claim, proved.packed, proved.blinder, strips)
    notice = Notice(fresh.public, points[: len(strips)], points[len(strips) :], cut)
    encoded = encode_notice(round_, seat, key, fresh.introduce(round_.subject(seat)), notice)
    posted = Posted(round_.seats[seat].weight, proved.commitment, encoded)

    def parcel(holder: int) -> bytes:
        body = b""
        if holder not in round_.free_seats:
            terms = [*strips, *masks[: round_.tolerated], masks[holder]]
            body = weighted_sum(terms, [*round_.share_weights[holder], 1]).tobytes()
        return key.sign(posted.parcel_subject(round_, seat, holder), body)

    return Dealing(posted, proved.proof, tuple(map_parallel(parcel, holders)))


def _cut(round_: SumRound, packed: Vector) -> list[Vector]:
    padded = vectors.resized(packed, len(packed), round_.strip_count * (round_.strip_length - 1))
    return [np.concatenate([at, random_vector(1)]) for at in np.split(padded, round_.strip_count)]
