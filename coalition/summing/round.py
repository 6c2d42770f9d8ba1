"""What all members agree on before a hidden sum begins, and the sizes that follow from it.

A dealer's sharing is a polynomial whose values are strips. Seat i's share is its value at i, and
the strips of the packed update are its values after the last seat.
"""

import hashlib
from collections.abc import Sequence
from typing import NamedTuple

from covey.coalition.summing.keys import SIGNATURE_BYTES, masking_point
from covey.coalition.summing.strips import expand_mask, interpolation
from covey.prover import domains
from covey.prover.bn254.curve import SCALAR_BYTES
from covey.prover.bn254.field import Vector
from covey.prover.circuit.update import Blocks, compile_update
from covey.prover.errors import CoveyError
from covey.prover.kzg.srs import Srs

FEWEST_SEATS, MOST_SEATS = 3, 255


class Seat(NamedTuple):
    """A member's public key for the sum, and its weight in this round."""

    key: bytes
    weight: int


class SumRound:
    """One round of the hidden sum. `context` names the chain, the contract and the round.

    `most_seats` is the most members there have been. The number of colluders to withstand follows
    it, since an organizer could otherwise remove members until its accomplices were too many.
    """

    def __init__(
        self, srs: Srs, blocks: Blocks, context: bytes, seats: Sequence[Seat], most_seats: int = 0
    ) -> None:
        count = len(seats)
        self.tolerated = max(count // 3, (most_seats - 1) // 3)  # so many shares say nothing
        self.needed = max(count - self.tolerated, self.tolerated + 1)  # so many open the sum
        self.quorum = max(FEWEST_SEATS, count - count // 3, self.tolerated + 2)  # contributors
        if not self.quorum <= count <= MOST_SEATS:
            fewest = max(FEWEST_SEATS, (most_seats - 1) // 3 + 2)
            raise CoveyError(f"a hidden sum takes {fewest} to {MOST_SEATS} members, not {count}")
        self.srs, self.circuit, self.seats = srs, compile_update(blocks), tuple(seats)
        self.strip_count = self.needed - self.tolerated
        self.strip_length = -(-self.circuit.packed_length // self.strip_count) + 1
        self.largest_message = SIGNATURE_BYTES + self.strip_length * SCALAR_BYTES
        self.strip_places = range(count, count + self.strip_count)
        self.masking_points = [masking_point(seat.key) for seat in seats]

        # The first seats' masks are their shares. With the strips, these fix the polynomial.
        self.free_seats = range(self.tolerated)
        self.share_weights = interpolation([*self.strip_places, *self.free_seats], range(count))

        seated = (seat.key + bytes([seat.weight]) for seat in seats)
        parts = context, srs.tau_g2, self.circuit.description, bytes([self.tolerated]), *seated
        digests = b"".join(hashlib.sha256(part).digest() for part in parts)
        self._digest = hashlib.sha256(domains.SUM_ROUND + digests).digest()

    def subject(self, *seats: int) -> bytes:
        """Bytes that name this round and these seats, and no others."""
        return self._digest + bytes([len(seats), *seats])

    def mask(self, dealer: int, holder: int, agreed: bytes) -> Vector:
        return expand_mask(self.subject(dealer, holder), agreed, self.strip_length)
