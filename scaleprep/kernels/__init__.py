"""Hot loops in Numba: arrays in, arrays out, and the GIL released.

Numba's disk cache does not notice a change to a helper in another file, so delete `__pycache__`
here after changing one that other files import.

Loops stand in for NumPy's reductions, such as `sum`, since loading one of those imports SciPy.

Call kernels from plain functions, never as Dask tasks:
a jitted function pickles by value and would compile again on every worker.
"""

import logging
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache, wraps
from typing import Any, ParamSpec, TypeVar, cast

import numba
import numpy as np
from numba.extending import register_jitable
from numpy.typing import NDArray

P = ParamSpec("P")
R = TypeVar("R")
Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bytes = NDArray[np.uint8]

as_int = cast(Callable[[Any], int], np.int64)
"""A signed 64-bit integer, which is what `int` means in a kernel."""

_compiling = threading.Lock()


def kernel(signature: str) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """Compile a function on first use, for the one signature given.

    The disk cache is corrupted when processes compile different signatures of a function at once,
    so there is never a second. Arguments are separated by spaces: `f8` is a scalar, `f8[]` a
    read-only array, `f8[,]` one with two dimensions, and a trailing `!` makes it writable.
    """

    def decorate(function: Callable[P, R]) -> Callable[P, R]:
        compiled: Callable[P, R] | None = None

        @wraps(function)
        def call(*args: P.args, **kwargs: P.kwargs) -> R:
            nonlocal compiled
            if compiled is None:
                with _compiling:
                    compiled = compiled or _compile(function, signature)
            return compiled(*args, **kwargs)

        return call

    return decorate


def helper(function: Callable[P, R], **options: Any) -> Callable[P, R]:
    """Let kernels call this function. Python can still call it too."""
    # Without reference counting, passing arrays to a helper costs nothing.
    return register_jitable(error_model="numpy", forceinline=True, _nrt=False, **options)(function)


def summing_helper(function: Callable[P, R]) -> Callable[P, R]:
    """A helper whose sums may be reordered, which vectorises them. NaN keeps its rules."""
    return helper(function, fastmath={"reassoc", "nsz", "contract"})


def allocating_helper(function: Callable[P, R]) -> Callable[P, R]:
    """A helper that may make or return arrays, and so is too slow for the innermost loops."""
    return register_jitable(error_model="numpy")(function)


def _compile(function: Callable[P, R], signature: str) -> Callable[P, R]:
    options: dict[str, Any] = {"nogil": True, "error_model": "numpy"}
    try:
        dispatcher: Any = numba.njit(cache=True, **options)(function)
        purpose = "for reuse"
    except RuntimeError:  # No folder is writable, so each process compiles for itself.
        dispatcher = numba.njit(**options)(function)
        purpose = "for this run only. To keep them, set NUMBA_CACHE_DIR to a writable folder"
    arguments = tuple(_argument_type(word) for word in signature.split())
    _load_if_cached(dispatcher, arguments)
    if not dispatcher.overloads:
        _announce(purpose)
        try:
            dispatcher.compile(arguments)
        except OSError:  # A full disk loses only the cached copy.
            if not dispatcher.overloads:
                raise
    dispatcher.disable_compile()
    return cast(Callable[P, R], dispatcher)


@cache
def _announce(purpose: str) -> None:
    logging.getLogger("scaleprep").warning("Compiling the loops that this job needs, %s.", purpose)


def _load_if_cached(dispatcher: Any, arguments: tuple[Any, ...]) -> None:
    """Load from Numba's cache without first importing its whole compiler, and SciPy with it.

    That would add 0.3 s to every process. This is Numba's private route, so should it ever be
    gone, `compile` loads the same code the slow way.
    """
    with suppress(AttributeError, ImportError, OSError, TypeError):
        from numba.core.compiler_lock import global_compiler_lock
        from numba.core.runtime.nrt import rtsys

        with global_compiler_lock:
            rtsys.initialize(dispatcher.targetctx)
            if cached := dispatcher._cache._load_overload(arguments, dispatcher.targetctx):
                dispatcher.add_overload(cached)


def _argument_type(word: str) -> Any:
    element, bracket, rest = word.partition("[")
    scalar = numba.from_dtype(np.dtype(element))
    if not bracket:
        return scalar
    return numba.types.Array(scalar, rest.count(",") + 1, "C", readonly=not rest.endswith("!"))
