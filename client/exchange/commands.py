"""The exchange protocol as the commands see it. Late imports spare the organizer torch."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING, Any

from covey.client.chain.connection import Chain
from covey.client.chain.transactions import Sender
from covey.client.exchange.contract import ExchangeContract
from covey.client.exchange.records import ORGANIZER_PHASES, ExchangePhase, ExchangeStatus
from covey.client.federation.audit import Audit
from covey.client.federation.commands import FinalModel, Progress
from covey.client.federation.member import Consent, Member
from covey.client.project.folder import Project
from covey.client.project.manifest import Manifest
from covey.client.report.page import Element
from covey.coalition.score import MILLION
from covey.prover.errors import CoveyError

if TYPE_CHECKING:
    from torch import nn

    from covey.client.data.examples import Examples
    from covey.client.exchange.plan import Plan

_NO_BATCH_LEFT = "void rounds used up the batches that its parties agreed to answer"

logger = logging.getLogger(__name__)


class Unfinished(CoveyError):
    """The federation did not come as far as was asked of it."""


def deploy(
    project: Project,
    sender: Sender,
    manifest: Manifest,
    initial_hash: bytes,
    module: "nn.Module",
    pool: "Examples",
) -> str:
    from covey.client.exchange import deployment

    return deployment.deploy(project, sender, manifest, initial_hash, module, pool)


def run_organizer(member: Member) -> None:
    from covey.client.exchange import organizer

    _report_end(organizer.run_organizer(member))


def run_party(member: Member, consent: Consent) -> None:
    from covey.client.exchange import party

    _report_end(party.run_party(member, consent))


def progress(chain: Chain, address: str) -> Progress:
    contract = ExchangeContract(chain, address)
    status = contract.status()
    scores = (contract.round(number).scores for number in range(status.round, 0, -1))
    awaited = status.awaited or status.pending
    return Progress(
        round=status.round,
        phase=status.phase.name.lower(),
        deadline=status.deadline,
        time=status.time,
        awaited=[contract.organizer] if status.phase in ORGANIZER_PHASES else awaited,
        members=status.members,
        over=status.over,
        details={
            "organizer": contract.organizer,
            "rounds_planned": contract.terms().rounds,
            "rounds_completed": status.completed,
            "organizer_misses": status.missed,
            "batches_left": status.batches_left,
            "closing": status.closing,
        },
        scores={party: score / MILLION for party, score in next(filter(None, scores), {}).items()},
    )


def fixed_settings(chain: Chain, address: str) -> dict[str, Any]:
    _, plan = _read(chain, address)
    values = plan.terms.by_key() | {
        "test_inputs": plan.circuit.batch_size,
        "score": plan.metric,
        "signature_min_inputs": plan.rule.min_inputs,
    }
    return {f"exchange.{key}": value for key, value in values.items()}


def audit(chain: Chain, address: str, project: Project | None) -> Audit:
    from covey.client.exchange.audit import Replay, audit
    from covey.client.exchange.plan import Plan

    contract = ExchangeContract(chain, address)
    return audit(contract, lambda: Replay(contract, Plan.read(contract), project))


def report_sections(chain: Chain, address: str, project: Project | None) -> list[Element]:
    from covey.client.exchange.report import sections

    contract, plan = _read(chain, address)
    schema = Manifest.decode(contract.manifest(), project).data if project else None
    return sections(contract, plan, schema)


def final_model(
    project: Project, chain: Chain, address: str, account: str, state: Path
) -> FinalModel:
    from covey.client.exchange.scored_model import scored_model

    contract, plan = _read(chain, address)
    manifest = Manifest.decode(contract.manifest(), project)
    return scored_model(project, contract, plan, manifest, account, state)


def _read(chain: Chain, address: str) -> tuple[ExchangeContract, "Plan"]:
    from covey.client.exchange.plan import Plan

    contract = ExchangeContract(chain, address)
    return contract, Plan.read(contract)


def _report_end(status: ExchangeStatus) -> None:
    if status.phase == ExchangePhase.HALTED:
        cause = "its organizer missed three rounds in a row"
        raise Unfinished(
            f"the federation halted, since {cause if status.batches_left else _NO_BATCH_LEFT}; "
            "`covey export` still gives each party its last scored model"
        )
    logger.info("The federation has finished. `covey export` gives each party its model.")
