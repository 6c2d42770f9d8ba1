"""What the chain says of an exchange federation: where it stands, and what each round did."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, ClassVar

import networkx as nx
from web3.types import EventData

from covey.client.chain.aggregator import Timed
from covey.client.chain.mined import MinedHash
from covey.coalition.game.encoding import decode_graph, decode_partition
from covey.coalition.game.rules import Limits


class ExchangePhase(IntEnum):
    OPEN = 0
    COMMIT = 1
    CHALLENGE = 2
    PROVE = 3
    PARTITION = 4
    EXCHANGE = 5
    FINISHED = 6
    HALTED = 7


class Stage(IntEnum):
    """How far a party has come in a round."""

    ABSENT = 0
    COMMITTED = 1
    ACKNOWLEDGED = 2
    PENDING = 3  # its proof is posted, and not checked
    PROVED = 4
    MERGED = 5
    AWAY = 6  # it had paused, or was leaving, when the round opened


ORGANIZER_PHASES = (ExchangePhase.OPEN, ExchangePhase.CHALLENGE)
AWAITED_STAGES = {
    ExchangePhase.COMMIT: (Stage.ABSENT,),
    ExchangePhase.PROVE: (Stage.COMMITTED, Stage.ACKNOWLEDGED),
    ExchangePhase.EXCHANGE: (Stage.PROVED,),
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
    batches_left: int
    stages: Mapping[str, Stage]

    @property
    def members(self) -> list[str]:
        """The members, in the order of their numbers in the graph."""
        return list(self.stages)

    @property
    def over(self) -> bool:
        return self.phase in (ExchangePhase.FINISHED, ExchangePhase.HALTED)

    @property
    def awaited(self) -> list[str]:
        """The parties that have yet to act in this phase."""
        due = AWAITED_STAGES.get(self.phase, ())
        return [party for party, stage in self.stages.items() if stage in due]

    @property
    def pending(self) -> list[str]:
        """The parties whose proofs can be checked now."""
        posted = (party for party, stage in self.stages.items() if stage is Stage.PENDING)
        return [*posted] if self.phase == ExchangePhase.PROVE else []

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
            batches_left=clock.batchesLeft,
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


@dataclass(frozen=True)
class PostedBatch:
    """A batch's hiding commitment, and the SHA-256 of its file and its courier's certificate."""

    commitment: bytes
    digest: bytes
    fingerprint: bytes


@dataclass(frozen=True)
class ProvedSlice:
    """The hiding commitment to a slice's results, and the transaction that holds its proof."""

    carry: bytes
    transaction: MinedHash


@dataclass(frozen=True)
class PostedProof:
    """A proof that the contract has verified up to its pairing. Its outputs may be false.

    `pending` and `pairing` are what a check must hand back to the contract.
    """

    outputs: bytes
    pending: tuple[Any, ...]
    pairing: bytes
    transaction: MinedHash


@dataclass
class RoundRecord:
    """A round so far, by party address. What has not happened is None or empty.

    A proof is in `unchecked` until its pairing has held, and only then in `outputs`. `proof_scores`
    count only once the round is scored. `charged` says that it was the organizer's miss. `previous`
    is the partition from which the game started. `phase_blocks` has the block in which each phase
    began, and `transactions` the hashes of those that were sent during it.
    """

    number: int
    roster: Roster | None = None
    closing: bool = False
    commitments: dict[str, bytes] = field(default_factory=dict)
    batch: PostedBatch | None = None
    acknowledged: list[str] = field(default_factory=list)
    slices: dict[str, list[ProvedSlice]] = field(default_factory=dict)
    unchecked: dict[str, PostedProof] = field(default_factory=dict)
    outputs: dict[str, bytes] = field(default_factory=dict)
    proof_transactions: dict[str, MinedHash] = field(default_factory=dict)
    proof_scores: dict[str, int] = field(default_factory=dict)
    game_pauses: int = 0
    previous: dict[str, int] = field(default_factory=dict)
    coalitions: dict[str, int] = field(default_factory=dict)
    merged: dict[str, int] = field(default_factory=dict)
    completed: bool = False
    voided_in: IntEnum | None = None
    charged: bool = False
    phase_blocks: dict[IntEnum, int] = field(default_factory=dict)
    end_block: int | None = None
    transactions: dict[IntEnum, list[MinedHash]] = field(default_factory=dict)

    phases: ClassVar[tuple[IntEnum, ...]] = tuple(ExchangePhase)  # by their numbers on chain

    @property
    def is_scored(self) -> bool:
        """Whether enough parties vouched for the batch that the proofs' scores count."""
        return self.completed or ExchangePhase.PARTITION in self.phase_blocks

    @property
    def scores(self) -> dict[str, int]:
        return self.proof_scores if self.is_scored else {}

    @property
    def members(self) -> list[str]:
        return self.roster.members if self.roster else []

    def partners(self, party: str) -> list[str]:
        """The others in `party`'s coalition."""
        own = self.coalitions.get(party)
        return [peer for peer, group in self.coalitions.items() if group == own and peer != party]

    def replay(self, events: Iterable[EventData]) -> None:
        """Fill in the record from the round's events, in their order."""
        phase, last_transaction = None, None
        for event in events:
            transaction, arguments = MinedHash.of(event), event["args"]
            if phase is not None and transaction != last_transaction:
                self.transactions.setdefault(phase, []).append(transaction)
            last_transaction = transaction
            if event["event"] == "PhaseStarted":
                phase = self.phases[arguments["phase"]]
                self.phase_blocks[phase] = event["blockNumber"]
            elif "party" in arguments:
                self._note_party(event["event"], arguments, transaction)
            else:
                self._note_round(event["event"], arguments, event["blockNumber"])

    def _note_party(self, name: str, arguments: Mapping[str, Any], transaction: MinedHash) -> None:
        party = arguments["party"]
        match name:
            case "Committed":
                self.commitments[party] = arguments["model"]
            case "Acknowledged":
                self.acknowledged.append(party)
            case "SliceProved":
                earlier = self.slices.get(party, [])[: arguments["number"]]
                self.slices[party] = [*earlier, ProvedSlice(arguments["carry"], transaction)]
            case "ProofPosted":
                pending = tuple(arguments["pending"].values())
                self.unchecked[party] = PostedProof(
                    arguments["outputs"], pending, arguments["pairing"], transaction
                )
            case "Proved":
                if posted := self.unchecked.pop(party, None):
                    self.outputs[party] = posted.outputs
                    self.proof_transactions[party] = posted.transaction
                self.proof_scores[party] = arguments["score"]
            case "Merged":
                self.merged[party] = arguments["neurons"]

    def _note_round(self, name: str, arguments: Mapping[str, Any], block: int) -> None:
        match name:
            case "RoundOpened":
                self.closing = arguments["closing"]
            case "BatchPosted":
                self.batch = PostedBatch(
                    arguments["commitment"], arguments["digest"], arguments["fingerprint"]
                )
            case "GamePaused":
                self.game_pauses += 1
            case "Partitioned" if self.roster:
                self.previous = self.roster.by_address(arguments["previous"])
                self.coalitions = self.roster.by_address(arguments["partition"])
            case "RoundCompleted":
                self.completed, self.end_block = True, block
            case "RoundVoided":
                self.voided_in, self.end_block = self.phases[arguments["phase"]], block
                self.charged = arguments["charged"]
