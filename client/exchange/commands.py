"""The exchange protocol as the commands see it. Late imports spare the organizer torch."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING

from covey.client.chain.connection import Chain
from covey.client.chain.transactions import Sender
from covey.client.exchange.contract import ExchangeContract
from covey.client.exchange.records import ORGANIZER_PHASES, ExchangePhase, ExchangeStatus
from covey.client.federation.audit import Audit
from covey.client.federation.commands import FinalModel, Progress
from covey.client.federation.member import Consent, Member
from covey.client.project.folder import Project
from covey.client.project.manifest import Manifest
from covey.client.project.model_code import build_model
from covey.client.report.page import Element
from covey.coalition.score import MILLION
from covey.prover.errors import CoveyError

if TYPE_CHECKING:
    from torch import nn

    from covey.client.data.examples import Examples

logger = logging.getLogger(__name__)


class Unfinished(CoveyError):
    """The federation did not come as far as was asked of it."""


def deploy(
    project: Project, sender: Sender, manifest: Manifest, module: "nn.Module", pool: "Examples"
) -> str:
    from covey.client.exchange import deployment

    return deployment.deploy(project, sender, manifest, module, pool)


def run_organizer(member: Member) -> None:
    from covey.client.exchange import organizer

    _report_end(organizer.run_organizer(member))


def run_party(member: Member, consent: Consent) -> None:
    from covey.client.exchange import party

    _report_end(party.run_party(member, consent))


def progress(chain: Chain, address: str) -> Progress:
    contract = ExchangeContract(chain, address)
    status = contract.status()
    return Progress(
        round=status.round,
        phase=status.phase.name.lower(),
        deadline=status.deadline,
        time=status.time,
        awaited=[contract.organizer] if status.phase in ORGANIZER_PHASES else status.awaited,
        members=status.members,
        over=status.over,
        details={
            "organizer": contract.organizer,
            "rounds_planned": contract.terms().rounds,
            "rounds_completed": status.completed,
            "organizer_misses": status.missed,
            "closing": status.closing,
        },
    )


def audit(chain: Chain, address: str) -> Audit:
    from covey.client.exchange.audit import audit

    return audit(chain, address)


def report_sections(chain: Chain, address: str) -> list[Element]:
    from covey.client.exchange.report import sections

    return sections(chain, address)


def final_model(
    project: Project, chain: Chain, address: str, account: str, state: Path
) -> FinalModel:
    """The latest model of this party that the contract has scored."""
    from covey.client.exchange.checkpoint import SavePoint, weights_name
    from covey.client.training.weights import load_weights

    contract = ExchangeContract(chain, address)
    for number in range(contract.status().round, 0, -1):
        weights = state / weights_name(number, SavePoint.COMMITTED)
        if weights.exists() and (score := contract.round(number).scores.get(account)) is not None:
            module = build_model(project, Manifest.decode(contract.manifest()).data)
            load_weights(module, weights.read_bytes())
            return FinalModel(module, number, score / MILLION)
    raise Unfinished(f"{state} holds no model of {account} that the contract has scored")


def _report_end(status: ExchangeStatus) -> None:
    if status.phase == ExchangePhase.HALTED:
        raise Unfinished(
            "the federation halted, since its organizer missed three rounds in a row; "
            "`covey export` still gives each party its last scored model"
        )
    logger.info("The federation has finished. `covey export` gives each party its model.")
