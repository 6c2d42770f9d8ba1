"""Adding rounds to a federation that is running: the organizer offers, and every member accepts."""

from eth_account.signers.local import LocalAccount

from covey.client.base.settings import InvalidConfig
from covey.client.base.state import StateError, StateReader
from covey.client.chain.connection import Chain
from covey.client.chain.errors import ChainError
from covey.client.chain.transactions import Sender
from covey.client.federation.member import CONSENT_FILE, Consent, NotJoined
from covey.client.project.folder import Project
from covey.client.run.members import running_federation
from covey.client.run.protocols import commands_of

_MOST_ADDED = 2**16 - 1


def extend_rounds(project: Project, key: LocalAccount, rounds: int) -> list[str]:
    """Offer to play `rounds` rounds in all, and give the members that have yet to accept."""
    chain, address, membership = running_federation(project)
    membership.require_organizer(key.address)
    deployed, added = _deployed_rounds(project, chain, address), membership.extension().added
    if rounds == deployed + added:
        return []
    if not deployed + added < rounds <= deployed + _MOST_ADDED:
        raise InvalidConfig(
            f"the federation has {deployed + added} rounds already: give the new total, "
            f"up to {deployed + _MOST_ADDED:,}"
        )
    if project.config.protocol == "exchange":
        from covey.client.exchange.organizer import require_lasting_pool

        require_lasting_pool(project, chain, address, rounds - deployed)
    membership.offer_rounds(Sender(chain, key), rounds - deployed)
    return membership.yet_to_accept()


def accept_rounds(project: Project, key: LocalAccount, *, consent: Consent = False) -> list[str]:
    """Accept the organizer's offer, and give the members that have yet to.

    The party may be running. `consent` is as for `run_party`.
    """
    chain, address, membership = running_federation(project)
    account = membership.require_member(key.address)
    state, rounds = StateReader(project.state_path(account)), membership.extension(account)
    if state.read(CONSENT_FILE) is None:
        raise StateError(f"{account} has not joined from this project: run `covey party` first")
    if (wanted := max(rounds.offered, rounds.added)) == 0:
        raise ChainError("the organizer has offered no more rounds")
    terms = _terms(project, _deployed_rounds(project, chain, address), wanted)
    if (consent(terms) if callable(consent) else consent) is not True:
        raise NotJoined(f"not accepted; nothing was sent. The terms were:\n{terms}")
    if project.config.protocol == "exchange":
        from covey.client.exchange.agreed_rounds import agree

        agree(state, wanted)
    if rounds.offered > max(rounds.added, rounds.accepted):
        membership.accept_rounds(Sender(chain, key, acts_for=account), wanted)
    return membership.yet_to_accept()


def _deployed_rounds(project: Project, chain: Chain, address: str) -> int:
    protocol = project.config.protocol
    return int(commands_of(protocol).fixed_settings(chain, address)[f"{protocol}.rounds"])


def _terms(project: Project, deployed: int, added: int) -> str:
    lines = [f"Rounds: {deployed + added} in all, where the federation began with {deployed}."]
    if project.config.protocol == "exchange":
        lines.append(
            f"Your models answer {added} more test batches, and peers can take your neurons in "
            "each added round as in any other."
        )
    else:
        lines.append("You train and vote in each added round as in any other.")
    if privacy := project.config.privacy:
        lines.append(
            f"Your budget stays at epsilon {privacy.epsilon:g} in all, and is not spread anew: "
            "once it is spent, you train no more."
        )
    return "\n".join(lines)
