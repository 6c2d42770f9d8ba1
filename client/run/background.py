"""Running members on threads, so that one program can hold several and stay free to watch them."""

import logging
from collections.abc import Callable
from concurrent.futures import FIRST_EXCEPTION, Future, wait
from functools import partial
from threading import Event
from typing import Any, Self

from covey.client.base.background import in_background
from covey.client.chain.errors import Stopped

logger = logging.getLogger(__name__)


class Background:
    """Members that run until their federation ends, until `stop`, or until a `with` block ends."""

    def __init__(self) -> None:
        self._stop = Event()
        self._running: list[Future[None]] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def start(self, run: Callable[..., None], *arguments: Any, **options: Any) -> None:
        """Call `run_organizer` or `run_party` with these arguments, on a thread of its own."""
        member = in_background(partial(run, *arguments, **options, stop=self._stop))
        member.add_done_callback(_log_failure)
        self._running.append(member)

    def wait(self, timeout: float | None = None) -> bool:
        """Whether all have ended within `timeout` seconds. Raises a member's error at once."""
        ended, running = wait(self._running, timeout, FIRST_EXCEPTION)
        for member in ended:
            self._running.remove(member)
            member.result()
        return not running

    def stop(self) -> None:
        """End each member at its next request to the chain. Started again, it carries on."""
        self._stop.set()
        wait(self._running)
        ended, self._running, self._stop = self._running, [], Event()
        for member in ended:
            if failure := _failure(member):
                raise failure


def _failure(member: Future[None]) -> BaseException | None:
    return None if isinstance(error := member.exception(), Stopped) else error


def _log_failure(member: Future[None]) -> None:
    if failure := _failure(member):  # Its program may not be waiting for it yet.
        logger.error("A member has ended: %s", failure)
