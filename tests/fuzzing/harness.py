"""Feeds a reader seeded mutations of one good input, under a cap on memory.

COVEY_FUZZ=50 makes fifty times as many, the first of which are the usual ones.
"""

import os
import random
import resource
from contextlib import contextmanager

import psutil
import pytest

from covey.prover.errors import CoveyError

EFFORT = int(os.environ.get("COVEY_FUZZ", "1"))
HEADROOM = 512 << 20
LONGEST_MESSAGE = 1500


@contextmanager
def little_memory():
    """Memory that is only reserved counts too, so a false length shows without being filled."""
    before = resource.getrlimit(resource.RLIMIT_AS)
    cap = psutil.Process().memory_info().vms + HEADROOM
    resource.setrlimit(resource.RLIMIT_AS, (cap, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_AS, before)


def is_clear(error):
    return len(str(error)) <= LONGEST_MESSAGE and str(error).isprintable()


def assert_refused(read, data, cause):
    with little_memory(), pytest.raises(CoveyError, match=cause) as refusal:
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
