"""What the proofs of one exchange federation are about, as its chain fixes it."""

from dataclasses import dataclass
from typing import Annotated, Self

from pydantic import FailFast, Field

from covey.client.base.settings import InvalidConfig, parse_section
from covey.client.data.schema import Schema
from covey.client.exchange.contract import ExchangeContract
from covey.client.exchange.records import RoundRecord
from covey.client.exchange.terms import ExchangeTerms, SliceLayout, TallyLayout
from covey.client.federation.architecture import StoredArchitecture, input_encoding
from covey.client.project.exchange_settings import LARGEST_BATCH, SMALLEST_BATCH
from covey.client.project.folder import Project
from covey.client.project.manifest import ORIGIN, PublicManifest
from covey.coalition.score import score_interval
from covey.coalition.serving import ServingRule
from covey.prover.bn254.curve import POINT_BYTES
from covey.prover.bn254.g2 import G2_BYTES
from covey.prover.circuit.circuit import Circuit
from covey.prover.circuit.compile import compile_circuit
from covey.prover.circuit.data import DataLayout
from covey.prover.circuit.encoding import encode_circuit
from covey.prover.circuit.fitting import tallies_cost
from covey.prover.circuit.slices import carry_bytes, compile_last, compile_slice, slice_count
from covey.prover.kzg.srs import Srs
from covey.prover.kzg.srs_file import load_srs
from covey.prover.layers.input import Input
from covey.prover.network.architecture import Architecture
from covey.prover.network.outputs import SignatureRule
from covey.prover.proof.transcript import keccak
from covey.prover.tallies.scorecard import Scorecard, Tallies
from covey.prover.tallies.task import InvalidTask, Metric, Task, TaskKind


class ProofTerms(StoredArchitecture):
    """The exchange's part of the manifest: what a circuit needs beyond the contract's terms."""

    task: TaskKind
    task_size: int
    metrics: Annotated[tuple[Metric, ...], FailFast()]
    batch_size: int = Field(ge=SMALLEST_BATCH, le=LARGEST_BATCH)
    column_power: int = Field(ge=1, le=28)
    slice_size: int = Field(default=0, ge=0, le=LARGEST_BATCH)
    signature_min_inputs: int | None = Field(default=None, ge=0)
    frozen: Annotated[tuple[int, ...], FailFast()] = ()

    @classmethod
    def of(cls, circuit: Circuit, card: Scorecard) -> Self:
        return cls(
            architecture=circuit.architecture,
            task=card.task.kind,
            task_size=card.task.size,
            metrics=card.metrics,
            batch_size=circuit.batch_size,
            column_power=circuit.column_power,
            slice_size=circuit.slice_size,
            signature_min_inputs=circuit.signature_rule.min_inputs,
            frozen=circuit.signature_rule.frozen,
        )


@dataclass(frozen=True)
class Plan:
    """What a federation fixed at deployment, read from its chain and checked."""

    terms: ExchangeTerms
    card: Scorecard
    circuit: Circuit
    tau_g2: bytes

    @classmethod
    def read(cls, contract: ExchangeContract) -> "Plan":
        """Read the plan; refuse a contract whose circuit or settings do not fit its manifest."""
        terms = contract.terms()
        proof = parse_section(ProofTerms, PublicManifest.decode(contract.manifest()).terms, ORIGIN)
        try:
            card = Scorecard(Task(proof.task, proof.task_size), proof.metrics)
            card.task.check_outputs(proof.architecture.shapes[-1][0])
        except InvalidTask as error:
            raise InvalidConfig(f"{ORIGIN}: {error}") from None
        if terms.tallies != TallyLayout.of(card):
            raise InvalidConfig("the contract and its manifest disagree on the tallies")
        rule = SignatureRule(terms.probes, proof.signature_min_inputs, proof.frozen)
        circuit = round_circuit(
            proof.architecture, proof.batch_size, proof.column_power, rule, card, proof.slice_size
        )
        tau_g2 = tau_for(contract, circuit)
        if terms.slices != slice_terms(circuit, tau_g2)[0]:
            raise InvalidConfig("the contract and its manifest disagree on the slices")
        return cls(terms, card, circuit, tau_g2)

    @property
    def metric(self) -> Metric:
        return self.card.metrics[0]

    @property
    def architecture(self) -> Architecture:
        return self.circuit.architecture

    @property
    def rule(self) -> SignatureRule:
        return self.circuit.signature_rule

    @property
    def column_power(self) -> int:
        return self.circuit.column_power

    @property
    def serving(self) -> ServingRule:
        terms = self.terms
        return ServingRule(
            self.architecture, self.rule, terms.share, terms.mismatch_bits, terms.minimum_score
        )

    def load_setup(self, project: Project) -> Srs:
        path = project.path(project.config.exchange.setup)
        srs = load_srs(path, tallies_cost(self.circuit).setup_size)
        if srs.tau_g2 != self.tau_g2:
            raise InvalidConfig(f"{path} is not the set-up that the contract verifies against")
        return srs

    def encoding(self, schema: Schema) -> Input:
        """How the inputs become bytes, which only those who have the schema know."""
        if schema.task != self.card.task:
            raise InvalidConfig("the federation's schema and its manifest disagree on the task")
        return input_encoding(self.architecture, schema)

    def tallies(self, record: RoundRecord, party: str) -> Tallies:
        return self.card.decode(record.outputs[party])

    def interval(self, record: RoundRecord, party: str) -> tuple[float, float]:
        """The 95% interval of a party's score."""
        tally = self.tallies(record, party)[self.metric]
        return score_interval(self.card.task, self.metric, tally, self.circuit.batch_size)


def round_circuit(
    architecture: Architecture,
    batch_size: int,
    column_power: int,
    rule: SignatureRule,
    card: Scorecard,
    slice_size: int,
) -> Circuit:
    """The circuit of a round's only or last proof. Each slice has a shard, so all are alike."""
    if not slice_size:
        return compile_circuit(architecture, batch_size, column_power, rule, card)
    data = DataLayout(architecture.input.shape, batch_size, card.task, rule.probes, slice_size)
    return compile_last(architecture, data, slice_size, column_power, rule, card)


def slice_terms(circuit: Circuit, tau_g2: bytes) -> tuple[SliceLayout, bytes]:
    """What the contract must know of the slices before this circuit's proof, and their circuit."""
    if not (count := slice_count(circuit)):
        return SliceLayout(), b""
    encoded = encode_circuit(compile_slice(circuit, 0), tau_g2)
    shard_bytes = POINT_BYTES * circuit.data.shard.column_count(circuit.column_power)
    return SliceLayout(count, shard_bytes, carry_bytes(circuit) // count, keccak(encoded)), encoded


def tau_for(contract: ExchangeContract, circuit: Circuit) -> bytes:
    """The [tau]G2 with which the contract verifies, if it does so against this circuit."""
    stored = contract.circuit()
    if stored != encode_circuit(circuit, stored[:G2_BYTES]):
        raise InvalidConfig("the contract's circuit is not that of the manifest's architecture")
    return stored[:G2_BYTES]
