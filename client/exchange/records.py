"""What the chain says of an exchange federation: where it stands, and what each round did."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any

import networkx as nx
from web3.types import EventData

from covey.client.chain.aggregator import Timed
from covey.coalition.game.encoding import decode_graph, decode_partition
from covey.coalition.game.rules import Limits


class ExchangePhase(IntEnum):
    OPEN = 0
    COMMIT = 1
    CHALLENGE = 2
    PROVE = 3
    REVEAL = 4
    SCORE = 5
    PARTITION = 6
    EXCHANGE = 7
    FINISHED = 8
    HALTED = 9


class Stage(IntEnum):
    """How far a party has come in a round."""

    ABSENT = 0
    COMMITTED = 1
    PROVED = 2
    SCORED = 3
    MERGED = 4


ORGANIZER_PHASES = (ExchangePhase.OPEN, ExchangePhase.CHALLENGE, ExchangePhase.REVEAL)
_AWAITED_STAGE = {
    ExchangePhase.COMMIT: Stage.ABSENT,
    ExchangePhase.PROVE: Stage.COMMITTED,
    ExchangePhase.EXCHANGE: Stage.SCORED,
}


@dataclass(frozen=True)
class ExchangeStatus(Timed):
    """The contract at one block. During OPEN, `round` is the one about to be opened."""

    round: int
    phase: ExchangePhase
    completed: int
    missed: int
    closing: bool
    graph_outdated: bool
    published_batch_bytes: int
    stages: Mapping[str, Stage]

    @property
    def members(self) -> list[str]:
        """In the order of their numbers in the graph."""
        return list(self.stages)

    @property
    def over(self) -> bool:
        return self.phase in (ExchangePhase.FINISHED, ExchangePhase.HALTED)

    @property
    def awaited(self) -> list[str]:
        """The parties that have yet to act in this phase."""
        due = _AWAITED_STAGE.get(self.phase)
        return [party for party, stage in self.stages.items() if stage == due]

    @classmethod
    def from_contract(cls, status: Any) -> "ExchangeStatus":
        clock = status.clock
        return cls(
            round=clock.round,
            phase=ExchangePhase(clock.phase),
            deadline=clock.deadline or None,
            time=status.time,
            completed=clock.completed,
            missed=clock.missed,
            closing=clock.closing,
            graph_outdated=status.graphOutdated,
            published_batch_bytes=status.publishedBatchBytes,
            stages=dict(zip(status.members, map(Stage, status.stages), strict=True)),
        )


@dataclass(frozen=True)
class Roster:
    """A round's members, whose positions are their nodes in the graph."""

    members: list[str]
    graph: nx.Graph
    limits: Limits

    @classmethod
    def from_event(cls, event: EventData) -> "Roster":
        graph = event["args"]["graph"]
        return cls(
            list(event["args"]["members"]),
            decode_graph(graph["localities"], graph["edges"]),
            Limits(graph["coalitions"], graph["cap"], graph["localityLimit"], graph["freshStart"]),
        )

    def by_address(self, partition: bytes) -> dict[str, int]:
        return {self.members[party]: group for party, group in decode_partition(partition).items()}


@dataclass
class RoundRecord:
    """A round so far, by party address. What has not happened is None or empty.

    `previous` is the partition from which the game started. `phase_blocks` has the block in which
    each phase began, and `transactions` the hashes of those that were sent during it.
    """

    number: int
    roster: Roster | None = None
    closing: bool = False
    batch_seal: bytes | None = None
    label_seal: bytes | None = None
    commitments: dict[str, bytes] = field(default_factory=dict)
    batch: bytes = b""
    batch_commitment: bytes | None = None
    batch_salt: bytes | None = None
    batch_opening: bytes | None = None
    outputs: dict[str, bytes] = field(default_factory=dict)
    proof_transactions: dict[str, bytes] = field(default_factory=dict)
    labels: bytes | None = None
    label_salt: bytes | None = None
    scores: dict[str, int] = field(default_factory=dict)
    game_pauses: int = 0
    previous: dict[str, int] = field(default_factory=dict)
    coalitions: dict[str, int] = field(default_factory=dict)
    merged: dict[str, int] = field(default_factory=dict)
    completed: bool = False
    voided_in: ExchangePhase | None = None
    phase_blocks: dict[ExchangePhase, int] = field(default_factory=dict)
    end_block: int | None = None
    transactions: dict[ExchangePhase, list[bytes]] = field(default_factory=dict)

    @property
    def members(self) -> list[str]:
        return self.roster.members if self.roster else []

    def partners(self, party: str) -> list[str]:
        """The others in `party`'s coalition."""
        own = self.coalitions.get(party)
        return [peer for peer, group in self.coalitions.items() if group == own and peer != party]

    def replay(self, events: Iterable[EventData]) -> None:
        """Fill in the record from the round's events, in their order."""
        phase, last_transaction, chunks = None, None, []
        for event in events:
            transaction, arguments = bytes(event["transactionHash"]), event["args"]
            if phase is not None and transaction != last_transaction:
                self.transactions.setdefault(phase, []).append(transaction)
            last_transaction = transaction
            if event["event"] == "PhaseStarted":
                phase = ExchangePhase(arguments["phase"])
                self.phase_blocks[phase] = event["blockNumber"]
            elif event["event"] == "BatchPublished":
                chunks.append(arguments["chunk"])
            elif "party" in arguments:
                self._note_party(event["event"], arguments, transaction)
            else:
                self._note_step(event["event"], arguments, event["blockNumber"])
        self.batch = b"".join(chunks)

    def _note_party(self, name: str, arguments: Mapping[str, Any], transaction: bytes) -> None:
        party = arguments["party"]
        match name:
            case "Committed":
                self.commitments[party] = arguments["model"]
            case "Proved":
                self.outputs[party] = arguments["outputs"]
                self.proof_transactions[party] = transaction
            case "Scored":
                self.scores[party] = arguments["score"]
            case "Merged":
                self.merged[party] = arguments["neurons"]

    def _note_step(self, name: str, arguments: Mapping[str, Any], block: int) -> None:
        match name:
            case "RoundOpened":
                self.closing = arguments["closing"]
                self.batch_seal, self.label_seal = arguments["batchSeal"], arguments["labelSeal"]
            case "BatchRevealed":
                self.batch_commitment, self.batch_salt = arguments["commitment"], arguments["salt"]
                self.batch_opening = arguments["opening"]
            case "LabelsRevealed":
                self.labels, self.label_salt = arguments["labels"], arguments["salt"]
            case "GamePaused":
                self.game_pauses += 1
            case "Partitioned" if self.roster:
                self.previous = self.roster.by_address(arguments["previous"])
                self.coalitions = self.roster.by_address(arguments["partition"])
            case "RoundCompleted":
                self.completed, self.end_block = True, block
            case "RoundVoided":
                self.voided_in, self.end_block = ExchangePhase(arguments["phase"]), block
