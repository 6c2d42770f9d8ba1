"""What a relay member keeps on disk, besides models: its proposals, its votes and its keys."""

import secrets
from typing import NamedTuple

from covey.client.base.state import StateFolder
from covey.client.relay.moment import Moment
from covey.prover.bn254.field import random_scalar

_ROUNDS_OF_VOTES = 5  # more than a reorganisation undoes


class OwnProposal(NamedTuple):
    """A model of this member's, by its hash, and the lots that went into it during the turn."""

    model: bytes
    lots: list[int]


class SaltedVote(NamedTuple):
    vote: int
    salt: bytes


class Notes:
    def __init__(self, state: StateFolder) -> None:
        self._state = state

    def candidate(self, number: int, attempt: int) -> OwnProposal | None:
        stored = self._state.read_json(_turn_file(number, attempt))
        return None if stored is None else OwnProposal(bytes.fromhex(stored[0]), stored[1])

    def keep_candidate(self, number: int, attempt: int, candidate: OwnProposal) -> None:
        self._state.write_json(_turn_file(number, attempt), [candidate.model.hex(), candidate.lots])

    def vote(self, moment: Moment, proposal: bytes) -> SaltedVote | None:
        stored = self._state.read_json(_vote_file(moment, proposal))
        return None if stored is None else SaltedVote(stored[0], bytes.fromhex(stored[1]))

    def keep_vote(self, moment: Moment, proposal: bytes, vote: int) -> SaltedVote:
        salt = secrets.token_bytes(32)
        self._state.write_json(_vote_file(moment, proposal), [vote, salt.hex()])
        return SaltedVote(vote, salt)

    def drop_old_votes(self, number: int) -> None:
        for name in self._state.names("votes"):
            if int(name.partition("-")[0]) < number - _ROUNDS_OF_VOTES:
                self._state.remove(f"votes/{name}")

    def draw_secret(self) -> int:
        """The secret that signs this member's tickets, which is made on first use."""
        return int.from_bytes(self._state.once("draw-key", lambda: random_scalar().to_bytes(32)))

    def sum_secret(self) -> bytes:
        """The secret behind this member's key in the hidden sums, which is made on first use."""
        return self._state.once("sum-key", lambda: secrets.token_bytes(32))


def _turn_file(number: int, attempt: int) -> str:
    return f"turns/{number}-{attempt}.json"


def _vote_file(moment: Moment, proposal: bytes) -> str:
    return f"votes/{moment.round}-{moment.attempt}-{proposal.hex()}.json"
