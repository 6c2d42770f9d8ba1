"""A set-up with its history: a starting point, and the contributions that multiplied its tau.

Each contributor proves that it knows its factor (Schnorr's proof, on the tau before it), so none
can replace tau or cancel an earlier factor. Tau is then unknown if one factor was forgotten.
"""

import hashlib
from dataclasses import dataclass

from covey.prover import domains
from covey.prover.bn254.curve import (
    GENERATOR,
    POINT_BYTES,
    InvalidPoint,
    Point,
    decode_point,
    encode_point,
)
from covey.prover.bn254.field import R
from covey.prover.bn254.msm import combine, multiply
from covey.prover.bn254.points import to_points
from covey.prover.kzg.check import check_powers
from covey.prover.kzg.srs import InvalidSetup, Srs, random_secret, size_of_power

CONTRIBUTION_BYTES = 2 * POINT_BYTES + 32
MAX_CONTRIBUTIONS = 4096


@dataclass(frozen=True)
class Contribution:
    tau: Point  # in G1, after this contribution
    announcement: Point
    response: int

    def encode(self) -> bytes:
        return encode_point(self.tau) + encode_point(self.announcement) + self.response.to_bytes(32)

    @staticmethod
    def decode(data: bytes) -> "Contribution":
        response = int.from_bytes(data[2 * POINT_BYTES :])
        if response >= R:
            raise InvalidPoint("a scalar is not below the group's order")
        tau, announcement = data[:POINT_BYTES], data[POINT_BYTES : 2 * POINT_BYTES]
        return Contribution(decode_point(tau), decode_point(announcement), response)


@dataclass(frozen=True, eq=False)
class Ceremony:
    srs: Srs
    origin: Point  # tau in G1 before the first contribution
    contributions: tuple[Contribution, ...] = ()

    @staticmethod
    def begin(power: int) -> "Ceremony":
        """A new ceremony, with the caller's own contribution in it."""
        return Ceremony(Srs.of_one(size_of_power(power)), GENERATOR).contribute()

    @staticmethod
    def adopt(srs: Srs) -> "Ceremony":
        """Start from powers that were made elsewhere, and whose history is not recorded."""
        return Ceremony(srs, _tau_in_g1(srs))

    @property
    def is_adopted(self) -> bool:
        return self.origin != GENERATOR

    @property
    def receipts(self) -> list[bytes]:
        """Each contribution's receipt, which binds it and everything before it."""
        return self._digests()[1:]

    def contribute(self) -> "Ceremony":
        """Multiply tau by a fresh secret, which is not kept."""
        if len(self.contributions) >= MAX_CONTRIBUTIONS:
            raise InvalidSetup(f"a ceremony holds at most {MAX_CONTRIBUTIONS:,} contributions")
        secret, nonce = random_secret(), random_secret()
        srs = self.srs.times(secret)
        tau, announcement = _tau_in_g1(srs), multiply(_tau_in_g1(self.srs), nonce)
        response = (nonce + secret * _challenge(self._digests()[-1], tau, announcement)) % R
        contribution = Contribution(tau, announcement, response)
        return Ceremony(srs, self.origin, (*self.contributions, contribution))

    def check(self) -> None:
        """Raise `InvalidSetup` unless the powers are right and the contributions lead to them."""
        check_powers(self.srs)
        tau, digests = self.origin, self._digests()
        for number, entry in enumerate(self.contributions, 1):
            challenge = _challenge(digests[number - 1], entry.tau, entry.announcement)
            if combine([tau, entry.tau], [entry.response, -challenge]) != entry.announcement:
                raise InvalidSetup(f"contribution {number} does not build on what came before it")
            if entry.tau == tau:
                raise InvalidSetup(f"contribution {number} leaves tau as it was")
            tau = entry.tau
        if tau != _tau_in_g1(self.srs):
            raise InvalidSetup("its powers are not those that its contributions lead to")

    def _digests(self) -> list[bytes]:
        """The digests of the history: before any contribution, and after each."""
        digests = [_digest(encode_point(self.origin))]
        for contribution in self.contributions:
            digests.append(_digest(digests[-1] + contribution.encode()))
        return digests


def _tau_in_g1(srs: Srs) -> Point:
    return to_points(srs.span(1, 1))[0]


def _digest(data: bytes) -> bytes:
    return hashlib.sha256(domains.CEREMONY_RECEIPT + data).digest()


def _challenge(history: bytes, tau: Point, announcement: Point) -> int:
    """The challenge of a contribution's proof. `history` binds its base, the tau before."""
    data = domains.CEREMONY_CHALLENGE + history + encode_point(tau) + encode_point(announcement)
    return int.from_bytes(hashlib.sha512(data).digest()) % R
