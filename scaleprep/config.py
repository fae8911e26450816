"""Settings that change how work runs, never what it gives."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from typing import Any

from scaleprep.errors import ScaleprepError

MB = 1 << 20
_BLOCK_BYTES = 32 * MB
_LEAST_BLOCK_BYTES = 2 * MB
_LEAST_SHARED_BLOCK_BYTES = 8 * MB
"""Below this, a block's fixed costs outweigh what a further thread gains."""
LOADED_BYTES = 230 * MB
"""The interpreter with Arrow, Numba and Dask loaded."""
LATE_BYTES = 40 * MB
"""Libraries and compiled loops that load only once tasks run."""
FIXED_BYTES = LOADED_BYTES + LATE_BYTES
BLOCKS_PER_THREAD = 8
"""A block, the copies that operations make of it, and a row group on its way out."""
LEAST_WORKING_BYTES = BLOCKS_PER_THREAD * _LEAST_BLOCK_BYTES
_LEAST_MEMORY = 300_000_000
_WORKER_SHARE = 0.7
"""Dask's workers spill at this share of their limit, and pause soon after."""


@dataclass(frozen=True)
class Settings:
    workers: int | None = None
    memory: int | None = None
    progress: bool | None = None
    strict: bool = False
    host_bytes: int = 0
    """What the calling program held of its own when the memory was set."""
    running: int | None = None
    """The threads that the graph now running has room for."""

    def affordable(self, workers: int) -> tuple[int, int]:
        """How many of these workers the memory allows, and the bytes in each one's block."""
        if self.memory is None:
            return workers, _BLOCK_BYTES
        workers = max(1, min(workers, _for_blocks(self.memory) // _LEAST_SHARED_BLOCK_BYTES))
        return self.running or workers, _block_size(self.memory, workers)

    def block_size_on(self, workers: Iterable[Mapping[str, Any]]) -> int:
        """The block that every thread of these Dask workers has room for."""
        sizes = [
            _block_size(int(_WORKER_SHARE * limit), worker["nthreads"])
            for worker in workers
            for limit in (worker["memory_limit"], self.memory)
            if limit
        ]
        return min(sizes, default=self.affordable(1)[1])


def _for_blocks(memory: int) -> int:
    """Half the room is left for readers' pages and for summaries."""
    return (memory - FIXED_BYTES) // (2 * BLOCKS_PER_THREAD)


def _block_size(memory: int, threads: int) -> int:
    return max(_LEAST_BLOCK_BYTES, min(_BLOCK_BYTES, _for_blocks(memory) // threads))


def resident_bytes() -> int:
    import psutil  # type: ignore[import-untyped, unused-ignore]

    return int(psutil.Process().memory_info().rss)


_current: ContextVar[Settings | None] = ContextVar("scaleprep settings", default=None)


def current() -> Settings:
    return _current.get() or Settings()


@contextmanager
def settings(
    *,
    workers: int | None = None,
    memory: int | str | None = None,
    progress: bool | None = None,
    strict: bool | None = None,
) -> Iterator[None]:
    """Change how work runs inside a `with` block.

    Args:
        workers: Threads to use when no cluster is active. The default is one for each core.
        memory: Bytes, or text such as "2GB". Blocks and threads are sized to keep the process
            under it, not counting data that it holds already.
        progress: Whether to draw progress bars. The default is to draw them on a terminal.
        strict: Refuse a job that cannot fit in `memory`, as `--memory` does. By default it gets a
            warning before it starts, and runs on one thread.

    >>> import scaleprep as sp
    >>> with sp.settings(workers=1, memory="1GB"):
    ...     sp.read({"x": [1, 2, 3]}).count()
    3
    """
    if workers is not None and workers < 1:
        raise ScaleprepError(f"workers must be at least 1, not {workers}.")
    old = current()
    new = replace(
        old, workers=workers or old.workers, progress=old.progress if progress is None else progress
    )
    if strict is not None:
        new = replace(new, strict=strict)
    if memory is not None:
        host_bytes = max(0, resident_bytes() - LOADED_BYTES)
        new = replace(new, memory=_memory_bytes(memory), host_bytes=host_bytes)
    with _using(new):
        yield


def on_threads(count: int) -> AbstractContextManager[None]:
    return _using(replace(current(), running=count))


@contextmanager
def _using(new: Settings) -> Iterator[None]:
    token = _current.set(new)
    try:
        yield
    finally:
        _current.reset(token)


def _memory_bytes(memory: int | str) -> int:
    size = size_in_bytes(memory)
    if size < _LEAST_MEMORY:
        raise ScaleprepError(f"A memory of {memory!r} is too little. Allow at least 300MB.")
    return size


def size_in_bytes(size: int | str) -> int:
    from dask.utils import parse_bytes

    try:
        if re.match(r"\s*\.?\d", str(size)):
            return parse_bytes(size)
    except ValueError:
        pass
    raise ScaleprepError(f"{size!r} is not a size. Write it like '500MB' or '2GB'.")
