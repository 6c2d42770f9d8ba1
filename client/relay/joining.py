"""From a project to a running member of a relay. All is checked before anything is sent."""

import copy
import logging

from torch import nn

from covey.client.base.settings import InvalidConfig
from covey.client.data.examples import Examples
from covey.client.federation.member import Consent, Member
from covey.client.project.data import party_examples
from covey.client.project.federation_model import initial_model
from covey.client.project.model_code import training_step
from covey.client.relay.closing import Closing
from covey.client.relay.contract import RelayContract
from covey.client.relay.course_store import CourseStore
from covey.client.relay.disclosure import disclosure, promised_colluders, shows_models
from covey.client.relay.hearings import Hearings
from covey.client.relay.hold_out import own_rows
from covey.client.relay.learner import RelayLearner
from covey.client.relay.notes import Notes
from covey.client.relay.own_site import FinalCommitter, OwnSite
from covey.client.relay.party import RelayParty
from covey.client.relay.plan import RelayPlan
from covey.client.relay.planning import planned_passes
from covey.client.relay.sites import Declaration
from covey.client.relay.store import ModelStore
from covey.client.relay.sum_store import SumStore
from covey.client.relay.summand import Summand
from covey.client.relay.updates import UpdateLayout
from covey.coalition.summing.keys import SumKey
from covey.prover.kzg.srs_file import load_ceremony
from covey.prover.kzg.trust import describe_trust

logger = logging.getLogger(__name__)


def take_part(member: Member, contract: RelayContract, consent: Consent) -> None:
    """Join on the operator's consent, and play this member's part to the relay's end."""
    project, manifest, sender, state = member.project, member.manifest, member.sender, member.state
    contract.check_code()
    terms, plan, config = contract.terms(), RelayPlan.read(contract), project.config
    srs, module = plan.load_setup(project), initial_model(project, manifest, terms.initial_model)
    if plan.blocks and plan.blocks != UpdateLayout(module).blocks:
        raise InvalidConfig(f"{config.model.code} trains other weights than the organizer's does")
    committer = None
    if plan.closing:
        closing = Closing(plan.closing, manifest.data, manifest.salt, srs)
        committer = FinalCommitter(closing, copy.deepcopy(module))

    members = len({*contract.membership.members(), member.address})
    sizes = plan.closing.sizes if plan.closing else ()
    learner, to_seal = _learner(member, copy.deepcopy(module), sizes)
    declaration = Declaration(learner.declared_examples, learner.votes, len(to_seal))
    own, has_sums = config.relay, contract.status().parallel
    lines = disclosure(terms, members, declaration, config.privacy, own=own, has_sums=has_sums)
    ceremony = load_ceremony(project.path(own.setup))
    lines.append(describe_trust(ceremony, "results and the bounds of updates"))
    agreed = member.ask_consent(lines, consent)
    alone = own.partners == "one" or (shows_models(agreed) and not own.partners)

    initial = project.path(config.model.initial_weights).read_bytes()
    membership, summand = contract.membership, None
    with member.serving() as (identity, server):
        models = ModelStore(state, identity, server, membership.directory, len(initial))
        models.put(initial)
        if plan.blocks:
            summand = Summand(
                contract=contract,
                terms=terms,
                circuit=plan.sum_circuit(),
                hearings=Hearings(contract, plan, srs),
                sender=sender,
                key=SumKey(Notes(state).sum_secret()),
                state=state,
                files=SumStore(state, identity, server, membership.peer),
                courses=CourseStore(state, identity, server, membership.directory, module),
                models=models,
                learner=learner,
                colluders=own.colluders or promised_colluders(agreed),
            )
        is_private = config.privacy is not None
        site = OwnSite(
            contract.sites, sender, state, committer, declaration, to_seal, is_private=is_private
        )
        party = RelayParty(
            contract,
            terms.rule,
            sender,
            state,
            models,
            learner,
            site,
            summand,
            proposes_alone=alone,
        )
        party.run()


def _learner(
    member: Member, module: nn.Module, seal_sizes: tuple[int, ...]
) -> tuple[RelayLearner, Examples]:
    """The learner, and the examples to seal, which it never sees."""
    project, config = member.project, member.project.config
    most_sealed = min(config.relay.sealed_examples, max(seal_sizes, default=0))
    settings = config.relay.model_copy(update={"sealed_examples": most_sealed})
    examples = party_examples(project, member.manifest.data)
    privacy = member.private_training(planned_passes(parallel=True))
    rows = own_rows(examples, settings, member.state, private=bool(privacy))
    training, voting, sealed = map(examples.take, rows)
    learner = RelayLearner(
        module, training, voting, config.training, settings, training_step(project), privacy
    )
    if not learner.votes:
        logger.info("Too few examples to hide a record in a vote: training on all, and abstaining.")
    return learner, sealed if len(sealed) in seal_sizes else sealed.take(slice(0))
