"""An exchange federation, verified again in Python. Nothing its contracts decided is trusted."""

import hashlib
from collections.abc import Callable, Iterator

import numpy as np

from covey.client.base.settings import InvalidConfig
from covey.client.chain.errors import ChainError, ChainUnreachable, RpcRefused
from covey.client.chain.logs import read_events
from covey.client.chain.manifest import ForeignCode
from covey.client.exchange.contract import ExchangeContract
from covey.client.exchange.plan import Plan
from covey.client.exchange.records import ExchangePhase, Roster, RoundRecord
from covey.client.federation.audit import CONTRACT, Audit, Finding
from covey.coalition.game.rules import InvalidGame
from covey.coalition.game.solve import form_coalitions
from covey.coalition.score import score_predictions
from covey.prover.circuit.encoding import encode_circuit
from covey.prover.layers.base import InvalidNetwork
from covey.prover.proof.batch_opening import check_batch
from covey.prover.proof.statement import InvalidProof, Statement
from covey.prover.proof.verifier import verify

Faults = Iterator[tuple[str, str]]  # who, and what


def audit(contract: ExchangeContract, read_plan: Callable[[ExchangeContract], Plan]) -> Audit:
    findings = []
    try:
        contract.check_code()
    except ForeignCode as error:
        findings.append(Finding(None, CONTRACT, str(error)))
    try:
        replay = _Replay(contract, read_plan(contract))
    except (InvalidConfig, InvalidNetwork) as error:
        return Audit([*findings, Finding(None, f"organizer {contract.organizer}", str(error))])
    for number in range(1, contract.status().round + 1):
        record = contract.round(number)
        findings += (Finding(number, *fault) for fault in replay.check_round(record))
    return Audit(findings, replay.checked)


class _Replay:
    def __init__(self, contract: ExchangeContract, plan: Plan) -> None:
        self.checked = dict.fromkeys(("rounds", "batches", "proofs", "scores", "partitions"), 0)
        self._contract, self._plan = contract, plan
        self._organizer = f"organizer {contract.organizer}"
        self._circuit = encode_circuit(plan.circuit, plan.tau_g2)
        self._first_uses: dict[bytes, int] = {}  # the round in which each input became public
        self._last_game: RoundRecord | None = None

    def check_round(self, record: RoundRecord) -> Faults:
        if record.roster is None:
            return
        self.checked["rounds"] += 1
        yield from self._check_freshness(record)
        if record.batch_commitment is not None:
            yield from self._check_batch(record, record.batch_commitment)
        for party in record.outputs:
            yield from self._check_proof(record, party)
        if record.labels is not None or record.scores:
            yield from self._check_scores(record, record.labels or b"")
        if ExchangePhase.EXCHANGE in record.phase_blocks:
            yield from self._check_partition(record, record.roster)
            self._last_game = record

    def _check_freshness(self, record: RoundRecord) -> Faults:
        digests = [hashlib.sha256(row.tobytes()).digest() for row in self._plan.batch(record.batch)]
        rounds = [self._first_uses.setdefault(digest, record.number) for digest in digests]
        if earlier := [number for number in rounds if number != record.number]:
            cause = f"{len(earlier)} test inputs were public already, since round {min(earlier)}"
            yield self._organizer, cause

    def _check_batch(self, record: RoundRecord, commitment: bytes) -> Faults:
        plan, opening = self._plan, record.batch_opening or b""
        self.checked["batches"] += 1
        seal = self._contract.batch_seal(record.number, commitment, record.batch_salt or b"")
        if seal != record.batch_seal:
            yield CONTRACT, "it accepted another batch than the sealed one"
        try:
            check_batch(plan.circuit, plan.tau_g2, plan.batch(record.batch), commitment, opening)
        except (InvalidProof, InvalidNetwork) as error:
            yield self._organizer, f"wrong batch: {error}"

    def _check_proof(self, record: RoundRecord, party: str) -> Faults:
        self.checked["proofs"] += 1
        if party not in record.members or party not in record.commitments:
            yield CONTRACT, f"it accepted a proof of {party}, who had not committed as a member"
            return
        try:
            proof = self._contract.proof(record, party)
        except (ChainUnreachable, RpcRefused):
            raise
        except ChainError:
            yield f"party {party}", "its proof went through another contract, and cannot be read"
            return
        statement = Statement(
            self._contract.context(record.number, party),
            self._circuit,
            record.commitments[party],
            record.batch_commitment or b"",
            record.outputs[party],
        )
        try:
            verify(self._plan.circuit, self._plan.tau_g2, statement, proof)
        except InvalidProof as error:
            yield f"party {party}", f"the contract accepted an invalid proof: {error}"

    def _check_scores(self, record: RoundRecord, encoded: bytes) -> Faults:
        terms, labels = self._plan.terms, np.frombuffer(encoded, np.uint8)
        seal = self._contract.label_seal(record.number, encoded, record.label_salt or b"")
        if seal != record.label_seal:
            yield CONTRACT, "it accepted other labels than the sealed ones"
        if len(labels) != terms.batch_size or labels.max() >= terms.classes:
            yield CONTRACT, "it accepted labels that do not fit the batch or the classes"
            return
        scoring_ended = record.completed or ExchangePhase.PARTITION in record.phase_blocks
        for party in {**record.scores, **(record.outputs if scoring_ended else {})}:
            self.checked["scores"] += 1
            predictions = np.frombuffer(record.outputs.get(party, b""), np.uint8)[: len(labels)]
            proven = len(predictions) == len(labels)
            earned = score_predictions(predictions, labels, terms.score_rule) if proven else None
            if (given := record.scores.get(party)) != earned:
                yield CONTRACT, f"wrong score: {party} got {given} and earned {earned}"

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
