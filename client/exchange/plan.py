"""What the proofs of one exchange federation are about, as its chain fixes it."""

import json
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, ClassVar, Self

import numpy as np
from pydantic import FailFast, Field, field_serializer, field_validator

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
    """The exchange's part of the manifest: what a circuit needs beyond the contract's terms."""

    architecture: Architecture
    column_power: int = Field(ge=1, le=28)
    signature_min_inputs: int | None = Field(default=None, ge=0)
    frozen: Annotated[tuple[int, ...], FailFast()] = ()

    @field_validator("architecture", mode="before")
    @classmethod
    def _parse(cls, value: object) -> Architecture:
        """Parse up to the first fault: a list of them all could exhaust memory."""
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


@dataclass(frozen=True)
class Plan:
    """What a federation fixed at deployment, read from its chain and checked."""

    manifest: Manifest
    terms: ExchangeTerms
    circuit: Circuit
    tau_g2: bytes

    compile: ClassVar[Callable[..., Circuit]] = staticmethod(compile_circuit)

    @classmethod
    def read(cls, contract: ExchangeContract) -> Self:
        """Refuses a contract whose circuit or settings do not fit its manifest's architecture."""
        manifest, terms = Manifest.decode(contract.manifest()), contract.terms()
        proof = parse_section(ProofTerms, manifest.terms, ORIGIN)
        architecture = proof.architecture
        if terms.input_size != math.prod(architecture.input.shape):
            raise InvalidConfig("the contract and its manifest disagree on the input size")
        if not terms.classes == architecture.classes == len(manifest.data.classes):
            raise InvalidConfig("the contract and its manifest disagree on the classes")
        rule = SignatureRule(terms.probes, proof.signature_min_inputs, proof.frozen)
        circuit = cls.compile(architecture, terms.batch_size, proof.column_power, rule)
        stored = contract.circuit()
        if stored != encode_circuit(circuit, stored[:G2_BYTES]):
            raise InvalidConfig("the contract's circuit is not that of the manifest's architecture")
        return cls(manifest, terms, circuit, stored[:G2_BYTES])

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
