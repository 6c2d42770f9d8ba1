"""Keeps BLAS from using threads of its own while the prover's threads have the cores."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController

_in_force = threading.Lock()


@cache
def _libraries() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Limit the whole process. BLAS's threads make jobs take turns, and spin long after their work.

    Of callers that overlap, only the first does it, since a later one would restore the limit.
    """
    with ExitStack() as held:
        if _in_force.acquire(blocking=False):
            held.callback(_in_force.release)
            held.enter_context(_libraries().limit(limits=1))
        yield
