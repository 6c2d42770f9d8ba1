"""One pool of threads for all kernels, which release the GIL and so run on all cores."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import cache
from typing import TypeVar, cast

import numba

Item = TypeVar("Item")
Result = TypeVar("Result")

# The cores that this process may use, unless the variable NUMBA_NUM_THREADS says otherwise.
CORES: int = numba.config.NUMBA_NUM_THREADS

_thread = threading.local()


@contextmanager
def _using(cores: int) -> Iterator[None]:
    before, _thread.cores = available_cores(), cores
    try:
        yield
    finally:
        _thread.cores = before


def one_thread() -> AbstractContextManager[None]:
    """Keep all work that this thread starts on this thread."""
    return _using(1)


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(CORES - 1, "covey-kernel")


# A forked child inherits the pool without its threads.
os.register_at_fork(after_in_child=_pool.cache_clear)


def available_cores() -> int:
    """How many ways work can be split from here. Jobs that run side by side share the cores."""
    return getattr(_thread, "cores", CORES)


def map_parallel(job: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """`job(item)` for each item, in order. The caller works too, so it never waits for a thread."""
    items, cores = list(items), available_cores()
    threads = min(cores, len(items))
    if threads <= 1:
        return [job(item) for item in items]
    waiting, results = iter(enumerate(items)), dict[int, Result]()

    def work() -> None:
        try:
            with _using(cores // threads):
                for index, item in waiting:
                    results[index] = job(item)
        finally:
            deque(waiting, 0)  # after a failure, nobody starts another item

    others: list[Future[None]] = []
    with suppress(RuntimeError):  # Once the main thread has ended, the pool takes no more work.
        others.extend(_pool().submit(work) for _ in range(threads - 1))
    try:
        work()
    finally:
        started = [other for other in others if not other.cancel()]
        failures = [other.exception() for other in started]  # waits for each
    for failure in filter(None, failures):
        raise failure
    return [results[index] for index in range(len(items))]


def side_by_side(first: Callable[[], Item], second: Callable[[], Result]) -> tuple[Item, Result]:
    one, other = map_parallel(lambda job: job(), (first, second))
    return cast(Item, one), cast(Result, other)


def in_parallel(job: Callable[[int, int], Result], count: int, grain: int = 1) -> list[Result]:
    """`job(start, stop)` over slices of range(count), in order: one a core, or one per `grain`."""
    slices = min(available_cores(), -(-count // grain))
    if slices <= 1:
        return [job(0, count)]
    return map_parallel(
        lambda index: job(count * index // slices, count * (index + 1) // slices), range(slices)
    )
