"""What a dealer posts on chain, against which anyone can check all that it sends to members."""

import hashlib
from dataclasses import dataclass
from typing import NamedTuple

from covey.coalition.summing.cut import CutClaim, CutProof
from covey.coalition.summing.keys import DISCLOSURE_BYTES, SumKey, introduced_point, signed_body
from covey.coalition.summing.round import SumRound
from covey.coalition.transfer.oblivious import split_evenly
from covey.prover import domains
from covey.prover.bn254.curve import (
    POINT_BYTES,
    SCALAR_BYTES,
    InvalidPoint,
    Point,
    decode_point,
    encode_point,
)
from covey.prover.proof.update import packed_commitment


class Posted(NamedTuple):
    """A dealer's post, whose commitment the contract has found within the bounds of `weight`."""

    weight: int
    commitment: bytes
    notice: bytes

    def parcel_subject(self, round_: SumRound, dealer: int, holder: int) -> bytes:
        """What a parcel's signature names. A parcel of a deal that was never posted is junk."""
        notice = hashlib.sha256(self.notice).digest()
        return domains.SUM_PARCEL + round_.subject(dealer, holder) + notice


@dataclass(frozen=True)
class Notice:
    """The dealer's fresh point for masks, and its commitments to the strips and to each mask."""

    point: bytes
    strips: list[Point]
    masks: list[Point]
    cut: CutProof

    def sharing(self, round_: SumRound) -> list[Point]:
        """The commitments that `round_.share_weights` combine into a share's."""
        return self.strips + self.masks[: round_.tolerated]


def cut_claim(round_: SumRound, dealer: int, commitment: bytes, strips: list[Point]) -> CutClaim:
    whole = packed_commitment(commitment)
    return CutClaim(round_.subject(dealer), whole, strips, round_.strip_length - 1)


def encode_notice(
    round_: SumRound, dealer: int, key: SumKey, introduction: bytes, notice: Notice
) -> bytes:
    quotient, announced, *responses = notice.cut
    points = map(encode_point, [*notice.strips, *notice.masks, quotient, announced])
    scalars = (response.to_bytes(SCALAR_BYTES) for response in responses)
    body = b"".join([introduction, *points, *scalars])
    return key.sign(domains.SUM_NOTICE + round_.subject(dealer), body)


def decode_notice(round_: SumRound, dealer: int, data: bytes) -> Notice | None:
    """None unless the notice is well formed, and made by this seat's key for this round."""
    subject = round_.subject(dealer)
    body = signed_body(round_.seats[dealer].key, domains.SUM_NOTICE + subject, data)
    end = DISCLOSURE_BYTES + (round_.strip_count + len(round_.seats) + 2) * POINT_BYTES
    if body is None or len(body) != end + 2 * SCALAR_BYTES:
        return None
    # Without this proof a dealer could copy another's point, and have its masks disclosed.
    point = introduced_point(subject, body[:DISCLOSURE_BYTES])
    try:
        encoded = split_evenly(body[DISCLOSURE_BYTES:end], POINT_BYTES)
        *points, quotient, announced = map(decode_point, encoded)
    except InvalidPoint:
        return None
    cut = CutProof(
        quotient, announced, *map(int.from_bytes, split_evenly(body[end:], SCALAR_BYTES))
    )
    strips, masks = points[: round_.strip_count], points[round_.strip_count :]
    return Notice(point, strips, masks, cut) if point else None
