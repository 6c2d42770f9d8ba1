"""The relay's side of `covey deploy`, `organizer`, `party`, `status` and `export`."""

import logging
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from covey.client.base.state import StateError
from covey.client.chain.connection import Chain
from covey.client.chain.transactions import Sender
from covey.client.data.examples import Examples
from covey.client.federation.audit import Audit
from covey.client.federation.commands import FinalModel, Progress
from covey.client.federation.member import Consent, Member
from covey.client.project.folder import Project
from covey.client.project.manifest import Manifest
from covey.client.relay.contract import RelayContract, RelayStatus
from covey.client.relay.organizer import RelayOrganizer
from covey.client.report.page import Element
from covey.prover.errors import CoveyError

if TYPE_CHECKING:
    from torch import nn

logger = logging.getLogger(__name__)


class NothingAccepted(CoveyError):
    """A relay whose model is still the initial one."""


def deploy(
    project: Project,
    sender: Sender,
    manifest: Manifest,
    initial_hash: bytes,
    module: "nn.Module",
    _pool: Examples,
) -> str:
    from covey.client.relay import deployment

    return deployment.deploy(project, sender, manifest, initial_hash, module)


def run_organizer(member: Member) -> None:
    contract = RelayContract(member.chain, member.contract_address)
    RelayOrganizer(contract, member.sender, member.state, member.project.config.relay.pause).run()
    _report_end(contract)


def run_party(member: Member, consent: Consent) -> None:
    from covey.client.relay.joining import take_part

    contract = RelayContract(member.chain, member.contract_address)
    take_part(member, contract, consent)
    _report_end(contract)


def progress(chain: Chain, address: str, kind: type[RelayContract] = RelayContract) -> Progress:
    contract = kind(chain, address)
    status, members = contract.status(), contract.membership.members()
    number, attempt, phase = status.moment
    history = list(contract.history(0, status.decisions))
    turn = {"partner": status.partner, "try": attempt}
    details = {
        "model": status.model.hex(),
        "proposals": len(history),
        "accepted": sum(decision.accepted for decision in history),
    }
    return Progress(
        round=number,
        phase=phase.name.lower(),
        deadline=status.deadline,
        time=status.time,
        awaited=[each for each in members if contract.is_awaited(each, status)],
        members=members,
        over=status.over,
        details=details | (turn if attempt and not status.parallel else {}),
        scores=_scores(contract, status) if status.over else {},
    )


def _scores(contract: RelayContract, status: RelayStatus) -> dict[str, float]:
    """The first metric of each site that has proved a result."""
    from covey.client.relay.record import Record
    from covey.client.relay.results import site_results

    results = site_results(contract, Record(contract, status.block))
    firsts = {result.party: next(iter(result.metrics.values()), None) for result in results}
    return {party: score for party, score in firsts.items() if score is not None}


def fixed_settings(chain: Chain, address: str) -> dict[str, Any]:
    terms = RelayContract(chain, address).terms()
    names = "rounds", "tries", "partners", "patience", "momentum"
    values = {name: getattr(terms, name) for name in names} | asdict(terms.rule)
    values |= {f"deadlines.{phase}": seconds for phase, seconds in terms.deadlines}
    return {f"relay.{key}": value for key, value in values.items()}


def audit(chain: Chain, address: str, project: Project | None) -> Audit:
    from covey.client.relay.audit import audit

    return audit(chain, address, project)


def report_sections(chain: Chain, address: str, project: Project | None) -> list[Element]:
    from covey.client.relay.report import sections

    return sections(chain, address, project)


def final_model(
    project: Project, chain: Chain, address: str, _account: str, state: Path
) -> FinalModel:
    contract = RelayContract(chain, address)
    return accepted_model(project, contract, Manifest.decode(contract.manifest(), project), state)


def accepted_model(
    project: Project, contract: RelayContract, manifest: Manifest, state: Path
) -> FinalModel:
    """The last accepted model, with the results that sites have proved of it."""
    from covey.client.project.federation_model import federation_model
    from covey.client.relay.record import Record
    from covey.client.relay.results import mean_score, site_results
    from covey.client.relay.store import file_name
    from covey.client.training.weights import weights_hash

    status = contract.status()
    if (number := contract.last_accepted_round(status)) is None:
        raise NothingAccepted(
            f"the relay has accepted no proposal{'' if status.over else ' yet'}, so its model is "
            "the initial one; `covey report` shows the votes"
        )
    path = state / file_name(status.model)
    if not path.is_file() or weights_hash(weights := path.read_bytes()) != status.model:
        fault = "is damaged: its hash is not the one on chain" if path.is_file() else "is missing"
        raise StateError(
            f"the accepted model, {path}, {fault}. Run `covey party` to fetch it or, if the relay "
            "has finished, have another member send you its copy"
        )
    if manifest.behaviour is None:
        logger.warning("Covey 0.1.0 deployed this relay, so an edit to model.py would go unseen.")
    module = federation_model(project, manifest, weights)
    results = site_results(contract, Record(contract, status.block))
    metric, score = mean_score(results) or (None, None)
    return FinalModel(module, manifest.data, number, score, metric, results=tuple(results))


def _report_end(contract: RelayContract) -> None:
    if contract.last_accepted_round(status := contract.status()) is None:
        logger.warning("The relay has finished without accepting any proposal.")
    else:
        logger.info("The relay has finished with model %s.", status.model.hex())
