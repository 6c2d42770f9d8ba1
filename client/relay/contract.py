"""The relay aggregator, typed. Every action may be repeated after a crash, to no effect."""

import logging
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from math import inf
from typing import Any, ClassVar, NamedTuple

from eth_abi.abi import encode
from eth_utils.crypto import keccak
from web3.constants import ADDRESS_ZERO
from web3.contract.contract import Contract

from covey.client.chain.aggregator import Aggregator, Timed
from covey.client.chain.artifacts import Artifact
from covey.client.chain.errors import Reverted
from covey.client.chain.manifest import (
    check_creation,
    check_stateless_code,
    manifest_arguments,
    publish_manifest,
)
from covey.client.chain.overtaken import DEADLINE_RENEWED, unless_overtaken
from covey.client.chain.transactions import Sender
from covey.client.relay.draw import from_words, public_key, sign, to_words
from covey.client.relay.moment import Moment, RelayPhase, act, bound_hash
from covey.client.relay.sites import SitesContract
from covey.client.relay.sums import SumContract
from covey.client.relay.terms import RelayTerms
from covey.prover import domains

TOO_LATE = ("WrongStep", "DeadlinePassed", "NotAwaited", "RoundInProgress", "RoundsOver")
NO_PARTNER = ADDRESS_ZERO
CANNOT_OPEN = {
    "TooFewValidators": "Too few members are left, or too few of them vote",
    "TooManyForASum": 'A hidden sum takes at most 255 members; partners = "one" takes more',
    "TooManyAway": "Too many members have paused or left",
}
_PAGE = 200

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class RelayStatus(Timed):
    """The relay's state at one block. `model` is the accepted one's hash; `decisions` a count.

    `parallel` says that proposals are hidden sums, which have no partner.
    """

    block: int
    moment: Moment
    partner: str
    model: bytes
    proposal: bytes
    decisions: int
    parallel: bool = False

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
    phases: ClassVar[tuple[RelayPhase, ...]] = tuple(RelayPhase)  # as the contract numbers them
    has_proofs: ClassVar[bool] = True

    @classmethod
    def deploy(
        cls,
        sender: Sender,
        terms: RelayTerms,
        sum_circuit: bytes,
        seal_circuits: Mapping[int, bytes],
        manifest: bytes,
    ) -> "RelayContract":
        """Deploy, or finish doing so. Circuits go by their hashes. The sender is the organizer."""
        circuits = sum_circuit, list(seal_circuits.items())
        arguments = (terms.to_contract(), *circuits, *manifest_arguments(manifest))
        verifier = sender.deploy("verifier", "Verifier").address
        judge = sender.deploy("judge", "Judge").address
        key = f"relay/{keccak(text=repr(arguments)).hex()}"
        address = sender.deploy(key, cls.artifact, verifier, judge, *arguments).address
        publish_manifest(sender, address, manifest)
        return cls(sender.chain, address)

    @cached_property
    def sites(self) -> SitesContract:
        return SitesContract(self.chain, self._parts[1], self.deployment_block)

    @cached_property
    def sums(self) -> SumContract:
        return SumContract(self.chain, self._parts[2])

    @property
    def event_sources(self) -> list[Contract]:
        return [self.contract, self.sites.contract, self.sums.contract]

    @cached_property
    def _parts(self) -> list[str]:
        return list(self.chain.call(self._functions.parts()))

    def check_code(self) -> None:
        """Raise `ForeignCode` unless the code is ours. The aggregator's creates its parts."""
        check_creation(self.chain, self.address, self.artifact)
        check_stateless_code(self.chain, self._parts[0], "Verifier")
        check_stateless_code(self.chain, self.chain.call(self._functions.judge()), "Judge")

    def terms(self) -> RelayTerms:
        return RelayTerms.from_contract(self.chain.call(self._functions.terms()))

    def status(self) -> RelayStatus:
        head = self.chain.head()
        clock, *rest = self.chain.call(self._functions.status(), block=head.number)
        moment = Moment(clock.round, clock.attempt, self.phases[clock.phase])
        times = clock.deadline or None, head.timestamp
        return RelayStatus(*times, head.number, moment, *rest, lag=head.lag)

    def outlast(self, sender: Sender, moment: Moment) -> None:
        self.wait(sender, lambda now: now.moment != moment)

    def expiry(self, moment: Moment, margin: float = 0) -> Callable[[], bool]:
        """A test of whether this phase has ended, or has under `margin` seconds left."""

        def expired() -> bool:
            now = self.status()
            return now.moment != moment or now.seconds_left < margin or now.over

        return expired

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
        return bound_hash(self.chain, self.contract, address=account, uint32=number, bytes32=salt)

    def vote_seal(
        self, number: int, attempt: int, proposal: bytes, voter: str, vote: int, salt: bytes
    ) -> bytes:
        subject = bound_hash(
            self.chain, self.contract, uint32=number, uint8=attempt, bytes32=proposal
        )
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

    def advance(self, sender: Sender, status: RelayStatus) -> None:
        attendance = self.attendance() if status.moment.phase is RelayPhase.OPEN else ([], [])
        try:
            with unless_overtaken([*TOO_LATE, DEADLINE_RENEWED]):
                self._act(sender, status.moment, "advance", *map(int, status.moment[1:]))
        except Reverted as refusal:
            if refusal.name not in CANNOT_OPEN:
                raise
            logger.warning("%s; waiting for the members to change.", CANNOT_OPEN[refusal.name])
            terms = self.terms()
            left = terms.patience * terms.deadlines.propose - status.seconds_overdue
            self.await_change(status.moment, attendance, status.time + left if left >= 0 else inf)

    def attendance(self) -> tuple[list[str], list[str]]:
        """The members, and those of them that are away."""
        return self.membership.members(), list(self.membership.away())

    def await_change(
        self, moment: Moment, attendance: tuple[list[str], list[str]], given_up_after: float = inf
    ) -> None:
        """Wait until a round that could not open has opened, or might, or might be given up."""

        def has_changed() -> bool:
            now = self.status()
            is_over = now.moment != moment or now.time > given_up_after
            return is_over or self.attendance() != attendance

        self.chain.wait_until(has_changed)

    def _act(self, sender: Sender, moment: Moment, name: str, *arguments: Any) -> None:
        act(sender, moment, self._functions[name](moment.round, *arguments))
