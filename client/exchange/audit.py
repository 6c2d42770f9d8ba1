"""An exchange federation, verified again in Python. Nothing its contracts decided is trusted."""

import hashlib
from collections.abc import Callable, Iterator
from functools import cached_property

from covey.client.base.settings import InvalidConfig
from covey.client.base.state import StateReader
from covey.client.chain.errors import ChainError, ChainUnreachable, RpcRefused
from covey.client.chain.logs import read_events
from covey.client.chain.manifest import ForeignCode
from covey.client.chain.mined import MinedHash
from covey.client.exchange.batches import BATCHES, BlindedBatch, WrongBatch
from covey.client.exchange.contract import ExchangeContract
from covey.client.exchange.plan import Plan
from covey.client.exchange.records import ExchangePhase, Roster, RoundRecord
from covey.client.federation.audit import CONTRACT, Audit, Finding
from covey.client.project.folder import Project
from covey.coalition.game.rules import InvalidGame
from covey.coalition.game.solve import form_coalitions
from covey.coalition.score import MILLION
from covey.prover.circuit.encoding import encode_circuit
from covey.prover.constraints.builder import Bytes
from covey.prover.kzg.srs import Srs
from covey.prover.layers.base import InvalidNetwork
from covey.prover.proof.slices import series_statements
from covey.prover.proof.statement import InvalidProof, Statement
from covey.prover.proof.verifier import verify_in_turn
from covey.prover.tallies.task import InvalidTask

Faults = Iterator[tuple[str, str]]  # who, and what


def audit(contract: ExchangeContract, start: Callable[[], "Replay"]) -> Audit:
    findings = []
    try:
        contract.check_code()
    except ForeignCode as error:
        findings.append(Finding(None, CONTRACT, str(error)))
    try:
        replay = start()
    except (InvalidConfig, InvalidNetwork) as error:
        return Audit([*findings, Finding(None, f"organizer {contract.organizer}", str(error))])
    for number in range(1, contract.status().round + 1):
        record = contract.round(number)
        findings += (Finding(number, *fault) for fault in replay.check_round(record))
    return Audit(findings, replay.checked)


class Replay:
    """Checks one round after another. A member's `project` adds the batches that it holds."""

    def __init__(self, contract: ExchangeContract, plan: Plan, project: Project | None) -> None:
        self.checked = dict.fromkeys(("rounds", "batches", "proofs", "scores", "partitions"), 0)
        self._contract, self._plan, self._project = contract, plan, project
        self._states = [*map(StateReader, project.state_paths())] if project else []
        self._organizer = f"organizer {contract.organizer}"
        self._circuit = encode_circuit(plan.circuit, plan.tau_g2)
        self._first_uses: dict[bytes, int] = {}  # the round in which each input was first used
        self._last_game: RoundRecord | None = None

    def check_round(self, record: RoundRecord) -> Faults:
        if record.roster is None:
            return
        self.checked["rounds"] += 1
        yield from self._check_batch(record)
        for party in record.outputs:
            yield from self._check_proof(record, party)
        for party, posted in record.unchecked.items():
            fault = "it posted an invalid proof, which was not scored"
            yield from self._check_sent(record, party, posted.outputs, posted.transaction, fault)
        yield from self._check_scores(record)
        yield from self._check_outcome(record)
        if ExchangePhase.EXCHANGE in record.phase_blocks:
            yield from self._check_partition(record, record.roster)
            self._last_game = record

    @cached_property
    def _srs(self) -> Srs | None:
        """The set-up, which is loaded only for a member that holds batches."""
        return self._plan.load_setup(self._project) if self._project else None

    def _check_batch(self, record: RoundRecord) -> Faults:
        if (posted := record.batch) is None:
            return
        copies = filter(None, (BATCHES.get(state, posted.digest) for state in self._states))
        if (content := next(copies, None)) is None or self._srs is None:
            return
        self.checked["batches"] += 1
        try:
            batch = BlindedBatch.decode(self._plan, content)
            yield from self._check_freshness(record, batch.inputs)
            batch.check(self._plan, self._srs, self._contract.probe_seed(record), posted.commitment)
        except WrongBatch as error:
            yield self._organizer, f"wrong batch: {error}"

    def _check_freshness(self, record: RoundRecord, inputs: Bytes) -> Faults:
        digests = [hashlib.sha256(row.tobytes()).digest() for row in inputs]
        rounds = [self._first_uses.setdefault(digest, record.number) for digest in digests]
        if earlier := [number for number in rounds if number != record.number]:
            cause = f"{len(earlier)} test inputs were known already, since round {min(earlier)}"
            yield self._organizer, cause

    def _check_proof(self, record: RoundRecord, party: str) -> Faults:
        if party not in record.members or party not in record.commitments:
            yield CONTRACT, f"it accepted a proof of {party}, who had not committed as a member"
            return
        proof = record.outputs[party], record.proof_transactions[party]
        yield from self._check_sent(record, party, *proof, "the contract accepted an invalid proof")

    def _check_sent(
        self, record: RoundRecord, party: str, outputs: bytes, transaction: MinedHash, fault: str
    ) -> Faults:
        self.checked["proofs"] += 1
        slices = record.slices.get(party, [])
        try:
            sent = [*(proved.transaction for proved in slices), transaction]
            proofs = b"".join(map(self._contract.proof_in, sent))
        except (ChainUnreachable, RpcRefused):
            raise
        except ChainError:
            yield f"party {party}", "its proof went through another contract, and cannot be read"
            return
        statement = Statement(
            self._contract.context(record.number, party),
            self._circuit,
            record.commitments.get(party, b""),
            record.batch.commitment if record.batch else b"",
            outputs,
        )
        try:
            self._verify(statement, b"".join(proved.carry for proved in slices), proofs)
        except InvalidProof as error:
            yield f"party {party}", f"{fault}: {error}"

    def _verify(self, statement: Statement, carry: bytes, proofs: bytes) -> None:
        parts = series_statements(self._plan.circuit, statement, carry)
        verify_in_turn(parts, self._plan.tau_g2, proofs)

    def _check_scores(self, record: RoundRecord) -> Faults:
        for party, given in record.proof_scores.items():
            self.checked["scores"] += 1
            try:
                earned = self._plan.tallies(record, party)[self._plan.metric].score(MILLION)
            except (InvalidTask, KeyError):
                earned = None
            if given != earned:
                yield CONTRACT, f"wrong score: {party} got {given} and earned {earned}"

    def _check_outcome(self, record: RoundRecord) -> Faults:
        """Hold the end of the Prove phase to the two-thirds rule."""
        if not record.is_scored and record.voided_in != ExchangePhase.PROVE:
            return
        players = len(record.commitments)
        holders = len(record.commitments.keys() & {*record.outputs, *record.acknowledged})
        enough = 3 * holders >= 2 * players
        due = (enough and bool(record.outputs), not enough and players - holders > 1)
        if (record.is_scored, record.charged and not record.is_scored) != due:
            yield CONTRACT, f"wrong outcome, where {holders} of {players} parties held the batch"

    def _check_partition(self, record: RoundRecord, roster: Roster) -> Faults:
        self.checked["partitions"] += 1
        numbers = {party: number for number, party in enumerate(roster.members)}

        def numbered(values: dict[str, int]) -> dict[int, int]:
            return {numbers[party]: value for party, value in values.items() if party in numbers}

        seed, previous = self._contract.game_seed(record.number), self._carried_over(record)
        try:
            expected = form_coalitions(
                roster.graph, numbered(record.scores), roster.limits, seed, numbered(previous)
            )
        except InvalidGame as error:
            yield CONTRACT, f"it accepted a game that has no partition: {error}"
            return
        found = numbered(record.coalitions)
        if misplaced := [
            party for party, at in numbers.items() if found.get(at) != expected.get(at)
        ]:
            count, first = len(misplaced), misplaced[0]
            yield CONTRACT, f"wrong partition: the game places {count} elsewhere, first {first}"

    def _carried_over(self, record: RoundRecord) -> dict[str, int]:
        """The last game's partition, less those who were removed since, even if they are back."""
        if (last := self._last_game) is None:
            return {}
        chain, event = self._contract.chain, self._contract.contract.events.MemberRemoved
        blocks = (
            last.phase_blocks[ExchangePhase.EXCHANGE],
            record.phase_blocks[ExchangePhase.COMMIT],
        )
        removed = {removal["args"]["member"] for removal in read_events(chain, event, *blocks)}
        # One in a block at either end may belong to another round; the game's own start tells.
        removed -= record.previous.keys()
        return {party: at for party, at in last.coalitions.items() if party not in removed}
