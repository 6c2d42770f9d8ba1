"""A relay's organizer: it salts new draw keys, opens rounds and ends overdue phases.

It never sees a model. Once the first round is open, the members can finish without it.
"""

import logging
import secrets
import time

from covey.client.base.state import StateFolder
from covey.client.chain.errors import Reverted
from covey.client.chain.membership import hold_between_rounds
from covey.client.chain.overtaken import unless_overtaken
from covey.client.chain.transactions import Sender
from covey.client.project.relay_settings import FEWEST_FOR_A_SUM
from covey.client.relay.contract import CANNOT_OPEN, TOO_LATE, RelayContract, RelayStatus
from covey.client.relay.moment import RelayPhase

logger = logging.getLogger(__name__)


class RelayOrganizer:
    def __init__(
        self, contract: RelayContract, sender: Sender, state: StateFolder, pause: float
    ) -> None:
        self._contract, self._sender, self._state, self._pause = contract, sender, state, pause
        self._contract.membership.require_organizer(sender.address)
        self._terms = contract.terms()
        self._salted: set[str] = set()

    def run(self) -> None:
        while not (status := self._contract.status()).over:
            if status.moment.phase is RelayPhase.OPEN:
                with unless_overtaken(TOO_LATE):
                    self._open_round(status)
            else:
                self._contract.outlast(self._sender, status.moment)

    def _open_round(self, status: RelayStatus) -> None:
        if not self._is_ready(status):
            logger.info("Waiting for at least %d members to join.", self._fewest_members(status))
            self._contract.chain.wait_until(
                lambda: self._is_ready(status) or self._contract.status().moment != status.moment
            )
        time.sleep(self._pause)
        try:
            with hold_between_rounds(self._state.path):
                self._contract.membership.remove_leavers(self._sender)
                attendance = self._contract.attendance()
                if self._is_ready(status):
                    self._salt_new_keys()
                    self._contract.open_round(self._sender, status.moment)
                    logger.info("Round %d is open.", status.moment.round)
        except Reverted as refusal:
            if refusal.name not in CANNOT_OPEN:
                raise
            logger.warning("%s; waiting for the members to change.", CANNOT_OPEN[refusal.name])
            self._contract.await_change(status.moment, attendance)

    def _fewest_members(self, status: RelayStatus) -> int:
        needed = self._terms.rule.fewest_validators
        if status.parallel or self._terms.partners == "all":
            return max(needed, FEWEST_FOR_A_SUM)
        return needed if self._terms.parallel(needed) else needed + 1

    def _is_ready(self, status: RelayStatus) -> bool:
        """Whether a round can open. The first waits until all who were admitted have joined."""
        membership = self._contract.membership
        if len(members := membership.members()) < self._fewest_members(status):
            return False
        awaited = set(members) - membership.away().keys() if status.moment.round == 1 else ()
        return all(map(self._contract.sites.declaration, awaited))

    def _salt_new_keys(self) -> None:
        for member in sorted(set(self._contract.membership.members()) - self._salted):
            key, salt = self._contract.draw_key(member)
            if key is not None:
                if salt is None:
                    self._contract.salt_draw_key(self._sender, member, secrets.token_bytes(32))
                self._salted.add(member)
