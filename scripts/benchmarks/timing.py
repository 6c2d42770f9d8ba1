"""Wall times of steps inside this process."""

import time
from collections.abc import Callable
from statistics import median

Timing = tuple[str, float]


def seconds(job: Callable[[], object]) -> float:
    start = time.perf_counter()
    job()
    return time.perf_counter() - start


def typical_seconds(job: Callable[[], object]) -> float:
    """The median of three runs, which leaves out a first one that loads kernels."""
    return median(seconds(job) for _ in range(3))
