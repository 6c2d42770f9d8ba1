"""The exchange aggregator, typed. Every action may be repeated after a crash, to no effect."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import astuple, replace
from typing import Any, ClassVar

import networkx as nx
from eth_abi.abi import encode
from eth_utils.crypto import keccak
from web3.contract.contract import ContractFunction
from web3.types import EventData, TxReceipt

from covey.client.chain.aggregator import Aggregator
from covey.client.chain.artifacts import Artifact
from covey.client.chain.calldata import bytes_argument
from covey.client.chain.errors import ChainError, ChainUnreachable, Reverted, RpcRefused
from covey.client.chain.logs import read_events
from covey.client.chain.manifest import (
    check_creation,
    check_stateless_code,
    manifest_arguments,
    publish_manifest,
)
from covey.client.chain.mined import MinedHash
from covey.client.chain.overtaken import DEADLINE_RENEWED, is_overtaken, unless_overtaken
from covey.client.chain.transactions import Sender
from covey.client.exchange.records import (
    ExchangePhase,
    ExchangeStatus,
    PostedBatch,
    Roster,
    RoundRecord,
)
from covey.client.exchange.terms import ExchangeTerms
from covey.coalition.game.encoding import encode_edges, encode_localities
from covey.coalition.game.rules import Limits, check_feasible
from covey.prover.limits import USUAL_TRANSACTION_BYTES

AGGREGATOR, VERIFIER, GAME = "ExchangeAggregator", "Verifier", "Game"
MAX_CIRCUIT_BYTES = 70_000  # storing more as code would not fit one transaction
TOO_LATE = ("DeadlinePassed", "WrongPhase", "WrongRound")
GAME_GAS = 10_000_000  # the largest game takes 8M to load; a last turn and saving come on top
_GAME_GAS_STEP = 1_000_000
_PROOF_ARGUMENT = 4
_MOST_IN_A_CHECK = 128  # about 5M gas
_CHECK_HEAD_BYTES, _PENDING_BYTES = 1000, 128
_MOST_IN_A_SMALL_GAME = 32  # such a game always fits a transaction together with a check


class GameStuck(ChainError):
    """The game cannot go on, most likely because one turn costs more gas than the chain allows."""


class ExchangeContract(Aggregator[ExchangeStatus]):
    protocol = "exchange"
    artifact: ClassVar[str | Artifact] = AGGREGATOR
    verifier_artifact: ClassVar[str | Artifact] = VERIFIER
    game_artifact: ClassVar[str | Artifact] = GAME
    record_type: ClassVar[type[RoundRecord]] = RoundRecord

    @classmethod
    def deploy(
        cls,
        sender: Sender,
        terms: ExchangeTerms,
        circuit: bytes,
        manifest: bytes,
        slice_circuit: bytes = b"",
        *,
        verifier: str | Artifact = VERIFIER,
        game: str | Artifact = GAME,
        aggregator: str | Artifact = AGGREGATOR,
    ) -> "ExchangeContract":
        """Deploy all three contracts, or finish doing so. The sender becomes the organizer."""
        if (longest := max(len(circuit), len(slice_circuit))) > MAX_CIRCUIT_BYTES:
            raise ChainError(
                f"the model has too many layers: its circuit takes {longest:,} bytes, "
                f"and the contract holds {MAX_CIRCUIT_BYTES:,}"
            )
        arguments = (terms.to_settings(keccak(circuit)), *manifest_arguments(manifest))
        verifier_address = sender.deploy("verifier", verifier).address
        game_address = sender.deploy("game", game).address
        key = f"exchange/{keccak(text=repr(arguments)).hex()}"
        address = sender.deploy(key, aggregator, verifier_address, game_address, *arguments).address
        deployed = cls(sender.chain, address)
        if not deployed.circuit():
            sender.send("circuit", deployed._functions.storeCircuit(circuit))
        if slice_circuit and not deployed.slice_circuit():
            sender.send("slice-circuit", deployed._functions.storeCircuit(slice_circuit))
        publish_manifest(sender, address, manifest)
        return deployed

    def check_code(self) -> None:
        """Raise `ForeignCode` unless aggregator, verifier and game are those that we ship."""
        chain, functions = self.chain, self._functions
        check_creation(chain, self.address, self.artifact)
        check_stateless_code(chain, chain.call(functions.verifier()), self.verifier_artifact)
        check_stateless_code(chain, chain.call(functions.game()), self.game_artifact)

    def terms(self) -> ExchangeTerms:
        return ExchangeTerms.from_settings(self.chain.call(self._functions.settings()))

    def circuit(self) -> bytes:
        return bytes(self.chain.call(self._functions.circuit()))

    def slice_circuit(self) -> bytes:
        return bytes(self.chain.call(self._functions.sliceCircuit()))

    def status(self) -> ExchangeStatus:
        head = self.chain.head()
        status = self.chain.call(self._functions.status(), block=head.number)
        return replace(ExchangeStatus.from_contract(status), time=head.timestamp, lag=head.lag)

    def round(self, number: int) -> RoundRecord:
        events = [
            event
            for event in self._events_during(number, self.contract)
            if event["args"].get("round") == number
        ]
        opening = next((event for event in events if event["event"] == "RoundOpened"), None)
        record = self.record_type(number, self._roster_of(opening) if opening else None)
        record.replay(events)
        return record

    def last_rounds(self, party: str) -> tuple[int, int]:
        """The last round in which a party committed, and the last in which it merged, or 0."""
        committed, merged = (
            read_events(self.chain, event, self.deployment_block, party=party)
            for event in (self.contract.events.Committed, self.contract.events.Merged)
        )
        return (
            committed[-1]["args"]["round"] if committed else 0,
            merged[-1]["args"]["round"] if merged else 0,
        )

    def proof_in(self, transaction: MinedHash) -> bytes:
        """The proof in a call of `prove` or `proveSlice`."""
        return bytes_argument(self.chain, transaction, _PROOF_ARGUMENT)

    def mismatch(self, record: RoundRecord, first: str, second: str) -> list[int]:
        """The neurons in which two parties' signatures differ, among those that publish bits."""
        view = self._functions.mismatch(
            record.number, first, record.outputs[first], second, record.outputs[second]
        )
        # The contract holds a party's outputs only until its next commitment.
        return list(self.chain.call(view, block=record.end_block))

    def context(self, number: int, party: str) -> bytes:
        """What binds a proof to this chain, contract, round and party."""
        return self.hash_round(number, ["address"], [party])

    def game_seed(self, number: int) -> bytes:
        return self.hash_round(number, [], [])

    def probe_seed(self, record: RoundRecord) -> bytes:
        """The probes' seed. It follows from the commitments, so the organizer cannot pick it."""
        return self.hash_round(record.number, ["bytes[]"], [[*record.commitments.values()]])

    def set_graph(self, sender: Sender, graph: nx.Graph, limits: Limits) -> TxReceipt:
        """Set the game's graph, whose nodes are positions in `status().members`."""
        check_feasible(graph, limits)
        number = self.status().round
        earlier = len(self._events_during(number, self.contract.events.GraphSet))
        rules = (limits.coalitions, limits.cap, limits.locality_limit, limits.fresh_start)
        call = self._functions.setGraph((*rules, encode_localities(graph), encode_edges(graph)))
        return sender.send(f"round-{number}/graph/{earlier}", call)

    def open_round(self, sender: Sender, number: int, close_early: bool = False) -> TxReceipt:
        return self._act(sender, "open", number, close_early)

    def commit(self, sender: Sender, number: int, model: bytes) -> TxReceipt:
        return self._act(sender, "commit", number, model)

    def post_batch(self, sender: Sender, number: int, batch: PostedBatch) -> TxReceipt:
        return self._act(sender, "postBatch", number, *astuple(batch))

    def acknowledge(self, sender: Sender, number: int) -> TxReceipt:
        return self._act(sender, "acknowledge", number)

    def prove_slice(
        self,
        sender: Sender,
        number: int,
        model: bytes,
        batch: bytes,
        carry: bytes,
        proof: bytes,
        place: int,
        gas: int | None = None,
    ) -> TxReceipt:
        """Send slice `place`. `batch` is the posted commitment, then the earlier carries."""
        call = self._functions.proveSlice(number, model, batch, carry, proof, place)
        return sender.send(f"round-{number}/proveSlice/{keccak(batch + carry).hex()}", call, gas)

    def prove(
        self,
        sender: Sender,
        number: int,
        model: bytes,
        batch_commitment: bytes,
        outputs: bytes,
        proof: bytes,
        gas: int | None = None,
    ) -> TxReceipt:
        """Post a proof. Unless the phase is in its last quarter, it counts after `check_proofs`."""
        arguments, hint = (number, model, batch_commitment, outputs, proof), 0
        # The hint only saves gas. A refusal is left to the sender, which may have sent it before.
        with suppress(Reverted, RpcRefused):
            hint = self.chain.call(self._functions.prove(*arguments, 0), sender.account.address)
        return self._act(sender, "prove", *arguments, hint, gas=gas)

    def check_proofs(
        self,
        sender: Sender,
        number: int,
        parties: Sequence[str] | None = None,
        and_play: bool = False,
    ) -> list[str]:
        """Have these parties' posted proofs scored, or all. Gives the parties of the false ones.

        Those are found by asking the node, so they cost no gas. With `and_play`, a check that ends
        the phase plays a small game too, which saves a transaction.
        """
        record = self.round(number)
        posted = [party for party in record.unchecked if parties is None or party in parties]
        if not (posted and record.batch):
            return []
        room = USUAL_TRANSACTION_BYTES - _CHECK_HEAD_BYTES - len(record.batch.commitment)
        each = _PENDING_BYTES + len(record.unchecked[posted[0]].pairing)
        most = min(room // each, _MOST_IN_A_CHECK) or 1
        scored = [*record.outputs]
        for start in range(0, len(posted), most):
            if true := self._true_among(record, posted[start : start + most]):
                scored += true
                ends = and_play and len(scored) == len(record.commitments)
                budget = GAME_GAS if ends and len(record.members) <= _MOST_IN_A_SMALL_GAME else 0
                key = f"round-{number}/checkProofs/{keccak(text=''.join(true)).hex()}"
                sender.send(key, self._check_call(record, true, budget))
        return [party for party in posted if party not in scored]

    def settle(self, sender: Sender, number: int, game_gas: int = GAME_GAS) -> None:
        """Play the game to its end. Others may do the same meanwhile."""
        with unless_overtaken(TOO_LATE):
            while self._is_in(number, ExchangePhase.PARTITION):
                self._play_on(sender, number, game_gas)

    def report_merged(self, sender: Sender, number: int, neurons: int) -> TxReceipt:
        """End this party's round. `neurons` counts bad ones too, which hides what was chosen."""
        return self._act(sender, "reportMerged", number, neurons)

    def advance(self, sender: Sender, status: ExchangeStatus) -> None:
        call = self._functions.advance(status.round, int(status.phase))
        with unless_overtaken([*TOO_LATE, DEADLINE_RENEWED]):
            sender.send(f"round-{status.round}/advance/{status.phase.name}", call)

    def _act(
        self, sender: Sender, name: str, number: int, *arguments: Any, gas: int | None = None
    ) -> TxReceipt:
        return sender.send(f"round-{number}/{name}", self._functions[name](number, *arguments), gas)

    def _check_call(self, record: RoundRecord, parties: list[str], budget: int) -> ContractFunction:
        proofs = [record.unchecked[party] for party in parties]
        return self._functions.checkProofs(
            record.number,
            record.batch.commitment if record.batch else b"",
            [proof.pending for proof in proofs],
            b"".join(proof.pairing for proof in proofs),
            budget,
        )

    def _true_among(self, record: RoundRecord, parties: list[str]) -> list[str]:
        """The parties whose posted proofs hold, found by halving."""
        try:
            self.chain.call(self._check_call(record, parties, 0))
        except Reverted as refusal:
            if refusal.name != "InvalidProof":
                raise
            half = len(parties) // 2
            halves = (parties[:half], parties[half:]) if half else ()
            return [party for some in halves for party in self._true_among(record, some)]
        return parties

    def _is_in(self, number: int, phase: ExchangePhase) -> bool:
        status = self.status()
        return (status.round, status.phase) == (number, phase)

    def _play_on(self, sender: Sender, number: int, budget: int) -> None:
        """Play one transaction of the game, on a smaller budget if its last turn does not fit."""
        pauses = self._events_during(number, self.contract.events.GamePaused, round=number)
        try:
            call = self._functions.partition(number, budget)
            sender.send(f"round-{number}/partition/{len(pauses)}", call)
        except ChainError as error:
            # Nodes have many words for running out of gas.
            if isinstance(error, ChainUnreachable) or is_overtaken(error, TOO_LATE):
                raise
            if budget == 0:
                raise GameStuck(f"not even one turn of the game goes through: {error}") from error
            self._play_on(sender, number, max(0, budget - _GAME_GAS_STEP))

    def _events_during(self, number: int, source: Any, **indexed: Any) -> list[EventData]:
        first, following = (
            self.chain.call(self._functions.firstBlock(each)) for each in (number, number + 1)
        )
        return read_events(self.chain, source, first, following or None, **indexed) if first else []

    def _roster_of(self, opening: EventData) -> Roster:
        block = opening["args"]["graphBlock"]
        events = read_events(self.chain, self.contract.events.GraphSet, block, block)
        earlier = [event for event in events if _position(event) < _position(opening)]
        if not earlier:
            raise ChainError(f"the node has no graph for round {opening['args']['round']}")
        return Roster.from_event(earlier[-1])

    def hash_round(self, number: int, types: list[str], values: list[Any]) -> bytes:
        place = [self.chain.chain_id, self.address, number]
        return keccak(encode(["uint256", "address", "uint32", *types], place + values))


def _position(event: EventData) -> tuple[int, int, int]:
    return event["blockNumber"], event["transactionIndex"], event["logIndex"]
