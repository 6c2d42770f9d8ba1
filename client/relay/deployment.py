"""From a project and its model to a deployed relay."""

import logging

from torch import nn

from covey.client.base.settings import InvalidConfig
from covey.client.chain.transactions import Sender
from covey.client.data.schema import Schema
from covey.client.importers.operations import InvalidModel
from covey.client.importers.torch_module import trace_module
from covey.client.project.config import Config
from covey.client.project.folder import Project
from covey.client.project.manifest import Manifest
from covey.client.project.relay_settings import FEWEST_FOR_A_SUM, RelaySettings
from covey.client.relay.closing import ClosingTerms
from covey.client.relay.contract import RelayContract
from covey.client.relay.plan import RelayPlan
from covey.client.relay.terms import RelayTerms
from covey.client.relay.updates import UpdateLayout
from covey.prover.constraints.relations import bits_for
from covey.prover.kzg.srs_file import load_srs
from covey.prover.layers.base import InvalidNetwork
from covey.prover.proof.update import update_setup_size

_USUAL_POWER = 16

logger = logging.getLogger(__name__)


def deploy(
    project: Project, sender: Sender, manifest: Manifest, initial_hash: bytes, module: nn.Module
) -> str:
    plan = _plan(project, manifest.data, module)
    terms = RelayTerms.from_settings(deployed_settings(project.config), initial_hash)
    encoded = manifest.with_terms(plan.model_dump(mode="json")).encode()
    circuits = plan.sum_circuit_hash(), plan.seal_circuit_hashes()
    return RelayContract.deploy(sender, terms, *circuits, encoded).address


def deployed_settings(config: Config) -> RelaySettings:
    """The settings to fix on chain. Where enough sites have sent summaries, all rounds are sums.

    Otherwise the first two to be admitted would begin with turns, and see each other's models.
    """
    if config.relay.partners or len(config.organizer.summaries) < FEWEST_FOR_A_SUM:
        return config.relay
    return config.relay.model_copy(update={"partners": "all"})


def _plan(project: Project, schema: Schema, module: nn.Module) -> RelayPlan:
    settings = project.config.relay
    blocks = () if settings.partners == "one" else UpdateLayout(module).blocks
    needed = update_setup_size(blocks) if blocks else 1
    path = project.path(settings.setup)
    command = f"`covey setup new --power {max(bits_for(needed), _USUAL_POWER)} -o {settings.setup}"
    if not path.exists():
        raise InvalidConfig(
            f"relay.setup: there is no {path}. A relay's proofs need a set-up: make one with "
            f"{command}`, and have members add to it with `covey setup contribute`"
        )
    srs = load_srs(path)
    if srs.size < needed:
        raise InvalidConfig(
            f"{path} has {srs.size:,} powers, and this model's updates need {needed:,}: "
            f"make a larger one with {command} --force`"
        )
    if closing := _closing_terms(schema, module, srs.size):
        needed = max(needed, *(closing.circuit(size).srs_size for size in closing.sizes))
    return RelayPlan(setup=srs.tau_g2.hex(), setup_size=needed, blocks=blocks, closing=closing)


def _closing_terms(schema: Schema, module: nn.Module, srs_size: int) -> ClosingTerms | None:
    """None for a model that the prover cannot take. A relay trains any torch module."""
    try:
        traced = trace_module(module, schema.centred_encoding(), schema.shape)
        return ClosingTerms.fitting(traced.architecture, schema.task, srs_size)
    except (InvalidModel, InvalidNetwork) as error:
        logger.warning("Members will prove no results of this model: %s.", error)
        return None
