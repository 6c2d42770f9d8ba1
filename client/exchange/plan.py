"""What the proofs of one exchange federation are about, as its chain fixes it."""

import json
import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from pydantic import Field, field_serializer, field_validator

from covey.client.base.settings import InvalidConfig, StrictModel, parse_section
from covey.client.exchange.contract import ExchangeContract
from covey.client.exchange.terms import ExchangeTerms
from covey.client.project.folder import Project
from covey.client.project.manifest import ORIGIN, Manifest
from covey.coalition.serving import ServingRule
from covey.prover.bn254.g2 import G2_BYTES
from covey.prover.circuit.circuit import Circuit
from covey.prover.circuit.compile import compile_circuit
from covey.prover.circuit.encoding import encode_circuit
from covey.prover.constraints.builder import Bytes
from covey.prover.kzg.srs import Srs
from covey.prover.kzg.srs_file import load_srs
from covey.prover.layers.base import InvalidNetwork
from covey.prover.network.architecture import Architecture
from covey.prover.network.outputs import Outputs, SignatureRule


class ProofTerms(StrictModel):
    """The exchange protocol's part of the manifest."""

    architecture: Architecture
    rule: SignatureRule
    batch_size: int = Field(ge=1)
    column_power: int = Field(ge=1, le=28)

    @field_validator("architecture", mode="before")
    @classmethod
    def _parse(cls, value: object) -> Architecture:
        """Its own parser stops at the first fault. A list of them all could exhaust memory."""
        if isinstance(value, Architecture):
            return value
        try:
            architecture = Architecture.from_json(json.dumps(value, allow_nan=False))
        except InvalidNetwork as error:
            raise ValueError(f"it is damaged: {str(error)[:300]!r}") from None
        if json.loads(architecture.to_json()) != value:
            raise ValueError("it has other keys or types than Covey writes")
        return architecture

    @field_serializer("architecture")
    def _write(self, architecture: Architecture) -> object:
        return json.loads(architecture.to_json())

    def circuit(self) -> Circuit:
        return compile_circuit(self.architecture, self.batch_size, self.column_power, self.rule)


@dataclass(frozen=True)
class Plan:
    manifest: Manifest
    terms: ExchangeTerms
    architecture: Architecture
    rule: SignatureRule
    column_power: int
    circuit: Circuit
    tau_g2: bytes

    @classmethod
    def read(cls, contract: ExchangeContract) -> Self:
        """Refuses a contract whose circuit or settings say other things than its manifest."""
        manifest, terms = Manifest.decode(contract.manifest()), contract.terms()
        proof = parse_section(ProofTerms, manifest.terms, ORIGIN)
        _check_agreement(manifest, proof, terms)
        circuit, stored = proof.circuit(), contract.circuit()
        tau_g2 = stored[:G2_BYTES]
        if stored != encode_circuit(circuit, tau_g2):
            raise InvalidConfig("the contract's circuit is not that of the manifest's architecture")
        return cls(
            manifest, terms, proof.architecture, proof.rule, proof.column_power, circuit, tau_g2
        )

    @property
    def serving(self) -> ServingRule:
        terms = self.terms
        return ServingRule(
            self.architecture, self.rule, terms.share, terms.mismatch_bits, terms.minimum_score
        )

    def load_setup(self, project: Project) -> Srs:
        path = project.path(project.config.exchange.setup)
        srs = load_srs(path, self.circuit.srs_size)
        if srs.tau_g2 != self.tau_g2:
            raise InvalidConfig(f"{path} is not the set-up that the contract verifies against")
        return srs

    def batch(self, published: bytes) -> Bytes:
        """The whole inputs among these bytes: a void round may have published only some."""
        size = self.terms.input_size
        inputs = np.frombuffer(published, np.uint8, len(published) // size * size)
        return inputs.reshape(-1, *self.architecture.input.shape).copy()

    def outputs(self, encoded: bytes) -> Outputs:
        return Outputs.decode(self.architecture, self.terms.batch_size, self.rule, encoded)


def _check_agreement(manifest: Manifest, proof: ProofTerms, terms: ExchangeTerms) -> None:
    architecture = proof.architecture
    pairs = {
        "batch size": (terms.batch_size, proof.batch_size),
        "input size": (terms.input_size, math.prod(architecture.input.shape)),
        "classes": (terms.classes, architecture.classes),
        "class names": (terms.classes, len(manifest.data.classes)),
        "probes": (terms.probes, proof.rule.probe_count(proof.batch_size)),
        "initial model": (terms.initial_model_hash.hex(), manifest.initial_weights),
    }
    for name, (first, second) in pairs.items():
        if first != second:
            raise InvalidConfig(f"the contract and its manifest disagree on the {name}")
