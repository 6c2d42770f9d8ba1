"""The relay's side of `covey deploy`, `organizer`, `party`, `status` and `export`."""

import logging
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from covey.client.base.state import StateError
from covey.client.chain.connection import Chain
from covey.client.chain.transactions import Sender
from covey.client.data.examples import Examples
from covey.client.federation.commands import FinalModel, Progress
from covey.client.federation.member import Consent, Member
from covey.client.project.data import party_examples
from covey.client.project.folder import Project
from covey.client.project.manifest import Manifest
from covey.client.project.model_code import training_step
from covey.client.relay import audit as auditing
from covey.client.relay import report
from covey.client.relay.contract import RelayContract
from covey.client.relay.disclosure import disclosure
from covey.client.relay.hold_out import own_rows
from covey.client.relay.organizer import RelayOrganizer
from covey.client.relay.planning import planned_passes
from covey.client.relay.terms import RelayTerms
from covey.prover.errors import CoveyError

if TYPE_CHECKING:
    from torch import nn

    from covey.client.relay.learner import RelayLearner

audit, report_sections = auditing.audit, report.sections

logger = logging.getLogger(__name__)


class NothingAccepted(CoveyError):
    """A relay whose model is still the initial one."""


def deploy(
    project: Project,
    sender: Sender,
    manifest: Manifest,
    initial_hash: bytes,
    _module: "nn.Module",
    _pool: Examples,
) -> str:
    terms = RelayTerms.from_settings(project.config.relay, initial_hash)
    return RelayContract.deploy(sender, terms, manifest.encode()).address


def run_organizer(member: Member) -> None:
    contract = RelayContract(member.chain, member.contract_address)
    RelayOrganizer(contract, member.sender, member.state, member.project.config.relay.pause).run()
    _report_end(contract)


def run_party(member: Member, consent: Consent) -> None:
    from covey.client.project.federation_model import initial_model
    from covey.client.relay.party import RelayParty
    from covey.client.relay.store import ModelStore

    project = member.project
    contract = RelayContract(member.chain, member.contract_address)
    contract.check_code()
    terms = contract.terms()
    learner = _learner(member, initial_model(project, member.manifest, terms.initial_model))
    initial = project.path(project.config.model.initial_weights).read_bytes()
    members = len({*contract.membership.members(), member.address})
    member.ask_consent(disclosure(terms, members, project.config.privacy), consent)
    with member.serving() as (identity, server):
        store = ModelStore(
            member.state, identity, server, contract.membership.directory, len(initial)
        )
        store.put(initial)
        RelayParty(contract, terms.rule, member.sender, member.state, store, learner).run()
    _report_end(contract)


def progress(chain: Chain, address: str) -> Progress:
    contract = RelayContract(chain, address)
    status, members = contract.status(), contract.membership.members()
    number, attempt, phase = status.moment
    history = list(contract.history(0, status.decisions))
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
        details=details | ({"partner": status.partner, "try": attempt} if attempt else {}),
    )


def fixed_settings(chain: Chain, address: str) -> dict[str, Any]:
    terms = RelayContract(chain, address).terms()
    values = {"rounds": terms.rounds, "tries": terms.tries, **asdict(terms.rule)}
    values |= {f"deadlines.{phase}": seconds for phase, seconds in terms.deadlines}
    return {f"relay.{key}": value for key, value in values.items()}


def final_model(
    project: Project, chain: Chain, address: str, _account: str, state: Path
) -> FinalModel:
    contract = RelayContract(chain, address)
    return accepted_model(project, contract, Manifest.decode(contract.manifest(), project), state)


def accepted_model(
    project: Project, contract: RelayContract, manifest: Manifest, state: Path
) -> FinalModel:
    """The last accepted model. The relay verifies no score: every test set stays private."""
    from covey.client.project.federation_model import federation_model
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
    return FinalModel(federation_model(project, manifest, weights), manifest.data, number, None)


def _report_end(contract: RelayContract) -> None:
    if contract.last_accepted_round(status := contract.status()) is None:
        logger.warning("The relay has finished without accepting any proposal.")
    else:
        logger.info("The relay has finished with model %s.", status.model.hex())


def _learner(member: Member, module: "nn.Module") -> "RelayLearner":
    from covey.client.relay.learner import RelayLearner

    project, config = member.project, member.project.config
    examples = party_examples(project, member.manifest.data)
    privacy = member.private_training(planned_passes(parallel=False))
    rows = own_rows(examples, config.relay, member.state, private=bool(privacy))
    split = examples.take(rows.training), examples.take(rows.voting)
    return RelayLearner(
        module, *split, config.training, config.relay, training_step(project), privacy
    )
