"""Adds the contributors' shares, and opens their sum from enough members' results."""

import hashlib
from collections.abc import Mapping
from functools import partial

import numpy as np
from numpy.typing import NDArray

from covey.coalition.summing.hearing import Hearing, Ruling
from covey.coalition.summing.keys import SumKey, signed_body
from covey.coalition.summing.strips import (
    StripClaim,
    decode_strip,
    false_claims,
    interpolation,
    weighted_sum,
)
from covey.prover import domains
from covey.prover.bn254.curve import encode_point
from covey.prover.bn254.field import Vector
from covey.prover.bn254.msm import combine
from covey.prover.bn254.threads import map_parallel
from covey.prover.errors import CoveyError
from covey.prover.proof.update import unpack_sum


class Adding:
    """The last part of a round. Every member adds its own shares, so no one adder is needed."""

    def __init__(self, hearing: Hearing, ruling: Ruling) -> None:
        if ruling.void:
            raise CoveyError(f"the sum may not be opened: {ruling.void}")
        self._hearing, self._round, self._dealers = hearing, hearing.round, ruling.contributors
        sharings = [hearing.notices[dealer].sharing(self._round) for dealer in self._dealers]
        self._sharing = [combine(at, [1] * len(at)) for at in zip(*sharings, strict=True)]
        self._digest = hashlib.sha256(b"".join(map(encode_point, self._sharing))).digest()

    def share(self, seat: int, key: SumKey, parcels: Mapping[int, bytes]) -> bytes | None:
        """A holder's signed share of the sum, from its parcels by dealer. None if one is amiss."""
        strips = [self._hearing.own_mask(dealer, seat, key) for dealer in self._dealers]
        signs = [1] * len(strips)
        if seat not in self._round.free_seats:
            for dealer in self._dealers:
                masked = self._hearing.masked_share(dealer, seat, parcels.get(dealer, b""))
                if masked is None:
                    return None
                strips.append(masked)
            signs = [-1] * len(signs) + signs
        share = weighted_sum(strips, signs)
        # A holder that missed its turn to complain must not sign a dealer's fault as its own.
        if not self._fitting({seat: share}):
            return None
        return key.sign(self._subject(seat), share.tobytes())

    def open(self, shares: Mapping[int, bytes]) -> NDArray[np.int32] | None:
        """The sum of the contributors' updates, or None while too few of the shares are valid."""
        round_ = self._round
        if len(shares) < round_.needed:
            return None
        valid = self._valid(shares)
        holders = list(valid)[: round_.needed]
        if len(holders) < round_.needed:
            return None
        rows = interpolation(holders, round_.strip_places)
        strips = map_parallel(partial(weighted_sum, [valid[at] for at in holders]), rows)
        packed = np.concatenate([strip[:-1] for strip in strips])
        return unpack_sum(round_.circuit, packed, len(self._dealers))

    def convicts(self, holder: int, share: bytes) -> bool:
        """Whether the share is evidence: the holder signed it, and it is not what was dealt."""
        return self._body(holder, share) is not None and not self._valid({holder: share})

    def _valid(self, shares: Mapping[int, bytes]) -> dict[int, Vector]:
        strips = {
            holder: decode_strip(self._body(holder, share) or b"", self._round.strip_length)
            for holder, share in shares.items()
        }
        return self._fitting({at: strip for at, strip in strips.items() if strip is not None})

    def _fitting(self, strips: Mapping[int, Vector]) -> dict[int, Vector]:
        claims = {
            holder: StripClaim(strip, self._sharing, self._round.share_weights[holder])
            for holder, strip in strips.items()
        }
        wrong = false_claims(self._round.srs, claims)
        return {holder: strip for holder, strip in strips.items() if holder not in wrong}

    def _body(self, holder: int, share: bytes) -> bytes | None:
        if holder not in range(len(self._round.seats)):
            return None
        return signed_body(self._round.seats[holder].key, self._subject(holder), share)

    def _subject(self, holder: int) -> bytes:
        return domains.SUM_SHARE + self._round.subject(holder) + self._digest
