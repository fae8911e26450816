"""Settings that change how work runs, never what it gives."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace

from scaleprep.errors import ScaleprepError

MB = 1 << 20
_BLOCK_BYTES = 32 * MB
_LEAST_BLOCK_BYTES = 2 * MB
# The interpreter with Arrow, Numba and Dask loaded, and what a worker holds beside its block.
_FIXED_BYTES = 250 * MB
_BLOCKS_PER_WORKER = 10


@dataclass(frozen=True)
class Settings:
    workers: int | None = None
    memory: int | None = None
    progress: bool | None = None

    def affordable(self, workers: int) -> tuple[int, int]:
        """How many of these workers the memory allows, and the bytes in each one's block."""
        if self.memory is None:
            return workers, _BLOCK_BYTES
        for_blocks = (self.memory - _FIXED_BYTES) // _BLOCKS_PER_WORKER
        workers = max(1, min(workers, for_blocks // (4 * _LEAST_BLOCK_BYTES)))
        return workers, min(_BLOCK_BYTES, for_blocks // workers)


_current: ContextVar[Settings | None] = ContextVar("scaleprep settings", default=None)


def current() -> Settings:
    return _current.get() or Settings()


@contextmanager
def settings(
    *, workers: int | None = None, memory: int | str | None = None, progress: bool | None = None
) -> Iterator[None]:
    """Change how work runs inside a `with` block.

    Args:
        workers: Threads to use when no cluster is active. The default is one for each core.
        memory: Bytes, or text such as "2GB". Blocks and threads are sized to fit it.
        progress: Whether to draw progress bars. The default is to draw them on a terminal.

    >>> import scaleprep as sp
    >>> with sp.settings(workers=1, memory="1GB"):
    ...     sp.read({"x": [1, 2, 3]}).count()
    3
    """
    if workers is not None and workers < 1:
        raise ScaleprepError(f"workers must be at least 1, not {workers}.")
    old = current()
    token = _current.set(
        replace(
            old,
            workers=workers or old.workers,
            memory=old.memory if memory is None else _memory_bytes(memory),
            progress=old.progress if progress is None else progress,
        )
    )
    try:
        yield
    finally:
        _current.reset(token)


def _memory_bytes(memory: int | str) -> int:
    size = size_in_bytes(memory)
    if size < _FIXED_BYTES + _BLOCKS_PER_WORKER * _LEAST_BLOCK_BYTES:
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
