"""The contract of a version-1 exchange, whose batches, labels and predictions are on chain."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from enum import IntEnum
from types import SimpleNamespace
from typing import Any, ClassVar, cast

import numpy as np
from eth_utils.crypto import keccak

from covey.client.base.settings import InvalidConfig, StrictModel, parse_section
from covey.client.chain.mined import MinedHash
from covey.client.data.schema import Schema
from covey.client.exchange.contract import ExchangeContract
from covey.client.exchange.plan import Plan, tau_for
from covey.client.exchange.records import ExchangePhase, ExchangeStatus, PostedBatch, RoundRecord
from covey.client.exchange.terms import Durations, ExchangeTerms, TallyLayout
from covey.client.federation.architecture import StoredArchitecture
from covey.client.project.manifest import ORIGIN
from covey.client.version_1.circuits import version_1_circuit
from covey.client.version_1.federation import Version1Manifest, released
from covey.prover.constraints.builder import Bytes
from covey.prover.layers.input import Input
from covey.prover.network.outputs import SignatureRule
from covey.prover.tallies.scorecard import Scorecard, Tallies
from covey.prover.tallies.task import Metric

_SCORE_RULES = [(Metric.BALANCED_ACCURACY,), (Metric.ACCURACY, Metric.BALANCED_ACCURACY)]


class _FormerPhase(IntEnum):
    """The phases of version 1, numbered apart from today's."""

    REVEAL = -1
    SCORE = -2


@dataclass
class Version1Record(RoundRecord):
    inputs: bytes = b""
    batch_opening: bytes = b""
    labels: bytes | None = None
    seals: tuple[bytes, bytes] = (b"", b"")  # the batch's and the labels'
    batch_salt: bytes = b""
    label_salt: bytes = b""

    phases: ClassVar[tuple[IntEnum, ...]] = (
        *RoundRecord.phases[: ExchangePhase.PARTITION],
        *_FormerPhase,
        *RoundRecord.phases[ExchangePhase.PARTITION :],
    )

    @property
    def is_scored(self) -> bool:
        return self.labels is not None

    def _note_party(self, name: str, arguments: Mapping[str, Any], transaction: MinedHash) -> None:
        if name == "Scored":
            self.proof_scores[arguments["party"]] = arguments["score"]
        elif name == "Proved":
            self.outputs[arguments["party"]] = arguments["outputs"]
            self.proof_transactions[arguments["party"]] = transaction
        else:
            super()._note_party(name, arguments, transaction)

    def _note_round(self, name: str, arguments: Mapping[str, Any], block: int) -> None:
        match name:
            case "RoundOpened":
                self.seals = arguments["batchSeal"], arguments["labelSeal"]
            case "BatchPublished":
                self.inputs += arguments["chunk"]
            case "BatchRevealed":
                self.batch = PostedBatch(arguments["commitment"], b"", b"")
                self.batch_salt, self.batch_opening = arguments["salt"], arguments["opening"]
            case "LabelsRevealed":
                self.labels, self.label_salt = arguments["labels"], arguments["salt"]
        super()._note_round(name, {"charged": False, **arguments}, block)


class Version1Exchange(ExchangeContract):
    artifact = released("ExchangeAggregator")
    verifier_artifact, game_artifact = released("Verifier"), released("Game")
    record_type = Version1Record

    def status(self) -> ExchangeStatus:
        """The status, without the parties' stages, and with Reveal and Score as parts of Prove."""
        status = self.chain.call(self._functions.status())
        phase = Version1Record.phases[status.clock.phase]
        changed = {"phase": phase if phase >= 0 else ExchangePhase.PROVE, "batchesLeft": 0}
        clock = SimpleNamespace(**status.clock._asdict() | changed)
        stages = bytes(len(status.members))
        return ExchangeStatus.from_contract(status._replace(clock=clock, stages=stages))

    def seal(self, domain: bytes, number: int, content: bytes, salt: bytes) -> bytes:
        return self.hash_round(number, ["bytes32"] * 3, [keccak(domain), keccak(content), salt])


class _Version1Rule(StrictModel):
    probes: int = 32
    min_inputs: int = 256


class _Version1Terms(StoredArchitecture):
    rule: _Version1Rule
    batch_size: int
    column_power: int


class Version1Plan(Plan):
    @classmethod
    def read(cls, contract: ExchangeContract) -> "Version1Plan":
        manifest = Version1Manifest.decode(contract.manifest())
        fixed = contract.chain.call(contract.contract.functions.settings())
        proof, task = parse_section(_Version1Terms, manifest.terms, ORIGIN), manifest.data.task
        for name, *values in (
            ("batch size", fixed.batchSize, proof.batch_size),
            ("probes", fixed.probes, min(proof.rule.probes, proof.batch_size)),
            ("initial model", fixed.initialModelHash.hex(), manifest.initial_weights),
            ("input size", fixed.inputSize, np.prod(proof.architecture.input.shape)),
            ("classes", fixed.classes, proof.architecture.classes, task.size),
        ):
            if len(set(values)) > 1:
                raise InvalidConfig(f"the contract and its manifest disagree on the {name}")
        rule = SignatureRule(fixed.probes, proof.rule.min_inputs)
        circuit = version_1_circuit(proof.architecture, fixed.batchSize, proof.column_power, rule)
        card = Scorecard(task, _SCORE_RULES[fixed.scoreRule])
        serving = fixed.minimumScore, fixed.share, fixed.probes, fixed.mismatchBits
        durations = Durations(*(getattr(fixed.durations, one.name) for one in fields(Durations)))
        terms = ExchangeTerms(
            fixed.rounds, TallyLayout.of(card), *serving, durations, fixed.initialModelHash
        )
        return cls(terms, card, circuit, tau_for(contract, circuit))

    def encoding(self, schema: Schema) -> Input:  # noqa: ARG002
        return self.architecture.input

    def tallies(self, record: RoundRecord, party: str) -> Tallies:
        labels = np.frombuffer(cast(Version1Record, record).labels or b"", np.uint8)
        predictions = np.frombuffer(record.outputs[party], np.uint8)[: self.circuit.batch_size]
        answers = predictions[:, None] == np.arange(self.card.task.size)
        return self.card.count(answers.astype(np.int64), labels)


def published_inputs(plan: Plan, record: RoundRecord) -> Bytes:
    """The whole inputs on chain: a void round may have published only some."""
    published, shape = cast(Version1Record, record).inputs, plan.architecture.input.shape
    whole = len(published) - len(published) % int(np.prod(shape))
    return np.frombuffer(published, np.uint8, whole).reshape(-1, *shape).copy()
