"""Waiting for a phase. Whoever waits also keeps the federation moving."""

import logging
from collections.abc import Callable

from covey.client.chain.errors import Reverted
from covey.client.chain.overtaken import is_overtaken
from covey.client.chain.transactions import Sender
from covey.client.exchange.contract import TOO_LATE, ExchangeContract, GameStuck
from covey.client.exchange.records import ExchangePhase, ExchangeStatus

# Steps that anyone may take fall to the organizer, then to one party after another, so that
# they do not all pay for the same transaction.
_SECONDS_TO_ADVANCE = 4
_SECONDS_TO_SETTLE = 60

logger = logging.getLogger(__name__)


class OutOfRound(Exception):
    """This process has nothing more to do in the round, for the reason given."""


class Clock:
    def __init__(self, contract: ExchangeContract, sender: Sender) -> None:
        self._contract, self._sender = contract, sender
        self._phase, self._phase_seen = (0, ExchangePhase.OPEN), 0

    def play_rounds(self, play: Callable[[int], None]) -> ExchangeStatus:
        """Call `play` for the current round and each later one, until the federation ends."""
        while not (status := self._contract.status()).over:
            try:
                play(status.round)
            except OutOfRound as reason:
                logger.warning("Round %d: %s.", status.round, reason)
            except Reverted as refusal:
                if not is_overtaken(refusal, TOO_LATE):
                    raise
                logger.warning("Round %d: too late; the phase is over.", status.round)
            self.outlast(status.round)
        return status

    def reach(self, number: int, phase: ExchangePhase) -> ExchangeStatus:
        """The status once round `number` is in `phase` or a later one."""
        status = self._wait(lambda now: (now.round, now.phase) >= (number, phase))
        if status.round > number or status.over:
            raise OutOfRound(f"the round ended before this process reached {phase.name.lower()}")
        return status

    def ends_within(self, seconds: int, number: int, phase: ExchangePhase) -> bool:
        status = self._contract.status()
        if (status.round, status.phase) != (number, phase):
            return True
        return status.deadline is not None and status.time + seconds > status.deadline

    def outlast(self, number: int) -> None:
        self._wait(lambda now: now.round > number or now.over)

    def _wait(self, reached: Callable[[ExchangeStatus], bool]) -> ExchangeStatus:
        def check() -> ExchangeStatus | None:
            status = self._contract.status()
            if reached(status):
                return status
            self._keep_moving(status)
            return None

        while (status := self._contract.chain.wait_until(check)) is None:
            pass
        return status

    def _keep_moving(self, status: ExchangeStatus) -> None:
        if self._phase != (status.round, status.phase):
            self._phase, self._phase_seen = (status.round, status.phase), status.time
        turn = self._turn(status)
        if status.deadline and status.time > status.deadline + turn * _SECONDS_TO_ADVANCE:
            logger.info("Round %d: %s is overdue.", status.round, status.phase.name.lower())
            self._contract.advance(self._sender, status)
        elif status.phase in (ExchangePhase.SCORE, ExchangePhase.PARTITION) and (
            status.time >= self._phase_seen + turn * _SECONDS_TO_SETTLE
        ):
            try:
                self._contract.settle(self._sender, status.round)
            except GameStuck as reason:
                logger.warning("Round %d: %s. Its deadline will void it.", status.round, reason)
                self._phase = status.round, ExchangePhase.PARTITION
                self._phase_seen = status.time + _SECONDS_TO_SETTLE

    def _turn(self, status: ExchangeStatus) -> int:
        order = [self._contract.organizer, *status.members, self._sender.address]
        return order.index(self._sender.address)
