"""Founding a federation: what both protocols do before and after their contracts go on chain."""

import logging
import shutil

from eth_account.signers.local import LocalAccount
from torch import nn

from covey.client.base.settings import InvalidConfig
from covey.client.base.state import StateFolder
from covey.client.chain.transactions import Sender
from covey.client.peers.meeting_authority import MeetingAuthority
from covey.client.project.data import founding_data
from covey.client.project.federation_model import initial_model
from covey.client.project.folder import Deployment, Project
from covey.client.project.manifest import Manifest, new_salt
from covey.client.project.model_code import build_model
from covey.client.run.protocols import check_can_run, commands_of
from covey.client.run.succession import ended_federation
from covey.client.training.behaviour import behaviour_of
from covey.client.training.train import check_model
from covey.client.training.weights import (
    InvalidWeights,
    dump_weights,
    load_weights,
    weights_hash,
)
from covey.prover.files import write_private

logger = logging.getLogger(__name__)


def deploy(project: Project, account: LocalAccount, *, continuing: bool = False) -> Deployment:
    """Put the federation on chain, with `account` as organizer. After a crash, call it again.

    If `continuing`, it follows the project's federation, which has ended, from its models.
    """
    config = project.config
    journal = project.path(config.state) / account.address / "deploying"
    if project.deployment_file.exists() and not continuing:
        logger.info(
            "Already deployed. For a new federation, move %s away.", project.deployment_file
        )
    else:
        earlier, start = ended_federation(project) if continuing else (None, None)
        schema, examples = founding_data(project, earlier.data if earlier else None)
        if schema.features:
            columns = ", ".join(schema.features)
            logger.info("The model takes these columns, and no others: %s.", columns)
        module = build_model(project, schema)
        check_model(module, examples)
        digest = weights_hash(_initial_weights(project, module))
        behaviour = behaviour_of(module, schema.shape)
        with StateFolder(journal) as state:
            salt = state.once("salt", lambda: new_salt().encode()).decode()
            follows = (*earlier.follows, project.deployment().contract) if earlier else ()
            manifest = Manifest(
                protocol=config.protocol,
                data=schema,
                behaviour=behaviour,
                follows=follows,
                salt=salt,
            )
            _require_repeatable(project, manifest, digest)
            if earlier and start:
                initial_model(project, earlier, digest if config.protocol == "relay" else start)
                digest = start
            chain = project.chain()
            sender = Sender(chain, account, state)
            commands = commands_of(config.protocol)
            address = commands.deploy(project, sender, manifest, digest, module, examples)
        deployment = Deployment(
            chain_id=chain.chain_id,
            contract=address,
            ignore=config.data.ignore,
            meeting_authority=MeetingAuthority(account, address).certificate(),
            private=manifest.private(),
        )
        if follows:
            kept = project.deployment_file.with_stem(f"federation-{follows[-1]}")
            write_private(kept, project.deployment_file.read_bytes())
        write_private(project.deployment_file, deployment.model_dump_json(indent=2).encode())
    # With its journal gone, the next deployment of the same project is a new federation.
    shutil.rmtree(journal, ignore_errors=True)
    check_can_run(project)
    return project.deployment()


def _require_repeatable(project: Project, manifest: Manifest, digest: bytes) -> None:
    try:
        initial_model(project, manifest, digest)
    except InvalidConfig as error:
        raise InvalidConfig(
            f"{project.config.model.code} builds another function each time, so no two members "
            "would have the same model: keep every random tensor in a parameter or a buffer"
        ) from error


def _initial_weights(project: Project, module: nn.Module) -> bytes:
    """The initial weights: the file's, which may be pretrained, or else the module's own."""
    path = project.path(project.config.model.initial_weights)
    if not path.exists():
        write_private(path, dump_weights(module))
    weights = path.read_bytes()
    try:
        load_weights(module, weights)
    except InvalidWeights as error:
        raise InvalidWeights(f"{path}: {error}; remove the file to start afresh") from error
    return weights
