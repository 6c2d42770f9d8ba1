"""A federation that follows another: it keeps the schema, and starts from the earlier models."""

import logging
from dataclasses import replace
from functools import partial
from pathlib import Path

from covey.client.base.settings import InvalidConfig
from covey.client.base.state import StateError, StateReader
from covey.client.chain.logs import read_events
from covey.client.chain.manifest import describe, read_manifest
from covey.client.chain.membership import Membership
from covey.client.federation.member import INHERITED_MODEL, Member
from covey.client.project.folder import Project
from covey.client.project.manifest import Manifest
from covey.client.run.protocols import commands_of, has_ended, require_runnable
from covey.client.training.privacy_settings import ACCOUNT

_INHERITED = "inherited"

logger = logging.getLogger(__name__)


def ended_federation(project: Project) -> tuple[Manifest, bytes]:
    """The manifest of the project's federation, and the hash of its successor's initial model.

    That is a relay's last accepted model. An exchange keeps its initial one, which aligns neurons.
    """
    from covey.client.exchange.contract import ExchangeContract
    from covey.client.relay.contract import RelayContract

    chain, address = project.federation()
    require_runnable(project, chain, address)
    if not has_ended(chain, address):
        raise InvalidConfig(
            f"the federation at {address} has not ended; `covey rounds extend` adds rounds to it"
        )
    manifest = Manifest.decode(read_manifest(chain, address), project)
    if manifest.protocol == "relay":
        return manifest, RelayContract(chain, address).status().model
    return manifest, ExchangeContract(chain, address).terms().initial_model_hash


def as_heir(member: Member) -> Member:
    """The member, with what it takes over from the federation that this one follows, if any."""
    if not member.manifest.follows:
        return member
    state = member.state
    if state.read(_INHERITED) is None:
        # It may have sat one out, whose models still come from those that it trained.
        for address in reversed(member.manifest.follows):
            if earlier := _earlier_state(member, address):
                _inherit(member, address, earlier)
                break
        state.write(_INHERITED, b"")
    if member.manifest.protocol == "relay" and state.read(INHERITED_MODEL) is not None:
        settings = {"model.initial_weights": state.path / INHERITED_MODEL}
        return replace(member, project=member.project.overridden(settings))
    return member


def _earlier_state(member: Member, address: str) -> StateReader | None:
    """The member's state folder in an earlier federation. None if it did not join that."""
    chain = member.chain
    account = Membership(chain, address).account_of(member.address)
    joined = chain.contract("Membership", address).events.MemberRegistered
    if not read_events(chain, joined, describe(chain, address).deployment_block, member=account):
        return None
    path, config = member.project.state_path(account, address), member.project.config
    if path.is_dir():
        return StateReader(path)
    if config.privacy or not config.party.accept_loss:
        loss = "" if config.privacy else ", or give --accept-loss to start as a newcomer"
        raise StateError(
            f"this member took part in the federation that this one follows, and its state folder "
            f"{path} is gone: restore it{loss}"
        )
    return None


def _inherit(member: Member, address: str, earlier: StateReader) -> None:
    from covey.client.relay.hold_out import HELD_OUT_FILES

    names = list(HELD_OUT_FILES)
    # In place of a lost folder of this federation, the old account would hide what was spent since.
    if Membership(member.chain, member.contract_address).peer(member.address) is None:
        names.append(ACCOUNT)
    for name in names:
        if (content := earlier.read(name)) is not None:
            member.state.write(name, content)
    if (model := _last_model(member, address, earlier.path)).is_file():
        member.state.write(INHERITED_MODEL, model.read_bytes())
        logger.info("Starting from the model of the federation at %s.", address)


def _last_model(member: Member, address: str, state: Path) -> Path:
    from covey.client.exchange.checkpoint import weights_after
    from covey.client.relay.store import file_name

    progress = partial(commands_of(member.manifest.protocol).progress, member.chain)
    if member.manifest.protocol == "relay":
        shared = progress(member.manifest.follows[-1]).details["model"]
        return state / file_name(bytes.fromhex(shared))
    return weights_after(state, progress(address).round) or state / INHERITED_MODEL
