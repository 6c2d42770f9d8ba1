"""A relay's organizer: it salts new draw keys, opens rounds and ends overdue phases.

It never sees a model. Once the first round is open, the members can finish without it.
"""

import logging
import secrets
import time

from covey.client.base.state import StateFolder
from covey.client.chain.membership import hold_between_rounds
from covey.client.chain.overtaken import unless_overtaken
from covey.client.chain.transactions import Sender
from covey.client.relay.contract import TOO_LATE, RelayContract, RelayPhase, RelayStatus

logger = logging.getLogger(__name__)


class RelayOrganizer:
    def __init__(
        self, contract: RelayContract, sender: Sender, state: StateFolder, pause: float
    ) -> None:
        self._contract, self._sender, self._state, self._pause = contract, sender, state, pause
        self._contract.membership.require_organizer(sender.address)
        self._fewest_members = contract.terms().rule.fewest_validators + 1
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
            logger.info("Waiting for at least %d members to join.", self._fewest_members)
            self._contract.chain.wait_until(lambda: self._is_ready(status))
        time.sleep(self._pause)
        with hold_between_rounds(self._state.path):
            if self._is_ready(status):
                self._salt_new_keys()
                self._contract.open_round(self._sender, status.moment)
                logger.info("Round %d is open.", status.moment.round)

    def _is_ready(self, status: RelayStatus) -> bool:
        """Whether a round can open. The first waits until all who were admitted have joined."""
        members = self._contract.membership.members()
        return len(members) >= self._fewest_members and (
            status.moment.round > 1 or all(self._contract.draw_key(each)[0] for each in members)
        )

    def _salt_new_keys(self) -> None:
        for member in sorted(set(self._contract.membership.members()) - self._salted):
            key, salt = self._contract.draw_key(member)
            if key is not None:
                if salt is None:
                    self._contract.salt_draw_key(self._sender, member, secrets.token_bytes(32))
                self._salted.add(member)
