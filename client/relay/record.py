"""A relay's public record, as its events tell it. Nothing here is checked: that is the audit."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from covey.client.chain.logs import read_events
from covey.client.relay.contract import RelayContract, RelayPhase
from covey.client.relay.draw import from_words


class Ballot(NamedTuple):
    validator: str
    vote: int
    salt: bytes


class DrawKey(NamedTuple):
    key: bytes
    salt: bytes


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
    """One round, with `members` and `keys` as at its opening. `committee` is None until drawn."""

    number: int
    partner: str
    members: tuple[str, ...]
    keys: dict[str, DrawKey]
    tickets: dict[str, bytes] = field(default_factory=dict)
    committee: set[str] | None = None
    proposals: list[Proposal] = field(default_factory=list)


class Record:
    """A relay's turns, with each phase's first block (`starts`) and its `transactions`."""

    def __init__(self, contract: RelayContract, block: int | None = None) -> None:
        self.turns: list[Turn] = []
        self.starts: list[tuple[int, RelayPhase, int]] = []
        self.transactions: dict[tuple[int, RelayPhase], set[bytes]] = defaultdict(set)
        self._members: list[str] = []
        self._unsalted: dict[str, bytes] = {}
        self._keys: dict[str, DrawKey] = {}
        previous = None
        for event in read_events(
            contract.chain, contract.contract, contract.deployment_block, block
        ):
            name, arguments = event["event"], event["args"]
            if self.starts and event["transactionHash"] != previous:
                self.transactions[self.starts[-1][:2]].add(bytes(event["transactionHash"]))
            previous = event["transactionHash"]
            if name == "PhaseStarted":
                start = (arguments["round"], RelayPhase(arguments["phase"]), event["blockNumber"])
                self.starts.append(start)
            self._follow_members(name, arguments)
            if self.turns:
                _follow_turn(self.turns[-1], name, arguments)

    def decided(self) -> list[tuple[Turn, Proposal]]:
        pairs = ((turn, proposal) for turn in self.turns for proposal in turn.proposals)
        return [(turn, proposal) for turn, proposal in pairs if proposal.accepted is not None]

    def _follow_members(self, name: str, event: Any) -> None:
        match name:
            case "MemberAdmitted":
                self._members.append(event["member"])
            case "MemberRemoved" if event["member"] in self._members:
                self._members[self._members.index(event["member"])] = self._members[-1]
                self._members.pop()
            case "DrawKeyRegistered":
                self._unsalted.setdefault(event["member"], from_words(event["key"]))
            case "DrawKeySalted" if event["member"] in self._unsalted:
                key = DrawKey(self._unsalted[event["member"]], event["salt"])
                # A new table, since earlier turns share the old one. The first salt stands.
                self._keys = {event["member"]: key} | self._keys
            case "RoundOpened":
                members = tuple(self._members)
                self.turns.append(Turn(event["round"], event["partner"], members, self._keys))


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
