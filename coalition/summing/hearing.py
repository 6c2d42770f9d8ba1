"""Checks what was dealt, and rules from the chain alone whose updates are in the sum.

A holder complains of a dealer in one of two ways. Either no valid parcel came: then all members
fetch that parcel, and the dealer stays only if enough of them vouch for it. Or the dealer's
commitment to the holder's mask is wrong: then the holder discloses their agreed point, and anyone
can see who is right.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from io import BytesIO

from covey.coalition.summing.cut import false_cuts
from covey.coalition.summing.keys import DISCLOSURE_BYTES, SumKey, disclosed_point, signed_body
from covey.coalition.summing.notice import Notice, Posted, cut_claim, decode_notice
from covey.coalition.summing.round import SumRound
from covey.coalition.summing.strips import StripClaim, decode_strip, false_claims
from covey.prover.bn254.field import Vector

Route = tuple[int, int]  # a dealer and a holder
Complaints = dict[int, bytes]  # by dealer: a disclosure, or nothing for a missing parcel


@dataclass(frozen=True)
class Ruling:
    """Whose updates are added, with their weights by key, and why the others are not.

    `void` says why nothing may be opened. `cheats` are proved so by the chain. A member that is
    `absent` may be honest.
    """

    contributors: tuple[int, ...]
    weights: dict[bytes, int]
    void: str | None
    cheats: dict[int, str]
    absent: dict[int, str]


class Hearing:
    """A round once its posts are final. `dealers` are the seats whose post is sound."""

    def __init__(self, round_: SumRound, posted: Mapping[int, Posted]) -> None:
        self.round, self._posted = round_, dict(posted)
        self._unsound: dict[int, str] = {}
        notices: dict[int, Notice] = {}
        for seat, post in sorted(posted.items()):
            if post.weight != round_.seats[seat].weight:
                self._unsound[seat] = "it proved the bounds of another weight"
            elif notice := decode_notice(round_, seat, post.notice):
                notices[seat] = notice
            else:
                self._unsound[seat] = "its notice is malformed"
        cuts = {
            seat: (cut_claim(round_, seat, posted[seat].commitment, notice.strips), notice.cut)
            for seat, notice in notices.items()
        }
        for seat in false_cuts(round_.srs.tau_g2, cuts):
            self._unsound[seat] = "it dealt something other than the update that it proved"
            del notices[seat]
        self.notices, self.dealers = notices, tuple(notices)

    def is_signed(self, dealer: int, holder: int, parcel: bytes) -> bool:
        """Whether the parcel is the dealer's, be it valid or not."""
        return self._body(dealer, holder, parcel) is not None

    def valid(self, parcels: Mapping[Route, bytes]) -> dict[Route, bytes]:
        """The parcels that their dealers signed and that fit their commitments."""
        claims, empty = {}, set()
        for (dealer, holder), parcel in parcels.items():
            if holder in self.round.free_seats:
                if self._body(dealer, holder, parcel) == b"":
                    empty.add((dealer, holder))
            elif (strip := self.masked_share(dealer, holder, parcel)) is not None:
                notice = self.notices[dealer]
                points = [*notice.sharing(self.round), notice.masks[holder]]
                weights = [*self.round.share_weights[holder], 1]
                claims[dealer, holder] = StripClaim(strip, points, weights)
        fitting = empty | claims.keys() - false_claims(self.round.srs, claims)
        return {route: parcel for route, parcel in parcels.items() if route in fitting}

    def convicts(self, dealer: int, holder: int, parcel: bytes) -> bool:
        """Whether the parcel is evidence: the dealer signed it, and committed to something else."""
        return self.is_signed(dealer, holder, parcel) and not self.valid({(dealer, holder): parcel})

    def masked_share(self, dealer: int, holder: int, parcel: bytes) -> Vector | None:
        """The strip in a signed parcel, not yet checked against the commitments."""
        return decode_strip(self._body(dealer, holder, parcel) or b"", self.round.strip_length)

    def own_mask(self, dealer: int, seat: int, key: SumKey) -> Vector:
        return self.round.mask(dealer, seat, key.masking.agree(self.notices[dealer].point))

    def check(self, seat: int, key: SumKey, parcels: Mapping[int, bytes]) -> bytes:
        """A holder's report on the parcels that it has, by dealer. It is empty if all is well."""
        masks = {
            dealer: StripClaim(self.own_mask(dealer, seat, key), [notice.masks[seat]])
            for dealer, notice in self.notices.items()
        }
        complaints: Complaints = {}
        if seat not in self.round.free_seats:
            held = self.valid({(dealer, seat): parcel for dealer, parcel in parcels.items()})
            complaints = {dealer: b"" for dealer in self.dealers if (dealer, seat) not in held}
        for dealer in false_claims(self.round.srs, masks):
            subject = self.round.subject(dealer, seat)
            complaints[dealer] = key.masking.disclose(self.notices[dealer].point, subject)
        return encode_report(complaints)

    def disputed(self, reports: Mapping[int, bytes]) -> list[Route]:
        """The parcels that their holders say they lack."""
        return sorted(
            (dealer, holder)
            for holder, report in reports.items()
            for dealer, disclosure in (self._complaints(holder, report) or {}).items()
            if not disclosure
        )

    def vouch(self, reports: Mapping[int, bytes], parcels: Mapping[Route, bytes]) -> int:
        """The dealers, as bits, of whose disputed parcels this member holds a valid one each."""
        disputed = self.disputed(reports)
        held = self.valid({route: parcels[route] for route in disputed if route in parcels})
        lacking = {route[0] for route in disputed if route not in held}
        return sum(1 << dealer for dealer in self.dealers if dealer not in lacking)

    def rule(
        self,
        reports: Mapping[int, bytes],
        vouches: Mapping[int, int],
        earlier: Mapping[bytes, int] | None,
    ) -> Ruling:
        """Who contributes. `earlier` is the `weights` of a sum opened from the same model."""
        round_, seats = self.round, self.round.seats
        cheats = self._judge(reports) | self._unsound
        absent = {at: "it did not commit" for at in range(len(seats)) if at not in self._posted}
        for dealer in {dealer for dealer, _ in self.disputed(reports)} - cheats.keys():
            if sum(bits >> dealer & 1 for bits in vouches.values()) <= round_.tolerated:
                absent[dealer] = "it did not deliver valid parcels"
        kept = [seat for seat in self.dealers if seat not in cheats and seat not in absent]
        if earlier is not None:
            for seat in kept:
                if earlier.get(seats[seat].key) != seats[seat].weight:
                    absent[seat] = "the last sum from this model was without it, or its weight"
            kept = [seat for seat in kept if seat not in absent]
        weights = dict(seats[seat] for seat in kept)

        void = None
        if len(kept) < round_.quorum:
            void = f"{len(kept)} updates are left, and a sum needs {round_.quorum}"
        elif len(reports) < round_.needed:
            void = f"{len(reports)} members checked their shares, and a sum needs {round_.needed}"
        elif earlier is not None and weights != earlier:
            void = "the sum would differ from the last one from this model in who contributes"
        if void:
            return Ruling((), {}, void, cheats, absent)
        return Ruling(tuple(kept), weights, None, cheats, absent)

    def _judge(self, reports: Mapping[int, bytes]) -> dict[int, str]:
        """The dealers that a disclosure convicts, and the holders whose report is false."""
        round_, cheats, masks = self.round, {}, {}
        for holder, report in sorted(reports.items()):
            complaints = self._complaints(holder, report)
            if complaints is None:
                cheats[holder] = "its report is malformed"
            for dealer, disclosure in (complaints or {}).items():
                if not disclosure:
                    continue
                notice, subject = self.notices[dealer], round_.subject(dealer, holder)
                own = round_.masking_points[holder]
                if agreed := disclosed_point(own, notice.point, subject, disclosure):
                    mask = round_.mask(dealer, holder, agreed)
                    masks[dealer, holder] = StripClaim(mask, [notice.masks[holder]])
                else:
                    cheats[holder] = "it accused a dealer without proof"
        wrong = false_claims(round_.srs, masks)
        for dealer, holder in masks:
            if (dealer, holder) in wrong:
                cheats[dealer] = "it committed to a wrong mask"
            else:
                cheats[holder] = "it accused a dealer whose mask is right"
        return cheats

    def _complaints(self, holder: int, report: bytes) -> Complaints | None:
        """What a report says, or None if no honest holder would have written it."""
        stream, complaints = BytesIO(report), dict[int, bytes]()
        while len(head := stream.read(2)) == 2:
            dealer, length = head
            complaints[dealer] = stream.read(length)
        lengths = {DISCLOSURE_BYTES} if holder in self.round.free_seats else {DISCLOSURE_BYTES, 0}
        fits = all(at in self.notices and len(said) in lengths for at, said in complaints.items())
        return complaints if fits and encode_report(complaints) == report else None

    def _body(self, dealer: int, holder: int, parcel: bytes) -> bytes | None:
        if dealer not in self.notices or holder not in range(len(self.round.seats)):
            return None
        subject = self._posted[dealer].parcel_subject(self.round, dealer, holder)
        return signed_body(self.round.seats[dealer].key, subject, parcel)


def encode_report(complaints: Complaints) -> bytes:
    return b"".join(bytes([at, len(said)]) + said for at, said in sorted(complaints.items()))
