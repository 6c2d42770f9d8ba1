"""Changing the members, and running the organizer or a party to the federation's end."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import Event

from eth_account.signers.local import LocalAccount

from covey.client.base.keys import parse_address
from covey.client.chain.connection import Chain
from covey.client.chain.errors import ChainError
from covey.client.chain.membership import Attendance, HasLeft, Membership, hold_between_rounds
from covey.client.chain.transactions import Sender
from covey.client.federation.member import Consent, open_member
from covey.client.project.folder import Project
from covey.client.run.hosting import organizers_meeting_point
from covey.client.run.party_data import note_data, with_data
from covey.client.run.protocols import check_can_run, commands_of, has_ended, require_runnable
from covey.client.run.succession import as_heir

logger = logging.getLogger(__name__)


def run_organizer(project: Project, key: LocalAccount, *, stop: Event | None = None) -> None:
    """Run the organizer until the federation ends, or raise `Stopped` once `stop` is set."""
    check_can_run(project)
    with open_member(project, key, stop) as member, organizers_meeting_point(member):
        commands_of(member.manifest.protocol).run_organizer(member)


def run_party(
    project: Project,
    key: LocalAccount,
    *,
    consent: Consent = False,
    data: Path | str | None = None,
    stop: Event | None = None,
) -> None:
    """Run a party until it leaves or the federation ends, or raise `Stopped` once `stop` is set.

    `data` replaces `party.data`. Without `consent`, now or in an earlier run, nothing is sent.
    """
    project = with_data(project, data)
    check_can_run(project)
    with open_member(project, key, stop) as member:
        note_data(project, member.state)
        try:
            commands_of(member.manifest.protocol).run_party(as_heir(member), consent)
        except HasLeft:
            logger.info("This party has left the federation. `covey export` still works.")


def admit(project: Project, key: LocalAccount, *addresses: str) -> list[str]:
    """Admit accounts once no round is open, and give their checksummed addresses."""
    accounts: list[str] = [parse_address(address) for address in addresses]
    with _between_rounds(project, key) as (membership, sender):
        membership.admit(sender, accounts)
    return accounts


def remove(project: Project, key: LocalAccount, *addresses: str) -> list[str]:
    """Remove members once no round is open, and give their checksummed addresses."""
    accounts: list[str] = [parse_address(address) for address in addresses]
    with _between_rounds(project, key) as (membership, sender):
        if strangers := sorted(set(accounts) - set(membership.members())):
            raise ChainError(f"{strangers[0]} is not a member; nobody was removed")
        for account in accounts:
            membership.remove(sender, account)
    return accounts


def pause(project: Project, key: LocalAccount) -> None:
    """Have this member not awaited, from the next round that opens until it resumes."""
    _set_attendance(project, key, Attendance.PAUSED)


def resume(project: Project, key: LocalAccount) -> None:
    """End a pause, from the next round that opens."""
    _set_attendance(project, key, Attendance.PRESENT)


def leave(project: Project, key: LocalAccount) -> None:
    """Leave the federation once any round that is open has ended. The party then ends too."""
    _set_attendance(project, key, Attendance.LEAVING)


def move_key(project: Project, key: LocalAccount, new_key: LocalAccount) -> str:
    """Retire a member's key for a new one, and give the member's address, which stays as it is.

    The party must not be running. Started with the new key, it carries on where it stopped.
    """
    _, _, membership = running_federation(project)
    moved = membership.member_of(new_key.address)
    if not membership.member_of(key.address) and moved not in (None, new_key.address):
        return str(moved)  # An earlier call got this far.
    account = membership.require_member(key.address)
    with open_member(project, key) as member:
        member.move_to(new_key)
    return account


def running_federation(project: Project) -> tuple[Chain, str, Membership]:
    chain, address = project.federation()
    require_runnable(project, chain, address)
    if has_ended(chain, address):
        raise ChainError("the federation has ended")
    return chain, address, Membership(chain, address)


def _set_attendance(project: Project, key: LocalAccount, attendance: Attendance) -> None:
    chain, _, membership = running_federation(project)
    # The party's process may hold the journal.
    sender = Sender(chain, key, acts_for=membership.require_member(key.address))
    membership.set_attendance(sender, attendance)


@contextmanager
def _between_rounds(project: Project, key: LocalAccount) -> Iterator[tuple[Membership, Sender]]:
    chain, address = project.federation()
    require_runnable(project, chain, address)
    membership = Membership(chain, address)
    membership.require_organizer(key.address)

    def may_change() -> bool:
        if membership.is_between_rounds():
            return True
        if has_ended(chain, address):
            raise ChainError("the federation has ended, so its members can no longer change")
        return False

    with hold_between_rounds(project.state_path(key.address)):
        if not may_change():
            logger.info("Waiting for the round to end.")
            chain.wait_until(may_change)
        # The organizer's process may hold the journal. The contract refuses a change made twice.
        yield membership, Sender(chain, key)
