"""Where tasks run: in this process, on local cores or on a Ray cluster.

A task holds no state and runs on one thread, so its result does not depend on where it ran.
"""

import multiprocessing
import os
import signal
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from itertools import islice
from typing import Any, TypeVar

import torch
from threadpoolctl import threadpool_limits

from covey.prover.errors import CoveyError

Result = TypeVar("Result")
Task = Callable[[], Result]


class WorkerFailed(CoveyError):
    """Workers that cannot be started, or that died."""


@dataclass(frozen=True)
class Workers:
    count: int
    submit: Callable[[Task[Any]], Future[Any]]

    def as_finished(self, tasks: Iterable[Task[Result]]) -> Iterator[tuple[int, Result]]:
        """Each task's place and result. Only a few more tasks than workers exist at a time."""
        waiting = enumerate(tasks)
        running: dict[Future[Result], int] = {}
        ahead = 1 if self is INLINE else 2 * self.count
        while True:
            for place, task in islice(waiting, ahead - len(running)):
                running[self.submit(task)] = place
            if not running:
                return
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                yield running.pop(future), future.result()

    def run(self, tasks: Iterable[Task[Result]]) -> list[Result]:
        results = dict(self.as_finished(tasks))
        return [results[place] for place in range(len(results))]


def _at_once(task: Task[Result]) -> Future[Result]:
    future = Future[Result]()
    future.set_result(task())
    return future


INLINE = Workers(1, _at_once)


@contextmanager
def open_workers(count: int | None = None, ray_address: str | None = None) -> Iterator[Workers]:
    """Start workers: by default, one for each core that this process or the cluster may use."""
    opened: AbstractContextManager[Workers]
    if ray_address is not None:
        opened = _ray_workers(count, ray_address)
    else:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        opened = _local_workers(count or cores or 1)
    with _one_thread(), opened as workers:
        yield workers


@contextmanager
def _one_thread() -> Iterator[None]:
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with threadpool_limits(1):
            yield
    finally:
        torch.set_num_threads(threads)


def _start_worker() -> None:
    # The parent handles Ctrl-C, and ends its workers with SIGTERM.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    torch.set_num_threads(1)
    threadpool_limits(1)


@contextmanager
def _local_workers(count: int) -> Iterator[Workers]:
    if count == 1:
        yield INLINE
        return
    others = set(multiprocessing.active_children())
    # PyPI's torch cannot train in a fork of a process that has trained.
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([f"{__package__}.run"])
    with ProcessPoolExecutor(count, context, _start_worker) as pool:
        try:
            yield Workers(count, pool.submit)
        except BrokenProcessPool as error:
            raise WorkerFailed("a worker was killed; if memory ran out, lower --workers") from error
        finally:
            for process in set(multiprocessing.active_children()) - others:
                process.terminate()


@contextmanager
def _ray_workers(count: int | None, address: str) -> Iterator[Workers]:
    try:
        import ray
    except ModuleNotFoundError as error:
        raise WorkerFailed("--ray needs the ray extra: pip install 'covey[ray]'") from error
    try:
        ray.init(address, log_to_driver=False, logging_level="ERROR")
    except (ConnectionError, ValueError) as error:
        raise WorkerFailed(f"no Ray cluster answers at {address}: {error}") from error
    try:
        remote = ray.remote(num_cpus=1)(_on_ray)
        cores = int(ray.cluster_resources().get("CPU", 1))
        yield Workers(count or cores, lambda task: remote.remote(task).future())
    except ray.exceptions.RayTaskError as error:
        raise error.cause from error
    except ray.exceptions.RayError as error:
        raise WorkerFailed(
            f"a Ray worker failed ({type(error).__name__}); if memory ran out, lower --workers"
        ) from error
    finally:
        ray.shutdown()


def _on_ray(task: Task[Result]) -> Result:
    with _one_thread():
        return task()
