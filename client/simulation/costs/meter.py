"""A round's costs, and the clock and gauge that measure them on this machine."""

import resource
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from covey.client.simulation.costs.gas import Gas


def peak_memory() -> int:
    """The most bytes that this process has held. Linux's `ru_maxrss` counts its parent's too."""
    if sys.platform == "linux":
        return 1024 * int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


@dataclass(frozen=True)
class RoundCost:
    """A round's costs. Seconds, memory and traffic are those of one party with `peers` others.

    `method` says how the gas, the seconds and the traffic were found. The memory is the peak of
    this process, which has just run the round.
    """

    protocol: str
    parties: int
    peers: int
    examples: int
    gas: Gas
    seconds: dict[str, float]
    traffic_bytes: dict[str, int]
    method: dict[str, str]
    memory_bytes: int = field(default_factory=peak_memory)


class Stopwatch:
    def __init__(self) -> None:
        self._seconds: dict[str, float] = {}

    @contextmanager
    def timing(self, step: str, times: float = 1) -> Iterator[None]:
        """Add the block's time to the step's, as often as a round repeats that work."""
        start = time.perf_counter()
        yield
        self._seconds[step] = self._seconds.get(step, 0) + times * (time.perf_counter() - start)

    @property
    def seconds(self) -> dict[str, float]:
        return self._seconds | {"total": sum(self._seconds.values())}
