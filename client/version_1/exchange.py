"""A version-1 exchange, for `export`, `audit` and `report`."""

from pathlib import Path
from typing import cast

from covey.client.chain.connection import Chain
from covey.client.exchange import audit as auditing
from covey.client.exchange import report
from covey.client.exchange.records import ExchangePhase, RoundRecord
from covey.client.federation.audit import CONTRACT, Audit
from covey.client.federation.commands import FinalModel
from covey.client.project.folder import Project
from covey.client.report.page import Element
from covey.client.version_1.batch_opening import check_batch
from covey.client.version_1.exchange_chain import (
    Version1Exchange,
    Version1Plan,
    Version1Record,
    published_inputs,
)
from covey.client.version_1.federation import Version1Manifest
from covey.client.version_1.proofs import verify_version_1
from covey.prover import domains
from covey.prover.layers.base import InvalidNetwork
from covey.prover.proof.statement import InvalidProof, Statement


class _Version1Replay(auditing.Replay):
    _contract: Version1Exchange

    def _check_batch(self, record: RoundRecord) -> auditing.Faults:
        old, plan = cast(Version1Record, record), self._plan
        yield from self._check_freshness(record, inputs := published_inputs(plan, record))
        if old.batch is None:
            return
        self.checked["batches"] += 1
        commitment, seal = old.batch.commitment, self._contract.seal
        if seal(domains.BATCH_SEAL, old.number, commitment, old.batch_salt) != old.seals[0]:
            yield CONTRACT, "it accepted another batch than the sealed one"
        if old.labels is not None and (
            seal(domains.LABELS_SEAL, old.number, old.labels, old.label_salt) != old.seals[1]
        ):
            yield CONTRACT, "it accepted other labels than the sealed ones"
        try:
            check_batch(plan.circuit, plan.tau_g2, inputs, commitment, old.batch_opening)
        except (InvalidProof, InvalidNetwork) as error:
            yield self._organizer, f"wrong batch: {error}"

    def _verify(self, statement: Statement, _carry: bytes, proofs: bytes) -> None:
        verify_version_1(self._plan.circuit, self._plan.tau_g2, statement, proofs)

    def _check_outcome(self, record: RoundRecord) -> auditing.Faults:
        if record.completed or ExchangePhase.PARTITION in record.phase_blocks:
            for party in record.outputs.keys() - record.scores.keys():
                yield CONTRACT, f"wrong score: {party} proved and got none"


def audit(chain: Chain, address: str, _project: Project | None) -> Audit:
    contract = Version1Exchange(chain, address)
    return auditing.audit(
        contract, lambda: _Version1Replay(contract, Version1Plan.read(contract), None)
    )


def report_sections(chain: Chain, address: str, _project: Project | None) -> list[Element]:
    contract = Version1Exchange(chain, address)
    schema = Version1Manifest.decode(contract.manifest()).data
    return report.sections(contract, Version1Plan.read(contract), schema)


def final_model(
    project: Project, chain: Chain, address: str, account: str, state: Path
) -> FinalModel:
    from covey.client.exchange.scored_model import scored_model  # torch is slow to import
    from covey.client.version_1.state import is_version_1_model

    contract = Version1Exchange(chain, address)
    plan, manifest = Version1Plan.read(contract), Version1Manifest.decode(contract.manifest())
    return scored_model(
        project, contract, plan, manifest.upgraded(), account, state, is_version_1_model
    )
