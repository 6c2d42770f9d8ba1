"""Feeds a reader seeded mutations of one good input, under caps on memory and CPU time.

With COVEY_FUZZ=10, each reader then gets ten CPU seconds of mutations guided by coverage: an input
that takes a new branch of Covey's code is mutated in turn. Failing inputs are kept in build/fuzz/.
"""

import os
import random
import re
import resource
import signal
import sys
import time
from contextlib import contextmanager, nullcontext

import psutil
import pytest

from covey.prover.errors import CoveyError
from scripts.toolchain.environment import ROOT
from tests.fuzzing.mutations import of_bytes

GUIDED_SECONDS = float(os.environ.get("COVEY_FUZZ", "0"))
KEPT = ROOT / "build" / "fuzz"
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


class Corpus:
    """The good input, and each later one that was the first to take some branch of the code."""

    def __init__(self, good, package="covey."):
        self.inputs, self.branches, self._package = [good], set(), package

    def mutated(self, rng, mutate):
        data = rng.choice([self.inputs[0], self.inputs[-1], *rng.choices(self.inputs, k=2)])
        for _ in range(rng.choice([1, 1, 2, 3])):
            try:
                data = mutate(rng, data)
            except Exception:  # noqa: BLE001 (the input has lost the structure that `mutate` needs)
                data = of_bytes(rng, data)
        return data

    @contextmanager
    def watching(self, data):
        known, before = len(self.branches), sys.gettrace()
        sys.settrace(self._on_call)
        try:
            yield
        finally:
            sys.settrace(before)
            if len(self.branches) > known:
                self.inputs.append(data)

    def _on_call(self, frame, _event, _argument):
        module, last = frame.f_globals.get("__name__") or "", None

        def on_line(frame, event, _argument):
            nonlocal last
            self.branches.add((module, last, event, last := frame.f_lineno))
            return on_line

        return on_line if module.startswith(self._package) else None


def _mutations(corpus, mutate, count):
    yield from (mutate(random.Random(seed), corpus.inputs[0]) for seed in range(count))
    rng, until = random.Random(count), time.process_time() + GUIDED_SECONDS
    while time.process_time() < until:
        yield corpus.mutated(rng, mutate)


def fuzz(read, good, mutate, count, *, may_read=True, refusals=CoveyError):
    """Each mutation is read, or refused in one printable line. Without `may_read`, refused."""
    read(good)
    test = re.sub(r"\W+", "-", os.environ["PYTEST_CURRENT_TEST"].rpartition("::")[2])
    corpus, faults, refused = Corpus(good), {}, 0

    def fault(kind, what):
        if kind not in faults:
            KEPT.mkdir(parents=True, exist_ok=True)
            (path := KEPT / f"{test}{seed}").write_bytes(data)
            faults[kind] = f"{what}\n    with the input {path}"

    with little_memory():
        for seed, data in enumerate(_mutations(corpus, mutate, count)):
            try:
                watching = corpus.watching(data) if GUIDED_SECONDS else nullcontext()
                with little_time(f"input {seed}"), watching:
                    read(data)
            except refusals as error:
                refused += 1
                if not is_clear(error):
                    fault(_place(error), f"unclear: {str(error)[:300]!r} at {_place(error)}")
            except (Exception, pytest.fail.Exception) as error:  # noqa: BLE001
                fault(_place(error), f"{error!r:.200} at {_place(error)}")
            else:
                if not may_read and data != good:
                    fault("read", "a changed input was accepted")
    print(f"{seed + 1} inputs, {len(corpus.inputs)} in the corpus, {len(corpus.branches)} branches")
    if faults:
        pytest.fail("\n".join(faults.values()), pytrace=False)
    assert refused, "no mutation reached a check"


def _place(error):
    """The last line of Covey's code, or failing that of any, which the error passed."""
    entries = pytest.ExceptionInfo.from_exception(error).traceback
    own = [one for one in entries if one.frame.f_globals.get("__name__", "").startswith("covey.")]
    last = (own or entries)[-1]
    return f"{last.path}:{last.lineno + 1}"
