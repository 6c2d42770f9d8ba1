"""Runs a command under limits, and reports its times and peak memory.

Linux counts a parent's memory towards its child's peak, so this file is also the small process
that starts the command. It imports only the standard library.
"""

import json
import os
import resource
import subprocess
import sys
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path


class Unfinished(Exception):
    """The command failed, or ran into a limit."""


@dataclass(frozen=True)
class Limits:
    seconds: float = 600
    memory: int = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") * 4 // 5


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu_seconds: float
    memory: int
    output: str


def measure(
    *command: object,
    limits: Limits | None = None,
    cwd: Path | None = None,
    variables: Mapping[str, str] | None = None,
) -> Cost:
    limits = limits or Limits()
    done = subprocess.run(
        [sys.executable, __file__, *map(str, (limits.seconds, limits.memory, *command))],
        capture_output=True,
        text=True,
        cwd=cwd,
        env={**os.environ, **(variables or {})},
        check=False,
    )
    if done.returncode:
        raise Unfinished(done.stderr.strip().splitlines()[-1])
    return Cost(**json.loads(done.stdout))


def _run(seconds: float, memory: int, command: list[str]) -> None:
    resource.setrlimit(resource.RLIMIT_DATA, (memory, memory))
    start = time.perf_counter()
    try:
        done = subprocess.run(command, capture_output=True, text=True, timeout=seconds, check=False)
    except subprocess.TimeoutExpired:
        sys.exit("out of time")
    elapsed = time.perf_counter() - start
    if "memory allocation" in done.stderr or "MemoryError" in done.stderr:
        sys.exit("out of memory")
    if done.returncode:
        sys.exit(f"exit code {done.returncode}: {' '.join(done.stderr.split())[-200:]}")
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    cost = Cost(elapsed, used.ru_utime + used.ru_stime, used.ru_maxrss * 1024, done.stdout)
    print(json.dumps(vars(cost)))


if __name__ == "__main__":
    _run(float(sys.argv[1]), int(sys.argv[2]), sys.argv[3:])
