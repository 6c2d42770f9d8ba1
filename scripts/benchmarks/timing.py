"""Wall times of steps inside this process, and the share of a job that one core runs alone."""

import time
from collections.abc import Callable
from statistics import median

from covey.prover.bn254.threads import CORES

Timing = tuple[str, float]


def seconds(job: Callable[[], object]) -> float:
    start = time.perf_counter()
    job()
    return time.perf_counter() - start


def typical_seconds(job: Callable[[], object]) -> float:
    """The median of three runs, which leaves out a first one that loads kernels."""
    return median(seconds(job) for _ in range(3))


def serial_share(one_core_seconds: float, wall_seconds: float) -> float:
    """By Amdahl's law. All that keeps a core idle counts, uneven parts of a parallel call too."""
    return (CORES * wall_seconds / one_core_seconds - 1) / (CORES - 1) if CORES > 1 else 1.0
