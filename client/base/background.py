"""Running jobs on threads that keep neither their caller nor the process waiting."""

import threading
from collections.abc import Callable, Collection, Iterable
from concurrent.futures import Future, wait
from functools import partial
from typing import TypeVar

Result = TypeVar("Result")

_DEADLINE_CHECK_SECONDS = 1.0


def in_background(job: Callable[[], Result]) -> Future[Result]:
    """Start the job on a daemon thread. An executor's would keep the process from ending."""
    future = Future[Result]()

    def run() -> None:
        try:
            future.set_result(job())
        except BaseException as error:  # noqa: BLE001 - raised again by `result`
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


def end_in_time(jobs: Collection[Future[Result]], expired: Callable[[], bool]) -> bool:
    """Wait for the jobs until `expired()`, and say whether all of them have ended."""
    while wait(jobs, _DEADLINE_CHECK_SECONDS).not_done:
        if expired():
            return False
    return True


def for_each_in_time(
    names: Iterable[str],
    job: Callable[[str, threading.Event], Result],
    expired: Callable[[], bool],
) -> dict[str, Result]:
    """Run the job for all names at once, and give the results that are there before `expired()`.

    The event that each job gets is set once nobody waits for its result.
    """
    stop = threading.Event()
    jobs = {name: in_background(partial(job, name, stop)) for name in names}
    try:
        end_in_time(jobs.values(), expired)
    finally:
        stop.set()
    return {name: running.result() for name, running in jobs.items() if running.done()}
