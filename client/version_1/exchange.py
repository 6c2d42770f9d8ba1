"""A version-1 exchange, for `status`, `export`, `audit` and `report`."""

from pathlib import Path
from typing import cast

from covey.client.chain.connection import Chain
from covey.client.exchange import audit as auditing
from covey.client.exchange import report
from covey.client.exchange.records import ExchangePhase, RoundRecord
from covey.client.federation.audit import CONTRACT, Audit
from covey.client.federation.commands import FinalModel, Progress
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
from covey.coalition.score import MILLION
from covey.prover import domains
from covey.prover.layers.base import InvalidNetwork
from covey.prover.proof.statement import InvalidProof, Statement

_ORGANIZER_PHASES = "open", "challenge", "reveal"
_AWAITED_STAGES = {"commit": 0, "prove": 1, "exchange": 3}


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


def progress(chain: Chain, address: str) -> Progress:
    contract = Version1Exchange(chain, address)
    status = chain.call(contract.contract.functions.status())
    clock, phase = status.clock, Version1Record.phases[status.clock.phase].name.lower()
    stages, due = zip(status.members, status.stages, strict=True), _AWAITED_STAGES.get(phase)
    awaited = [party for party, stage in stages if stage == due]
    scores = (contract.round(number).scores for number in range(clock.round, 0, -1))
    return Progress(
        round=clock.round,
        phase=phase,
        deadline=clock.deadline or None,
        time=status.time,
        awaited=[contract.organizer] if phase in _ORGANIZER_PHASES else awaited,
        members=list(status.members),
        over=phase in ("finished", "halted"),
        details={
            "organizer": contract.organizer,
            "rounds_planned": chain.call(contract.contract.functions.settings()).rounds,
            "rounds_completed": clock.completed,
            "organizer_misses": clock.missed,
            "closing": clock.closing,
        },
        scores={party: score / MILLION for party, score in next(filter(None, scores), {}).items()},
    )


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
