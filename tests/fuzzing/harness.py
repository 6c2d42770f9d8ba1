"""Feeds a reader seeded mutations of one good input, under caps on memory and CPU time.

COVEY_FUZZ=50 makes fifty times as many, the first of which are the usual ones.
"""

import os
import random
import resource
import signal
import time
from contextlib import contextmanager

import psutil
import pytest

from covey.prover.errors import CoveyError

EFFORT = int(os.environ.get("COVEY_FUZZ", "1"))
HEADROOM = 512 << 20
CPU_SECONDS = 60  # for one input: a guard against hangs, far above what any reader needs
LONGEST_MESSAGE = 1500


@contextmanager
def _limit(kind, cap):
    before = resource.getrlimit(kind)
    resource.setrlimit(kind, (cap, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(kind, before)


def little_memory():
    """Memory that is only reserved counts too, so a false length shows without being filled."""
    return _limit(resource.RLIMIT_AS, psutil.Process().memory_info().vms + HEADROOM)


@contextmanager
def little_time(name, seconds=CPU_SECONDS):
    """Fails the test. Native code runs no handler, so there the kernel ends the process, later."""
    before = signal.signal(signal.SIGPROF, lambda *_: pytest.fail(f"{name} hangs its reader"))
    try:
        with _limit(resource.RLIMIT_CPU, int(time.process_time()) + 2 * CPU_SECONDS):
            signal.setitimer(signal.ITIMER_PROF, seconds)
            yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, before)


def is_clear(error):
    return len(str(error)) <= LONGEST_MESSAGE and str(error).isprintable()


def assert_refused(read, data, cause):
    with (
        little_memory(),
        little_time("the input"),
        pytest.raises(CoveyError, match=cause) as refusal,
    ):
        read(data)
    assert is_clear(refusal.value)
    return refusal.value


def fuzz(read, good, mutate, count, *, may_read=True, refusals=CoveyError):
    """Each mutation is read, or refused in one printable line. Without `may_read`, refused."""
    read(good)
    faults, refused = {}, 0
    with little_memory():
        for seed in range(count * EFFORT):
            data = mutate(random.Random(seed), good)
            try:
                with little_time(f"seed {seed}"):
                    read(data)
            except refusals as error:
                refused += 1
                if not is_clear(error):
                    faults.setdefault("message", f"seed {seed}: unclear: {str(error)[:300]!r}")
            except Exception as error:  # noqa: BLE001
                place = pytest.ExceptionInfo.from_current().traceback[-1]
                where = f"{place.path}:{place.lineno + 1}"
                faults.setdefault(where, f"seed {seed}: {error!r:.200} at {where}")
            else:
                if not may_read and data != good:
                    faults.setdefault("read", f"seed {seed}: a changed input was accepted")
    if faults:
        pytest.fail("\n".join(faults.values()), pytrace=False)
    assert refused, "no mutation reached a check"
