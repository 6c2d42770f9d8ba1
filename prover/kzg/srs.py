"""The set-up (structured reference string): the powers of a secret tau in G1, and tau in G2.

Whoever knows tau can forge proofs.
"""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from covey.prover.bn254.curve import GENERATOR
from covey.prover.bn254.field import R
from covey.prover.bn254.g2 import multiply_g2
from covey.prover.bn254.pairing import G2_GENERATOR
from covey.prover.bn254.points import Points, to_array
from covey.prover.bn254.scaling import scale_each
from covey.prover.bn254.vectors import powers_of
from covey.prover.errors import CoveyError

MAX_POWER = 22


class InvalidSetup(CoveyError):
    """A set-up that is malformed, inconsistent or plainly unsafe."""


class SetupTooSmall(CoveyError):
    def __init__(self, size: int, needed: int) -> None:
        super().__init__(
            f"the set-up has {size:,} powers of tau, but {needed:,} are needed: "
            f"use one of power {(needed - 1).bit_length()} or more"
        )


@contextmanager
def naming_file(path: Path | str) -> Iterator[None]:
    """Say which file a refusal is about."""
    try:
        yield
    except InvalidSetup as error:
        raise InvalidSetup(f"{path} is refused as a set-up: {error}") from None


@dataclass(frozen=True, eq=False)
class Srs:
    """A set-up: `powers[i]` is tau^i times G1's generator, and `tau_g2` is tau times G2's."""

    powers: Points
    tau_g2: bytes

    @property
    def size(self) -> int:
        return len(self.powers)

    @staticmethod
    def from_tau(tau: int, size: int) -> "Srs":
        """The set-up for a given tau. It is safe only if `tau` is random and then forgotten."""
        return Srs.of_one(size).times(tau)

    @staticmethod
    def of_one(size: int) -> "Srs":
        """The powers of tau = 1, where a ceremony starts."""
        return Srs(np.repeat(to_array([GENERATOR]), size, axis=0), G2_GENERATOR)

    @staticmethod
    def generate(power: int) -> "Srs":
        """2^power powers of a fresh tau. Everyone who uses them trusts this process."""
        return Srs.from_tau(random_secret(), size_of_power(power))

    def times(self, secret: int) -> "Srs":
        """The set-up for tau * secret."""
        powers = scale_each(self.powers, powers_of(secret, self.size))
        return Srs(powers, multiply_g2(self.tau_g2, secret))

    def require(self, powers: int) -> None:
        if powers > self.size:
            raise SetupTooSmall(self.size, powers)

    def span(self, offset: int, count: int) -> Points:
        if offset < 0:
            raise ValueError(f"a negative power of tau: {offset}")
        self.require(offset + count)
        return self.powers[offset : offset + count]


def size_of_power(power: int) -> int:
    if not 1 <= power <= MAX_POWER:
        raise InvalidSetup(f"a set-up's power must be from 1 to {MAX_POWER}, not {power}")
    return 1 << power


def random_secret() -> int:
    return 2 + secrets.randbelow(R - 2)
