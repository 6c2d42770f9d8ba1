"""The decorators that turn a Python function into machine code, cached on disk.

Numba drops a cached function only when its own file changes, although it has the code of its
callees compiled in. Here the cache also depends on every file that a kernel can reach.

Numba has no public way to name its target, or to load code without importing its compiler. Those
two use its internals, so pyproject.toml caps its version.
"""

import hashlib
import inspect
import logging
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from llvmlite import ir
from numba.core import event
from numba.core.caching import FunctionCache
from numba.core.registry import cpu_target
from numba.extending import is_jitted

Function = TypeVar("Function", bound=Callable[..., Any])

# What Numba compiles for: the system, the processor's name and its features.
PROCESSOR = " ".join(cpu_target.target_context.codegen().magic_tuple())


class _Announcer(event.Listener):  # type: ignore[misc]
    """Says why a first run is slow, with one line for each file that is compiled."""

    def __init__(self) -> None:
        self._announced: set[str] = set()

    def on_start(self, started: Any) -> None:
        module = started.data["dispatcher"].py_func.__module__ or ""
        if module.startswith("covey.") and module not in self._announced:
            self._announced.add(module)
            logging.getLogger(__name__).info("Compiling %s (on the first run only)", module)

    def on_end(self, _ended: Any) -> None:
        pass


event.register("numba:compile", _Announcer())


class _BareCache(FunctionCache):  # type: ignore[misc]
    """Numba's own cache first imports all of its compiler, and SciPy, and builds its runtime."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        return self._load_overload(signature, context)


def kernel(function: Function) -> Function:
    """Compile `function` on first use. It releases the GIL, checks no bounds and makes no array."""
    return _compiled(function, _nrt=False)


def subroutine(function: Function) -> Function:
    """A kernel that only other kernels may call: it has no Python entry, so it compiles faster."""
    return _compiled(function, _nrt=False, no_cpython_wrapper=True)


def managed_kernel(function: Function) -> Function:
    """A kernel that may make arrays and use dictionaries. It takes longer to load."""
    return _compiled(function, cache=True)


def managed_subroutine(function: Function) -> Function:
    return _compiled(function, cache=True, no_cpython_wrapper=True)


def _compiled(function: Function, **options: bool) -> Function:
    namespaces: dict[str, dict[str, Any]] = {}
    _collect(function.__globals__, namespaces)
    constants = {
        name: value
        for name in function.__code__.co_names
        if isinstance(value := function.__globals__.get(name), int | tuple)
    }
    inputs = numba.__version__, PROCESSOR, sorted(map(_digest, namespaces)), constants
    # The cache's files are named after the function, so other inputs never meet this code.
    function.__qualname__ += "_" + hashlib.sha256(repr(inputs).encode()).hexdigest()[:16]
    compiler = numba.njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True, **options)
    dispatcher = compiler(function)
    if "cache" not in options:
        dispatcher._cache = _BareCache(function)
    return cast(Function, dispatcher)


def _collect(namespace: dict[str, Any], found: dict[str, dict[str, Any]]) -> None:
    """Add the module of `namespace`, and those whose kernels, intrinsics or emitters it imports."""
    if namespace["__file__"] in found:
        return
    found[namespace["__file__"]] = namespace
    for value in list(namespace.values()):
        plain = inspect.unwrap(value) if callable(value) else value
        origin = vars(plain) if inspect.ismodule(plain) else getattr(plain, "__globals__", {})
        emits = origin.get("ir") is ir and origin["__name__"].startswith("covey.")
        if emits or is_jitted(value):
            _collect(origin, found)


@cache
def _digest(path: str) -> bytes:
    return hashlib.sha256(Path(path).read_bytes()).digest()
