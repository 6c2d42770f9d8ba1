"""When a process has posted proofs checked: the organizer all at once, a party only its own."""

import logging

from covey.client.chain.overtaken import unless_overtaken
from covey.client.chain.transactions import Sender
from covey.client.exchange.contract import TOO_LATE, ExchangeContract
from covey.client.exchange.records import ExchangeStatus

_SECONDS_FOR_ORGANIZER = 60

logger = logging.getLogger(__name__)


class ProofChecker:
    """Pays for at most one joint check in a round, or for one check of its own proof.

    So proofs that come one by one, late or false cost nobody anything but their senders.
    """

    def __init__(self, contract: ExchangeContract, sender: Sender) -> None:
        self._contract, self._sender = contract, sender
        self._duration = contract.terms().durations.prove
        self._joint_round = self._own_round = 0
        self._all_posted = 0, 0  # the round, and the time at which this process first saw it so

    def check_if_due(self, status: ExchangeStatus) -> None:
        if not status.pending or status.overdue:
            return
        if not status.awaited and self._all_posted[0] != status.round:
            self._all_posted = status.round, status.time
        # A reorganised chain may have lost a proof; the next block brings another try.
        with unless_overtaken([*TOO_LATE, "NotPosted"]):
            if self._is_joint_check_due(status):
                self._check(status, status.pending, and_play=True)
                self._joint_round = status.round
            elif self._is_own_check_due(status):
                self._check(status, [self._sender.address], and_play=False)
                self._own_round = status.round

    def _is_joint_check_due(self, status: ExchangeStatus) -> bool:
        if self._sender.address != self._contract.organizer or self._joint_round == status.round:
            return False
        return not status.awaited or status.seconds_left < self._duration / 3

    def _is_own_check_due(self, status: ExchangeStatus) -> bool:
        if self._sender.address not in status.pending or self._own_round == status.round:
            return False
        number, since = self._all_posted
        # The organizer, too, sees the last proof only once it is confirmed.
        due = since + status.lag + _SECONDS_FOR_ORGANIZER
        has_waited = number == status.round and status.time >= due
        return has_waited or status.seconds_left < self._duration / 4

    def _check(self, status: ExchangeStatus, parties: list[str], and_play: bool) -> None:
        for party in self._contract.check_proofs(self._sender, status.round, parties, and_play):
            logger.warning("Round %d: the proof of %s is false.", status.round, party)
