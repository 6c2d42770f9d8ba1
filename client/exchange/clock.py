"""Waiting for an exchange's phases. Whoever waits also has proofs checked, and plays the game."""

import logging
from collections.abc import Callable

from covey.client.chain.errors import Reverted
from covey.client.chain.overtaken import is_overtaken
from covey.client.chain.transactions import Sender
from covey.client.exchange.checking import ProofChecker
from covey.client.exchange.contract import TOO_LATE, ExchangeContract, GameStuck
from covey.client.exchange.records import ExchangePhase, ExchangeStatus

_SECONDS_TO_SETTLE = 60

logger = logging.getLogger(__name__)


class OutOfRound(Exception):
    """This process has nothing more to do in the round, for the reason given."""


class Clock:
    def __init__(self, contract: ExchangeContract, sender: Sender) -> None:
        self._contract, self._sender = contract, sender
        self._checker = ProofChecker(contract, sender)
        self._phase, self._phase_seen = (0, ExchangePhase.OPEN), 0

    def play_rounds(self, play: Callable[[int], None]) -> ExchangeStatus:
        """Call `play` for the current round and each later one, until the federation ends."""
        while not (status := self._contract.status()).over:
            self._sender.begin_round()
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
        return (status.round, status.phase) != (number, phase) or status.seconds_left < seconds

    def has_proving_ended(self, number: int) -> bool:
        """For a process that waits elsewhere during Prove, and must not forget its check."""
        self._checker.check_if_due(self._contract.status())
        return self.ends_within(0, number, ExchangePhase.PROVE)

    def outlast(self, number: int) -> None:
        self._wait(lambda now: now.round > number or now.over)

    def _wait(self, reached: Callable[[ExchangeStatus], bool]) -> ExchangeStatus:
        return self._contract.wait(self._sender, reached, meanwhile=self._act_if_due)

    def _act_if_due(self, status: ExchangeStatus) -> None:
        self._checker.check_if_due(status)
        self._settle_if_due(status)

    def _settle_if_due(self, status: ExchangeStatus) -> None:
        if self._phase != (status.round, status.phase):
            self._phase, self._phase_seen = (status.round, status.phase), status.time
        if status.phase == ExchangePhase.PARTITION and (
            status.time >= self._phase_seen + self._contract.rank(self._sender) * _SECONDS_TO_SETTLE
        ):
            try:
                self._contract.settle(self._sender, status.round)
            except GameStuck as reason:
                logger.warning("Round %d: %s. Its deadline will void it.", status.round, reason)
                self._phase_seen = status.time + _SECONDS_TO_SETTLE
