"""A relay's public record, as its events tell it. Nothing here is checked: that is the audit."""

from collections import defaultdict
from dataclasses import dataclass, field
from operator import itemgetter
from typing import Any, NamedTuple

from covey.client.chain.logs import read_events
from covey.client.chain.membership import Attendance
from covey.client.chain.mined import MinedHash
from covey.client.relay.contract import NO_PARTNER, RelayContract
from covey.client.relay.draw import from_words
from covey.client.relay.moment import RelayPhase
from covey.client.relay.sites import Declaration
from covey.client.relay.sums import sum_records


class Ballot(NamedTuple):
    validator: str
    vote: int
    salt: bytes


class DrawKey(NamedTuple):
    key: bytes
    salt: bytes


class Enrolled(NamedTuple):
    first_round: int
    declaration: Declaration


class ProvedResult(NamedTuple):
    model: bytes
    data: bytes
    outputs: bytes
    proof: bytes


@dataclass
class Proposal:
    """One try of a turn. `seals` are those that were posted before any vote was revealed."""

    attempt: int
    model: bytes
    seals: list[tuple[str, bytes]] = field(default_factory=list)
    ballots: list[Ballot] = field(default_factory=list)
    accepted: bool | None = None


@dataclass
class Turn:
    """One round, with its members and their keys as at its opening.

    A hidden sum has no `partner`. `committee` is None until it is drawn.
    """

    number: int
    partner: str | None
    members: tuple[str, ...]
    keys: dict[str, DrawKey]
    abstainers: frozenset[str]
    away: frozenset[str] = frozenset()
    tickets: dict[str, bytes] = field(default_factory=dict)
    committee: set[str] | None = None
    proposals: list[Proposal] = field(default_factory=list)

    @property
    def candidates(self) -> set[str]:
        """The members that may vote."""
        return set(self.members) - self.abstainers - self.away - {self.partner}

    @property
    def voters_away(self) -> int:
        """How many more might have voted, had they not paused or been leaving."""
        return len(self.away - self.abstainers)


class Record:
    """A relay's turns, sums and results, with each phase's first block and its `transactions`.

    `named` has the commitment that each member derived from the final model.
    """

    def __init__(self, contract: RelayContract, block: int | None = None) -> None:
        self.turns: list[Turn] = []
        self.starts: list[tuple[int, RelayPhase, int]] = []
        self.transactions: dict[tuple[int, RelayPhase], set[MinedHash]] = defaultdict(set)
        self.members: list[str] = []
        self.sites: dict[str, Enrolled] = {}
        self.named: dict[str, bytes] = {}
        self.results: dict[str, ProvedResult] = {}
        self._away: set[str] = set()
        self._unsalted: dict[str, bytes] = {}
        self._keys: dict[str, DrawKey] = {}
        chain, previous = contract.chain, None
        span = contract.deployment_block, chain.head().number if block is None else block
        events = [one for at in contract.event_sources for one in read_events(chain, at, *span)]
        events.sort(key=itemgetter("blockNumber", "transactionIndex", "logIndex"))
        self.sums = {found.number: found for found in sum_records(events)}
        for event in events:
            name, arguments = event["event"], event["args"]
            if self.starts and event["transactionHash"] != previous:
                self.transactions[self.starts[-1][:2]].add(MinedHash.of(event))
            previous = event["transactionHash"]
            if name == "PhaseStarted":
                phase = contract.phases[arguments["phase"]]
                self.starts.append((arguments["round"], phase, event["blockNumber"]))
            self._follow_sites(name, arguments)
            self._follow_members(name, arguments)
            if self.turns:
                _follow_turn(self.turns[-1], name, arguments)

    def decided(self) -> list[tuple[Turn, Proposal]]:
        pairs = ((turn, proposal) for turn in self.turns for proposal in turn.proposals)
        return [(turn, proposal) for turn, proposal in pairs if proposal.accepted is not None]

    def _follow_members(self, name: str, event: Any) -> None:
        match name:
            case "MemberAdmitted":
                self.members.append(event["member"])
            case "MemberRemoved" if event["member"] in self.members:
                self.members[self.members.index(event["member"])] = self.members[-1]
                self.members.pop()
                self._away.discard(event["member"])
            case "AttendanceSet" if event["attendance"] == Attendance.PRESENT:
                self._away.discard(event["member"])
            case "AttendanceSet":
                self._away.add(event["member"])
            case "DrawKeyRegistered":
                self._unsalted.setdefault(event["member"], from_words(event["key"]))
            case "DrawKeySalted" if event["member"] in self._unsalted:
                key = DrawKey(self._unsalted[event["member"]], event["salt"])
                # A new table, since earlier turns share the old one. The first salt stands.
                self._keys = {event["member"]: key} | self._keys
            case "RoundOpened":
                partner = None if event["partner"] == NO_PARTNER else event["partner"]
                silent = (
                    member for member, site in self.sites.items() if not site.declaration.votes
                )
                self.turns.append(
                    Turn(
                        event["round"],
                        partner,
                        tuple(self.members),
                        self._keys,
                        frozenset(silent),
                        frozenset(self._away),
                    )
                )

    def _follow_sites(self, name: str, event: Any) -> None:
        match name:
            case "Enrolled":
                first_round, *declared = event["site"].values()
                self.sites[event["member"]] = Enrolled(first_round, Declaration(*declared))
            case "ModelCollected" if "commitment" in event:
                self.named[event["member"]] = event["commitment"]
            case "ResultProved":
                parts = (event[part] for part in ProvedResult._fields)
                self.results[event["member"]] = ProvedResult(*parts)


def _follow_turn(turn: Turn, name: str, event: Any) -> None:
    latest = turn.proposals[-1] if turn.proposals else None
    match name:
        case "Proposed":
            turn.proposals.append(Proposal(event["attempt"], event["model"]))
        case "TicketPosted":
            turn.tickets[event["member"]] = from_words(event["signature"])
        case "CommitteeDrawn":
            turn.committee = set(event["validators"])
        case "VoteSealed" if latest and not latest.ballots:
            latest.seals.append((event["validator"], event["seal"]))
        case "VoteRevealed" if latest:
            latest.ballots.append(Ballot(event["validator"], event["vote"], event["salt"]))
        case "Decided" if latest:
            latest.accepted = event["accepted"]
