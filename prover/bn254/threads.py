"""One pool of threads for all kernels, which release the GIL and so run on all cores."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import TypeVar

from numba.core.config import NUMBA_NUM_THREADS

Item = TypeVar("Item")
Result = TypeVar("Result")

# The cores that this process may use, unless the variable NUMBA_NUM_THREADS says otherwise.
CORES: int = NUMBA_NUM_THREADS

_thread = threading.local()


def _join_pool() -> None:
    _thread.alone = True


@contextmanager
def one_thread() -> Iterator[None]:
    """Keep all work that this thread starts on this thread."""
    before, _thread.alone = getattr(_thread, "alone", False), True
    try:
        yield
    finally:
        _thread.alone = before


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(CORES - 1, "covey-kernel", _join_pool)


# A forked child inherits the pool without its threads.
os.register_at_fork(after_in_child=_pool.cache_clear)


def available_cores() -> int:
    """How many ways work can be split from here. A job that waited for the pool would block it."""
    return 1 if getattr(_thread, "alone", False) else CORES


def map_parallel(job: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """`job(item)` for each item, in order. The caller works too, so short jobs wait for nobody."""
    items = list(items)
    if len(items) <= 1 or available_cores() == 1:
        return [job(item) for item in items]
    waiting, results = iter(enumerate(items)), dict[int, Result]()

    def work() -> None:
        for index, item in waiting:
            results[index] = job(item)

    others = [_pool().submit(work) for _ in range(min(CORES, len(items)) - 1)]
    with one_thread():
        work()
    for other in others:
        if not other.cancel():
            other.result()
    return [results[index] for index in range(len(items))]


def in_parallel(job: Callable[[int, int], Result], count: int, grain: int = 1) -> list[Result]:
    """`job(start, stop)` over slices of range(count), in order: one a core, or one per `grain`."""
    slices = max(1, min(available_cores(), -(-count // grain)))
    return map_parallel(
        lambda index: job(count * index // slices, count * (index + 1) // slices), range(slices)
    )
