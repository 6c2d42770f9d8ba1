"""Injected randomness, so that a real federation gives the same results on every run.

Inside `injected()`, what the client draws from the operating system comes from a hash instead:
keys and so addresses, the chain's ID, batches, the choice of neurons, hold-outs, privacy's noise.
Training takes its seed from the weights. The prover's blinders decide no result, and stay random.

Run as a program, this file is `covey` inside `injected()`. The product has no way to reach it.
"""

import hashlib
import os
import random
import re
import sys
import threading
from collections import defaultdict
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from unittest.mock import patch

from covey.client.base.state import StateFolder
from covey.client.run import processes
from covey.coalition import serving
from covey.coalition.serving import select_neurons

COVEY = [sys.executable, "-P", __file__]
FIXED_CHOICE = "--fixed-choice"
_system_bytes = os.urandom


class _Streams:
    """A stream for each function that draws, and for each secret that a state folder keeps.

    So neither the order of threads nor a draw elsewhere changes what one of them gets.
    """

    def __init__(self, member):
        self._member, self._draws, self._thread = member, defaultdict(count), threading.local()

    def draw(self, size):
        name = getattr(self._thread, "secret", None) or _drawing_function()
        if name is None or name.startswith("covey.prover."):
            return _system_bytes(size)
        key = f"{self._member} {name} {next(self._draws[name])}"
        return hashlib.shake_256(key.encode()).digest(size)

    def keeping(self, once):
        def once_with_its_own_stream(state, name, make):
            owner = re.findall("0x[0-9a-fA-F]{40}", str(state.path))
            self._thread.secret = f"{owner} {name}"
            try:
                return once(state, name, make)
            finally:
                self._thread.secret = None

        return once_with_its_own_stream


def _drawing_function():
    frame = sys._getframe(2)
    while frame:
        module = frame.f_globals.get("__name__", "")
        if frame.f_code.co_name == "<module>" and module != "__main__":
            return None  # A library that draws while it is imported would do so only once.
        if module.startswith(("covey.", "tests.")):
            return f"{module}.{frame.f_code.co_name}"
        frame = frame.f_back
    return None


def fixed_choice(quotas, _rng=None):
    """A choice of neurons that depends on the offer alone, so that a simulation can make it too."""
    return select_neurons(quotas, random.Random(repr(quotas)))


@contextmanager
def injected(member="test", flags=()):
    """In this process, and in the members that it starts. `member` tells their streams apart."""
    streams = _Streams(member)
    with (
        patch.object(os, "urandom", streams.draw),
        patch.object(random, "_urandom", streams.draw),  # behind `secrets`, and NumPy's own seeds
        patch.object(StateFolder, "once", streams.keeping(StateFolder.once)),
        patch.object(processes, "COVEY", [*COVEY, *flags]),
    ):
        yield


def member_name(arguments):
    """The command, and the name of the key's file."""
    keys = [Path(word).name for word in arguments if word.startswith("--key=")]
    return " ".join([arguments[0], *keys])


if __name__ == "__main__":
    from covey.client.cli.main import main

    if FIXED_CHOICE in sys.argv:
        sys.argv.remove(FIXED_CHOICE)
        serving.select_neurons = fixed_choice
    with injected(member_name(sys.argv[1:])):
        main(prog_name="covey")
