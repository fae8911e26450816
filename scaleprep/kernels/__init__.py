"""Hot loops in Numba: arrays in, arrays out, and the GIL released.

A kernel's helpers live in its own file, because Numba's disk cache does not notice a change to a
callee elsewhere. Call kernels from plain functions, never as Dask tasks: a jitted function
pickles by value and would compile again on every worker.
"""

import threading
from collections.abc import Callable
from functools import wraps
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


def kernel(signature: str, *, reorder: bool = False) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """Compile a function on first use, for the one signature given.

    The disk cache is corrupted when processes compile different signatures of a function at once,
    so there is never a second. Arguments are separated by spaces: `f8` is a scalar, `f8[]` a
    read-only array, `f8[,]` one with two dimensions, and a trailing `!` makes it writable.
    `reorder` lets sums be reassociated, which vectorises them; NaN and infinity keep their rules.
    """

    def decorate(function: Callable[P, R]) -> Callable[P, R]:
        compiled: Callable[P, R] | None = None

        @wraps(function)
        def call(*args: P.args, **kwargs: P.kwargs) -> R:
            nonlocal compiled
            if compiled is None:
                with _compiling:
                    compiled = compiled or _compile(function, signature, reorder)
            return compiled(*args, **kwargs)

        return call

    return decorate


def helper(function: Callable[P, R]) -> Callable[P, R]:
    """Let kernels in the same file call this function. Python can still call it too."""
    # Without reference counting, passing arrays to a helper costs nothing.
    options = register_jitable(error_model="numpy", forceinline=True, _nrt=False)
    return options(function)


def _compile(function: Callable[P, R], signature: str, reorder: bool) -> Callable[P, R]:
    options: dict[str, Any] = {"nogil": True, "error_model": "numpy"}
    if reorder:
        options["fastmath"] = {"reassoc", "nsz"}
    try:
        dispatcher: Any = numba.njit(cache=True, **options)(function)
    except RuntimeError:  # No folder is writable, so each process compiles for itself.
        dispatcher = numba.njit(**options)(function)
    dispatcher.compile(tuple(_argument_type(word) for word in signature.split()))
    dispatcher.disable_compile()
    return cast(Callable[P, R], dispatcher)


def _argument_type(word: str) -> Any:
    element, bracket, rest = word.partition("[")
    scalar = numba.from_dtype(np.dtype(element))
    if not bracket:
        return scalar
    return numba.types.Array(scalar, rest.count(",") + 1, "C", readonly=not rest.endswith("!"))
