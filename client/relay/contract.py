"""The relay aggregator, typed. Every action may be repeated after a crash, to no effect."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, ClassVar, NamedTuple

from eth_abi.abi import encode
from eth_utils.crypto import keccak

from covey.client.chain.aggregator import Aggregator, Timed
from covey.client.chain.artifacts import Artifact
from covey.client.chain.errors import Reverted
from covey.client.chain.manifest import check_creation, manifest_arguments, publish_manifest
from covey.client.chain.overtaken import unless_overtaken
from covey.client.chain.transactions import Sender
from covey.client.relay.draw import from_words, public_key, sign, to_words
from covey.client.relay.terms import RelayTerms
from covey.prover import domains

TOO_LATE = ("WrongStep", "DeadlinePassed", "NotAwaited", "RoundInProgress")
_PAGE = 200

logger = logging.getLogger(__name__)


class RelayPhase(IntEnum):
    OPEN = 0
    PROPOSE = 1
    DRAW = 2
    SEAL = 3
    REVEAL = 4
    COLLECT = 5
    FINISHED = 6


class Moment(NamedTuple):
    """A place in the relay, ordered by time. `attempt` runs from 1; it is 0 outside a turn."""

    round: int
    attempt: int
    phase: RelayPhase


@dataclass(frozen=True)
class RelayStatus(Timed):
    """The relay's state at one block. `model` is the accepted one's hash; `decisions` a count."""

    block: int
    moment: Moment
    partner: str
    model: bytes
    proposal: bytes
    decisions: int

    @property
    def over(self) -> bool:
        return self.moment.phase is RelayPhase.FINISHED


class Decision(NamedTuple):
    round: int
    attempt: int
    partner: str
    accepted: bool
    model: bytes


class RelayContract(Aggregator[RelayStatus]):
    protocol = "relay"
    artifact: ClassVar[str | Artifact] = "RelayAggregator"

    @classmethod
    def deploy(cls, sender: Sender, terms: RelayTerms, manifest: bytes) -> "RelayContract":
        """Deploy, or finish doing so. The sender becomes the organizer."""
        arguments = (terms.to_contract(), *manifest_arguments(manifest))
        key = f"relay/{keccak(text=repr(arguments)).hex()}"
        address = sender.deploy(key, cls.artifact, *arguments).address
        publish_manifest(sender, address, manifest)
        return cls(sender.chain, address)

    def check_code(self) -> None:
        check_creation(self.chain, self.address, self.artifact)

    def terms(self) -> RelayTerms:
        return RelayTerms.from_contract(self.chain.call(self._functions.terms()))

    def status(self) -> RelayStatus:
        head = self.chain.head()
        clock, *rest = self.chain.call(self._functions.status(), block=head.number)
        moment = Moment(clock.round, clock.attempt, RelayPhase(clock.phase))
        return RelayStatus(clock.deadline or None, head.timestamp, head.number, moment, *rest)

    def outlast(self, sender: Sender, moment: Moment) -> None:
        self.wait(sender, lambda now: now.moment != moment)

    def is_awaited(self, account: str, status: RelayStatus) -> bool:
        return bool(self.chain.call(self._functions.isAwaited(account), block=status.block))

    def history(self, start: int, stop: int) -> Iterator[Decision]:
        for first in range(start, stop, _PAGE):
            page = self.chain.call(self._functions.history(first, min(_PAGE, stop - first)))
            yield from (Decision(*entry) for entry in page)

    def last_accepted_round(self, status: RelayStatus) -> int | None:
        history = self.history(0, status.decisions)
        return max((each.round for each in history if each.accepted), default=None)

    def draw_key(self, account: str) -> tuple[bytes | None, bytes | None]:
        """A member's public key and its salt, each None until it is set."""
        stored = self.chain.call(self._functions.drawKey(account))
        return (
            from_words(stored.key) if any(stored.key) else None,
            stored.salt if any(stored.salt) else None,
        )

    def draw_message(self, account: str, number: int, salt: bytes) -> bytes:
        """All that a ticket signs. Round 0, salted with the key's hash, proves a key's owner."""
        return self._hash(["address", "uint32", "bytes32"], [account, number, salt])

    def vote_seal(
        self, number: int, attempt: int, proposal: bytes, voter: str, vote: int, salt: bytes
    ) -> bytes:
        subject = self._hash(["uint32", "uint8", "bytes32"], [number, attempt, proposal])
        types = ["bytes32", "bytes32", "address", "int64", "bytes32"]
        return keccak(encode(types, [keccak(domains.VOTE_SEAL), subject, voter, vote, salt]))

    def register_draw_key(self, sender: Sender, secret: int) -> None:
        key = public_key(secret)
        possession = sign(secret, self.draw_message(sender.address, 0, keccak(key)))
        call = self._functions.registerDrawKey(to_words(key), to_words(possession))
        sender.send("draw-key", call)

    def salt_draw_key(self, sender: Sender, account: str, salt: bytes) -> None:
        sender.send(f"salt/{account}", self._functions.saltDrawKey(account, salt))

    def open_round(self, sender: Sender, moment: Moment) -> None:
        self._act(sender, moment, "openRound")

    def propose(self, sender: Sender, moment: Moment, model: bytes) -> None:
        self._act(sender, moment, "propose", moment.attempt, model)

    def pass_turn(self, sender: Sender, moment: Moment) -> None:
        self._act(sender, moment, "pass", moment.attempt)

    def post_ticket(self, sender: Sender, moment: Moment, secret: int, salt: bytes) -> None:
        signature = sign(secret, self.draw_message(sender.address, moment.round, salt))
        self._act(sender, moment, "postTicket", to_words(signature))

    def seal_vote(self, sender: Sender, status: RelayStatus, vote: int, salt: bytes) -> None:
        number, attempt, _ = status.moment
        seal = self.vote_seal(number, attempt, status.proposal, sender.address, vote, salt)
        self._act(sender, status.moment, "sealVote", attempt, seal)

    def reveal_vote(self, sender: Sender, moment: Moment, vote: int, salt: bytes) -> None:
        self._act(sender, moment, "revealVote", moment.attempt, vote, salt)

    def report_collected(self, sender: Sender, moment: Moment) -> None:
        self._act(sender, moment, "reportCollected")

    def advance(self, sender: Sender, status: RelayStatus) -> None:
        try:
            with unless_overtaken(TOO_LATE):
                self._act(sender, status.moment, "advance", *map(int, status.moment[1:]))
        except Reverted as refusal:
            if refusal.name != "TooFewValidators":
                raise
            logger.warning("Too few members are left; waiting for the organizer to admit more.")
            self.chain.wait_until(lambda: self.status().moment != status.moment)

    def _act(self, sender: Sender, moment: Moment, name: str, *arguments: Any) -> None:
        key = f"round-{moment.round}/{moment.attempt}/{moment.phase.name}/{name}"
        sender.send(key, self._functions[name](moment.round, *arguments))

    def _hash(self, types: list[str], values: list[Any]) -> bytes:
        place = [self.chain.chain_id, self.address]
        return keccak(encode(["uint256", "address", *types], place + values))
