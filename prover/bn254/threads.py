"""One pool of threads for all kernels, which release the GIL and so run on all cores."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import cache
from math import isqrt
from typing import TypeVar, cast

import numba

from covey.prover.bn254.blas import one_blas_thread

Item = TypeVar("Item")
Result = TypeVar("Result")

# The cores that this process may use, unless the variable NUMBA_NUM_THREADS says otherwise.
CORES: int = numba.config.NUMBA_NUM_THREADS

# Work is counted in field products. To hand a job to a thread takes as long as so many.
_HANDING_OVER = 1 << 13
_JOBS_A_CORE = 4  # so that no core is left alone with a slow one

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
    with one_blas_thread():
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


def map_overlapping(job: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """`job(item)` for long jobs, in order. Two run at a time, and each may use all cores.

    So the parts of one that only a single core can do leave no core idle.
    """
    cores, started = available_cores(), deque[Future[Result]]()

    def run(item: Item, outcome: Future[Result]) -> None:
        try:
            with _using(cores):
                outcome.set_result(job(item))
        except BaseException as failure:  # noqa: BLE001 (the caller raises it)
            outcome.set_exception(failure)

    with one_blas_thread():
        for item in items:
            started.append(Future())
            # An executor's threads would hold up an interrupted program until their jobs end.
            threading.Thread(target=run, args=(item, started[-1]), daemon=True).start()
            if len(started) == min(cores, 2):
                yield started.popleft().result()
        yield from map(Future.result, started)


def in_parallel(job: Callable[[int, int], Result], count: int, grain: int = 1) -> list[Result]:
    """`job(start, stop)` over slices of range(count), in order: one a core, or one per `grain`."""
    return _in_slices(job, count, min(available_cores(), -(-count // grain)))


def share_out(job: Callable[[int, int], Result], count: int, work: int) -> list[Result]:
    """`job(start, stop)` over slices of range(count), in order, on the cores that `work` is worth.

    Jobs are handed over one by one, so n of them take `n * handing over + work / n`.
    """
    cores, slices = available_cores(), min(isqrt(work // _HANDING_OVER), count)
    if slices > cores:
        slices = cores * min(slices // cores, _JOBS_A_CORE) if cores > 1 else 1
    return _in_slices(job, count, slices)


def _in_slices(job: Callable[[int, int], Result], count: int, slices: int) -> list[Result]:
    if slices <= 1:
        return [job(0, count)]
    return map_parallel(
        lambda index: job(count * index // slices, count * (index + 1) // slices), range(slices)
    )


def map_by_work(
    job: Callable[[Item], Result], items: Sequence[Item], work: Callable[[Item], int]
) -> list[Result]:
    """`job(item)` for items of very different sizes, in order.

    The largest run in turn, each with all cores. The others are shared out, and all those that are
    too small to hand over stay together.
    """
    sizes, results = list(map(work, items)), dict[int, Result]()
    most = max(sum(sizes) // (_JOBS_A_CORE * available_cores()), _JOBS_A_CORE * _HANDING_OVER)
    order = sorted(range(len(items)), key=lambda index: -sizes[index])

    def run(indices: list[int]) -> None:
        results.update((index, job(items[index])) for index in indices)

    run([index for index in order if sizes[index] > most])
    small = [index for index in order if sizes[index] < _HANDING_OVER]
    middling = ([index] for index in order if _HANDING_OVER <= sizes[index] <= most)
    worth = isqrt(sum(size for size in sizes if size <= most) // _HANDING_OVER)
    with _using(max(min(worth, available_cores()), 1)):
        map_parallel(run, filter(None, [small, *middling]))
    return [results[index] for index in range(len(items))]
