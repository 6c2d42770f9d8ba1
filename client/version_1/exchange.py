"""A version-1 exchange, for `export`, `audit` and `report`."""

from pathlib import Path
from typing import Any

from covey.client.base.settings import InvalidConfig, StrictModel, parse_section
from covey.client.chain.connection import Chain
from covey.client.exchange import audit as auditing
from covey.client.exchange import report
from covey.client.exchange.contract import ExchangeContract
from covey.client.exchange.plan import Plan
from covey.client.federation.audit import Audit
from covey.client.federation.commands import FinalModel
from covey.client.project.folder import Project
from covey.client.project.manifest import ORIGIN
from covey.client.report.page import Element
from covey.client.version_1.circuits import version_1_circuit
from covey.client.version_1.federation import Version1Manifest, released


class _Version1Rule(StrictModel):
    probes: int = 32
    min_inputs: int = 256


class _Version1Terms(StrictModel):
    architecture: Any
    rule: _Version1Rule
    batch_size: int
    column_power: int


class Version1Exchange(ExchangeContract):
    artifact = released("ExchangeAggregator")
    verifier_artifact, game_artifact = released("Verifier"), released("Game")

    def manifest(self) -> bytes:
        """Today's form of the manifest, once the facts that it repeats agree with the contract."""
        manifest, terms = Version1Manifest.decode(super().manifest()), self.terms()
        proof = parse_section(_Version1Terms, manifest.terms, ORIGIN)
        for name, first, second in (
            ("batch size", terms.batch_size, proof.batch_size),
            ("probes", terms.probes, min(proof.rule.probes, proof.batch_size)),
            ("initial model", terms.initial_model_hash.hex(), manifest.initial_weights),
        ):
            if first != second:
                raise InvalidConfig(f"the contract and its manifest disagree on the {name}")
        return manifest.upgraded(
            {
                "architecture": proof.architecture,
                "column_power": proof.column_power,
                "signature_min_inputs": proof.rule.min_inputs,
            }
        )


class Version1Plan(Plan):
    compile = staticmethod(version_1_circuit)


def audit(chain: Chain, address: str) -> Audit:
    return auditing.audit(Version1Exchange(chain, address), Version1Plan.read)


def report_sections(chain: Chain, address: str) -> list[Element]:
    contract = Version1Exchange(chain, address)
    return report.sections(contract, Version1Plan.read(contract))


def final_model(
    project: Project, chain: Chain, address: str, account: str, state: Path
) -> FinalModel:
    from covey.client.exchange.scored_model import scored_model  # torch is slow to import
    from covey.client.version_1.state import is_version_1_model

    contract = Version1Exchange(chain, address)
    plan = Version1Plan.read(contract)
    return scored_model(project, contract, plan, account, state, is_version_1_model)
