"""The contract of the hidden sum (HiddenSum.sol), typed, and each sum as its events tell it."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from web3.types import EventData

from covey.client.chain.calldata import bytes_argument
from covey.client.chain.connection import Chain
from covey.client.chain.logs import read_events
from covey.client.chain.mined import MinedHash
from covey.client.chain.transactions import Sender
from covey.client.relay.moment import NO_HASH, Moment, act, bound_hash
from covey.coalition.summing.dealing import Posted

_PROOF_ARGUMENT = 4


class SumOutcome(NamedTuple):
    """What a member made of a sum: the hashes of proposal and course, and a bit for each seat.

    `moved` says that the next round trains from another model. The default is a void round's.
    """

    model: bytes = NO_HASH
    course: bytes = NO_HASH
    contributors: int = 0
    moved: bool = False


@dataclass
class SumRecord:
    """The posts of one sum, by seat. `course` is the hash of the one that it started from."""

    number: int
    roster: list[str]
    weights: list[int]
    course: bytes
    most_seats: int
    posted: dict[int, Posted] = field(default_factory=dict)
    transactions: dict[int, MinedHash] = field(default_factory=dict)  # with the proofs
    reports: dict[int, bytes] = field(default_factory=dict)
    vouches: dict[int, int] = field(default_factory=dict)
    was_added: bool = False  # whether it came as far as the Add phase
    outcomes: dict[int, SumOutcome] = field(default_factory=dict)
    agreed: SumOutcome | None = None

    @property
    def footing(self) -> bytes:
        """A hash of all that a dealing depends on. A reorganisation may change it."""
        fixed = self.number, self.roster, self.weights, self.course, self.most_seats
        return hashlib.sha256(repr(fixed).encode()).digest()

    @property
    def contributors(self) -> list[str]:
        bits = self.agreed.contributors if self.agreed else 0
        return [member for seat, member in enumerate(self.roster) if bits >> seat & 1]


def sum_records(events: Iterable[EventData]) -> list[SumRecord]:
    """The sums that begin among these events."""
    records: list[SumRecord] = []
    for event in events:
        if event["event"] == "SumBegun":
            begun = event["args"]
            roster, weights = list(begun["roster"]), list(begun["weights"])
            rest = begun["course"], begun["mostSeats"]
            records.append(SumRecord(begun["round"], roster, weights, *rest))
        elif records:
            _follow(records[-1], event)
    return records


def _follow(record: SumRecord, event: EventData) -> None:
    post = event["args"]
    seat = record.roster.index(post["member"]) if post.get("member") in record.roster else -1
    match event["event"]:
        case "UpdateCommitted":
            record.posted[seat] = Posted(record.weights[seat], post["commitment"], post["notice"])
            record.transactions[seat] = MinedHash.of(event)
        case "Checked":
            record.reports[seat] = post["report"]
        case "Vouched":
            record.vouches[seat] = post["dealers"]
        case "AddingBegun":
            record.was_added = True
        case "Added":
            record.outcomes[seat] = SumOutcome(**post["outcome"])
        case "SumAgreed":
            record.agreed = SumOutcome(**post["outcome"])


class SumContract:
    def __init__(self, chain: Chain, address: str) -> None:
        self._chain, self.contract = chain, chain.contract("HiddenSum", address)
        self._functions = self.contract.functions

    def circuit_hash(self) -> bytes:
        return bytes(self._chain.call(self._functions.circuit()))

    def course(self, block: int) -> bytes:
        """The hash of the latest course, or zeros before the first sum."""
        return bytes(self._chain.call(self._functions.standing(), block=block)[0])

    def recent(self, block: int) -> list[SumRecord]:
        """The latest sum at this block, after any earlier ones that bear on it."""
        _, since = self._chain.call(self._functions.standing(), block=block)
        return sum_records(read_events(self._chain, self.contract, since, block))

    def proof(self, record: SumRecord, seat: int) -> bytes:
        return bytes_argument(self._chain, record.transactions[seat], _PROOF_ARGUMENT)

    def context(self, number: int) -> bytes:
        """What binds a round's messages to this chain, contract and round."""
        return bound_hash(self._chain, self.contract, uint32=number)

    def proof_context(self, number: int, member: str) -> bytes:
        return bound_hash(self._chain, self.contract, uint32=number, address=member)

    def commit(
        self, sender: Sender, moment: Moment, circuit: bytes, posted: Posted, proof: bytes
    ) -> None:
        parts = circuit, posted.commitment, posted.notice, proof
        act(sender, moment, self._functions.commit(moment.round, *parts))

    def sit_out(self, sender: Sender, moment: Moment) -> None:
        act(sender, moment, self._functions.sitOut(moment.round))

    def check(self, sender: Sender, moment: Moment, report: bytes) -> None:
        act(sender, moment, self._functions.check(moment.round, report))

    def vouch(self, sender: Sender, moment: Moment, dealers: int) -> None:
        act(sender, moment, self._functions.vouch(moment.round, dealers))

    def add(self, sender: Sender, moment: Moment, outcome: SumOutcome) -> None:
        act(sender, moment, self._functions.add(moment.round, tuple(outcome)))
